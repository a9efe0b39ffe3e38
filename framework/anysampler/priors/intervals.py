"""The map between the real line and an interval, whose bounds are None where it has none."""

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.prior import Numbers

TINY, HUGE = 1e-300, 1e300
# This many floats from a bound, the distance to it is still known to 1%.
_FLOATS_FROM_A_BOUND = 64


def to_interval(z: Array, low: Numbers | None, high: Numbers | None) -> tuple[Array, Array]:
    """The values, and the log slope at each."""
    if low is not None and high is not None:
        share, log_slope = logistic(z)
        return low + (high - low) * share, log_slope + np.log(high - low)
    if low is not None:
        return low + np.exp(z), z
    if high is not None:
        return high - np.exp(-z), -z
    return z.copy(), np.zeros(z.shape)


def to_line(x: Array, low: Numbers | None, high: Numbers | None) -> Array:
    if low is None:
        return x.copy() if high is None else -log(high - x)
    return log(x - low) if high is None else log(x - low) - log(high - x)


def edges(low: Numbers | None, high: Numbers | None) -> tuple[Numbers, Numbers]:
    """The least and greatest values that floats can tell from the bounds."""
    return -HUGE if low is None else low + _gap(low), HUGE if high is None else high - _gap(high)


def _gap(bound: Numbers) -> Numbers:
    return abs(bound) * (_FLOATS_FROM_A_BOUND * 2.0**-53) + TINY


def log(x: Array) -> Array:
    """A log that stays finite at 0."""
    return np.log(np.maximum(x, TINY))


def logistic(z: Array) -> tuple[Array, Array]:
    """1 / (1 + exp(-z)), and the log of its slope."""
    log_share = np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z)))
    return np.exp(log_share), 2 * log_share - z
