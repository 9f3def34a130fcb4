"""Zarr folders, which stand for one file: telling them from other folders, and replacing one whole."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pixclust.errors import FileError
from pixclust.io.files.atomic import drafting, explaining

#: The files that make a folder a group or an array, in versions 3 and 2 of Zarr.
_MARKERS = ("zarr.json", ".zgroup", ".zarray")

#: The other files that belong in a group: its attributes, and what file browsers leave everywhere.
_BELONGINGS = (*_MARKERS, ".zattrs", ".zmetadata", ".DS_Store", "Thumbs.db")

#: The names of an array's chunks and of their folders are made of these characters.
_CHUNK_NAME = frozenset("c0123456789.")


def marker_of(folder: str | os.PathLike[str]) -> Path | None:
    """The file which says that `folder` is a Zarr group or array. Its name alone never does."""
    for name in _MARKERS:
        path = Path(folder, name)
        with suppress(OSError, ValueError, TypeError, KeyError):
            if path.is_file() and json.loads(path.read_bytes())["zarr_format"] in (2, 3):
                return path
    return None


def is_zarr(folder: str | os.PathLike[str]) -> bool:
    return marker_of(folder) is not None


def check_replaceable(target: str | os.PathLike[str]) -> None:
    """Refuse to put a Zarr folder in the place of anything but another, or an empty folder."""
    path, name = Path(target), os.fspath(target)
    with explaining(target):
        if not path.exists() or (path.is_dir() and not any(path.iterdir())):
            return
        if not is_zarr(path):
            raise FileError(f"Cannot write {name}: it exists, and is not a Zarr folder. Choose another name.")
        if stranger := next(_strangers(path), None):
            raise FileError(f"Cannot replace {name}: {stranger} is not part of Zarr, and would be lost.")
        if not os.access(path, os.W_OK):
            raise PermissionError("the folder is read-only")


@contextmanager
def replacing_folder(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Give an empty folder that takes the place of `target` only if the block ends without an error."""
    check_replaceable(target)
    path = Path(os.path.realpath(target))
    with explaining(target), drafting(path) as draft:
        draft.mkdir()
        if path.exists():
            draft.chmod(path.stat().st_mode)
        yield draft
        if not path.exists():
            draft.rename(path)
            return
        check_replaceable(target)  # Writing may have taken long.
        # No system call replaces a full folder everywhere, so the old one is moved aside first. Until the new
        # one is in place it is no draft, so that nothing deletes it.
        aside = draft.with_suffix(".old")
        try:
            path.rename(aside)
            draft.rename(path)
        finally:
            if aside.exists():
                aside.rename(draft if path.exists() else path)


def _strangers(folder: Path) -> Iterator[Path]:
    """What a group or an array holds besides its metadata, its members and its chunks."""
    marker = marker_of(folder)
    is_array = marker is not None and "shape" in json.loads(marker.read_bytes())
    for entry in folder.iterdir():
        if entry.name in _BELONGINGS or (is_array and set(entry.name) <= _CHUNK_NAME):
            continue
        if is_zarr(entry) and not entry.is_symlink():
            yield from _strangers(entry)
        else:
            yield entry
