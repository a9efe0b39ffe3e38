"""The log of a density's integral, by bridge sampling (Meng and Wong 1996), with its standard error.

With l = density / mixture at n draws of the density and at m proposals from the mixture, and a = l n / (Z m),

    the sum over proposals of a / (1 + a)  =  the sum over draws of 1 / (1 + a)

at the best estimate Z. Its relative variance is that of the one sum plus that of the other
(Frühwirth-Schnatter 2004). Each half of the draws is measured against a mixture fitted to the other half,
since a mixture is too high at the points that it was fitted to.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Rng, spaced
from anysampler.montecarlo.mixture import fit_mixture

_BLOCKS, _FITTED_A_DIMENSION = 32, 250


class Estimate(NamedTuple):
    value: float
    error: float


class Bridge:
    def __init__(self, z: Array, rng: Rng) -> None:
        """`z` are in the order of their chains, so that draws which depend on each other lie together."""
        odd = np.arange(len(z)) * 8 // len(z) % 2
        most = _FITTED_A_DIMENSION * max(z.shape[1], 2)
        fitted = (other[spaced(len(other), most)] for other in (z[odd == 1], z[odd == 0]))
        self._mixtures = [fit_mixture(it, np.ones(len(it)), rng) for it in fitted]
        self._z, self._half = z, odd

    def estimate(self, log_density: Callable[[Array], Array], most: int, rng: Rng) -> Estimate:
        """From `most` proposals, and as many of the draws."""
        chosen = spaced(len(self._z), most)
        z = np.vstack([self._z[chosen], *(it.sample(most // 2, rng) for it in self._mixtures)])
        half = np.concatenate([self._half[chosen], np.arange(2).repeat(most // 2)])
        ratios = log_density(z)
        for at, mixture in enumerate(self._mixtures):
            ratios[half == at] -= mixture.log_density(z[half == at])
        return _solved(*np.split(ratios, [len(chosen)]))


def _solved(at_draws: Array, at_proposals: Array) -> Estimate:
    """From ln l at each. The error is infinite or NaN if the two do not meet."""
    if not np.isfinite(at_draws).all():
        return Estimate(np.nan, np.inf)
    level = float(np.median(at_draws))
    for _ in range(200):
        up, down = 1 / (1 + np.exp(level - at_proposals)), 1 / (1 + np.exp(at_draws - level))
        change = float(np.log(up.sum() / down.sum()))
        # A whole step would swing to and fro where the overlap is poor.
        level += change / 1.5
        if not abs(change) > 1e-6:
            break
    variance = up.var() / len(up) / up.mean() ** 2 + _variance_of_mean(down) / down.mean() ** 2
    return Estimate(level + float(np.log(len(down) / len(up))), float(np.sqrt(variance)))


def _variance_of_mean(x: Array) -> float:
    """By the means of consecutive blocks, which allows for autocorrelation."""
    block = np.arange(len(x)) * min(_BLOCKS, len(x)) // len(x)
    means = np.bincount(block, x) / np.bincount(block)
    return float(max(means.var(ddof=1) / len(means), x.var() / len(x)))
