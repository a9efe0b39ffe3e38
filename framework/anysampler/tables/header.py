"""Rows of cells become a sheet. The header is the row that holds the named columns."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError, within
from anysampler.tables import limits
from anysampler.tables.cells import folded, shown, text
from anysampler.tables.sheet import Sheet, counted

SEARCHED_ROWS = 200
_CELLS_AT_ONCE = 200_000

Row = list[Any]


class Header(NamedTuple):
    found: int
    """How many of the names it holds."""
    width: int
    """How many of its cells are filled."""
    row: int


def find_header(rows: Iterable[Row], names: Collection[str]) -> Header:
    """The first row with the most of `names`. A lone cell above a wider row is a title."""
    wanted = set(map(folded, names))
    candidates = [Header(0, 0, 0)]
    for number, row in enumerate(islice(rows, SEARCHED_ROWS)):
        filled = list(filter(None, map(folded, row[: limits.COLUMNS])))
        candidates.append(Header(len(wanted.intersection(filled)), len(filled), number))
    best = max(candidates, key=lambda header: (header.found, min(header.width, 2)))
    return best


def sheet_of(origin: str, rows: Iterator[Row], header: Header) -> Sheet:
    above = [row for row in islice(rows, header.row) if any(map(text, row))]
    headers = [cell if isinstance(cell, str) else text(cell) for cell in next(rows, [])]
    if not header.width:
        raise InputError(f"{origin}: the table is empty.")
    width, first = len(headers), header.row + 2
    blocks: list[list[Array]] = [[np.empty(0, object)] for _ in headers]
    count = 0
    short: list[int] = []
    while block := list(islice(rows, max(1, _CELLS_AT_ONCE // width))):
        with within(origin):
            limits.require_shape(count + len(block), width)
        for line, row in enumerate(block, first + count):
            if len(row) > width:
                _trim(row, width, f"{origin}, row {line}")
            elif len(row) < width:
                if any(map(text, row)):
                    short.append(line)
                row += [""] * (width - len(row))
        for column, cells in zip(blocks, np.array(block, object).T, strict=True):
            column.append(_shared(cells))
        count += len(block)
    sheet = Sheet(origin, headers, list(map(np.concatenate, blocks)), np.arange(first, first + count))
    if above:
        sheet.notes.append(f"The header is row {first - 1}; skipped {counted(len(above), 'row')} above it.")
    if short:
        sheet.notes.append(
            f"{counted(len(short), 'row')} ended early, first row {short[0]}; the last cells count as blank."
        )
    return sheet


def _trim(row: Row, width: int, place: str) -> None:
    extra: Sequence[Any] = [cell for cell in row[width:] if text(cell)]
    if extra:
        raise InputError(
            f"{place} has {len(row)} cells but the header has {width}, which leaves {shown(extra[0])} over. "
            "Put quotes around a value that holds the separator, or give every column a header."
        )
    del row[width:]


def _shared(cells: Array) -> Array:
    """Equal cells become one object, which keeps a long table small."""
    from pandas import factorize

    codes, distinct = factorize(cells, use_na_sentinel=False)
    return distinct[codes]
