"""Guards on the tables that a command is asked to write."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from anysampler.core.errors import InputError
from anysampler.storage.folder import files_of
from anysampler.storage.written import LEDGER, PAGE, RECORDS

_TEXT_TABLES = (".csv", ".tsv", ".txt")
_watchers: list[set[Path]] = []


@contextmanager
def files_opened() -> Iterator[set[Path]]:
    """Gathers the files that are opened meanwhile. Only thus can we know which ones a model reads."""
    _listen()
    _watchers.append(set())
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


@cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event == "open" and not isinstance(arguments[0], int):
            _watchers[-1].add(Path(os.fsdecode(arguments[0])))

    sys.addaudithook(note)


def require_harmless(out: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse to write over an input, a file of any run, or anything that is not a table."""
    target = Path(os.path.realpath(out))
    if target.is_dir() or out.suffix.lower() in (".xlsx", ".xls", ".ods", ".rds"):
        raise InputError(f"--out {out}: name a .csv or .tsv file.")
    if any((target.parent / record).exists() for record in RECORDS):
        own = [*files_of(target.parent).names, *RECORDS, LEDGER, PAGE, "summary.csv", "fits.csv"]
        if target.name.casefold() in map(str.casefold, own):
            raise InputError(f"--out {out} is one of a run's own files. Choose another file.")
    if not target.exists():
        return
    for source in inputs:
        if source and os.path.exists(source) and target.samefile(source):
            raise InputError(f"--out {out} would overwrite the input {source}. Choose another file.")
    if target.suffix.lower() not in _TEXT_TABLES and target.stat().st_size:
        raise InputError(f"--out {out} would overwrite a file that is not a .csv or .tsv. Choose another.")
