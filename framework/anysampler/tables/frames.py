"""DataFrames and dicts of arrays."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError, within
from anysampler.tables import limits
from anysampler.tables.cells import header_key
from anysampler.tables.sheet import Sheet


def read_frame(source: Any, origin: str, names: Collection[str]) -> Sheet:
    import pandas as pd

    with within(origin):
        try:
            frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(dict(source))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"give a path, a DataFrame or a dict of equally long arrays ({error})."
            ) from None
        limits.require_shape(*frame.shape)
    absent = set(map(header_key, names)) - set(map(header_key, frame.columns))
    if levels := [level for level in frame.index.names if level is not None and header_key(level) in absent]:
        frame = frame.reset_index(levels)
    columns = [_cells(series) for _, series in frame.items()]
    return Sheet(origin, list(map(str, frame.columns)), columns, np.arange(1, len(frame) + 1))


def _cells(series: Any) -> Array:
    blank = series.isna().to_numpy()
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
        cells = series.to_numpy(copy=True)
    else:
        cells = series.astype(object).to_numpy(copy=True)
        for row, cell in enumerate(cells if series.dtype == object else ()):
            if not isinstance(cell, Hashable):
                cells[row] = str(cell)
    if blank.any():
        cells[blank] = np.nan  # Also quiets R's NA, a signalling NaN.
    return cells
