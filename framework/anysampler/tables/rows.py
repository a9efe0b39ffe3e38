"""Gathering the rows under a header into columns, and refusing those whose cells may be out of place."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError, within
from anysampler.tables import limits
from anysampler.tables.cells import shown, text
from anysampler.tables.header import Header, Row
from anysampler.tables.numbers import is_number
from anysampler.tables.sheet import Sheet, counted, distinct, is_empty

_CELLS_AT_ONCE = 100_000


def sheet_of(origin: str, rows: Iterator[Row], header: Header) -> Sheet:
    if not header.width:
        raise InputError(f"{origin}: the table is empty.")
    above = list(islice(rows, header.row))
    headers = [cell if isinstance(cell, str) else text(cell) for cell in next(rows)]
    width, first = len(headers), header.row + 2
    blocks: list[list[Array]] = [[np.empty(0, object)] for _ in headers]
    lengths: list[int] = []
    while block := list(islice(rows, max(1, _CELLS_AT_ONCE // width))):
        with within(origin):
            limits.require_shape(len(lengths) + len(block), width)
        for row in block:
            lengths.append(len(row))
            if len(row) != width:
                _resize(row, width, f"{origin}, row {first + len(lengths) - 1}")
        for column, cells in zip(blocks, np.array(block, object).T, strict=True):
            values, index = distinct(cells)
            column.append(values[index])  # Equal cells become one object, which keeps a long table small.
    sheet = Sheet(origin, headers, list(map(np.concatenate, blocks)), np.arange(first, first + len(lengths)))
    _check_above(sheet, above)
    _check_lengths(sheet, np.array(lengths), header.reach)
    return sheet


def _resize(row: Row, width: int, place: str) -> None:
    if extra := next(filter(text, row[width:]), None):
        raise InputError(
            f"{place} has {len(row)} cells but the header has {width}, which leaves {shown(extra)} over. "
            "Put quotes around a value that holds the separator, or give every column a header."
        )
    row[width:] = [""] * (width - len(row))


def _check_above(sheet: Sheet, above: list[Row]) -> None:
    """Titles are skipped, but not data, which sorting a whole sheet puts above its header."""
    titles = sum(any(map(text, row)) for row in above)
    if not titles:
        return
    if len(sheet.lines):
        kinds = _kinds([cells[0] for cells in sheet.columns])
        if len(kinds) > 1 and any(kinds.values()) and kinds == _kinds(above[-1]):
            raise InputError(
                f"{sheet.origin}, row {len(above)} looks like data, but the header is row {len(above) + 1}. "
                "Move the header to the top, or leave an empty row under a title."
            )
    sheet.notes.append(f"The header is row {len(above) + 1}; skipped {counted(titles, 'row')} above it.")


def _kinds(row: Row) -> dict[int, bool]:
    return {at: is_number(cell) for at, cell in enumerate(row) if text(cell)}


def _check_lengths(sheet: Sheet, lengths: Array, reach: int) -> None:
    """Some programs drop a row's last blanks, or add one. Where other rows don't, cells have slipped."""
    width, last = len(sheet.headers), sheet.columns[-1]
    if np.all(lengths == width):
        return
    filled = sheet.filled_rows()
    short = filled & (lengths < reach)
    ends_blank = is_empty(last)
    slipped = short | ((lengths > width) & ~ends_blank)
    if slipped.any() and np.any(filled & ends_blank & (lengths == width)):
        row = int(np.argmax(slipped))
        raise InputError(
            f"{sheet.origin}, row {sheet.lines[row]} has {counted(lengths[row], 'cell')} but the header has "
            f"{width}, so its values may be in the wrong columns. Look for a missing or stray separator."
        )
    if short.any():
        rows, line = counted(int(short.sum()), "row"), sheet.lines[np.argmax(short)]
        sheet.notes.append(f"{rows} ended early, first row {line}; read the missing cells as blank.")
