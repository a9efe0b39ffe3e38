"""Keeping the rows that the user asked for, and saying which were left out."""

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError, unknown, within
from anysampler.tables.cells import shown
from anysampler.tables.labels import NOT_AVAILABLE, label_key, read_labels
from anysampler.tables.numbers import TRUTHS, number
from anysampler.tables.selection import Selection, Value, listed
from anysampler.tables.sheet import Sheet, counted, distinct, some


def keep_rows(sheet: Sheet, selection: Selection, positions: dict[str, int]) -> Sheet:
    kept = np.ones(len(sheet.lines), bool)
    for name, values in selection.where.items():
        labels, index = distinct(read_labels(sheet, positions[name], selection))
        with within(f"{sheet.origin}, where {name}"):
            matches = _matches(labels, listed(values), selection)[index]
        counts = np.bincount(index[kept & ~matches])
        if counts.any():
            reasons = some(f"{shown(labels[at])} ({counts[at]:,})" for at in np.flatnonzero(counts))
            sheet.notes.append(f"Left out {counted(int(counts.sum()), 'row')} where {name} is {reasons}.")
        kept &= matches
    if not kept.any():
        raise InputError(f"{sheet.origin}: no row meets all the conditions of `where` at once.")
    return sheet.subset(kept)


def _matches(labels: Array, values: list[Value], selection: Selection) -> Array:
    """Which labels are among `values`. Text matches text; a number or a truth matches any way to write it."""
    found: dict[str | float, list[int]] = {}
    numeric = not all(isinstance(value, str) for value in values)
    truths = any(isinstance(value, bool) for value in values)
    for at, label in enumerate(labels):
        found.setdefault(label_key(label, selection.match_case), []).append(at)
        amount = _amount(label, selection.decimal) if numeric else None
        if amount is None and truths:
            amount = TRUTHS.get(label.casefold())
        if amount is not None:
            found.setdefault(amount, []).append(at)
    matches = np.zeros(len(labels), bool)
    for value in values:
        key = label_key(value, selection.match_case) if isinstance(value, str) else value
        if value in NOT_AVAILABLE and key not in found and not selection.na_is_label:
            key = ""
        if key not in found:
            raise unknown("value", value, filter(None, labels))
        matches[found[key]] = True
    return matches


def _amount(label: str, decimal: str | None) -> float | None:
    if label.isascii() and label.isdigit() and len(label) < 100:
        return int(label)  # A long ID would lose digits as a float.
    readings = (number(label, mark) for mark in decimal or (",." if "," in label else "."))
    return next((amount for amount in readings if amount is not None), None)
