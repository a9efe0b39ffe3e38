"""From rows of cells to a sheet: finding the header, and refusing rows whose cells may be out of place."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError
from anysampler.tables import limits
from anysampler.tables.cells import header_key, shown, text
from anysampler.tables.numbers import is_number
from anysampler.tables.sheet import Sheet, counted, is_empty

# Many rows at once would keep the garbage collector busy.
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 600, 1_000_000
SEARCHED_ROWS = 200

Row = list[Any]


class Header(NamedTuple):
    row: int = 0
    found: int = 0
    """How many of the names it holds."""
    width: int = 0
    """How many cells it has; 0 if there is no header."""
    reach: int = 0
    """How many cells a row needs to have all the named ones."""


def find_header(rows: Iterable[Row], names: Collection[str]) -> Header:
    """The first row with the most of `names`, unless it is a lone first cell: a title, if others will do."""
    wanted = set(map(header_key, names))
    best, best_rank = Header(), (-1, False)
    for number, row in enumerate(islice(rows, SEARCHED_ROWS)):
        cells = list(map(header_key, row[: limits.COLUMNS]))
        rank = (len(wanted.intersection(cells)), any(cells[1:]))
        if rank > best_rank and (rank[0] or any(map(str.isalnum, "".join(cells)))):
            reach = max((at for at, cell in enumerate(cells, 1) if cell in wanted), default=0)
            best, best_rank = Header(number, rank[0], len(row), reach), rank
        if rank == (len(wanted), True):
            break
    return best


def sheet_of(rows: Iterator[Row], header: Header) -> Sheet:
    if not header.width:
        raise InputError("the table is empty.")
    above = list(islice(rows, header.row))
    headers = [cell if isinstance(cell, str) else text(cell) for cell in next(rows)]
    width, first = len(headers), header.row + 2
    blocks: list[list[Array]] = [[np.empty(0, object)] for _ in headers]
    lengths: list[int] = []
    while block := list(islice(rows, min(_ROWS_AT_ONCE, 1 + _CELLS_AT_ONCE // width))):
        limits.require_shape(len(lengths) + len(block), width)
        for row in block:
            lengths.append(len(row))
            if len(row) != width:
                _resize(row, width, first + len(lengths) - 1)
        for column, cells in zip(blocks, np.array(block, object).T, strict=True):
            seen: dict[object, object] = {}  # Equal cells become one object, which keeps a long table small.
            column.append(np.fromiter(map(seen.setdefault, cells, cells), object, len(cells)))
    sheet = Sheet(headers, list(map(np.concatenate, blocks)), np.arange(first, first + len(lengths)))
    _check_above(sheet, above)
    _check_lengths(sheet, np.array(lengths), header.reach)
    return sheet


def _resize(row: Row, width: int, line: int) -> None:
    if extra := next(filter(text, row[width:]), None):
        raise InputError(
            f"row {line} has {len(row)} cells but the header has {width}, which leaves {shown(extra)} over. "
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
                f"row {len(above)} looks like data, but the header is row {len(above) + 1}. "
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
            f"row {sheet.lines[row]} has {counted(lengths[row], 'cell')} but the header has "
            f"{width}, so its values may be in the wrong columns. Look for a missing or stray separator."
        )
    if short.any():
        rows, line = counted(int(short.sum()), "row"), sheet.lines[np.argmax(short)]
        sheet.notes.append(f"{rows} ended early, first row {line}; read the missing cells as blank.")
