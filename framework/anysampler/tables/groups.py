"""Splitting a table into groups, and averaging within them."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.limits import FITS, require_at_most
from anysampler.core.table import Table
from anysampler.tables.dataset import Group
from anysampler.tables.labels import read_labels, refuse_blanks
from anysampler.tables.selection import Selection
from anysampler.tables.sheet import Sheet, counted, distinct


def grouped(
    sheet: Sheet, table: Table, selection: Selection, positions: Mapping[str, int], reals: Collection[str]
) -> list[Group]:
    """`reals` are the table's columns that can be averaged."""
    by, keep, shared = selection.by_columns, selection.keep_columns, selection.average_columns
    labels = {name: read_labels(sheet, positions[name], selection) for name in (*by, *keep)}
    for name in by:
        refuse_blanks(sheet, labels[name] == "", positions[name], "every row needs a group.")
    codes, first = _combine([labels[name] for name in by], len(sheet.lines))
    require_at_most(FITS, len(first), "groups", "Is `by` the right column?")
    for name in keep:
        why = "and a `keep` column has one value in each group. Move it to `by` to fit its values apart."
        _require_constant(sheet, positions[name], labels[name], first[codes], why)
    sheet_rows, leaders = np.arange(len(codes)), None
    if shared:
        parsed = {positions[name]: table[name] for name in table if name in positions}
        keys = [
            parsed[at] if at in parsed else read_labels(sheet, at, selection)
            for at in map(positions.__getitem__, shared)
        ]
        cells, rows = _combine([codes, *keys], len(codes))
        for name in [name for name in table if name not in reals]:
            why = "and only a column of real numbers can be averaged. Add it to `average`."
            _require_constant(sheet, positions[name], table[name], rows[cells], why)
        means = {name: _means(table[name], cells) for name in reals}
        table, codes = table.subset(rows).having(means), codes[rows]
        sheet_rows, leaders = rows, rows[cells]
        sheet.notes.append(f"Averaged them into {counted(len(rows), 'row')}.")
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return [
        Group({name: labels[name][row] for name in labels}, table.subset(rows), sheet_rows[rows], leaders)
        for row, rows in zip(first, members, strict=True)
    ]


def _combine(keys: Sequence[Array], rows: int) -> tuple[Array, Array]:
    """Number the combinations of `keys` as they appear: each row's number, and each number's first row."""
    codes = np.zeros(rows, np.int64)
    for values, own in map(distinct, keys):
        codes = distinct(codes * len(values) + own)[1]
    return codes, np.unique(codes, return_index=True)[1]


def _require_constant(sheet: Sheet, column: int, values: Array, leaders: Array, why: str) -> None:
    """Refuse a row whose value differs from that of its leader, another row."""
    index = distinct(values)[1]
    differs = index != index[leaders]
    sheet.refuse(differs, column, f"this differs from row {sheet.lines[leaders[np.argmax(differs)]]}, {why}")


def _means(values: Array, codes: Array) -> Array:
    filled = ~np.isnan(values)
    # Averaging the differences from one of the values leaves equal values exactly as they were.
    base = np.full(codes.max() + 1, np.nan)
    base[codes[filled]] = values[filled]
    sums = np.bincount(codes, np.where(filled, values - base[codes], 0))
    return base + sums / np.maximum(np.bincount(codes, filled), 1)
