"""Several fits' tables as one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anysampler.core.arrays import Params


def rows_of(table: Mapping[str, Any]) -> int:
    return len(next(iter(table.values()), ()))


def stacked(parts: Sequence[tuple[Mapping[str, str], Mapping[str, Any]]]) -> Params:
    """Tables one below another, each behind its labels. A column that a table lacks is blank there."""
    counts = [rows_of(table) for _, table in parts]
    columns = {
        key: np.array([labels[key] for labels, _ in parts], object).repeat(counts) for key in parts[0][0]
    }
    for key in dict.fromkeys(key for _, table in parts for key in table):
        kind = next(np.asarray(table[key]).dtype.kind for _, table in parts if key in table)
        blank = "" if kind in "UO" else np.nan
        pieces = [
            table[key] if key in table else np.full(n, blank)
            for (_, table), n in zip(parts, counts, strict=True)
        ]
        columns[f"{key}_" if key in columns else key] = np.concatenate(pieces)
    return columns
