"""Opening a run's SQLite file on any file system, and saying why that fails."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryFile

from anysampler.core.errors import InputError, argument


def connect(file: Path | None, mode: str, locks: bool) -> sqlite3.Connection:
    """With no `file`, a private one that the system deletes. Without `locks`, a writer makes `lock_of` it."""
    locking = "" if locks else "&vfs=unix-dotfile" if mode == "rwc" else "&nolock=1"
    address = f"{uri(file.resolve())}?mode={mode}{locking}" if file else ""
    return sqlite3.connect(address, uri=True, timeout=0.2, check_same_thread=False)


def uri(file: PurePath) -> str:
    """SQLite takes a Windows server's name as part of the path, and refuses it as a host."""
    usual = file.as_uri()
    return usual if usual.startswith("file:///") else usual.replace("//", "////", 1)


def has_locks(folder: Path) -> bool:
    """Lustre and NFS may not. It is tried on another file, since closing the store's would drop our lock."""
    if os.name != "posix":
        return True
    import fcntl

    other = folder / "run.json"
    try:
        with other.open("rb") if other.is_file() else TemporaryFile(dir=folder) as probe:
            fcntl.lockf(probe, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
    return True


def lock_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.lock")


def in_use(file: Path) -> InputError:
    stale = f" This file system has no locks, so if that run was killed, delete {lock_of(file)}."
    return InputError(
        f"another run is using {file.parent}. Wait for it, or choose another.{stale * lock_of(file).exists()}"
    )


@contextmanager
def explained(file: Path | None) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if file is None:
            advice = "If its disk is full, set TMPDIR to a larger one."
            raise InputError(f"cannot keep the draws in a temporary file: {error}. {advice}") from None
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise in_use(file) from None
        again = f"run the same {argument('command', 'call')} again"
        advice = f"If the disk is full, make room and {again}: saved fits are kept."
        if error.sqlite_errorname.endswith("LOCK"):
            advice = "Its file system cannot lock it. Use a folder on another."
        raise InputError(f"cannot use {file}: {error}. {advice}") from None
    except InputError:
        raise
    except (sqlite3.DatabaseError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"{file} is damaged ({error!r}). Fit into a new folder.") from None
