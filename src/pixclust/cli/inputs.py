"""From the IN arguments to a list of image files."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from pixclust.cli import messages
from pixclust.cli.text import counted
from pixclust.image.formats import SUFFIXES

PIPE = "-"

#: A result saved beside its input is called STEM.TAG.SUFFIX, with one of these tags.
TAGS = ("classes", "binary", "regions", "quantized", "palette")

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
    return Input(name, PurePath("stdin" if name == PIPE else split_suffix(Path(name).absolute().name)[0]))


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
    first = {os.path.normpath(Path(item.name).absolute()): item for item in reversed(found.inputs)}
    kept = set(first.values())
    return found._replace(inputs=[item for item in dict.fromkeys(found.inputs) if item in kept])


def _search(folder: Path, below: PurePath, skipped: set[str], problems: list[str]) -> Iterator[Input]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry for entry in listing if entry.name[0] != "."), key=lambda e: e.name)
    except OSError as error:
        problems.append(f"Cannot list {folder}: {error.strerror}.")
        return
    entries = [entry for entry in entries if not skipped or os.path.realpath(entry) not in skipped]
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
