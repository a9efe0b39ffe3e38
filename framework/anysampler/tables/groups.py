"""Splitting a table into groups, and averaging within them."""

from collections.abc import Mapping, Sequence

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.table import Column, Table
from anysampler.tables.dataset import Group
from anysampler.tables.labels import Labels
from anysampler.tables.sheet import Sheet, distinct


def combine(keys: Sequence[Array], rows: int) -> tuple[Array, Array]:
    """Number the combinations of `keys` as they appear: each row's number, and each number's first row."""
    codes = np.zeros(rows, np.int64)
    for key in keys:
        values, own = distinct(key)
        codes = distinct(codes * len(values) + own)[1]
    return codes, np.unique(codes, return_index=True)[1]


def require_constant(sheet: Sheet, column: int, values: Array, leaders: Array, why: str) -> None:
    """Refuse a row whose value differs from that of its leader, another row."""
    theirs = values[leaders]
    same = (values == theirs) | ((values != values) & (theirs != theirs))
    if not same.all():
        row = int(np.argmin(same))
        raise sheet.refusal(row, column, f"this differs from row {sheet.lines[leaders[row]]}, {why}")


def averaged(
    sheet: Sheet, table: Table, columns: Mapping[str, Column], positions: Mapping[str, int], keys: list[Array]
) -> tuple[Table, Array]:
    """One row for each combination of `keys`, and the first row that went into each."""
    codes, first = combine(keys, len(sheet.lines))
    means = {}
    for name, values in table.items():
        if columns[name].type is not float:
            why = "and only a column of real numbers can be averaged. Add it to `average`."
            require_constant(sheet, positions[name], values, first[codes], why)
            continue
        filled = ~np.isnan(values)
        # Averaging the differences from one of the values leaves equal values exactly as they were.
        base = np.full(len(first), np.nan)
        base[codes[filled]] = values[filled]
        sums = np.bincount(codes, np.where(filled, values - base[codes], 0))
        means[name] = base + sums / np.maximum(np.bincount(codes, filled), 1)
    return table.subset(first).having(means), first


def split(table: Table, codes: Array, labels: Mapping[str, Labels], first: Array, whole: bool) -> list[Group]:
    """The groups that `codes` number, labelled from their `first` rows. `whole` rows were not averaged."""
    order = np.argsort(codes, kind="stable")
    table = table.subset(order)
    ends = np.cumsum(np.bincount(codes)).tolist()
    names = {name: [label.names[code] for code in label.codes[first]] for name, label in labels.items()}
    return [
        Group(
            {name: names[name][group] for name in names}, table.subset(rows), order[rows] if whole else None
        )
        for group, rows in enumerate(map(slice, [0, *ends], ends))
    ]
