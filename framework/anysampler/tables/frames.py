"""DataFrames and dicts of arrays."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_hashable, is_list_like

from anysampler.core.errors import InputError
from anysampler.tables import limits
from anysampler.tables.cells import header_key
from anysampler.tables.sheet import Sheet, unique

_NOT_PLAIN = (
    "it does not hold one plain number, label or date in each row. Give each part a column of its own."
)


def read_frame(source: Any, names: Collection[str]) -> Sheet:
    wanted = set(map(header_key, names))
    is_frame = isinstance(source, pd.DataFrame)
    index, columns = (source.index, list(source.items())) if is_frame else _aligned(source, wanted)
    limits.require_shape(len(index), len(columns))
    absent = wanted - {header_key(name) for name, _ in columns}
    levels = [name for name in index.names if name is not None and header_key(name) in absent]
    named_levels = [(name, pd.Series(index.get_level_values(name))) for name in levels]
    return sheet_of_series(named_levels + columns, len(index))


def _aligned(source: Any, wanted: set[str]) -> tuple[Any, list[tuple[Any, Any]]]:
    """A dict's entries as Series, or None where they do not fit. The wanted ones settle the rows."""
    try:
        arrays = {
            name: np.ravel(it) if getattr(it, "shape", ())[1:] == (1,) else it
            for name, it in dict(source).items()
        }
        flat = [name for name, it in arrays.items() if is_list_like(it) and getattr(it, "ndim", 1) == 1]
        used = [name for name in flat if header_key(name) in wanted] or flat[:1]
        frame = pd.DataFrame({name: arrays[name] for name in used})
    except (TypeError, ValueError) as error:
        raise InputError(f"give a path, a DataFrame or a dict of equally long arrays ({error}).") from None
    return frame.index, [(name, _series(frame.get(name, it), frame.index)) for name, it in arrays.items()]


def _series(values: Any, index: Any) -> Any:
    try:
        return pd.Series(values, index) if getattr(values, "ndim", 1) <= 1 else None
    except (TypeError, ValueError, NotImplementedError):
        return None


def sheet_of_series(columns: Sequence[tuple[Any, Any]], rows: int) -> Sheet:
    """From each column's name and Series, which is None if it could not be made one."""
    sheet = Sheet({}, np.arange(1, rows + 1))
    for header, (_, series) in zip(unique(str(name) for name, _ in columns), columns, strict=True):
        if series is None:
            series, sheet.unreadable[header] = pd.Series(np.full(rows, np.nan)), _NOT_PLAIN
        elif infer_dtype(series).startswith(("mixed", "unknown")) and not all(map(is_hashable, series)):
            series, sheet.unreadable[header] = pd.Series(map(str, series)), _NOT_PLAIN
        numeric = isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub"
        sheet.columns[header] = cells = (series if numeric else series.astype(object)).to_numpy(copy=True)
        if (blank := series.isna().to_numpy()).any():
            cells[blank] = np.nan  # Also quiets R's NA, a signalling NaN.
    return sheet
