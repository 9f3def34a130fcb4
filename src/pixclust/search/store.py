"""The index as a file: one SQLite database, in which every change is a transaction.

Nothing stays open between transactions, so an index survives forks and sees what other processes have done.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pixclust.errors import FileError, MissingFileError
from pixclust.search.signature import SIGNATURE_BYTES

#: The version covers the tables, the codebook and the signatures.
FORMAT_VERSION = 1
_APPLICATION_ID = b"PXCL"

#: Rows of 1.6 kB would waste a fifth of SQLite's usual pages.
_PAGE_BYTES = 16_384

#: The revision changes with every write.
#: Names are bytes, as not all are text. A folder's `root` is the folder or drive that it was found in.
_TABLES = (
    "CREATE TABLE state AS SELECT random() AS revision",
    "CREATE TABLE folders (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, root BLOB NOT NULL)",
    """CREATE TABLE pictures (
        id INTEGER PRIMARY KEY, folder INTEGER NOT NULL REFERENCES folders, name BLOB NOT NULL,
        stamp TEXT NOT NULL, signature BLOB NOT NULL, UNIQUE (folder, name))""",
)
_JOINED = "FROM pictures JOIN folders ON folders.id = folder"

#: SQLite does not notice Ctrl-C while it waits for another process, so it waits briefly and often.
_WAIT_SECONDS, _PATIENCE_SECONDS = 0.25, 120

#: Closing any descriptor of a file drops all the locks that the process holds on it, so headers are read
#: only while no thread is in a transaction.
_turn = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_turn.acquire, after_in_parent=_turn.release, after_in_child=_turn.release)


class Entry(NamedTuple):
    """A picture's file. Its `stamp` changes whenever the file does."""

    folder: str
    name: str
    root: str
    stamp: str = ""

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.name)  # noqa: PTH118  Path is ten times as slow.


class Store:
    """The tables of the index at `path`."""

    def __init__(self, path: str | os.PathLike[str], create: bool) -> None:
        self.name, self.path = os.fspath(path), Path(path).absolute()
        self._create = create
        with self.transaction():
            self._create = False

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """A connection whose changes all last if the block ends without an error, and else none."""
        try:
            with _turn:
                self._check_header()
                uri = f"{self.path.as_uri()}?mode={'rwc' if self._create else 'rw'}"
                with closing(
                    sqlite3.connect(uri, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
                ) as db:
                    self._begin(db, writing)
                    yield db
                    if writing:
                        db.execute("UPDATE state SET revision = random()")
                    _patiently(db, "COMMIT")
        except UnicodeDecodeError as error:
            raise self._damaged() from error
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise self._damaged() from error
            cause = str(error) if self.path.parent.is_dir() else "its folder does not exist"
            raise FileError(f"Cannot use the index {self.name}: {cause}.") from error

    def _check_header(self) -> None:
        """Refuse a file that is not ours, before SQLite can touch it."""
        if not self.path.exists():
            if not self._create:
                raise MissingFileError(f"The index {self.name} does not exist. Make it with pixclust index.")
            return
        if not self.path.is_file():
            raise FileError(f"{self.name} is not a file, so it cannot be an index.")
        try:
            with self.path.open("rb", buffering=0) as stream:
                header = stream.read(100)
        except OSError as error:
            raise FileError(f"Cannot read the index {self.name}: {error.strerror}.") from error
        if header and (not header.startswith(b"SQLite format 3\0") or header[68:72] != _APPLICATION_ID):
            raise FileError(
                f"{self.name} is not a pixclust index, and was left as it is. Choose another name."
            )
        if header and (version := int.from_bytes(header[60:64])) != FORMAT_VERSION:
            raise FileError(
                f"{self.name} is an index of version {version}, but this pixclust knows version "
                f"{FORMAT_VERSION}. Upgrade pixclust, or index into a new file."
            )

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
        flat, end = signatures.reshape(-1).data, 0
        with self._decoding():
            for number, signature in db.execute("SELECT id, signature FROM pictures"):
                ids.append(number)
                flat[end : (end := end + SIGNATURE_BYTES)] = signature
            return np.array(ids, np.int64), signatures[: len(ids)]

    def paths(self, db: sqlite3.Connection, ids: Iterable[int]) -> list[Path]:
        rows = [db.execute(f"SELECT path, name {_JOINED} WHERE pictures.id = ?", [n]).fetchone() for n in ids]
        with self._decoding():
            return [Path(*map(os.fsdecode, row)) for row in rows]

    def _begin(self, db: sqlite3.Connection, writing: bool) -> None:
        """Take the lock, and make the tables if the file is empty, as it is if its maker was killed."""
        _patiently(db, "BEGIN IMMEDIATE" if writing else "BEGIN")
        if _patiently(db, "PRAGMA user_version").fetchone()[0]:
            return
        db.execute("ROLLBACK")
        _patiently(db, f"PRAGMA page_size = {_PAGE_BYTES}")
        _patiently(db, "BEGIN IMMEDIATE")
        if not db.execute("PRAGMA user_version").fetchone()[0]:
            db.execute(f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)}")
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            for table in _TABLES:
                db.execute(table)

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        """SQLite has no checksums, so damage may show only as a value of the wrong type or length."""
        try:
            yield
        except (TypeError, ValueError) as error:
            raise self._damaged() from error

    def _damaged(self) -> FileError:
        return FileError(f"The index {self.name} is cut off or damaged. Delete it and index again.")


def _key(entry: Entry) -> tuple[bytes, bytes]:
    return os.fsencode(entry.folder), os.fsencode(entry.name)


def _patiently(db: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return db.execute(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
