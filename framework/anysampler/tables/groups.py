"""Which rows make up each fit: keeping them by `where`, splitting them by `by`, and averaging them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError, unknown, within
from anysampler.core.limits import FITS, require_at_most
from anysampler.core.table import Column, Table
from anysampler.tables.cells import label_key, number, shown
from anysampler.tables.labels import NOT_AVAILABLE, read_labels, refuse_blanks
from anysampler.tables.numbers import TRUTHS
from anysampler.tables.selection import Selection, Value, listed
from anysampler.tables.sheet import Sheet, counted, distinct, some


@dataclass(frozen=True)
class Group:
    """The data of one fit."""

    labels: dict[str, str]
    """Its `by` columns, then its `keep` columns."""
    table: Table
    rows: Array
    """The positions of its rows in `Dataset.cells`: for a row that is an average, of the first in it."""
    leaders: Array | None = None
    """If rows were averaged: for every row of `Dataset.cells`, the first that it was averaged with."""


def keep_rows(sheet: Sheet, selection: Selection, headers: Mapping[str, str]) -> Sheet:
    kept = np.ones(len(sheet.lines), bool)
    for name, values in selection.where.items():
        labels, index = distinct(read_labels(sheet, headers[name], selection))
        with within(f"{sheet.origin}, where {name}"):
            matches = _matches(labels, listed(values), selection)[index]
        counts = np.bincount(index[kept & ~matches])
        if counts.any():
            reasons = some(f"{shown(labels[at])} ({counts[at]:,})" for at in np.flatnonzero(counts))
            sheet.notes.append(f"Left out {counted(counts.sum(), 'row')} where {name} is {reasons}.")
        kept &= matches
    if not kept.any():
        raise InputError(f"{sheet.origin}: no row meets all the conditions of `where` at once.")
    return sheet if kept.all() else sheet.subset(kept)


def _matches(labels: Array, values: list[Value], selection: Selection) -> Array:
    """Which labels are among `values`. Text matches text; a number or a truth matches any way to write it."""
    found: dict[object, list[int]] = {}
    truths = TRUTHS if any(isinstance(value, bool) for value in values) else {}
    for at, label in enumerate(labels):
        # A long ID would lose digits as a float.
        whole = label.isascii() and label.isdigit() and len(label) < 100
        amount = int(label) if whole else number(label, selection.decimal or (",." if "," in label else "."))
        for reading in (label_key(label, selection.match_case), truths.get(label.casefold(), amount)):
            found.setdefault(reading, []).append(at)
    matches = np.zeros(len(labels), bool)
    for value in values:
        key = label_key(value, selection.match_case) if isinstance(value, str) else value
        if value in NOT_AVAILABLE and key not in found and not selection.na_is_label:
            key = ""
        if key not in found:
            raise unknown("value", value, filter(None, labels))
        matches[found[key]] = True
    return matches


def grouped(
    sheet: Sheet, table: Table, selection: Selection, headers: Mapping[str, str], kinds: Mapping[str, Column]
) -> list[Group]:
    by, keep = selection.by_columns, selection.keep_columns
    labels = {name: read_labels(sheet, headers[name], selection) for name in (*by, *keep)}
    for name in by:
        refuse_blanks(sheet, labels[name] == "", headers[name], "every row needs a group.")
    codes, first = _combine([labels[name] for name in by], len(sheet.lines))
    require_at_most(FITS, len(first), "groups", "Is `by` the right column?")
    for name in keep:
        why = "and a `keep` column has one value in each group. Move it to `by` to fit its values apart."
        _require_constant(sheet, headers[name], labels[name], first[codes], why)
    leaders = None
    if shared := [headers[name] for name in listed(selection.average)]:
        parsed = {headers[name]: table[name] for name in table if name in headers}
        keys = [parsed[it] if it in parsed else read_labels(sheet, it, selection) for it in shared]
        cells, kept = _combine([codes, *keys], len(codes))
        leaders = kept[cells]
        means = {name: _means(table[name], cells) for name in table if kinds[name].type is float}
        for name in [name for name in table if name not in means]:
            why = "and only a column of real numbers can be averaged. Add it to `average`."
            _require_constant(sheet, headers[name], table[name], leaders, why)
        table, codes = table.subset(kept).having(means), codes[kept]
        sheet.notes.append(f"Averaged them into {counted(len(codes), 'row')}.")
    named = ({name: labels[name][row] for name in labels} for row in first)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return [
        Group(own, table.subset(rows), kept[rows] if shared else rows, leaders)
        for own, rows in zip(named, members, strict=True)
    ]


def _combine(keys: Sequence[Array], rows: int) -> tuple[Array, Array]:
    """Number the combinations of `keys` as they appear: each row's number, and each number's first row."""
    codes = np.zeros(rows, np.int64)
    for values, own in map(distinct, keys):
        codes = distinct(codes * len(values) + own)[1]
    return codes, np.unique(codes, return_index=True)[1]


def differing(values: Array, leaders: Array) -> Array:
    """Which rows differ from their leader, another row."""
    index = distinct(values)[1]
    return index != index[leaders]


def _require_constant(sheet: Sheet, header: str, values: Array, leaders: Array, why: str) -> None:
    rows = differing(values, leaders)
    sheet.refuse(rows, header, f"this differs from row {sheet.lines[leaders[np.argmax(rows)]]}, {why}")


def _means(values: Array, codes: Array) -> Array:
    filled = ~np.isnan(values)
    # Averaging the differences from one of the values leaves equal values exactly as they were.
    base = np.full(codes.max() + 1, np.nan)
    base[codes[filled]] = values[filled]
    sums = np.bincount(codes, np.where(filled, values - base[codes], 0))
    return base + sums / np.maximum(np.bincount(codes, filled), 1)
