"""`pixclust index`."""

import json
import warnings
from typing import Any

import click

from pixclust.cli import messages, options
from pixclust.cli.options import section
from pixclust.cli.text import counted, plain
from pixclust.errors import OptionError


@options.subcommand(
    "pixclust index ~/Pictures --index photos.db            # again later: reads only what has changed",
    "pixclust index ~/Pictures --index photos.db --prune    # and forgets files that are gone",
    "pixclust index --index photos.db --remove ~/Pictures/private",
)
@click.argument("paths", metavar="[DIR]...", nargs=-1)
@section(
    "Index",
    click.option("--index", "file", required=True, metavar="FILE", help="The index, made if it is new."),
    click.option("--prune", is_flag=True, help="Forget files that are gone, but not an unplugged drive."),
    click.option("--remove", multiple=True, metavar="PATH", help="Forget a file or a folder. Repeatable."),
)
@options.run_options
def command(
    paths: tuple[str, ...],
    file: str,
    prune: bool,
    remove: tuple[str, ...],
    as_json: bool,
    quiet: bool,
    threads: int | None,
) -> None:
    """Record the colors of the pictures in folders, for pixclust search.

    DIR is folders, which are searched with their subfolders, or single files. The pictures are not changed.
    """
    from pixclust.runtime.threads import using_threads
    from pixclust.search.index import ColorIndex, SkippedWarning

    if not (paths or prune or remove):
        raise OptionError("Name a folder to index, or pass --prune or --remove.")
    if quiet:
        messages.be_quiet()
    click.get_current_context().with_resource(using_threads(threads))
    warnings.simplefilter("ignore", SkippedWarning)  # They are errors here.
    index = ColorIndex(file, create=bool(paths))
    added = index.add(paths)
    problems, removed = list(added.failed.values()), 0
    if paths and not any(added):
        problems.append(f"There are no pictures in {', '.join(paths)}.")
    for path in remove:
        removed += (count := index.remove(path))
        problems += [] if count else [f"{path} is not in the index."]
    for problem in problems:
        messages.error(problem)
    if prune:
        pruned = index.prune()
        removed += pruned.removed
        for root, count in pruned.offline.items():
            kept = counted(count, "picture")
            messages.warning(f"Kept {kept} of {root}, which may be unplugged. To forget it, pass --remove.")
    record: dict[str, Any] = {**added._asdict(), "failed": len(added.failed), "removed": removed}
    if as_json:
        messages.result(json.dumps({"index": file, "pictures": len(index), **record}))
    elif not quiet:
        changes = ", ".join(f"{count:,} {what}" for what, count in record.items() if count) or "no change"
        messages.result(plain(f"{file}: {counted(len(index), 'picture')} ({changes})"))
    if problems:
        raise click.exceptions.Exit(1)
