"""The optional column `visit`. It is read as text, since a table with one visit each may hold names there."""

import re
from datetime import datetime

import numpy as np

from anysampler import Array, Table

_SECONDS_A_YEAR = 365.25 * 24 * 3600


def has_repeats(table: Table, wide: bool) -> bool:
    """Whether the table has visits, and someone has a biomarker twice. A blank design's rows all count."""
    if "visit" not in table or "participant" not in table:
        return False
    if wide:
        return len(np.unique(table["participant"])) < table.rows
    blank = np.isnan(table["measurement"])
    who, what = (np.unique(table[it], return_inverse=True)[1] for it in ("participant", "biomarker"))
    pairs = (who * table.rows + what)[~blank | blank.all()]
    return len(np.unique(pairs)) < len(pairs)


def read_times(table: Table) -> tuple[Array, Array]:
    """Each row's time, in years if it is a date; and the same as it is to be shown."""
    texts, row = np.unique(table["visit"].astype(str), return_inverse=True)
    numbers, years = (np.array([*map(read, texts.tolist())])[row] for read in (_number, _year))
    dated = np.isnan(numbers[0]) and not np.isnan(years[0])
    times = years if dated else numbers
    table.require(
        np.isfinite(times),
        "visit",
        "visits need times: all numbers, such as years since the first, or all dates such as 2020-03-31.",
    )
    return times, texts[row] if dated else times


def _number(text: str) -> float:
    """A comma before three digits could mark either thousands or decimals, and is refused."""
    try:
        return float(re.sub(r",(?!\d{3}$)", ".", text))
    except ValueError:
        return np.nan


def _year(text: str) -> float:
    try:
        return (
            datetime.fromisoformat(text).replace(tzinfo=None) - datetime.min
        ).total_seconds() / _SECONDS_A_YEAR
    except ValueError:
        return np.nan
