"""An index's entries as files on disk: which there are, which have changed, and which are gone."""

# Path objects would cost a tenth of the time that a small picture takes.
# ruff: noqa: PTH112, PTH116, PTH118, PTH120

import functools
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pixclust.errors import OptionError
from pixclust.io.files.folders import walk
from pixclust.io.formats.table import SUFFIXES
from pixclust.search.store import Entry

#: Arrays, volumes and cubes of measurements are images too, but have no colors.
_NOT_PICTURES = (".npy", ".nii", ".nii.gz", ".img", ".bsq", ".bil", ".bip", ".vrt", ".lsm")
_PICTURE_SUFFIXES = tuple(suffix for suffix in SUFFIXES if suffix not in _NOT_PICTURES)

#: One path or several.
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def resolved(paths: Any) -> list[str]:
    """Each path in the one spelling that the index uses: absolute, and through no link to a folder."""
    real, spelled = functools.cache(os.path.realpath), []
    for path in paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]:
        if not isinstance(path, str | os.PathLike) or not (name := os.fsdecode(path)) or "\0" in name:
            shown = repr(path) if isinstance(path, str) else type(path).__name__
            raise OptionError(f"An index takes the paths of files and folders, not {shown}.")
        folder, last = os.path.split(name)
        spelled.append(real(name) if os.path.isdir(name) or not last else os.path.join(real(folder), last))
    return spelled


def entry_of(path: str, stamp: str = "") -> Entry:
    """The entry of a resolved path that was named by itself."""
    folder, name = os.path.split(path)
    return Entry(folder, name, folder, stamp)


def find_pictures(paths: Paths, problems: dict[Path, str]) -> list[Entry]:
    """The named files, and the pictures in and below the folders, once each. The rest go to `problems`."""
    found: dict[tuple[str, str], Entry] = {}
    for path in resolved(paths):
        try:
            status = os.stat(path)
        except OSError as error:
            problems[Path(path)] = _problem(path, error)
            continue
        if stat.S_ISDIR(status.st_mode):
            entries = list(_pictures_in(path, problems))
        elif stat.S_ISREG(status.st_mode):
            entries = [entry_of(path, _stamp(status))]
        else:
            entries, problems[Path(path)] = [], f"{path} is not a regular file."
        found.update((entry[:2], entry) for entry in entries)
    return list(found.values())


def sort_missing(entries: list[Entry]) -> tuple[list[Entry], dict[Path, int]]:
    """The entries whose files are gone; and for each root that has lost them all, how many it had.

    That is how an unplugged drive looks, whether its mount point is gone, empty or taken by another drive.
    """
    missing, reachable = defaultdict(list), set()
    for entry in entries:
        try:
            os.lstat(entry.path)
            reachable.add(entry.root)
        except (FileNotFoundError, NotADirectoryError):
            missing[entry.root].append(entry)
        except OSError:  # A file that cannot be looked at may well be there.
            continue
    gone = [entry for root in missing if root in reachable for entry in missing[root]]
    return gone, {Path(root): len(lost) for root, lost in missing.items() if root not in reachable}


def _pictures_in(top: str, problems: dict[Path, str]) -> Iterator[Entry]:
    """A drive that is mounted inside is a root of its own."""
    roots: dict[str, str] = {}
    for listing in walk(top, problems):
        folder = listing.folder
        is_root = folder == top or os.path.ismount(folder)
        roots[folder] = folder if is_root else roots[os.path.dirname(folder)]
        for name in listing.images:
            if name.lower().endswith(_PICTURE_SUFFIXES):
                path = listing.path(name)
                try:
                    yield Entry(folder, name, roots[folder], _stamp(os.stat(path)))
                except OSError as error:
                    problems[Path(path)] = _problem(path, error)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns}"


def _problem(path: str, error: OSError) -> str:
    missing = isinstance(error, FileNotFoundError)
    return f"{path} does not exist." if missing else f"Cannot read {path}: {error.strerror}."
