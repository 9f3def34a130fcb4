"""`pixclust search`."""

from collections.abc import Iterable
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
    "pixclust search --color 'light blue' --index photos.db",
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
        help="A name, hex code or R,G,B, with a share such as 20% if you like. Repeatable.",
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
    image: str | None, file: str, colors: tuple[str, ...], top: int, output: str | None, overwrite: bool
) -> None:
    """Find the indexed pictures that are like IMAGE, that have some colors, or both; best first.

    IMAGE is a file, or - for standard input. It need not be in the index.
    """
    from pixclust.cli.batches.guard import Guard, is_stdout
    from pixclust.cli.batches.inputs import PIPE, names_a_folder, piped
    from pixclust.search.index import ColorIndex

    if image is None and not colors:
        raise OptionError("Name an example image, or pass --color.")
    if image and names_a_folder(image):
        raise OptionError(f"{image} is a folder. The example is one picture; pixclust index takes folders.")
    if output and not is_stdout(output) and not output.lower().endswith((".html", ".htm")):
        raise OptionError(f"Cannot save a contact sheet as {output}: use .html.")
    guard = Guard(overwrite)
    guard.protect([file], "the index")
    guard.protect([image], "the example")
    target = guard.claim(output) if output else None
    example = piped() if image == PIPE else image
    matches = ColorIndex(file, create=False).search(
        example, colors=options.color_list(colors) or None, top=top
    )
    if target:
        like = f" like {Path(example).name}" if isinstance(example, str) else ""
        holding = f" with {', '.join(colors)}" if colors else ""
        matches.save(target, f"Pictures{like}{holding}")
    if not matches:
        messages.note(f"{file} holds no pictures.")
    elif not is_stdout(output):
        records = [{"path": str(each.path), "score": each.score, "colors": each.colors} for each in matches]
        messages.records(records, lambda: _table(matches))


def _table(matches: Iterable["Match"]) -> str:
    here, rows = Path.cwd(), []
    for match in matches:
        path = Path(match.path)
        swatches = [Swatch(code) for code in match.colors][:_N_SWATCHES]
        blanks = [""] * (_N_SWATCHES - len(swatches))
        shown = path.relative_to(here) if path.is_relative_to(here) else path
        rows.append([f"{match.score:.3f}", *swatches, *blanks, shown])
    return table([">score", "main colors", *[""] * (_N_SWATCHES - 1), "path"], rows)
