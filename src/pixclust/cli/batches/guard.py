"""The guard that every output passes: it keeps a command from replacing a file by accident."""

import os
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pixclust.cli import messages
from pixclust.cli.batches.inputs import PIPE, Identity, identity_of
from pixclust.errors import FileError, OptionError
from pixclust.image.places import Ground
from pixclust.io.files.atomic import Target, is_stream, is_too_long
from pixclust.io.files.sidecars import outdated_sidecars
from pixclust.runtime.properties import cached_property

#: The role of the only files that --in-place may replace.
INPUT = "an input"


class _Use(NamedTuple):
    """Why a file is protected: what messages call it, and the input that it is or belongs to, if any."""

    role: str
    input: Identity | None


class Guard:
    """Knows the files that a command reads and those that it is going to write, through any link."""

    def __init__(self, overwrite: bool) -> None:
        self._overwrite = overwrite
        self._read: list[tuple[str, str]] = []
        self._claimed: set[str] = set()
        self._lock = threading.Lock()

    def protect(self, paths: Iterable[str | None], role: str) -> None:
        """Never replace these files or their companions. Messages call them `role`, such as "the mask".

        All calls come before the first `claim`.
        """
        self._read += [(path, role) for path in paths if path is not None]

    def claim(self, name: str, replaces: str | None = None) -> Target:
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
        path, identity = Path(name), identity_of(name)
        if is_too_long(name):
            raise FileError(
                f"Cannot write {path}: its name has {len(os.fsencode(path.name))} bytes, which is too long "
                "for the file system. Name a shorter one with -o."
            )
        if path.is_dir() and identity is None:
            raise FileError(f"Cannot write {path}: it is a folder.")
        if not path.parent.is_dir():
            raise FileError(f"Cannot write {path}: its folder does not exist.")
        if identity is None:
            return path
        if path.is_dir():
            self._check_contents(name)
        is_own_input = replaces is not None and identity == identity_of(replaces)
        if role := self._role(name, identity if is_own_input else None):
            remedy = ", or replace each input by its own result with --in-place" * (role == INPUT)
            raise FileError(f"{path} is {role}. Choose another name{remedy}.")
        if not (is_own_input or self._overwrite or identity == identity_of(1)):
            raise FileError(f"{path} exists. Pass --overwrite to replace it.")
        return path

    def claim_sidecars(self, name: str, ground: Ground | None) -> None:
        """Refuse a claimed raster on `ground` if saving it would remove a sidecar that must stay."""
        if name != PIPE and not is_stream(name) and (outdated := outdated_sidecars(name, ground)):
            self.claim_removal(name, outdated)

    def claim_removal(self, name: str, sidecars: list[str]) -> None:
        """Refuse `name` unless these sidecars of it may be removed."""
        for sidecar in sidecars:
            if role := self._role(sidecar, identity_of(name)):
                raise FileError(
                    f"Saving {name} would remove {sidecar}, which is {role}. Choose another name."
                )
        if not self._overwrite:
            raise FileError(
                f"Saving {name} would remove {' and '.join(sidecars)}, which would be out of date. "
                "Pass --overwrite to allow that."
            )

    def _check_contents(self, folder: str) -> None:
        """Refuse to replace a Zarr folder that holds something that is read, or is part of such a folder."""
        whole = Path(os.path.realpath(folder))
        for path, role in self._read:
            read = Path(os.path.realpath(path))
            if path != PIPE and (whole in read.parents or read in whole.parents):
                raise FileError(
                    f"Replacing {folder} would change {path}, which is {role}. Choose another name."
                )

    def _role(self, path: str, replaced: Identity | None) -> str | None:
        """What a file is, if the command reads it for anything but the input that is being `replaced`."""
        with self._lock:
            uses = self._uses.get(identity_of(path), [])
        # Prefer the most specific role: masks and models are protected after inputs.
        return next((use.role for use in reversed(uses) if not replaced or use.input != replaced), None)

    @cached_property
    def _uses(self) -> dict[Identity | None, list[_Use]]:
        """Found only when some file is about to be replaced, as that means opening every TIFF and VRT."""
        from pixclust.io.files.companions import companions_of

        uses: dict[Identity | None, list[_Use]] = defaultdict(list)
        searched: set[Identity] = set()
        for path, role in self._read:
            identity = identity_of(0 if path == PIPE else path)
            if identity is None:
                continue
            owner = identity if role == INPUT else None
            uses[identity].append(_Use(role, owner))
            waiting = [] if path == PIPE else [(path, identity)]
            while waiting:
                whole, whole_identity = waiting.pop()
                for part in companions_of(whole):
                    if (found := identity_of(part)) in (None, identity, whole_identity):
                        continue
                    uses[found].insert(0, _Use(f"a part of {path}", owner))
                    # The files of a set may all name each other, so each is searched once.
                    if found and found not in searched:
                        searched.add(found)
                        waiting.append((part, found))
        return uses


def is_stdout(path: str | None) -> bool:
    return path in (PIPE, "/dev/stdout", "/dev/fd/1")
