"""`ColorIndex`: pictures that can be found by an example or by their colors."""

import os
import sqlite3
import threading
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from pixclust.checks import whole_number
from pixclust.errors import OptionError, PixclustError, PixclustWarning
from pixclust.io.types import ImageLike
from pixclust.runtime.progress import without_stages
from pixclust.runtime.threads import parallel_map, using_threads
from pixclust.search.by_colors import scores_by_colors
from pixclust.search.by_example import scores_by_example
from pixclust.search.files import Paths, entry_of, find_pictures, resolved, sort_missing
from pixclust.search.matches import Match, Matches
from pixclust.search.signature import signature_of
from pixclust.search.store import Entry, Store
from pixclust.search.wishes import Wanted, as_wishes

#: A commit waits for the disk, so it is done this rarely. No more work than this is lost in a crash.
_COMMIT_SECONDS = 0.5


class SkippedWarning(PixclustWarning):
    """A file could not be indexed."""


class Added(NamedTuple):
    """What `add` did: how many files were new, changed and unchanged, and why it skipped any others."""

    added: int
    updated: int
    unchanged: int
    failed: dict[Path, str]


class Pruned(NamedTuple):
    """How many entries `prune` removed, and how many it kept for each folder that seems to be unplugged."""

    removed: int
    offline: dict[Path, int]


class _Loaded(NamedTuple):
    revision: object
    ids: np.ndarray
    signatures: np.ndarray


class ColorIndex:
    """The color signatures of pictures, in one SQLite file that any threads and processes may share.

    Args:
        path: the index. A file that is something else is refused, and left as it is.
        create: make it if it does not exist.
    """

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        if not isinstance(path, str | os.PathLike):
            raise OptionError(f"An index is the path of a file, not {type(path).__name__}.")
        self._store = Store(path, create)
        self._loaded: _Loaded | None = None

    @property
    def path(self) -> Path:
        return self._store.path

    def add(self, paths: Paths, *, threads: int | None = None) -> Added:
        """Index files, and the pictures in and below folders. Only new and changed files are read.

        A file that cannot be read is skipped, with a warning.
        """
        failed: dict[Path, str] = {}
        with using_threads(threads):
            found = find_pictures(paths, failed)
            stamps = dict(zip(found, self._store.stamps(found), strict=True))
            stale = [entry for entry, stamp in stamps.items() if stamp != entry.stamp]
            problems = self._sign(stale)
        failed |= {Path(entry.path): text for entry, text in zip(stale, problems, strict=True) if text}
        for text in failed.values():
            warnings.warn(f"Skipped: {text}", SkippedWarning, stacklevel=2)
        is_new = [stamps[entry] is None for entry, text in zip(stale, problems, strict=True) if not text]
        return Added(sum(is_new), len(is_new) - sum(is_new), len(found) - len(stale), failed)

    def remove(self, paths: Paths) -> int:
        """Forget files, and all that is in or below folders, whether or not they exist. Return how many."""
        listed = resolved(paths)
        return self._store.delete(map(entry_of, listed), listed)

    def prune(self) -> Pruned:
        """Forget the files that are gone.

        A folder given to `add`, or a drive mounted in it, that has none of its files is taken to be
        unplugged, and keeps its entries. `remove` forgets those.
        """
        gone, offline = sort_missing(self._store.entries())
        return Pruned(self._store.delete(gone) if gone else 0, offline)

    def search(
        self,
        image: ImageLike | None = None,
        *,
        colors: Wanted | None = None,
        top: int = 10,
        threads: int | None = None,
    ) -> Matches:
        """The `top` pictures that are most like an example, that best hold some colors, or both; best first.

        Args:
            image: the example: a path, an array or a Pillow image. It need not be in the index.
            colors: names, hex codes or (red, green, blue); with shares, as `{"teal": 0.7, "orange": 0.1}`
                or `["teal", "orange:10%"]`; or a `Palette`. An everyday name, such as "brown" or
                "light blue", means its whole family of colors.
        """
        top = whole_number("top", top, 1)
        if image is None and colors is None:
            raise OptionError("A search needs an example image, colors, or both.")
        wishes = None if colors is None else as_wishes(colors)
        with using_threads(threads):
            example = None if image is None else signature_of(image)
            with self._store.transaction() as db:
                _, ids, signatures = self._load(db)
                parts = [] if example is None else [scores_by_example(signatures, example)]
                parts += [scores_by_colors(signatures, wishes)] if wishes else []
                scores = parts[0] if len(parts) == 1 else np.sqrt(parts[0] * parts[1])
                best = _best(scores, top)
                paths = self._store.paths(db, ids[best].tolist())
        return Matches(map(Match, paths, scores[best].tolist(), signatures[best]))

    def close(self) -> None:
        """Free the memory that searching took. Nothing needs saving, and the index can still be used."""
        self._loaded = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._store.count()

    def __iter__(self) -> Iterator[Path]:
        return (Path(entry.path) for entry in self._store.entries())

    def __contains__(self, path: str | os.PathLike[str]) -> bool:
        return self._store.stamps(map(entry_of, resolved([path]))) != [None]

    def __repr__(self) -> str:
        return f"<ColorIndex {self._store.name}: {len(self):,} pictures>"

    def _load(self, db: sqlite3.Connection) -> _Loaded:
        """The signatures, which are read again only if the file has changed."""
        loaded, revision = self._loaded, self._store.revision(db)
        if loaded is None or loaded.revision != revision:
            self._loaded = loaded = None  # Frees the old ones first.
            self._loaded = loaded = _Loaded(revision, *self._store.signatures(db))
        return loaded

    def _sign(self, entries: list[Entry]) -> list[str | None]:
        """Read and store each entry. Return what was wrong with each, if anything."""
        signed: list[tuple[Entry, np.ndarray]] = []
        lock, due = threading.Lock(), time.monotonic() + _COMMIT_SECONDS

        def sign(entry: Entry) -> str | None:
            nonlocal signed, due
            try:
                with without_stages():
                    signature = signature_of(entry.path)
            except PixclustError as error:
                return str(error)
            with lock:
                signed.append((entry, signature))
                if time.monotonic() < due:
                    return None
                ready, signed, due = signed, [], time.monotonic() + _COMMIT_SECONDS
            self._store.put(ready)
            return None

        try:
            return parallel_map(sign, entries, "Indexing")
        finally:
            if signed:
                self._store.put(signed)


def _best(scores: np.ndarray, top: int) -> np.ndarray:
    """The places of the highest scores. Of equal ones, the first come first."""
    least = np.partition(scores, -top)[-top] if top < len(scores) else 0
    rivals = np.flatnonzero(scores >= least)
    return rivals[np.argsort(-scores[rivals], kind="stable")[:top]]
