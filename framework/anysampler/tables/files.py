"""Several files as one table: those of a list or a pattern, with each row's file in a column."""

import glob
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from anysampler.core.errors import InputError
from anysampler.tables import limits
from anysampler.tables.cells import header_key
from anysampler.tables.sheet import Sheet, counted, some

FILE_COLUMN = "file"


def named_files(path: Any, base: Path = Path()) -> list[Path]:
    """The files that a path, a pattern or a list of those names, each once. A DataFrame names none."""
    files: dict[str, Path] = {}
    for one in path if isinstance(path, list | tuple) else [path] if _is_path(path) else []:
        if not _is_path(one):
            raise InputError(f"a list of tables holds paths, not a {type(one).__name__}.")
        found = _matches(one, base) if _is_pattern(one, base) else []
        for file in found or [base / Path(one).expanduser()]:
            files.setdefault(os.path.abspath(file), file)
    return list(files.values())


def located(source: Any, base: Path = Path()) -> Any:
    """A path from `base`, or for a list or a pattern a list of files. Any other source stays as it is."""
    if not (isinstance(source, list | tuple) or _is_pattern(source, base)):
        return base / Path(source).expanduser() if _is_path(source) else source
    if not (files := named_files(source, base)):
        raise InputError("the list of files is empty.")
    for file in files:
        if _is_pattern(file, Path()):
            raise InputError(f"no file matches {file}.")
    limits.require_bytes(sum(it.stat().st_size for it in files if it.is_file()))
    return files


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_pattern(source: Any, base: Path) -> bool:
    """A file whose own name has brackets is no pattern."""
    wild = _is_path(source) and re.search(r"[*?[]", os.fspath(source))
    return bool(wild) and not os.path.exists(base / Path(source).expanduser())


def _matches(pattern: Any, base: Path) -> list[Path]:
    """In the order in which people count, s2 before s10, and without the lock files of Excel."""
    names: list[str] = []
    with suppress(ValueError):
        names = glob.glob(os.path.expanduser(pattern), root_dir=base, recursive=True)
    names.sort(key=lambda name: (re.sub(r"[0-9]+", lambda it: it[0].zfill(20), name), name))
    return [file for name in names if (file := base / name).is_file() and not file.name.startswith("~$")]


def with_names(sheets: Sequence[Sheet], files: Sequence[Path]) -> list[Sheet]:
    """Each with a last column for its file's name, from the folder that they all share."""
    folder = os.path.commonpath([os.path.abspath(it.parent) for it in files])
    header = FILE_COLUMN
    while any(it.has(header) for it in sheets):
        header += "_"
    named = []
    for sheet, file in zip(sheets, files, strict=True):
        names = np.full(len(sheet.lines), Path(os.path.relpath(file, folder)).as_posix(), object)
        named.append(replace(sheet, headers=[*sheet.headers, header], columns=[*sheet.columns, names]))
    if header != FILE_COLUMN:
        named[0].notes.append(f"The table has its own {FILE_COLUMN!r}, so file names are in {header!r}.")
    return named


def stacked(sheets: Sequence[Sheet]) -> Sheet:
    """Columns are matched by header. One that a file lacks is blank there."""
    if len(sheets) == 1:
        return sheets[0]
    own = [dict(zip(_keys(it), range(len(it.headers)), strict=True)) for it in sheets]
    headers: dict[tuple[str, int], str] = {}
    for sheet, positions in zip(sheets, own, strict=True):
        headers |= {key: sheet.headers[at] for key, at in positions.items() if key not in headers}
    counts = [len(it.lines) for it in sheets]
    limits.require_shape(sum(counts), len(headers))
    columns = []
    for key in headers:
        parts = [
            it.columns[at[key]] if key in at else np.full(rows, np.nan)
            for it, at, rows in zip(sheets, own, counts, strict=True)
        ]
        columns.append(np.concatenate(parts, dtype=None if len({x.dtype for x in parts}) == 1 else object))
    notes = [f"Read {some(it.columns[-1][0] for it in sheets)}.", *(x for it in sheets for x in it.notes)]
    return Sheet(
        list(headers.values()),
        columns,
        np.concatenate([it.lines for it in sheets]),
        counted(len(sheets), "file"),
        notes=notes,
        files=np.array([it.origin for it in sheets], object).repeat(counts),
        separators={it.origin: it.separator for it in sheets},
    )


def _keys(sheet: Sheet) -> list[tuple[str, int]]:
    """Headers that read alike are told apart by their order."""
    seen: dict[str, int] = {}
    keys = []
    for key in map(header_key, sheet.headers):
        seen[key] = seen.get(key, 0) + 1
        keys.append((key, seen[key]))
    return keys
