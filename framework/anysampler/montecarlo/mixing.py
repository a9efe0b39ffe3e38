"""Whether a population has forgotten where it began, and whether it has stopped drifting.

Both are judged on each coordinate and on the log likelihood: on its bulk, and on being in either tail, where
a funnel's neck traps particles long after the bulk has mixed.
"""

from functools import partial
from statistics import NormalDist

import numpy as np

from anysampler.core.arrays import Array

_CHANCE_OF_FALSE_DRIFT = 0.05
_TAIL = 0.03
# Few particles are in a tail, so its correlations are noisier than the bulk's, and count for less.
_WEIGHT_OF_TAILS = 0.6


def measures(z: Array, log_likelihood: Array) -> Array:
    """``(measures, particles)``."""
    return np.vstack([z.T, log_likelihood])


def memory(then: Array, now: Array, tails: bool) -> float:
    """The largest correlation between the same particles' measures at two times."""
    before, after = (
        features - features.mean(axis=2, keepdims=True) for features in _features(then, now, tails)
    )
    dot = partial(np.einsum, "kmn,kmn->km")
    correlations = dot(before, after) / (np.sqrt(dot(before, before) * dot(after, after)) + 1e-3)
    correlations[1:] *= _WEIGHT_OF_TAILS
    return float(correlations.max())


def drifted(then: Array, now: Array) -> bool:
    """Whether any mean differs between two independent populations by more than chance."""
    before, after = _features(then, now, tails=True)
    error = np.sqrt((before.var(axis=2) + after.var(axis=2) + 1e-3) / then.shape[1])
    critical = -NormalDist().inv_cdf(_CHANCE_OF_FALSE_DRIFT / (2 * error.size))
    return bool((np.abs(before.mean(axis=2) - after.mean(axis=2)) > critical * error).any())


def _features(then: Array, now: Array, tails: bool) -> tuple[Array, Array]:
    """``(kinds, measures, particles)``. The bulk is clipped, so that no outlier decides a correlation."""
    places = (np.array([_TAIL, 0.5, 1 - _TAIL]) * then.shape[1]).astype(int)
    low, middle, high = np.sort(then, axis=1)[:, places].T[..., None]
    rounding = 1e-9 * np.abs(middle) + 1e-300

    def of(x: Array) -> Array:
        bulk = np.clip((x - middle) / (high - low + rounding), -1, 1).astype(np.float32)
        return np.stack([bulk, x < low - rounding, x > high + rounding]) if tails else bulk[None]

    return of(then), of(now)
