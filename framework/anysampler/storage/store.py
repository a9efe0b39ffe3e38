"""The SQLite file in a run folder. It gives each save its atomicity, and a running study its lock."""

import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from anysampler.core.errors import InputError
from anysampler.storage.codec import decode, encode
from anysampler.storage.connections import connect, explained, has_locks, in_use, lock_of

FILE_NAME = "fits.sqlite"
_PIECE = 2**28
"""The most bytes in a row. SQLite refuses a billion."""
_SET_UP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS records (kind TEXT, key, json TEXT, arrays BLOB, UNIQUE (kind, key));
COMMIT;
"""


class Store:
    """Records by kind and key. A writer holds the file until it closes or dies.

    With no folder, they are in a temporary file.
    """

    def __init__(self, folder: Path | None, writing: bool) -> None:
        self._file, self._writing = folder and folder / FILE_NAME, writing
        self._locks, self._turn = folder is None or has_locks(folder), threading.RLock()
        with explained(self._file):
            self._use(connect(self._file, "rwc" if writing else "rw", self._locks))
            if writing:
                self._connection.executescript(_SET_UP)

    def _use(self, connection: sqlite3.Connection) -> None:
        self._connection, self.close = connection, weakref.finalize(self, connection.close)

    def reader(self) -> "Store":
        """One that holds this very file open, wherever it goes, and neither locks nor changes it."""
        if self._file is None:
            return self
        reader = Store(self._file.parent, writing=False)
        reader.close()
        reader._use(connect(self._file, "ro", self._locks))
        _READERS[reader] = _identity(self._file)
        return reader

    def read(self, kind: str) -> dict[Any, Any]:
        return {key: self.part(kind, key, hash(text), text) for key, text in self.texts(kind)}

    def texts(self, kind: str) -> Iterator[tuple[Any, str]]:
        """Each record's key and JSON."""
        with self.explained():
            yield from self._connection.execute(
                "SELECT key, json FROM records WHERE kind = ? ORDER BY key", (kind,)
            )

    def part(self, kind: str, key: int | str, mark: int, text: str) -> Any:
        """Decode `text`, which is all or part of a record's JSON. `mark` is the hash that the whole had."""
        query = "SELECT rowid, json FROM records WHERE kind = ? AND key = ? OR kind = ? ORDER BY rowid"
        with self.explained(), ExitStack() as stack:
            self._connection.execute("BEGIN")
            stack.callback(self._connection.rollback)
            rows = self._connection.execute(query, (kind, key, f"{kind} {key}")).fetchall()
            if not rows or hash(rows[0][1]) != mark:
                raise InputError(
                    f"{self._file} has been overwritten by another run, so the draws of this result are gone."
                )
            blobs = (self._connection.blobopen("records", "arrays", at, readonly=True) for at, _ in rows)
            return decode(text, *map(stack.enter_context, blobs))

    def write(self, records: Iterable[tuple[str, int | str, Any]]) -> list[str]:
        """Save these all, or none, and give their JSON. A value of None deletes its record."""
        texts = []
        with self.explained(), self._connection as connection:
            for kind, key, value in records:
                more = f"{kind} {key}"
                connection.execute(
                    "DELETE FROM records WHERE kind = ? AND key = ? OR kind = ?", (kind, key, more)
                )
                if value is not None:
                    text, blob = encode(value)
                    whole, starts = memoryview(blob), range(_PIECE, len(blob), _PIECE)
                    rows = [(more, n, "", whole[at : at + _PIECE]) for n, at in enumerate(starts, 1)]
                    connection.executemany(
                        "INSERT INTO records VALUES (?, ?, ?, ?)", [(kind, key, text, whole[:_PIECE]), *rows]
                    )
                    texts.append(text)
        return texts

    def clear(self) -> None:
        with self.explained(), self._connection as connection:
            connection.execute("DELETE FROM records")

    @contextmanager
    def explained(self) -> Iterator[None]:
        if self._file and not (self._locks or self._writing) and lock_of(self._file).exists():
            raise in_use(self._file)
        with self._turn, explained(self._file):
            yield

    def _copy_away(self) -> None:
        with self.explained():
            # A backup would wait for ever on another run's lock.
            self._connection.executescript("BEGIN; SELECT count(*) FROM sqlite_master;")
            try:
                with explained(None):
                    self._connection.backup(copy := connect(None, "rwc", True))
            finally:
                self._connection.rollback()
            self.close()
            self._use(copy)
            self._file = None


_READERS = weakref.WeakKeyDictionary[Store, tuple[int, int]]()


def let_go(folder: Path) -> None:
    """Move this process's readers of the folder to temporary copies of it."""
    for reader, identity in list(_READERS.items()):
        if (folder / FILE_NAME).is_file() and identity == _identity(folder / FILE_NAME):
            reader._copy_away()
            del _READERS[reader]


def _identity(file: Path) -> tuple[int, int]:
    return (status := file.stat()).st_dev, status.st_ino
