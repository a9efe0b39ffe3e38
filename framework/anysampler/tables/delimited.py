"""CSV, TSV and other delimited text."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from anysampler.core.errors import InputError, within
from anysampler.tables import limits
from anysampler.tables.cells import unescaped
from anysampler.tables.header import SEARCHED_ROWS, Header, Row, find_header, sheet_of
from anysampler.tables.sheet import Sheet

# Where the header is one cell the first of these is taken, so that a lone column may have decimal commas.
_SEPARATORS = "\t;,| "
_SEARCHED_CHARACTERS = 2_000_000


def read_delimited(data: bytes, origin: str, names: Collection[str], encoding: str | None) -> Sheet:
    with within(origin):
        content, notes = _decoded(data, encoding)
        limits.require_shape(max(content.count("\n"), content.count("\r")) - 1, 1)
    start = content[:_SEARCHED_CHARACTERS]
    headers = {separator: _header(start, separator, names) for separator in _SEPARATORS if separator in start}
    headers = {"\t": _header(start, "\t", names)} | headers
    separator = max(headers, key=lambda mark: (headers[mark].found, mark != " ", headers[mark].width))
    sheet = sheet_of(origin, _rows(content, separator, origin), headers[separator])
    sheet.separator = separator
    sheet.notes += notes
    return sheet


def _decoded(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    from charset_normalizer import from_bytes

    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff"), []
    except (UnicodeError, LookupError) as error:
        if encoding:
            raise InputError(f"cannot be read with encoding = {encoding!r}: {error}.") from None
    return str(from_bytes(data, cp_isolation=["utf_16", "cp1252"], threshold=1).best()), []


def _header(start: str, separator: str, names: Collection[str]) -> Header:
    rows: list[Row] = []
    with suppress(InputError):
        rows.extend(islice(_rows(start, separator, ""), SEARCHED_ROWS))
    return find_header(rows, names)


def _rows(content: str, separator: str, origin: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(content, newline=""), delimiter=separator, skipinitialspace=True)
    has_escapes = re.search(r"'\s*[=+\-@]", content)
    number = 0
    try:
        for number, row in enumerate(reader, 1):
            yield list(map(unescaped, row)) if has_escapes else row
    except csv.Error as error:
        raise InputError(f"{origin}, row {number + 1}: {error}. Is a quotation mark left open?") from None
