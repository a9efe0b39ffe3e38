"""Importance weights."""

import numpy as np

from anysampler.core.arrays import Array, Rng


def log_sum(logs: Array) -> Array:
    """log(sum(exp(logs))) over the first axis."""
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).sum(axis=0))


def normalised(log_weights: Array) -> Array:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def effective_size(weights: Array) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())


def resample(weights: Array, n: int, rng: Rng) -> Array:
    """`n` indices in ascending order, by systematic resampling, which repeats as few as can be."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges, (1 - rng.random() + np.arange(n)) / n * edges[-1]).clip(max=len(edges) - 1)


def largest_rise(log_weights: Array, gains: Array, most: float, effective: float) -> float:
    """The largest multiple of `gains`, up to `most`, that leaves this many of the weights effective."""

    def enough(rise: float) -> bool:
        return effective_size(normalised(log_weights + rise * gains)) >= effective

    if enough(most):
        return most
    low, high = np.log(1e-300), np.log(most)
    for _ in range(15):
        middle = (low + high) / 2
        low, high = (middle, high) if enough(np.exp(middle)) else (low, middle)
    return float(np.exp(low))
