"""Smooth rising maps of each column, which make skewed or bounded numbers easier to learn.

    y = width / 2 x [asinh((x - low) / width) + asinh((x - high) / width)]

With both knots at one end that is like a log, with one at each end a logit, and with a great width y = x.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anysampler import Array, Rng

_ROWS, _FEATURES = 4000, 64
_LEAST_GAIN = 0.02
"""In log density a row. Less is not worth bending a relation that may be straight."""


class Warp(NamedTuple):
    low: Array
    high: Array
    width: Array

    def __call__(self, x: Array) -> Array:
        return self.width / 2 * sum(np.arcsinh((x - knot) / self.width) for knot in (self.low, self.high))

    def log_slope(self, x: Array) -> Array:
        return np.log(sum(0.5 / np.hypot(1, (x - knot) / self.width) for knot in (self.low, self.high)))


def normalising(x: Array) -> Warp:
    """The warp under which each column is most nearly normal."""
    return _best(x, lambda y: np.log(y.std(axis=0)))


def regularising(x: Array, inputs: Array, rng: Rng) -> Warp:
    """The warp under which each column is best predicted as a normal, whose mean and sd follow the inputs."""
    inputs = inputs[:_ROWS]
    count = min(_FEATURES, len(inputs) // 20)
    bent = np.tanh(
        inputs @ rng.normal(0, inputs.shape[1] ** -0.5, (inputs.shape[1], count)) + rng.normal(size=count)
    )
    basis = np.linalg.qr(np.column_stack([np.ones(len(inputs)), inputs, bent]))[0]

    def log_sd(y: Array) -> Array:
        squares = np.square(y - basis @ (basis.T @ y)) + 1e-300
        log_variance = basis @ (basis.T @ np.log(squares))
        return (log_variance.mean(axis=0) + np.log(np.mean(squares / np.exp(log_variance), axis=0))) / 2

    return _best(x, log_sd)


def _best(x: Array, log_sd: Callable[[Array], Array]) -> Warp:
    low, middle, high = np.quantile(x, [0, 0.5, 1], axis=0)
    x, span = x[:_ROWS], np.where(high > low, high - low, 1)
    warps = [Warp(middle, middle, 1e3 * span)]
    for knots in ((low, low), (high, high), (low, high), (middle, middle)):
        nearest = np.minimum(*(np.abs(x - it) for it in knots))
        warps += [
            Warp(*knots, np.where(it > 0, it, span)) for it in np.quantile(nearest, [0.05, 0.5], axis=0)
        ]
    scores = np.array([it.log_slope(x).mean(axis=0) - log_sd(it(x)) for it in warps])
    scores[0] += _LEAST_GAIN
    return Warp(
        *np.array(warps)[np.nan_to_num(scores, nan=-np.inf).argmax(axis=0), :, np.arange(x.shape[1])].T
    )
