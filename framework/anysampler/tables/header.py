"""Finding the header: the row that holds the named columns."""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any, NamedTuple

from anysampler.tables import limits
from anysampler.tables.cells import header_key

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
