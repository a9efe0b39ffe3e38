"""The evaluated cells of a regular grid that is too large to hold whole."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array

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
        keys = _keys(cells)
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.values[at], np.nan)

    def including(self, cells: Array, evaluate: Callable[[Array], Array]) -> tuple["Lattice", Array, Array]:
        """The lattice with these cells evaluated too; and those that were new, with their values."""
        keys, first = np.unique(_keys(cells), return_index=True)
        new = np.isnan(self.values_at(cells[first])) if len(self.keys) else np.ones(len(keys), bool)
        keys, cells = keys[new], cells[first[new]]
        values = evaluate(self.points(cells))
        at = np.searchsorted(self.keys, keys)
        grown = self._replace(
            cells=np.insert(self.cells, at, cells, axis=0),
            keys=np.insert(self.keys, at, keys),
            values=np.insert(self.values, at, values),
        )
        return grown, cells, values

    def split(self, cells: Array, axes: Array) -> tuple["Lattice", Array]:
        """An empty lattice that is twice as fine along `axes`, and the parts of these cells in it."""
        factor = 1 + axes.astype(np.int64)
        parts = cells[:, None] * factor + box(factor)
        return Lattice.empty(self.origin, self.width / factor), parts.reshape(-1, len(factor))

    def peaks(self) -> Array:
        """The centres of the cells that no neighbour tops, highest first."""
        topped = (self.values_at(neighbours(self.cells)) > self.values[:, None, None]).any(axis=(1, 2))
        at = np.flatnonzero(~topped & (self.values > -np.inf))
        return self.points(self.cells[at[np.argsort(-self.values[at], kind="stable")]])


def box(counts: Array) -> Array:
    """Every index of an array of this shape, as rows."""
    return np.indices(counts.tolist()).reshape(len(counts), -1).T


def neighbours(cells: Array) -> Array:
    """``(n, 2, dimension, dimension)``: one step up and one down, along each axis."""
    steps = np.eye(cells.shape[1], dtype=np.int64)
    return cells[:, None, None] + np.stack([steps, -steps])


def _keys(cells: Array) -> Array:
    return cells @ _MULTIPLIERS[: cells.shape[-1]]
