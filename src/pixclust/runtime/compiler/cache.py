"""Keeps compiled kernels on disk: one folder for each version of the tools, and one file for each kernel.

The files are machine code that will be run, so those that a stranger could have written are never loaded.
"""

import contextlib
import functools
import hashlib
import os
import stat
import sys
import time
from pathlib import Path

#: Beyond this size, the kernels that were used longest ago are deleted. All jobs together need a few MB.
_MOST_BYTES = 128 << 20

#: Kernels of other versions are deleted after this long without use: 30 days. Until then, another
#: environment may still want them.
_STALE_SECONDS = 30 * 24 * 3600

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    """The folder that holds the kernels of all versions."""
    if chosen := _chosen():
        return Path(chosen, "pixclust").absolute()
    # These are the places that platformdirs gives. Importing it would add a tenth to a command's start.
    if sys.platform == "win32":
        caches = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif sys.platform == "darwin":
        caches = "~/Library/Caches"
    else:
        caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    # Unlike Path's method, this does not raise for a user without a home folder.
    return Path(os.path.expanduser(caches), "pixclust", "kernels")  # noqa: PTH111


def is_writable(version: str) -> bool:
    """Whether what is compiled now will be found by later processes. This makes the folders."""
    try:
        # Without a home folder, the path starts with a literal "~".
        if not (root := folder()).is_absolute():
            return False
        # A folder that the user names may be meant for others too, so there the umask decides.
        root.mkdir(0o777 if _chosen() else 0o700, parents=True, exist_ok=True)
        if not _is_trusted(root):
            return False
        (root / version).mkdir(exist_ok=True)
    except OSError:
        return False
    return os.access(root / version, os.W_OK)


def fetch(version: str, name: str) -> bytes | None:
    """What was kept under `name`, if an undamaged copy exists."""
    with contextlib.suppress(OSError):
        path = (root := folder()) / version / f"{name}.kernel"
        if root.is_absolute() and _is_trusted(root) and _is_trusted(path):
            stored = path.read_bytes()
            checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(content).digest() == checksum:
                return content
    return None


def keep(version: str, name: str, content: bytes) -> None:
    """Store `content` if the cache can be written. Other processes see the whole file or none."""
    if not is_writable(version):
        return
    current = folder() / version
    draft = current / f"{name}.kernel.{os.urandom(8).hex()}"
    with contextlib.suppress(OSError):
        try:
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(current / f"{name}.kernel")
        finally:
            draft.unlink(missing_ok=True)
    _prune(current)


def _chosen() -> str | None:
    return os.environ.get("NUMBA_CACHE_DIR")


def _is_trusted(path: Path) -> bool:
    """Whether `path` is the user's own, root's, or that of the owner of the folder that the user named."""
    if not hasattr(os, "geteuid"):
        return True  # On Windows, the access list of the user's profile keeps others out.
    status = path.stat()
    if chosen := _chosen():
        return status.st_uid in (os.geteuid(), 0) or status.st_uid == Path(chosen).stat().st_uid
    is_open = stat.S_ISDIR(status.st_mode) and status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return status.st_uid in (os.geteuid(), 0) and not is_open


@functools.cache
def _prune(current: Path) -> None:
    """Delete stale kernels and those beyond the size limit, once in a process."""
    files = []
    with contextlib.suppress(OSError):
        for path in current.parent.glob("*/*.kernel*"):
            status = path.stat()
            files.append((max(status.st_atime, status.st_mtime), status.st_size, path))
    total = 0
    for last_use, size, path in sorted(files, reverse=True):
        total += size
        if total > _MOST_BYTES or (path.parent != current and time.time() - last_use > _STALE_SECONDS):
            with contextlib.suppress(OSError):
                path.unlink()
                path.parent.rmdir()  # Succeeds only once the folder is empty.
