"""The entries of an index and their signatures, as rows of its tables."""

import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pixclust.search.database import Database
from pixclust.search.signature import SIGNATURE_BYTES

_JOINED = "FROM pictures JOIN folders ON folders.id = folder"


class Entry(NamedTuple):
    """A picture's file. Its `stamp` changes whenever the file does."""

    folder: str
    name: str
    root: str
    stamp: str = ""

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.name)  # noqa: PTH118  Path is ten times as slow.


class Store(Database):
    """What is asked of the tables. Methods that take `db` are for use inside one transaction."""

    def revision(self, db: sqlite3.Connection) -> object:
        return db.execute("SELECT revision FROM state").fetchone()

    def count(self) -> int:
        with self.transaction() as db:
            return int(db.execute("SELECT count(*) FROM pictures").fetchone()[0])

    def entries(self) -> list[Entry]:
        """Every entry, in order of folder and name, without stamps."""
        with self.transaction() as db:
            rows = db.execute(f"SELECT path, name, root {_JOINED} ORDER BY path, name").fetchall()
        with self._decoding():
            return [Entry(*map(os.fsdecode, row)) for row in rows]

    def stamps(self, entries: Iterable[Entry]) -> list[str | None]:
        """The stamp that each had when it was read, or None."""
        query = f"SELECT stamp {_JOINED} WHERE path = ? AND name = ?"
        with self.transaction() as db:
            return [(db.execute(query, _key(entry)).fetchone() or [None])[0] for entry in entries]

    def put(self, signed: list[tuple[Entry, np.ndarray]]) -> None:
        """Add or replace entries. A folder keeps the widest root that it has been found in."""
        with self.transaction(writing=True) as db:
            db.executemany(
                """INSERT INTO folders (path, root) VALUES (?, ?) ON CONFLICT (path)
                   DO UPDATE SET root = excluded.root WHERE length(excluded.root) < length(root)""",
                dict.fromkeys((os.fsencode(entry.folder), os.fsencode(entry.root)) for entry, _ in signed),
            )
            db.executemany(
                """INSERT INTO pictures (folder, name, stamp, signature)
                   VALUES ((SELECT id FROM folders WHERE path = ?), ?, ?, ?) ON CONFLICT (folder, name)
                   DO UPDATE SET stamp = excluded.stamp, signature = excluded.signature""",
                ((*_key(entry), entry.stamp, signature.data) for entry, signature in signed),
            )

    def delete(self, entries: Iterable[Entry], folders: Iterable[str] = ()) -> int:
        """Delete entries, and all that is in or below `folders`. Return how many there were."""
        # Every path that starts with a folder and a separator sorts between these.
        bounds = [os.fsencode(folder.rstrip(os.sep)) for folder in folders]
        spans = [(each, each + os.sep.encode(), each + bytes([ord(os.sep) + 1])) for each in bounds]
        with self.transaction(writing=True) as db:
            db.execute("PRAGMA secure_delete = ON")  # Names and layouts must not linger in free pages.
            deleted = db.executemany(
                "DELETE FROM pictures WHERE folder = (SELECT id FROM folders WHERE path = ?) AND name = ?",
                map(_key, entries),
            ).rowcount
            deleted += db.executemany(
                """DELETE FROM pictures WHERE folder IN
                   (SELECT id FROM folders WHERE path = ? OR (path >= ? AND path < ?))""",
                spans,
            ).rowcount
            db.execute(
                "DELETE FROM folders WHERE NOT EXISTS (SELECT 1 FROM pictures WHERE folder = folders.id)"
            )
        return deleted

    def signatures(self, db: sqlite3.Connection) -> tuple[np.ndarray, np.ndarray]:
        """The id of every picture, and its signature."""
        count = db.execute("SELECT count(*) FROM pictures").fetchone()[0]
        ids, signatures = [], np.empty((count, SIGNATURE_BYTES), np.uint8)
        flat, start = signatures.reshape(-1).data, 0
        with self._decoding():
            for number, signature in db.execute("SELECT id, signature FROM pictures"):
                ids.append(number)
                flat[start : start + SIGNATURE_BYTES] = signature
                start += SIGNATURE_BYTES
            return np.array(ids, np.int64), signatures[: len(ids)]

    def paths(self, db: sqlite3.Connection, ids: Iterable[int]) -> list[Path]:
        rows = [db.execute(f"SELECT path, name {_JOINED} WHERE pictures.id = ?", [n]).fetchone() for n in ids]
        with self._decoding():
            return [Path(*map(os.fsdecode, row)) for row in rows]


def _key(entry: Entry) -> tuple[bytes, bytes]:
    return os.fsencode(entry.folder), os.fsencode(entry.name)
