"""The SQLite file in a run folder. It gives each save its atomicity, and a running study its lock."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from anysampler.core.errors import InputError, argument
from anysampler.storage.codec import Unstorable, decode, encode

FILE_NAME = "fits.sqlite"


class Store:
    """Records by kind and key. A writer holds the file until it closes or dies."""

    def __init__(self, folder: Path, writing: bool) -> None:
        self._folder = folder
        with self.explained():
            address = f"{(folder / FILE_NAME).resolve().as_uri()}?mode={'rwc' if writing else 'rw'}"
            self._connection = sqlite3.connect(address, uri=True, timeout=0.2)
            if writing:
                self._connection.executescript(
                    """
                    PRAGMA locking_mode = EXCLUSIVE;
                    PRAGMA page_size = 16384;
                    PRAGMA auto_vacuum = FULL;
                    PRAGMA synchronous = NORMAL;
                    BEGIN EXCLUSIVE;
                    CREATE TABLE IF NOT EXISTS records (
                        kind TEXT, key, json TEXT, arrays BLOB, UNIQUE (kind, key)
                    );
                    COMMIT;
                    """
                )

    def close(self) -> None:
        self._connection.close()

    def read(self, kind: str) -> dict[Any, Any]:
        query = "SELECT key, json, arrays FROM records WHERE kind = ? ORDER BY key"
        with self.explained():
            return {key: decode(text, blob) for key, text, blob in self._connection.execute(query, (kind,))}

    def write(self, records: Iterable[tuple[str, int | str, Any]]) -> None:
        """Save these all, or none. A value of None deletes its record."""
        with self.explained(), self._connection as connection:
            for kind, key, value in records:
                connection.execute("DELETE FROM records WHERE kind = ? AND key = ?", (kind, key))
                if value is not None:
                    connection.execute("INSERT INTO records VALUES (?, ?, ?, ?)", (kind, key, *encode(value)))

    def clear(self) -> None:
        with self.explained(), self._connection as connection:
            connection.execute("DELETE FROM records")

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise InputError(
                    f"another run is using {self._folder}. Wait for it, or choose another."
                ) from None
            again = f"run the same {argument('command', 'call')} again"
            advice = f"If the disk is full, make room and {again}: saved fits are kept."
            raise InputError(f"cannot use {self._folder / FILE_NAME}: {error}. {advice}") from None
        except Unstorable:
            raise
        except (sqlite3.DatabaseError, ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"{self._folder / FILE_NAME} is damaged ({error!r}). Fit into a new folder."
            ) from None
