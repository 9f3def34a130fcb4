"""The guard that every output passes: it keeps a command from replacing a file by accident."""

import os
import stat
import sys
import threading
from collections.abc import Iterable
from pathlib import Path

from pixclust.cli import messages
from pixclust.cli.inputs import PIPE
from pixclust.errors import FileError, OptionError
from pixclust.image.atomic import Target

#: The role of the only files that --in-place may replace.
INPUT = "an input"


class Guard:
    """Knows the files that a command reads and those that it is going to write, through any link."""

    def __init__(self, overwrite: bool) -> None:
        self._overwrite = overwrite
        self._read: dict[tuple[int, int], str] = {}
        self._claimed: set[str] = set()
        self._lock = threading.Lock()

    def protect(self, paths: Iterable[str | os.PathLike[str] | None], role: str) -> None:
        """Never replace these files, which messages call `role`, such as "the mask"."""
        for path in paths:
            if path is not None and (identity := _identity(0 if path == PIPE else path)):
                self._read[identity] = role
                if os.fspath(path).lower().endswith(".vrt"):
                    parts = [part for part in _parts(path) if _identity(part) not in self._read]
                    self.protect(parts, f"a part of {path}")

    def claim(self, name: str, *, replaces: str | None = None) -> Target:
        """Return what to save to for `name`, or refuse it. It may be the input that it `replaces`."""
        if is_stdout(name):
            messages.leave_stdout()
        if name == PIPE and sys.stdout.isatty():
            raise OptionError("The output would go to the terminal. Pipe it, or name a file with -o.")
        with self._lock:
            if (real := os.path.realpath(name)) in self._claimed:
                raise OptionError(f"Two outputs would be saved as {name}.")
            self._claimed.add(real)
        if name == PIPE:
            return sys.stdout.buffer
        path, identity = Path(name), _identity(name)
        if path.is_dir():
            raise FileError(f"Cannot write {path}: it is a folder.")
        if not path.parent.is_dir():
            raise FileError(f"Cannot write {path}: its folder does not exist.")
        if identity is None:
            return path
        if role := self._read.get(identity):
            if role == INPUT and replaces and identity == _identity(replaces):
                return path
            remedy = ", or replace each input by its own result with --in-place" * (role == INPUT)
            raise FileError(f"{path} is {role}. Choose another name{remedy}.")
        if not self._overwrite and identity != _identity(1):
            raise FileError(f"{path} exists. Pass --overwrite to replace it.")
        return path


def is_stdout(path: str | None) -> bool:
    return path in (PIPE, "/dev/stdout", "/dev/fd/1")


def _parts(mosaic: str | os.PathLike[str]) -> list[str]:
    """The files that hold a VRT's pixels."""
    from pixclust.image.geo import import_rasterio, quietly

    try:
        rasterio = import_rasterio(os.fspath(mosaic))
        with quietly(rasterio), rasterio.open(mosaic) as file:
            return list(file.files)
    except (ImportError, OSError):  # Reading it will say what is wrong.
        return []


def _identity(file: str | os.PathLike[str] | int) -> tuple[int, int] | None:
    """What all names of one regular file have in common. None if there is no such file."""
    try:
        status = os.stat(file)  # noqa: PTH116  It may be a descriptor.
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
