"""From the IN arguments to a list of image files."""

import os
import stat
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from pixclust.cli import messages
from pixclust.cli.text import counted
from pixclust.errors import OptionError
from pixclust.io.files.folders import Listing, in_numeric_order, walk
from pixclust.io.files.suffixes import split_suffix
from pixclust.io.files.zarr_folders import is_zarr

PIPE = "-"

#: What all names of one file have in common: its device and its number there.
Identity = tuple[int, int]


class Input(NamedTuple):
    """An image: its path as typed, the subfolder and stem that its outputs keep, and the files to read.

    Attributes:
        hard_links: its other names among the inputs, which are to get its result too.
    """

    name: str
    stem: PurePath
    files: Sequence[str]
    hard_links: Sequence[str] = ()


def identity_of(file: str | int) -> Identity | None:
    """That of a path or a descriptor. None if it leads to no regular file or Zarr folder."""
    try:
        status = os.stat(file)  # noqa: PTH116  It may be a descriptor.
    except OSError:
        return None
    is_file = stat.S_ISREG(status.st_mode) or (isinstance(file, str) and is_zarr(file))
    return (status.st_dev, status.st_ino) if is_file else None


def names_a_folder(argument: str) -> bool:
    """Whether it is a folder of files, which a Zarr folder is not."""
    # Path raises on a long name.
    return argument != PIPE and os.path.isdir(argument) and not is_zarr(argument)  # noqa: PTH112


def piped() -> bytes:
    """The image that `PIPE` stands for."""
    if sys.stdin.isatty():
        raise OptionError("- reads an image from a pipe, but standard input is the terminal.")
    return sys.stdin.buffer.read()


def find_inputs(arguments: Sequence[str], excluded: Collection[str] = ()) -> list[Input]:
    """Each file once, in the order given. Folders are searched, but for the `excluded` files and folders."""
    found: dict[str, Input] = {}
    for argument in arguments:
        for item in _search(argument, excluded) if names_a_folder(argument) else [_named(argument)]:
            found.setdefault(_in_full(item.name), item)
    return list(found.values())


def without_links(items: list[Input]) -> list[Input]:
    """One input for each file, under a name that is no symbolic link if there is one."""
    names: dict[Identity | str, list[Input]] = {}
    for item in items:
        names.setdefault(identity_of(item.name) or item.name, []).append(item)
    kept = []
    for group in names.values():
        first, *others = sorted(group, key=lambda item: os.path.islink(item.name))  # noqa: PTH114
        for other in others:
            messages.note(f"{other.name} is the same file as {first.name}, and gets the same result.")
        paths = {os.path.realpath(other.name) for other in others}
        kept.append(first._replace(hard_links=sorted(paths - {os.path.realpath(first.name)})))
    return kept


def find_stack(arguments: Sequence[str], excluded: Collection[str]) -> Input:
    """One image of the files that are given, or of those directly in the one folder."""
    first, files = arguments[0], arguments
    if len(arguments) == 1 and names_a_folder(first):
        listing = Listing.of(str(Path(first)))
        files = in_numeric_order(listing, _inputs_in(listing, excluded))
    return _named(first)._replace(files=files)


def beside(name: str) -> Path:
    """The folder that holds the file or folder `name`."""
    return Path(_in_full(name) if PurePath(name).name in ("", "..") else name).parent


def _named(name: str) -> Input:
    stem = "stdin" if name == PIPE else split_suffix(PurePath(_in_full(name)).name)[0]
    return Input(name, PurePath(stem), [name])


def _in_full(name: str) -> str:
    return os.path.abspath(name)  # noqa: PTH100  Path.resolve would follow links.


def _search(top: str, excluded: Collection[str]) -> Iterator[Input]:
    problems: dict[Path, str] = {}
    is_empty = True
    for listing in walk(top, problems):
        folder = Path(listing.folder)
        below = folder.relative_to(top)
        for name in _inputs_in(listing, excluded):
            is_empty, path = False, str(folder / name)
            yield Input(path, below / split_suffix(name)[0], [path])
        for name in listing.links:
            messages.note(f"Skipping {folder / name}, which is a link to a folder.")
    for problem in problems.values():
        messages.error(problem)
    if is_empty and not problems:
        messages.error(f"There are no images in {top}.")


def _inputs_in(listing: Listing, excluded: Collection[str]) -> list[str]:
    """The images to work on. What is `excluded` leaves the listing, so that a walk does not enter it."""
    skipped = {os.path.realpath(path) for path in excluded}
    for names in (listing.images, listing.subfolders) if skipped else ():
        for name in [name for name in names if os.path.realpath(listing.path(name)) in skipped]:
            messages.note(f"Skipping {Path(listing.path(name))}, which an option names.")
            names.remove(name)
    originals = listing.originals()
    if n_results := len(listing.images) - len(originals):
        messages.note(f"Skipping {counted(n_results, 'earlier result')} in {Path(listing.folder)}.")
    return originals
