"""Output that appears whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pixclust.errors import FileError, PixclustError

#: Where output goes: a path, or a stream that is open for writing bytes.
Target = str | os.PathLike[str] | BinaryIO

#: These name an open descriptor, which must be written through even if it leads to a regular file.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")

_drafts: set[Path] = set()


@contextmanager
def replacing(target: Target) -> Iterator[BinaryIO]:
    """Give a seekable binary stream whose bytes reach `target` only if the block ends without an error.

    A file that is replaced keeps its permissions, and a symbolic link keeps pointing to it.
    """
    try:
        if not isinstance(target, str | os.PathLike):
            with _spooling(target) as stream:
                yield stream
        elif is_stream(target):
            with Path(target).open("ab") as device, _spooling(device) as stream:
                yield stream
        else:
            with _renaming(Path(os.path.realpath(target))) as stream:
                yield stream
    except PixclustError:
        raise
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise FileError(f"Cannot write {target_name(target)}: {cause or error}.") from error


def discard_drafts() -> None:
    """Delete the unfinished files of every thread, before a process ends without waiting for them."""
    for draft in list(_drafts):
        _discard(draft)


def target_name(target: Target) -> str:
    """What messages call `target`."""
    return os.fspath(target) if isinstance(target, str | os.PathLike) else "the output"


def is_stream(target: Target) -> bool:
    """Whether `target` is written through, as a pipe is, and not replaced."""
    if not isinstance(target, str | os.PathLike):
        return True
    path = Path(target)
    return str(path).startswith(_DESCRIPTORS) or (path.exists() and not path.is_file())


@contextmanager
def _spooling(destination: BinaryIO) -> Iterator[BinaryIO]:
    import shutil
    import tempfile

    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, destination)
        destination.flush()


@contextmanager
def _renaming(path: Path) -> Iterator[BinaryIO]:
    exists = path.exists()
    if exists and not os.access(path, os.W_OK):
        raise PermissionError("the file is read-only")
    draft = path.with_name(f".pixclust-{os.urandom(6).hex()}.part")
    _drafts.add(draft)
    try:
        with draft.open("x+b") as stream:
            if exists:
                with suppress(OSError):  # FAT and some network shares have no permissions.
                    draft.chmod(stat.S_IMODE(path.stat().st_mode))
            yield stream
        draft.replace(path)
    finally:
        _discard(draft)


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()
    _drafts.discard(draft)
