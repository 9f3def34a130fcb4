"""From the IN arguments to a list of image files."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from pixclust.cli import messages
from pixclust.cli.text import counted
from pixclust.errors import FileError
from pixclust.image.formats import SUFFIXES

PIPE = "-"

#: A result saved beside its input is called STEM.TAG.SUFFIX, with one of these tags.
TAGS = ("classes", "binary", "regions", "quantized", "palette", "memberships", "plot")

_DOUBLE_SUFFIXES = (".nii.gz", ".ome.tif", ".ome.tiff")


class Input(NamedTuple):
    """An image file: its path as typed, and its subfolder and stem, which its outputs keep."""

    name: str
    stem: PurePath


class Found(NamedTuple):
    """The image files, and a line for each argument or folder that gave none."""

    inputs: list[Input]
    problems: list[str]


def split_suffix(name: str) -> tuple[str, str]:
    """The stem and the suffix of a file's name, where `.nii.gz` and `.ome.tif` are one suffix."""
    suffix = next((end for end in _DOUBLE_SUFFIXES if name.lower().endswith(end)), PurePath(name).suffix)
    cut = len(name) - len(suffix)
    return name[:cut], name[cut:]


def named(name: str) -> Input:
    """The input for one argument, taken as it stands."""
    return Input(name, PurePath("stdin" if name == PIPE else split_suffix(_in_full(name).name)[0]))


def stack_of(arguments: Sequence[str], found: Found) -> list[str]:
    """The files to stack: those given, or the ones found directly in the one folder, in numeric order."""
    if len(arguments) > 1 or arguments[0] == PIPE or not Path(arguments[0]).is_dir():
        return list(arguments)
    from pixclust.image.stacking import numeric_order

    paths = [Path(item.name) for item in found.inputs if len(item.stem.parts) == 1]
    if not paths:
        raise FileError(f"There are no images directly in {arguments[0]}.")
    return [str(path) for path in sorted(paths, key=numeric_order)]


def beside(name: str) -> Path:
    """The folder that holds the file or folder `name`."""
    return _in_full(name).parent if PurePath(name).name in ("", "..") else Path(name).parent


def find_inputs(arguments: Sequence[str], excluded: Collection[str] = ()) -> Found:
    """Each file once, in the order given. Folders are searched, but for the `excluded` files and folders."""
    found = Found([], [])
    skipped = {os.path.realpath(path) for path in excluded}
    for argument in arguments:
        if argument == PIPE or not Path(argument).is_dir():
            found.inputs.append(named(argument))
            continue
        inside = list(_search(Path(argument), PurePath(), skipped, found.problems))
        found.inputs.extend(inside)
        if not inside:
            found.problems.append(f"There are no images in {argument}.")
    first: dict[Path, Input] = {}
    for item in found.inputs:
        first.setdefault(_in_full(item.name), item)
    return found._replace(inputs=list(first.values()))


def _in_full(name: str) -> Path:
    """The absolute path, with no link followed."""
    return Path(os.path.normpath(Path(name).absolute()))


def _search(folder: Path, below: PurePath, skipped: set[str], problems: list[str]) -> Iterator[Input]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry for entry in listing if entry.name[0] != "."), key=lambda e: e.name)
    except OSError as error:
        problems.append(f"Cannot list {folder}: {error.strerror}.")
        return
    for entry in [entry for entry in entries if skipped and os.path.realpath(entry) in skipped]:
        messages.note(f"Skipping {folder / entry.name}, which an option names.")
        entries.remove(entry)
    names = {entry.name for entry in entries}
    stems = {e.name: split_suffix(e.name)[0] for e in entries if not e.is_dir() and _is_image(e.name, names)}
    results = {f"{stem}.{tag}" for stem in stems.values() for tag in TAGS}
    if n_results := sum(stem in results for stem in stems.values()):
        messages.note(f"Skipping {counted(n_results, 'earlier result')} in {folder}.")
    yield from (
        Input(str(folder / name), below / stem) for name, stem in stems.items() if stem not in results
    )
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _search(folder / entry.name, below / entry.name, skipped, problems)
        elif entry.is_dir():
            messages.note(f"Skipping {folder / entry.name}, which is a link to a folder.")


def _is_image(name: str, neighbors: set[str]) -> bool:
    # The pixels of an ENVI cube may have any of these suffixes, or none; its header gives it away.
    stem, suffix = split_suffix(name)
    return name.lower().endswith(SUFFIXES) or (suffix in ("", ".dat", ".raw") and f"{stem}.hdr" in neighbors)
