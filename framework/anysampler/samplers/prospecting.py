"""A search around a settled population for a mode that it has missed.

A thin ridge of high likelihood can hold much of the posterior and yet so little of the prior that tempering,
or a coarse grid, never lands on it. The search proves nothing when it finds nothing, but it often finds one.
"""

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.problem import Problem
from anysampler.samplers.mixture import Mixture

# With more parameters than this, a scattered point has no real chance of landing on anything.
MOST_PARAMETERS = 12

_LEADS = 64


def scatter(z: Array, n: int, rng: Rng) -> Array:
    """Points of the population, each with a few of its coordinates moved by a few sds."""
    shape = (n, z.shape[1])
    moved = rng.random(shape) < min(0.8, 2.5 / z.shape[1])
    noise = rng.standard_normal(shape) * rng.uniform(1.5, 3.5, (n, 1))
    return z[rng.integers(len(z), size=n)] + moved * noise * z.std(axis=0)


def prospect(problem: Problem, z: Array, mixture: Mixture, n: int, rng: Rng) -> Array:
    """Points where the posterior is far denser, against the `mixture` fitted to it, than at any of `z`.

    There are none, or a cloud of `n` that has spread over what was found.
    """
    # A posterior that one component fits well is the least likely to hide a ridge.
    expected, effort = mixture.log_density, 6 if len(mixture.shares) == 1 else 40
    among = expected(z)
    usual = np.quantile(problem.log_posterior(z) - among, 0.995)
    points = scatter(z, effort * len(z), rng)
    heights, predicted = problem.log_posterior(points), expected(points)
    outside = predicted < np.quantile(among, 0.01)
    leads = np.argsort(np.where(outside, predicted - heights, np.inf))[:_LEADS]
    leads = leads[heights[leads] > -np.inf]
    points, heights = _wander(problem, points[leads], heights[leads], z.std(axis=0), 8, rng)
    found = np.flatnonzero(heights - expected(points) > usual + 2.5) if len(points) else leads
    if not len(found):
        return points[:0]
    cloud = np.resize(found, n)
    return _wander(problem, points[cloud], heights[cloud], z.std(axis=0), 60, rng, social=True)[0]


def _wander(
    problem: Problem, z: Array, heights: Array, sd: Array, steps: int, rng: Rng, social: bool = False
) -> tuple[Array, Array]:
    """Short Metropolis steps of many lengths. A `social` walk also follows differences between walkers."""
    for step in range(steps if len(z) else 0):
        jumps = rng.standard_normal(z.shape) * sd * np.exp(rng.uniform(-7, -1.5, (len(z), 1)))
        if social and step % 2:
            jumps = (rng.permutation(z) - rng.permutation(z)) * np.exp(rng.uniform(-2, 0.5, (len(z), 1)))
        tried = problem.log_posterior(z + jumps)
        accepted = -rng.standard_exponential(len(z)) < tried - heights
        z, heights = np.where(accepted[:, None], z + jumps, z), np.where(accepted, tried, heights)
    return z, heights
