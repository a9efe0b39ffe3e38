"""Refusing a row of totals, which would otherwise be fitted as one more observation."""

import re
from collections.abc import Iterable

import numpy as np

from anysampler.core.arrays import Array, Params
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
_ADVICE = "Delete it, or if it is data, list its label under `where`."


def refuse_totals(sheet: Sheet, used: Iterable[str], numbers: Params, labels: Iterable[object]) -> None:
    """`numbers` are the model's number columns by header. `labels` were asked for, and so are data."""
    asked, last = set(map(folded, labels)), len(sheet.lines) - 1
    leading = next(header for header, cells in sheet.columns.items() if folded(cells[last]))
    for header in dict.fromkeys([next(iter(sheet.columns)), leading, *used]):
        if header not in numbers and sheet.columns[header].dtype == object:
            row = np.arange(last + 1) == _labelled_total(sheet.columns[header], asked, numbers)
            sheet.refuse(row, header, f"this looks like a row of totals or averages. {_ADVICE}")
    summed = _summed(numbers, last)
    only_gap = (np.flatnonzero(is_empty(cells)).tolist() == [last] for cells in sheet.columns.values())
    if (summed > 1 and last > 3) or (summed and last > 2 and any(only_gap)):
        raise InputError(
            f"{sheet.origin}, row {sheet.lines[last]}: its numbers are the sums of those above. "
            "Delete it if it is a row of totals, or else move it up."
        )


def _labelled_total(cells: Array, asked: set[str], numbers: Params) -> int:
    """Its row, or -1. A word such as "total" is a label unless it comes just once, or beside sums."""
    values, index = distinct(cells)
    if not _HINT.search("\n".join(map(str, values)).casefold()):
        return -1
    labels = list(map(folded, values))
    known, counts, rows = {None, *labels}, np.bincount(index), np.unique(index, return_index=True)[1]
    for label, count, row in zip(labels, counts, rows, strict=True):
        if label not in asked and (match := _ANY.fullmatch(label)) and match["of"] in known:
            at_foot = row >= max(3, len(cells) - _FOOT)
            stands_out = match["total"] or match["of"] or (match["statistic"] and at_foot)
            if (count == 1 and len(cells) > 2 and stands_out) or _summed(numbers, row):
                return int(row)
    return -1


def _summed(numbers: Params, row: int) -> int:
    """How many numbers this row has, if each is the sum of several above it, and otherwise 0."""
    filled = [values for values in numbers.values() if not np.isnan(values[row])]
    for values in filled:
        above, total = np.nan_to_num(values[:row].astype(float)), values[row]
        if np.count_nonzero(above) < 2 or not total or not np.isclose(above.sum(), total, 1e-9, 0):
            return 0
    return len(filled)
