"""The built-in discrepancies. Below, d is simulated minus observed and w the weights."""

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.discrepancy import Discrepancy


def _weighted(size: np.ufunc, simulated: Array, observed: Array, weights: Array) -> Array:
    """sum(w size(d)), or infinity if a summary is not finite."""
    with np.errstate(all="ignore"):
        # Column-major differences keep numpy's inner loops long however few the summaries are.
        differences = np.subtract(simulated, observed, order="F", dtype=float)
        sums = np.einsum("bk,k->b", size(differences, out=differences), weights)
    return np.fmin(sums, np.inf, out=sums)


class MeanAbsolute(Discrepancy):
    """The mean absolute difference, sum(w |d|) / sum(w)."""

    def distance(self, simulated: Array, observed: Array, weights: Array) -> Array:
        return _weighted(np.absolute, simulated, observed, weights / weights.sum())


class Euclidean(Discrepancy):
    """The straight-line distance, sqrt(sum(w d^2))."""

    def distance(self, simulated: Array, observed: Array, weights: Array) -> Array:
        return np.sqrt(_weighted(np.square, simulated, observed, weights))


class RootMeanSquare(Euclidean):
    """The root mean squared difference, sqrt(sum(w d^2) / sum(w))."""

    def distance(self, simulated: Array, observed: Array, weights: Array) -> Array:
        return super().distance(simulated, observed, weights / weights.sum())


class Scaled(Euclidean):
    """Euclidean, after dividing each summary by its spread over simulations.

    The spread is the median absolute deviation, which wild simulations cannot inflate. That is 0 for a
    summary that mostly takes one value, so its floor is a tenth of the median distance from the observed
    value among the simulations that differ from it.
    """

    def reweigh(self, simulated: Array, observed: Array, weights: Array) -> Array:
        finite = simulated[np.isfinite(simulated).all(axis=1)]
        if not len(finite):
            return weights
        spread = np.median(np.abs(finite - np.median(finite, axis=0)), axis=0)
        misses = np.abs(finite - observed).T
        rounding = 1e-12 * np.abs(observed)
        real = (miss[miss > least] for miss, least in zip(misses, rounding, strict=True))
        floor = np.array([np.median(miss) / 10 if len(miss) else 1.0 for miss in real])
        return weights / np.maximum(spread, floor).clip(1e-150, 1e150) ** 2
