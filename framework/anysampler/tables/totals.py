"""Refusing a row of totals, which would otherwise be fitted as one more observation."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError
from anysampler.tables.cells import folded
from anysampler.tables.sheet import Sheet, distinct, is_empty

_TOTALS = r"(?:grand |sub[ -]?)?totals?|totale|totaal|gesamt(?:ergebnis)?|summe"
_STATISTICS = r"sum|mean|average|avg|median|overall|mittelwert|moyenne"
_ANY = re.compile(
    rf"(?:(?P<total>{_TOTALS})|(?P<statistic>{_STATISTICS})|all|(?P<of>.+) total)(?: ?\(.*\))? ?:?"
)
_HINT = re.compile(r"tota|gesamt|all|" + _STATISTICS)
_FOOT = 5
_WHY = (
    "this looks like a row of totals or averages. Delete it, or if it is data, list its label under `where`."
)


def refuse_totals(
    sheet: Sheet, used: Iterable[int], arrays: Mapping[int, Array], labels: Iterable[object]
) -> None:
    """`arrays` are the model's columns by position. `labels` were asked for by name, and so are data."""
    numbers = {at: values for at, values in arrays.items() if values.dtype.kind in "fi"}
    asked = set(map(folded, labels))
    last = len(sheet.lines) - 1
    leading = next(at for at, cells in enumerate(sheet.columns) if folded(cells[last]))
    for column in sorted({0, leading, *used} - numbers.keys()):
        if (row := _labelled_total(sheet.columns[column], asked, numbers)) is not None:
            sheet.refuse(np.arange(last + 1) == row, column, _WHY)
    summed = _summed(numbers, last)
    if (summed > 1 and last > 3) or (summed and any(_only_last_is_empty(cells) for cells in sheet.columns)):
        raise InputError(
            f"{sheet.origin}, row {sheet.lines[last]}: its numbers are the sums of those above. "
            "Delete it if it is a row of totals, or else move it up."
        )


def _labelled_total(cells: Array, asked: set[str], numbers: Mapping[int, Array]) -> int | None:
    """A word such as "total" may be a label. It isn't if it comes just once, or beside the sums above it."""
    if cells.dtype != object:
        return None
    values, index = distinct(cells)
    if not _HINT.search("\n".join(map(str, values)).casefold()):
        return None
    labels = list(map(folded, values))
    known, counts, rows = set(labels), np.bincount(index), np.unique(index, return_index=True)[1]
    for label, count, row in zip(labels, counts, rows.tolist(), strict=True):
        if label in asked or not (match := _ANY.fullmatch(label)):
            continue
        if match["of"] and match["of"] not in known:
            continue
        stands_out = (
            match["total"] or match["of"] or (match["statistic"] and row >= max(3, len(cells) - _FOOT))
        )
        if (count == 1 and len(cells) > 2 and stands_out) or _summed(numbers, row):
            return int(row)
    return None


def _summed(numbers: Mapping[int, Array], row: int) -> int:
    """How many numbers this row has, if each is the sum of several above it, and otherwise 0."""
    filled = [values for values in numbers.values() if not np.isnan(values[row])]
    for values in filled:
        above = np.nan_to_num(values[:row].astype(float))
        if (
            np.count_nonzero(above) < 2
            or not values[row]
            or not np.isclose(above.sum(), values[row], 1e-9, 0)
        ):
            return 0
    return len(filled)


def _only_last_is_empty(cells: Array) -> bool:
    empty = is_empty(cells)
    return len(cells) > 3 and bool(empty[-1]) and not empty[:-1].any()
