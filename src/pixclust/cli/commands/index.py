"""`pixclust index`."""

import warnings

import click

from pixclust.cli import messages, options
from pixclust.cli.options import section
from pixclust.cli.text import counted, outcome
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
def command(paths: tuple[str, ...], file: str, prune: bool, remove: tuple[str, ...]) -> None:
    """Record the colors of the pictures in folders, for pixclust search.

    DIR is folders, which are searched with their subfolders, or single files. The pictures are not changed.
    """
    from pixclust.search.index import ColorIndex, SkippedWarning

    if not (paths or prune or remove):
        raise OptionError("Name a folder to index, or pass --prune or --remove.")
    warnings.simplefilter("ignore", SkippedWarning)  # They are errors here.
    index = ColorIndex(file, create=bool(paths))
    added = index.add(paths)
    for problem in added.failed.values():
        messages.error(problem)
    if paths and not any(added):
        messages.error(f"There are no pictures in {', '.join(paths)}.")
    removed = 0
    for path in remove:
        if not (count := index.remove(path)):
            messages.error(f"{path} is not in the index.")
        removed += count
    if prune:
        pruned = index.prune()
        removed += pruned.removed
        for root, count in pruned.offline.items():
            kept = counted(count, "picture")
            messages.warning(f"Kept {kept} of {root}, which may be unplugged. To forget it, pass --remove.")
    changes = {**added._asdict(), "failed": len(added.failed), "removed": removed}
    listed = ", ".join(f"{count:,} {what}" for what, count in changes.items() if count) or "no change"
    text = outcome(file, None, f"{counted(len(index), 'picture')} ({listed})")
    messages.records([{"index": file, "pictures": len(index), **changes}], lambda: text)
