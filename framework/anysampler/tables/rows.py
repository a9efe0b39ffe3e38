"""From rows of cells to a sheet: finding the header, and refusing rows whose cells may be out of place."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError
from anysampler.tables import limits
from anysampler.tables.cells import header_key, is_number, shown, text
from anysampler.tables.sheet import Sheet, counted, is_empty, unique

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


def sheet_of(rows: Iterator[Row], header: Header, plain: Callable[[Any], object]) -> Sheet:
    """`plain` gives what each cell stands for."""
    if not header.width:
        raise InputError("the table is empty.")
    above = [list(map(plain, row)) for row in islice(rows, header.row)]
    headers = unique(it if isinstance(it, str) else text(it) for it in map(plain, next(rows)))
    width, first, lengths = len(headers), header.row + 2, list[int]()

    def resized(row: Row) -> Row:
        lengths.append(len(row))
        if len(row) > width and (extra := next(filter(text, row[width:]), None)):
            raise InputError(
                f"row {first + len(lengths) - 1} has {len(row)} cells but the header has {width}, which "
                f"leaves {shown(extra)} over. Quote a value that holds the separator, or add a header."
            )
        return row if len(row) == width else row[:width] + [""] * (width - len(row))

    cells = np.fromiter(map(plain, chain.from_iterable(map(resized, rows))), object).reshape(-1, width)
    sheet = Sheet(dict(zip(headers, cells.T, strict=True)), np.arange(first, first + len(cells)))
    _check_above(sheet, above)
    _check_lengths(sheet, np.array(lengths), header.reach)
    return sheet


def _check_above(sheet: Sheet, above: list[Row]) -> None:
    """Titles are skipped, but not data, which sorting a whole sheet puts above its header."""
    if titles := sum(any(map(text, row)) for row in above):
        sheet.notes.append(f"The header is row {len(above) + 1}; skipped {counted(titles, 'row')} above it.")
        kinds = _kinds(cell for cells in sheet.columns.values() for cell in cells[:1])
        if len(kinds) > 1 and any(kinds.values()) and kinds == _kinds(above[-1]):
            raise InputError(
                f"row {len(above)} looks like data, but the header is row {len(above) + 1}. "
                "Move the header to the top, or leave an empty row under a title."
            )


def _kinds(row: Iterable[object]) -> dict[int, bool]:
    return {at: is_number(cell) for at, cell in enumerate(row) if text(cell)}


def _check_lengths(sheet: Sheet, lengths: Array, reach: int) -> None:
    """Some programs drop a row's last blanks, or add one. Where other rows don't, cells have slipped."""
    width, last = len(sheet.columns), next(reversed(sheet.columns.values()))
    if np.all(lengths == width):
        return
    filled, ends_blank = sheet.filled_rows(), is_empty(last)
    short = filled & (lengths < reach)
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
