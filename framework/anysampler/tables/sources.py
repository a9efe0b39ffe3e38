"""Choosing the reader for a source."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from anysampler.core.errors import InputError, within
from anysampler.tables import limits
from anysampler.tables.delimited import read_delimited
from anysampler.tables.selection import Selection
from anysampler.tables.sheet import Sheet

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


def load(source: Source, selection: Selection, names: Collection[str], lenient: bool) -> Sheet:
    """The cells of `source`, under the header that holds the most of `names`."""
    origin = os.fspath(source) if isinstance(source, str | os.PathLike) else "the table"
    with within(origin):
        sheet = _sheet(source, selection, names, lenient)
    sheet.origin = origin + sheet.origin
    return sheet


def _sheet(source: Source, selection: Selection, names: Collection[str], lenient: bool) -> Sheet:
    """A reader is imported when it is needed, and its library with it."""
    if not isinstance(source, str | os.PathLike):
        from anysampler.tables.frames import read_frame

        return read_frame(source, names)
    data = _contents(Path(source))
    if Path(source).suffix.lower() in (".rds", ".rda", ".rdata"):
        from anysampler.tables.rds import read_rds

        return read_rds(data)
    if data.startswith(b"PK\x03\x04"):
        from anysampler.tables.workbook import read_workbook

        return read_workbook(data, names, selection.sheet)
    for signature, kind in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise InputError(f"this is {kind}. Save it as plain CSV, TSV, .xlsx or .rds.")
    return read_delimited(data, names, selection.encoding, lenient)


def _contents(path: Path) -> bytes:
    if "\0" in str(path):
        raise InputError("this is not a file name.")
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError("this is not a file.")
        limits.require_bytes(size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.") from None
