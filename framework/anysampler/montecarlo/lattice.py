"""The evaluated cells of a regular grid that is too large to hold whole."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array
from anysampler.montecarlo.weights import log_sum

# A cell's key is its index times these, modulo 2^64. A neighbour's key is then one addition away.
_MULTIPLIERS = np.random.default_rng(0).integers(2**63, size=4, dtype=np.int64) | 1


class Lattice(NamedTuple):
    origin: Array
    width: Array
    cells: Array
    """Integer indices, ``(n, dimension)``, in the order of `keys`."""
    keys: Array
    values: Array

    @classmethod
    def empty(cls, origin: Array, width: Array) -> "Lattice":
        return cls(origin, width, np.empty((0, len(width)), np.int64), np.empty(0, np.int64), np.empty(0))

    def cells_at(self, z: Array) -> Array:
        return np.floor((z - self.origin) / self.width).astype(np.int64)

    def points(self, cells: Array, within: Array | float = 0.5) -> Array:
        return self.origin + (cells + within) * self.width

    def values_at(self, cells: Array) -> Array:
        """NaN for a cell that has not been evaluated."""
        return self._look_up(_keys(cells))

    def values_around(self, cells: Array) -> Array:
        """``(2, dimension, n)``: one step up and one down, along each axis."""
        return self._look_up(_keys(cells) + np.outer([1, -1], _MULTIPLIERS[: len(self.width)])[..., None])

    def _look_up(self, keys: Array) -> Array:
        at = np.searchsorted(self.keys[:-1], keys)
        return np.where(self.keys[at] == keys, self.values[at], np.nan)

    def including(self, cells: Array, evaluate: Callable[[Array], Array]) -> tuple["Lattice", Array, Array]:
        """The lattice with these cells evaluated too; and those that were new, with their values."""
        keys, first = np.unique(np.append(self.keys, _keys(cells)), return_index=True)
        cells, new = np.vstack([self.cells, cells]).take(first, axis=0), first >= len(self.keys)
        values = np.empty(len(keys))
        values[~new], values[new] = self.values, evaluate(self.points(cells.compress(new, axis=0)))
        return self._replace(cells=cells, keys=keys, values=values), cells.compress(new, axis=0), values[new]

    def split(self, cells: Array, axes: Array) -> tuple["Lattice", Array]:
        """An empty lattice that is twice as fine along `axes`, and the parts of these cells in it."""
        factor = 1 + axes.astype(np.int64)
        parts = cells[:, None] * factor + box(factor)
        return Lattice.empty(self.origin, self.width / factor), parts.reshape(-1, len(factor))

    def log_integral(self) -> float:
        return float(log_sum(self.values) + np.log(self.width).sum())

    def peaks(self) -> Array:
        """The centres of the cells that no neighbour tops, highest first."""
        topped = (self.values_around(self.cells) > self.values).any(axis=(0, 1))
        at = np.flatnonzero(~topped & (self.values > -np.inf))
        return self.points(self.cells[at[np.argsort(-self.values[at], kind="stable")]])


def box(counts: Array) -> Array:
    """Every index of an array of this shape, as rows."""
    return np.indices(counts.tolist()).reshape(len(counts), -1).T


def neighbours(cells: Array) -> Array:
    """Those of all the cells, as rows."""
    steps = np.eye(cells.shape[1], dtype=np.int64)
    return np.concatenate([cells + step for step in (*steps, *-steps)])


def _keys(cells: Array) -> Array:
    return cells @ _MULTIPLIERS[: cells.shape[-1]]
