"""A short cut to a posterior that is nearly normal: Newton's method, and importance sampling at its summit.

It gives up unless half the starts reach that summit, the weights are even enough, and nothing that was seen
on the way holds mass beyond the approximation, as a second mode or a broad slab under a spike would.
"""

from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.problem import Problem
from anysampler.montecarlo.mixture import Mixture
from anysampler.montecarlo.modes import LEAST_SHARE, Known, Summits, weigh
from anysampler.montecarlo.weights import effective_size, log_sum, normalised, resample

MOST_PARAMETERS = 100
_STARTS, _MOST_STEPS = 16, 20
_LENGTHS = 2.0 ** np.arange(-7, 3, 0.5)
# The wide part shows up a long tail.
_SCALES = {2.5: 0.12, 1.0: 0.88}
_LEAST_EFFICIENCY, _HEAVIEST = 1 / 8, 4.5
_FAR = 10
"""Nats from prior to posterior. Over fewer, tempering is quicker than mending uneven weights."""


class Ascent(NamedTuple):
    z: Array
    heights: Array
    roots: Array
    """Of the covariance that the curvature implies at each."""
    seen: list[tuple[Array, Array, Array]]
    """The points of each line search, with their log priors and log likelihoods."""


class Approximation(NamedTuple):
    mixture: Mixture
    z: Array
    log_prior: Array
    log_likelihood: Array
    weights: Array
    even: bool
    """Whether the mixture fits well, in its tails too."""


def ascend(problem: Problem, z: Array, heights: Array) -> Ascent:
    """From the highest of some draws of the prior."""
    d, sd, best = z.shape[1], z.std(axis=0), np.argsort(-heights)[:_STARTS]
    z, heights, roots = z[best], heights[best], np.tile(np.diag(sd / 10), (_STARTS, 1, 1))
    ascent, active = Ascent(z, heights, roots, []), np.arange(_STARTS)
    while len(active) and len(ascent.seen) < _MOST_STEPS:
        slopes, curvatures = _derivatives(problem, z[active], roots[active], heights[active])
        values, vectors = np.linalg.eigh(curvatures)
        # Where the surface curves upwards, a plain Newton step would lead down.
        turns = vectors / np.sqrt(np.maximum(np.abs(values), 0.01))[:, None]
        roots[active] = roots[active] @ turns
        steps = slopes[:, None] @ turns @ roots[active].transpose(0, 2, 1)
        # No try is longer than a few of the prior's sds, as a model may not cope far beyond it.
        steps /= np.maximum(1, 2 * np.abs(steps / sd).max(axis=2, keepdims=True))
        tried = (z[active, None] + _LENGTHS[:, None] * steps).reshape(-1, d)
        log_prior, log_likelihood = problem.log_densities(tried)
        ascent.seen.append((tried, log_prior, log_likelihood))
        there = log_prior + log_likelihood
        best = there.reshape(len(active), -1).argmax(axis=1) + len(_LENGTHS) * np.arange(len(active))
        gains = there[best] - heights[active]
        z[active[gains > 0]], heights[active[gains > 0]] = tried[best[gains > 0]], there[best[gains > 0]]
        active = active[gains > 0.1]
    return ascent


def _derivatives(problem: Problem, z: Array, roots: Array, heights: Array) -> tuple[Array, Array]:
    """The first and second, by differences along the columns of each root. They are 0 at a hard edge."""
    d = z.shape[1]
    axes, (rows, columns) = np.eye(d), np.tril_indices(d, -1)
    # A step must change the height by far more than its rounding.
    step = 0.02 + 1e-5 * np.sqrt(np.abs(heights))[:, None]
    stencil = np.vstack([axes, -axes, axes[rows] + axes[columns]])
    points = z[:, None] + stencil @ (step[..., None] * roots).transpose(0, 2, 1)
    rises = problem.log_posterior(points.reshape(-1, d)).reshape(len(z), -1) - heights[:, None]
    rises[~(np.abs(rises) < 1e150).all(axis=1)] = 0
    up, down, both = np.split(rises, [d, 2 * d], axis=1)
    second = (up + down)[..., None] * axes
    second[:, rows, columns] = both - up[:, rows] - up[:, columns]
    return (up - down) / (2 * step), second / step[..., None] ** 2


def approximation(problem: Problem, ascent: Ascent, n: int, rng: Rng) -> Approximation | None:
    best = [ascent.heights.argmax()]
    if not np.isfinite(np.linalg.slogdet(ascent.roots[best])[1]):
        return None
    mixture = Mixture.of(np.ones(1), ascent.z[best], ascent.roots[best])
    if np.mean(mixture.squared_distances(ascent.z) < 1) < 1 / 2:
        return None
    mixture = mixture.widened(_SCALES)
    z = mixture.sample(n, rng)
    log_prior, log_likelihood = problem.log_densities(z)
    log_weights = log_prior + log_likelihood - mixture.log_density(z)
    weights = normalised(log_weights)
    efficiency = effective_size(weights) / n
    even = bool(efficiency > 1 / 2 and weights.max() * n < _HEAVIEST)
    information = np.nansum(weights * log_likelihood) - log_sum(log_weights) + np.log(n)
    if not (even or (efficiency > _LEAST_EFFICIENCY and information > _FAR)):
        return None
    at = resample(weights, n, rng)
    known = Known(problem, z[at], (log_prior + log_likelihood)[at], mixture.log_density, LEAST_SHARE)
    seen, priors, likelihoods = map(np.concatenate, zip(*ascent.seen, strict=True))
    surprise, widths = known.judge(seen, priors, likelihoods)[0], known.sd + np.zeros(seen.shape)
    if weigh(known, Summits(seen, priors + likelihoods, surprise, widths), rng):
        return None
    return Approximation(mixture, z, log_prior, log_likelihood, weights, even)
