"""`pixclust search`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pixclust.cli import messages, options
from pixclust.cli.options import section
from pixclust.cli.text import Swatch, table
from pixclust.errors import OptionError

if TYPE_CHECKING:
    from pixclust.search.matches import Match

_N_SWATCHES = 3


@options.subcommand(
    "pixclust search beach.jpg --index photos.db",
    "pixclust search --color teal --color orange:10% --index photos.db",
    "pixclust search --color '#c0392b' --index photos.db --top 40 -o red.html",
)
@click.argument("image", metavar="[IMAGE]", required=False)
@section(
    "Search",
    click.option("--index", "file", required=True, metavar="FILE", help="What pixclust index made."),
    click.option(
        "--color",
        "colors",
        multiple=True,
        metavar="C[:SHARE]",
        help="A CSS name, hex code or R,G,B, with a share such as 20% if you like. Repeatable.",
    ),
    click.option("--top", type=int, default=10, metavar="N", help="How many pictures. Default: 10."),
)
@section(
    "Output",
    click.option("-o", "--output", "--html", metavar="FILE", help="Save a contact sheet as .html, or to -."),
    click.option("--overwrite", is_flag=True, help="Replace the sheet if it exists."),
)
@options.run_options
def command(
    image: str | None,
    file: str,
    colors: tuple[str, ...],
    top: int,
    output: str | None,
    overwrite: bool,
    as_json: bool,
    quiet: bool,
    threads: int | None,
) -> None:
    """Find the indexed pictures that are like IMAGE, that have some colors, or both; best first.

    IMAGE is a file, or - for standard input. It need not be in the index.
    """
    from pixclust.cli.outputs import Guard, is_stdout
    from pixclust.runtime.threads import using_threads
    from pixclust.search.index import ColorIndex

    if image is None and not colors:
        raise OptionError("Name an example image, or pass --color.")
    if image == "-" and sys.stdin.isatty():
        raise OptionError("- reads an image from a pipe, but standard input is the terminal.")
    if image and image != "-" and Path(image).is_dir():
        raise OptionError(f"{image} is a folder. The example is one picture; pixclust index takes folders.")
    if is_stdout(output) and as_json:
        raise OptionError("--json and the sheet cannot share standard output. Name a file with -o.")
    if output and not is_stdout(output) and not output.lower().endswith((".html", ".htm")):
        raise OptionError(f"Cannot save a contact sheet as {output}: use .html.")
    if quiet:
        messages.be_quiet()
    click.get_current_context().with_resource(using_threads(threads))
    guard = Guard(overwrite)
    guard.protect([file], "the index")
    guard.protect([image], "the example")
    target = guard.claim(output) if output else None
    example = sys.stdin.buffer.read() if image == "-" else image
    matches = ColorIndex(file, create=False).search(
        example, colors=options.color_list(colors) or None, top=top
    )
    if target:
        wanted = [f"like {Path(image).name}"] if image and image != "-" else []
        matches.save(target, " ".join(["Pictures", *wanted, *[f"with {', '.join(colors)}"] * bool(colors)]))
    if not matches:
        messages.note(f"{file} holds no pictures.")
    elif as_json:
        for match in matches:
            messages.result(
                json.dumps({"path": str(match.path), "score": match.score, "colors": match.colors})
            )
    elif not quiet and not is_stdout(output):
        messages.result(
            table([">score", "main colors", *[""] * (_N_SWATCHES - 1), "path"], map(_row, matches))
        )


def _row(match: "Match") -> list[object]:
    here = Path.cwd()
    path = match.path.relative_to(here) if match.path.is_relative_to(here) else match.path
    swatches = [*(Swatch(bytes.fromhex(code[1:])) for code in match.colors), *[""] * _N_SWATCHES]
    return [f"{match.score:.3f}", *swatches[:_N_SWATCHES], path]
