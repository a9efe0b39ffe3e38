"""Ranks that are uniform on (0, 1) when all is right, and tests of whether they are."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from anysampler.core.arrays import Array, Rng

TAIL, MOST_IN_TAIL = 0.05, 0.075
"""An approximate posterior may leave the truth beyond either end of its 90% interval this often."""

# One rank that rounding has put at 0 or 1 must not decide a test.
_FARTHEST = 1e-4


class Departure(NamedTuple):
    p: float
    """The chance of so large a departure when all is right."""
    reading: str
    """How the distribution that gave the ranks lies to the truth."""


def rank(values: Array, log_weights: Array, own: Array, rng: Rng) -> Array:
    """The share of each row's weight that lies below its `own` value, with ties broken at random."""
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    below, tied = ((weights * test(values, own[..., None])).sum(axis=-1) for test in (np.less, np.equal))
    return (below + rng.random(below.shape) * tied) / weights.sum(axis=-1)


def from_uniform(ranks: Array) -> Departure:
    """Three exact tests, which share the p-value: the mean and spread of normal scores, and Kolmogorov's."""
    n, scores = len(ranks), stats.norm.ppf(ranks.clip(_FARTHEST, 1 - _FARTHEST))
    shift, spread = scores.sum() / np.sqrt(n), n * scores.var()
    # In logs, so that the strongest sign still names the fault when all of them are overwhelming.
    signs = {
        "too low" if shift > 0 else "too high": stats.norm.logsf(abs(shift)),
        "too narrow": stats.norm.logsf(_as_normal(spread, n - 1)),
        "too wide": stats.norm.logcdf(_as_normal(spread, n - 1)),
    }
    tails = min(stats.norm.sf(abs(shift)), stats.chi2.sf(spread, n - 1), stats.chi2.cdf(spread, n - 1))
    shape = stats.kstest(ranks, "uniform").pvalue
    named = tails < 1e-3 or 2 * tails <= shape
    reading = min(signs, key=signs.__getitem__) if named else "the wrong shape"
    return Departure(float(min(1, 3 * min(2 * tails, shape))), reading)


def _as_normal(chi_squared: float, freedom: int) -> float:
    """Fisher's approximation."""
    return np.sqrt(2 * chi_squared) - np.sqrt(2 * freedom - 1)


def from_covering(ranks: Array) -> Departure:
    """Only intervals that miss the truth too often count. Ones that are too wide do not."""
    below, above = np.count_nonzero(ranks < TAIL), np.count_nonzero(ranks > 1 - TAIL)
    p = 2 * stats.binom.sf(max(below, above) - 1, len(ranks), MOST_IN_TAIL)
    reading = "too high" if below > 3 * above else "too low" if above > 3 * below else "too narrow"
    return Departure(float(min(1, p)), reading)


def worst(departures: dict[str, Departure]) -> tuple[str, Departure]:
    """The largest departure, with a p-value that allows for its being the largest."""
    name = min(departures, key=lambda it: departures[it].p)
    return name, Departure(min(1, departures[name].p * len(departures)), departures[name].reading)


def odds(p: float) -> str:
    return "p < 1e-12" if p < 1e-12 else f"p = {p:.2g}"
