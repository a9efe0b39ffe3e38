"""A normal factor in place of each person's likelihood, so that people integrate out in closed form.

    G(z) = exp(slope'(z - centre) - (z - centre)' precision (z - centre) / 2)

With z ~ Normal(m, L L'), e = m - centre, K = I + L' precision L and b = L'(slope - precision e),

    ln E[G] = ln G(m) + b' K^-1 b / 2 - ln |K| / 2

The factors only steer the sampler: it corrects for whatever they get wrong.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array
from anysampler.population.problem import Populations

_VALUES_AT_ONCE = 2**13
_FURTHEST_PEAK = 4.0
"""In sds of the model's own prior. A factor with a slope and no curvature would make the sds improper."""


class Factors(NamedTuple):
    """Each has a first axis for people."""

    centre: Array
    slope: Array
    precision: Array

    def take(self, index: Array | slice | list[int]) -> "Factors":
        return Factors(*(it[index] for it in self))

    def flat(self) -> "Factors":
        return Factors(self.centre, 0 * self.slope, 0 * self.precision)

    def log(self, z: Array) -> Array:
        """Of the only factor, at points ``(n, d)``."""
        e = z - self.centre
        return np.einsum("nd,nd->n", self.slope - e @ self.precision[0] / 2, e)


def joined(factors: Sequence[Factors]) -> Factors:
    return Factors(*map(np.concatenate, zip(*factors, strict=True)))


def log_means(factors: Factors, covariates: Array, populations: Populations) -> Array:
    """ln E[G], as ``(populations, people)``."""
    step = max(1, _VALUES_AT_ONCE // len(covariates))
    starts = range(0, len(populations.root), step)
    return np.vstack(
        [_log_means(factors, covariates, populations.take(slice(at, at + step))) for at in starts]
    )


def _log_means(factors: Factors, covariates: Array, populations: Populations) -> Array:
    """The small matrices' entries are whole arrays, which is ten times as fast as numpy's batched algebra."""
    root, (people, d) = populations.root, factors.centre.shape
    precision = np.ascontiguousarray(factors.precision.transpose(1, 2, 0))
    e = [populations.effects[:, :, k] @ covariates.T - factors.centre[:, k] for k in range(d)]
    pull = np.array([factors.slope[:, k] - sum(precision[k, i] * e[i] for i in range(d)) for k in range(d)])
    total = sum((pull[k] + factors.slope[:, k]) * e[k] for k in range(d))
    lower: list[list[Array]] = []
    solved, determinant = list[Array](), np.ones(1)
    for a in (k for k in range(d) if root[:, k, k].any()):
        row: list[Array] = []
        for c in range(a + 1):
            entry = (root[:, :, a, None] * root[:, None, :, c]).reshape(-1, d * d) @ precision.reshape(
                -1, people
            )
            for earlier, other in zip(row, row if c == a else lower[c], strict=False):
                entry -= earlier * other
            row.append(np.sqrt(np.maximum(entry + 1, 1)) if c == a else entry / lower[c][c])
        b = np.einsum("sk,ksj->sj", root[:, a:, a], pull[a:])
        for earlier, value in zip(row, solved, strict=False):
            b -= earlier * value
        solved.append(b / row[a])
        lower.append(row)
        total, determinant = total + solved[a] ** 2, determinant * row[a]
    return total / 2 - np.log(determinant)


def conditionals(factor: Factors, means: Array, root: Array) -> tuple[Array, Array]:
    """The mean, and a root of the covariance, of each Normal(mean, root root') times the only factor."""
    precision = factor.precision[0]
    inner = np.linalg.cholesky(np.eye(len(precision)) + root.swapaxes(1, 2) @ precision @ root)
    spread = root @ np.linalg.inv(inner).swapaxes(1, 2)
    pull = factor.slope - (means - factor.centre) @ precision
    return means + np.einsum("sab,sb->sa", spread, np.einsum("sab,sa->sb", spread, pull)), spread


def quadratic(x: Array) -> Array:
    """Each row's 1, values, and products of two values."""
    first, second = np.triu_indices(x.shape[1])
    return np.column_stack([np.ones(len(x)), x, x[:, first] * x[:, second]])


def by_regression(z: Array, log_likelihood: Array, weights: Array, scales: Array) -> Factors:
    """The quadratic that is nearest to the log likelihood where the weights are."""
    used = (weights > 1e-7 * weights.max()) & np.isfinite(log_likelihood)
    z, log_likelihood, weights, d = (
        z[used],
        log_likelihood[used],
        weights[used] / weights[used].sum(),
        z.shape[1],
    )
    centre = weights @ z
    sd = np.sqrt(weights @ (z - centre) ** 2) + 1e-12 * scales
    features = quadratic((z - centre) / sd)
    weighted = features.T * weights
    gram = weighted @ features + 1e-9 * np.eye(features.shape[1])
    fitted = np.linalg.solve(gram, weighted @ (log_likelihood - weights @ log_likelihood))
    upper = np.zeros((d, d))
    upper[np.triu_indices(d)] = fitted[d + 1 :]
    return _proper(centre, fitted[1 : d + 1] / sd, -(upper + upper.T) / np.outer(sd, sd), scales)


def by_moments(centre: Array, spread: Array, mean: Array, covariance: Array, scales: Array) -> Factors:
    """The factor that turns a normal prior into Normal(centre, spread). It suits ridges and modes."""
    before, after = np.linalg.inv(covariance), np.linalg.inv(spread + 1e-9 * covariance)
    return _proper(centre, before @ (centre - mean), after - before, scales)


def _proper(centre: Array, slope: Array, precision: Array, scales: Array) -> Factors:
    curvatures, axes = np.linalg.eigh(precision * np.outer(scales, scales))
    curvatures = np.maximum(curvatures, np.abs(slope * scales @ axes) / _FURTHEST_PEAK)
    return Factors(centre[None], slope[None], ((axes * curvatures) @ axes.T / np.outer(scales, scales))[None])
