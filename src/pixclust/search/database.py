"""The index as a file: one SQLite database, in which every change is a transaction.

Nothing stays open between transactions, so an index survives forks and sees what other processes have done.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from pixclust.errors import FileError, MissingFileError
from pixclust.runtime.process import fork_safe_lock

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

#: SQLite does not notice Ctrl-C while it waits for another process, so it waits briefly and often.
_WAIT_SECONDS, _PATIENCE_SECONDS = 0.25, 120

#: Closing any descriptor of a file drops all the locks that the process holds on it, so headers are read
#: only while no thread is in a transaction.
_turn = fork_safe_lock()


class Database:
    """The file at `path`, which is refused unless it is an index of this version."""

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
                # Path.as_uri would make the server of a UNC path the URI's host, which SQLite refuses.
                uri = f"file:{quote(bytes(self.path), safe='')}?mode={'rwc' if self._create else 'rw'}"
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


def _patiently(db: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return db.execute(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
