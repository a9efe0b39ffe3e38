"""A column of the user's table as the points along an axis: its labels, its values, or bins of them."""

from dataclasses import dataclass

import numpy as np
from pandas import Index

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError
from anysampler.report.quantities import extent, finite, is_whole
from anysampler.results.labels import natural

_MOST_LABELS, _MOST_BARS = 200, 40


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    names: list[str]
    places: Array
    edges: Array | None = None
    """Between neighbouring points, if they are numbers."""
    binned: bool = False

    def codes(self, values: Array) -> Array:
        """Each value's point, and -1 for a blank."""
        if self.edges is None:
            return Index(self.names).get_indexer(values.ravel().astype(str)).reshape(values.shape)
        return np.where(np.isnan(values), -1, np.searchsorted(self.edges, values, "right"))


def varies(values: Array) -> bool:
    return len(set((finite(values) if values.dtype.kind == "f" else values).tolist())) > 1


def categories(name: str, values: Array, most: int, bins: int = 0) -> Axis:
    """Over `most` different numbers are put in as many `bins`, with about equally many rows in each."""
    if values.dtype.kind not in "fiu":
        labels = [it for it in dict.fromkeys(values.astype(str).tolist()) if it]
        numbers = natural(labels)
        if not 0 < len(labels) <= _MOST_LABELS:
            raise InputError(f"{name!r} has {len(labels):,} labels, and an axis takes 1 to {_MOST_LABELS}.")
        return Axis(name, sorted(labels, key=lambda it: numbers.get(it, it)), np.arange(len(labels)))
    x = np.sort(finite(values.astype(float)))
    if not len(distinct := np.unique(x)):
        raise InputError(f"the column {name!r} is blank.")
    if len(distinct) <= most:
        return Axis(name, [f"{it:.10g}" for it in distinct], distinct, (distinct[1:] + distinct[:-1]) / 2)
    count = bins or most
    edges = np.setdiff1d(x[np.arange(1, count) * len(x) // count], x[:1])
    edges = edges if len(edges) or count == 1 else distinct[1:2]
    parts = np.split(x, np.searchsorted(x, edges))
    names = [f"{it[0]:.4g} to {it[-1]:.4g}" for it in parts]
    return Axis(name, names, np.array([it.mean() for it in parts]), edges, binned=True)


def bars_of(name: str, y: Array, panels: int, bins: int | None) -> Axis:
    """The bars of a histogram of the data, ``y[0]``. The first and last take all that lies beyond."""
    x = finite(y[0])
    low, high = extent(x, 0.01, 0.3)
    margin = 0.08 * (high - low) or 0.5
    count = bins or int(np.clip((len(x) / panels) ** 0.5 * 1.3, 6, _MOST_BARS))
    if is_whole(x) and is_whole(finite(y[:3])):
        width = np.ceil((high - low + 1) / (bins or _MOST_BARS))
        edges = np.floor(low) - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 2)
    else:
        edges = np.linspace(low - margin, high + margin, count + 1)
    places = np.append(edges, 2 * edges[-1] - edges[-2]) - (edges[1] - edges[0]) / 2
    return Axis(name, [f"{it:g}" for it in places], places, edges, binned=True)
