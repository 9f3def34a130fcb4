"""Output that appears whole or not at all."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pixclust.errors import FileError, PixclustError

#: Where output goes: a path, or a stream that is open for writing bytes.
Target = str | os.PathLike[str] | BinaryIO

#: These name an open descriptor, which must be written through even if it leads to a regular file.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")

#: The unfinished files, each with its stream once that is open.
_drafts: dict[Path, BinaryIO | None] = {}


@contextmanager
def replacing(target: Target) -> Iterator[BinaryIO]:
    """Give a seekable binary stream whose bytes reach `target` only if the block ends without an error.

    A file that is replaced keeps its permissions, owner and group, and a symbolic link keeps pointing to it.
    """
    with explaining(target):
        if not isinstance(target, str | os.PathLike):
            with _spooling(target) as stream:
                yield stream
        elif is_stream(target):
            with Path(target).open("ab") as device, _spooling(device) as stream:
                yield stream
        else:
            with _renaming(Path(os.path.realpath(target))) as stream:
                yield stream


@contextmanager
def explaining(target: Target) -> Iterator[None]:
    """Turn the system's complaint about writing `target` into one line."""
    try:
        yield
    except PixclustError:
        raise
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise FileError(f"Cannot write {target_name(target)}: {cause or error}.") from error


@contextmanager
def drafting(beside: Path) -> Iterator[Path]:
    """A hidden name for an unfinished file or folder, which is deleted if it is still there at the end."""
    draft = _new_draft(beside)
    try:
        yield draft
    finally:
        if draft in _drafts:
            _discard(draft)


def relink(original: str, link: str) -> None:
    """Make the file `link` another name of `original` again, after that has been replaced."""
    draft = _new_draft(Path(link))
    try:
        draft.hardlink_to(original)
        draft.replace(link)
    except OSError as error:
        raise FileError(f"Cannot link {link} to {original} again: {error.strerror}.") from error
    finally:
        _discard(draft)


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
    try:
        is_special = not stat.S_ISREG(os.stat(target).st_mode)  # noqa: PTH116
    except (OSError, ValueError):
        is_special = False
    return is_special or os.path.normpath(target).startswith(_DESCRIPTORS)


def is_too_long(path: str) -> bool:
    """Whether the file system has no room for this name."""
    try:
        os.lstat(path)
    except OSError as error:
        return error.errno == errno.ENAMETOOLONG
    return False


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
    with drafting(path) as draft:
        with draft.open("x+b") as stream:
            _drafts[draft] = stream
            if exists:
                _inherit(stream.fileno(), path.stat())
            yield stream
        draft.replace(path)
        _drafts.pop(draft, None)


def _inherit(descriptor: int, old: os.stat_result) -> None:
    """Give an open file the group, permissions and owner of the old one, as far as this process may."""
    if sys.platform != "win32":  # There a file takes its rights from its folder.
        # Members of a group may give a file to it, but only root to another owner. FAT has none of the three.
        with suppress(OSError):
            os.fchown(descriptor, -1, old.st_gid)
        with suppress(OSError):
            os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
        with suppress(OSError):
            os.fchown(descriptor, old.st_uid, -1)


def _new_draft(beside: Path) -> Path:
    draft = beside.with_name(f".pixclust-{os.urandom(6).hex()}.part")
    _drafts[draft] = None
    return draft


def _discard(draft: Path) -> None:
    if sys.platform == "win32" and (stream := _drafts.get(draft)):
        with suppress(OSError):
            stream.close()  # Windows cannot delete an open file.
    with suppress(OSError):
        if draft.is_dir():
            import shutil

            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink()
    _drafts.pop(draft, None)
