"""A network from parameters to a mixture of normals (Bishop 1994), and the chance of a finite simulation.

A component's precision is U'U, for a triangular U. The same code runs under numpy and, to be trained, JAX.
"""

from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from anysampler import Array, Rng

Layers = list[tuple[Array, Array]]
"""Each layer's weights and biases."""

_WIDTH, _DEPTH = 64, 3
_MOST_COMPONENTS, _OUTPUTS = 8, 150
_LOG_ROOT_TWO_PI = 0.9189385332046727


class Mixtures(NamedTuple):
    """One for each row of the inputs, as ``(rows, components, ...)``."""

    validity: Array
    """The log odds that a simulation is finite, as ``(rows,)``."""
    log_heights: Array
    means: Array
    diagonal: Array
    lower: Array
    """The entries of U below its diagonal, each over its column's diagonal entry."""


def initial(inputs: int, k: int, validity: float, rng: Rng) -> Layers:
    """Nearly a standard normal in `k` dimensions, whatever the inputs."""
    each = _outputs(k)
    components = int(np.clip(_OUTPUTS // each, 2, _MOST_COMPONENTS))
    sizes = [inputs, *[_WIDTH] * _DEPTH]
    hidden = [(rng.normal(0, a**-0.5, (a, b)), np.zeros(b)) for a, b in pairwise(sizes)]
    # Components that start alike would stay so.
    biases = np.zeros((components, each))
    biases[:, 1 : 1 + k] = rng.normal(0, 0.2 / np.sqrt(k), (components, k))
    biases[:, 1 : 1 + k] -= biases[:, 1 : 1 + k].mean(axis=0)
    last = np.zeros((_WIDTH, 1 + biases.size)), np.append(validity, biases)
    return [(weights.astype("f4"), bias.astype("f4")) for weights, bias in [*hidden, last]]


def mixtures(xp: Any, layers: Layers, inputs: Array, k: int) -> Mixtures:
    for weights, bias in layers[:-1]:
        half = (inputs @ weights + bias) / 2
        inputs = half + half * xp.tanh(half)  # SiLU
    outputs = inputs @ layers[-1][0] + layers[-1][1]
    each = outputs[:, 1:].reshape(len(outputs), -1, _outputs(k))
    shares, means, log_diagonal, lower = xp.split(each, [1, 1 + k, 1 + 2 * k], axis=2)
    log_shares = shares[..., 0] - log_sum(xp, shares[..., 0])[:, None]
    log_heights = log_shares + log_diagonal.sum(axis=2) - k * _LOG_ROOT_TWO_PI
    return Mixtures(outputs[:, 0], log_heights, means, xp.exp(log_diagonal), lower)


def log_density(xp: Any, of: Mixtures, y: Array) -> Array:
    """Each row's mixture at that row of `y`."""
    misses, (columns, rows) = of.diagonal * (y[:, None] - of.means), _picks(y.shape[1])
    flat, lower = misses.reshape(-1, y.shape[1]), of.lower.reshape(misses.shape[0] * misses.shape[1], -1)
    white = (flat + (lower * (flat @ columns)) @ rows).reshape(misses.shape)
    return log_sum(xp, of.log_heights - (white * white).sum(axis=2) / 2)


def log_densities(of: Mixtures, y: Array) -> Array:
    """Every row's mixture at every row of `y`, as ``(mixtures, points)``."""
    k, total = y.shape[1], np.full((len(of.means), len(y)), -np.inf, "f4")
    for at in range(of.means.shape[1]):
        roots = np.tile(np.eye(k, dtype="f4"), (len(of.means), 1, 1))
        roots[:, *np.tril_indices(k, -1)] = of.lower[:, at]
        roots *= of.diagonal[:, at, None]
        white = (roots.reshape(-1, k) @ y.T).reshape(-1, k, len(y))
        white -= roots @ of.means[:, at, :, None]
        terms = of.log_heights[:, at, None] - np.einsum("mkn,mkn->mn", white, white) / 2
        total = log_sum(np, np.stack([total, terms]), axis=0)
    return total


def log_sum(xp: Any, logs: Array, axis: int = -1) -> Array:
    top = logs.max(axis=axis, keepdims=True)
    return xp.log(xp.exp(logs - top).sum(axis=axis)) + top.squeeze(axis)


def _outputs(k: int) -> int:
    return 1 + 2 * k + k * (k - 1) // 2


@cache
def _picks(k: int) -> tuple[Array, Array]:
    """Matrices that take each lower entry from its column and to its row, faster than indexing does."""
    rows, columns = (np.eye(k, dtype="f4")[it] for it in np.tril_indices(k, -1))
    return columns.T, rows
