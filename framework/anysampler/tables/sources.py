"""A sheet from each source, by the reader for its format, and one sheet from those of several files."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from anysampler.core.errors import InputError, within
from anysampler.tables import limits
from anysampler.tables.paths import is_path, located
from anysampler.tables.selection import Selection
from anysampler.tables.sheet import Sheet, counted, some, unique

if TYPE_CHECKING:
    from pandas import DataFrame

Source: TypeAlias = (
    "str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | DataFrame | Mapping[str, Any]"
)

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"\x1f\x8b": "compressed",
    b"$FL": "an SPSS file",
    b"<stata": "a Stata file",
    b"MATLAB ": "a MATLAB file",
    b"PAR1\x15": "a Parquet file",
}


def load(source: Source, selection: Selection, names: Collection[str], lenient: bool) -> list[Sheet]:
    """The filled rows of each file, under the header that holds the most of `names`."""
    files, sheets = located(source), []
    for one in files if isinstance(files, list) else [source]:
        with within(origin := os.fspath(one) if is_path(one) else "the table"):
            sheet = _sheet(one, selection, names, lenient)
        sheet.origin = origin + sheet.origin
        if not (filled := sheet.filled_rows()).all():
            sheet.notes.append(f"Skipped {counted(np.sum(~filled), 'empty row')}.")
        sheets.append(sheet if filled.all() else sheet.subset(filled))
    return _with_names(sheets, files) if isinstance(files, list) else sheets


def stacked(sheets: Sequence[Sheet]) -> Sheet:
    """Columns are matched by header. One that a file lacks is blank there."""
    if len(sheets) == 1:
        return sheets[0]
    counts, headers = [len(it.lines) for it in sheets], dict[tuple[str, int], str]()
    for sheet in sheets:
        headers |= {sheet.keys[it]: it for it in sheet.columns if sheet.keys[it] not in headers}
    limits.require_shape(sum(counts), len(headers))
    own, columns = [{key: it.columns[header] for header, key in it.keys.items()} for it in sheets], {}
    for key, header in zip(headers, unique(headers.values()), strict=True):
        parts = [it.get(key, np.full(rows, np.nan)) for it, rows in zip(own, counts, strict=True)]
        columns[header] = np.concatenate(parts, dtype=None if len({x.dtype for x in parts}) == 1 else object)
    names = (next(reversed(it.columns.values()))[0] for it in sheets if len(it.lines))
    return Sheet(
        columns,
        np.concatenate([it.lines for it in sheets]),
        counted(len(sheets), "file"),
        notes=[f"Read {some(names)}.", *(note for it in sheets for note in it.notes)],
        files=np.array([it.origin for it in sheets], object).repeat(counts),
        separators={it.origin: it.separator for it in sheets},
    )


def _with_names(sheets: list[Sheet], files: list[Path]) -> list[Sheet]:
    """Each with a last column for its file's name, from the folder that they all share."""
    folder, header = os.path.commonpath([os.path.abspath(it.parent) for it in files]), "file"
    names = [Path(os.path.relpath(file, folder)).as_posix() for file in files]
    while any(it.has(header) for it in sheets):
        header += "_"
    if header != "file":
        sheets[0].notes.append(f"The table has its own 'file', so file names are in {header!r}.")
    return [
        replace(it, columns=it.columns | {header: np.array([name], object).repeat(len(it.lines))})
        for it, name in zip(sheets, names, strict=True)
    ]


def _sheet(source: Any, selection: Selection, names: Collection[str], lenient: bool) -> Sheet:
    """A reader is imported when it is needed, and its library with it."""
    if not is_path(source):
        from anysampler.tables.frames import read_frame

        return read_frame(source, names)
    data = _contents(Path(source))
    if Path(source).suffix.lower() in (".rds", ".rda", ".rdata"):
        from anysampler.tables.rds import read_rds

        return read_rds(data)
    if data.startswith(b"PK\x03\x04"):
        from anysampler.tables.workbook import read_workbook

        return read_workbook(data, names, selection.sheet)
    for signature in filter(data.startswith, _OTHER_FORMATS):
        raise InputError(f"this is {_OTHER_FORMATS[signature]}. Save it as plain CSV, TSV, .xlsx or .rds.")
    from anysampler.tables.delimited import read_delimited

    return read_delimited(data, names, selection.encoding, lenient)


def _contents(path: Path) -> bytes:
    if "\0" in str(path):
        raise InputError("this is not a file name.")
    try:
        limits.require_bytes(path.stat().st_size)
        if not path.is_file():
            raise InputError("this is not a file.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.") from None
