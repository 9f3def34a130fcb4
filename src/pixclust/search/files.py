"""Finding the pictures in folders, and telling a deleted file from one on a drive that is not there."""

# Path objects would cost a tenth of the time that a small picture takes.
# ruff: noqa: PTH112, PTH116, PTH118

import functools
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pixclust.errors import OptionError
from pixclust.image.formats import SUFFIXES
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
            entries = list(_walk(path, problems))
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


def _walk(top: str, problems: dict[Path, str]) -> Iterator[Entry]:
    """Hidden names and links to folders are passed over. A drive mounted inside is a root of its own."""
    waiting = [(top, top)]
    while waiting:
        folder, root = waiting.pop()
        root = folder if os.path.ismount(folder) else root
        try:
            with os.scandir(folder) as listing:
                items = sorted((item for item in listing if item.name[0] != "."), key=lambda item: item.name)
        except OSError as error:
            problems[Path(folder)] = _problem(folder, error)
            continue
        waiting += [(item.path, root) for item in reversed(items) if item.is_dir(follow_symlinks=False)]
        for item in items:
            if item.name.lower().endswith(_PICTURE_SUFFIXES):
                try:
                    status = item.stat()
                except OSError as error:
                    problems[Path(item)] = _problem(item.path, error)
                else:
                    if stat.S_ISREG(status.st_mode):
                        yield Entry(folder, item.name, root, _stamp(status))


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns}"


def _problem(path: str, error: OSError) -> str:
    missing = isinstance(error, FileNotFoundError)
    return f"{path} does not exist." if missing else f"Cannot read {path}: {error.strerror}."
