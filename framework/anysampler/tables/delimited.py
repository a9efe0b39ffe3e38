"""CSV, TSV and other delimited text."""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import chardet

from anysampler.core.errors import InputError
from anysampler.tables import limits
from anysampler.tables.cells import is_number, unescaped
from anysampler.tables.rows import SEARCHED_ROWS, Header, Row, find_header, sheet_of
from anysampler.tables.sheet import Sheet

_SEARCHED_BYTES, _REMEMBERED_CELLS = 2_000_000, 20_000
_WIDE = [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_UNICODE = ["ascii", "utf-8", "utf-8-sig", *_WIDE]


def read_delimited(data: bytes, names: Collection[str], encoding: str | None, lenient: bool = False) -> Sheet:
    """If `lenient`, `encoding` was stated for another file, and holds only if this one is not Unicode."""
    used = encoding
    if lenient or not encoding:
        possible = _UNICODE if encoding else [*_UNICODE, "cp1252"]
        unmatched = None if encoding else "cp1252"
        found = chardet.detect(
            data, include_encodings=possible, no_match_encoding=unmatched, max_bytes=limits.BYTES
        )
        used = found["encoding"] or encoding
    data = _as_utf8(data, used or "utf-8")
    start = data[:_SEARCHED_BYTES]
    headers = {it: find_header(_first_rows(start, it), names) for it in "\t;,| " if it.encode() in start}
    if all(it.found < 2 for it in headers.values()):  # It may be a lone column, even one with decimal commas.
        headers = {"\t": find_header(_first_rows(start, "\t"), names)} | headers
    separator = max(headers, key=lambda it: (headers[it].found, it != " ", headers[it].width))
    header = headers[separator]
    lines = data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
    limits.require_shape(lines - header.row - 1, header.width)
    limits.require_cells(data.count(separator.encode()))
    rows = _rows(data, separator)
    if _omits_row_names(start, separator, header):
        rows = (["", *row] if at == header.row else row for at, row in enumerate(rows))
    # The cache makes equal cells one object, which keeps a long table small.
    sheet = sheet_of(rows, header, lru_cache(_REMEMBERED_CELLS)(unescaped if b"'" in data else str))
    sheet.separator = separator
    if used == "Windows-1252" != encoding:
        sheet.notes.append("Read it as Windows-1252; if its labels look wrong, set `encoding`.")
    return sheet


def _as_utf8(data: bytes, encoding: str) -> bytes:
    try:
        data = data.decode(encoding).removeprefix("\ufeff").encode()
    except (ValueError, LookupError) as error:
        advice = 'Save it as "CSV UTF-8", or name its encoding under [data], such as encoding = "cp1251".'
        raise InputError(f"cannot be read with encoding = {encoding!r}: {error}. {advice}") from None
    if b"\0" in data:
        raise InputError("this is not a text table. Save it as CSV, TSV, .xlsx or .rds.")
    return data


def _first_rows(start: bytes, separator: str) -> Iterator[Row]:
    """A wrong separator may make the text unreadable, which is no fault of the file."""
    with suppress(csv.Error):
        yield from islice(_reader(start, separator), SEARCHED_ROWS)


def _reader(data: bytes, separator: str) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="ignore", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rows(data: bytes, separator: str) -> Iterator[Row]:
    reader = _reader(data, separator)
    number = line = width = 0
    try:
        for row in reader:
            if reader.line_num > line + 1 and any(_holds_rows(cell, separator, width) for cell in row):
                raise csv.Error("one cell takes in the rows below it")
            number, line, width = number + 1, reader.line_num, len(row) or width
            yield row
    except csv.Error as error:
        raise InputError(f"row {number + 1}: {error}. Is a quotation mark left open?") from None


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell of several lines is rows of data swallowed by a stray quotation mark."""
    rows = [line.split(separator) for line in cell.splitlines()[1:]]
    return cell.count(separator) >= width - 1 and any(
        len(row) >= min(width, 2) and any(map(is_number, row)) for row in rows
    )


def _omits_row_names(start: bytes, separator: str, header: Header) -> bool:
    """Whether this is from R's write.table, whose header has no cell above the quoted row names."""
    lines = start.splitlines()[header.row : header.row + 2]
    if not header.width or not all(line.startswith(b'"') for line in lines):
        return False
    headers, *rows = islice(_first_rows(start, separator), header.row, header.row + 20)
    rows = list(filter(None, rows))
    return (
        all(len(row) == len(headers) + 1 for row in rows)
        and any(row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )
