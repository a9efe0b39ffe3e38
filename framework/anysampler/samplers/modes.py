"""The search for modes that a sampler has missed, given draws of what it has found and a mixture for them.

1. Screen many points, from the prior and from around the draws, for a posterior density that is high against
   what is known. A thin mode's tails are far wider than its bulk, so some point usually lands in them.
2. Climb from the best, dropping the least promising at each step. Most walk back to the known region.
3. Spread a cloud over the other summits, fit a mixture to it, and weigh it by importance sampling.
"""

from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.calls import VALUES_A_CALL
from anysampler.core.problem import Problem
from anysampler.samplers.mixture import Mixture, fit_mixture

_FROM_THE_PRIOR, _SCATTERED = 6000, 4000
"""Points screened for each of up to 4 parameters. The scattered count again for each of up to 12 components
of the mixture, since a posterior with several ridges or modes is apt to have more."""
_SCREENED_FOR_A_LEAD, _FINALISTS, _SURVIVING = 200, 24, 0.8
_TRIES, _MOST_STEPS = 6, 60
_CLOUD, _SPREADING_STEPS, _WEIGHED = 200, 50, 2000
_LEAST_SHARE = 0.003
"""A mode with less of the posterior than this is let go."""
# A density this far above what the mixture predicts, in logs, is not explained by it.
_SURPRISE = 3.0


class Missed(NamedTuple):
    mixture: Mixture
    points: Array
    """Draws from the modes, in proportion to their density."""


class _Known:
    """What has been found. Far from it, a likelihood is surprising if it could add a share worth having."""

    def __init__(self, problem: Problem, z: Array, heights: Array, mixture: Mixture) -> None:
        self.problem, self.mixture = problem, mixture
        expected = mixture.log_density(z)
        self.fringe = np.quantile(expected, 0.01)
        self.log_evidence, high = np.quantile(heights - expected, [0.5, 0.9])
        self.threshold = high - self.log_evidence + _SURPRISE
        self.share = float(np.mean(heights - expected - self.log_evidence > self.threshold))

    def judge(self, z: Array) -> tuple[Array, Array, Array]:
        """Each point's log posterior, its surprise, and whether it lies among the draws."""
        log_prior, log_likelihood = self.problem.log_densities(z)
        heights, expected = log_prior + log_likelihood, self.mixture.log_density(z)
        allowed = np.logaddexp(expected, log_prior + np.log(_LEAST_SHARE) - self.threshold)
        surprise = np.fmax(heights - allowed - self.log_evidence, -np.inf)
        return heights, surprise, (expected > self.fringe) & (surprise < self.threshold)


def search(problem: Problem, z: Array, heights: Array, mixture: Mixture, rng: Rng) -> Missed | None:
    """`heights` is the log posterior at the draws `z`."""
    known, space, effort = _Known(problem, z, heights, mixture), problem.space, min(z.shape[1], 4)
    wide = space.unconstrain(space.sample(rng, effort * _FROM_THE_PRIOR), rng)
    points = np.vstack([wide, _scattered(z, effort * min(len(mixture.shares), 12) * _SCATTERED, rng)])
    pieces = np.array_split(points, -(-points.size * len(mixture.shares) // VALUES_A_CALL))
    _, surprise, familiar = map(np.concatenate, zip(*map(known.judge, pieces), strict=True))
    best = np.argsort(np.where(familiar, np.inf, -surprise))[: len(points) // _SCREENED_FOR_A_LEAD]
    leads = points[best[surprise[best] > -np.inf]]
    widths = np.ptp(np.quantile(wide[:500], [0.25, 0.75], axis=0), axis=0) / 20 + np.zeros(leads.shape)
    summits, heights, widths = _climb(known, leads, widths, rng)
    return _weigh(known, _spread(problem, summits, heights, widths, rng), rng) if len(summits) else None


def _scattered(z: Array, n: int, rng: Rng) -> Array:
    """The draws, each with a few of its coordinates moved by a few sds."""
    shape = (n, z.shape[1])
    moved = rng.random(shape) < min(0.8, 2.5 / z.shape[1])
    noise = rng.standard_normal(shape) * rng.uniform(1.5, 3.5, (n, 1))
    return z[rng.integers(len(z), size=n)] + moved * noise * z.std(axis=0)


def _climb(known: _Known, z: Array, widths: Array, rng: Rng) -> tuple[Array, Array, Array]:
    """The surprising summits, with their heights and the widths of the steps that suit them.

    Each step is the best of a few tries, whose lengths along each axis vary and are inherited.
    """
    heights, surprise, _ = known.judge(z)
    active, d = np.arange(len(z)), z.shape[1]
    for _ in range(_MOST_STEPS):
        if not len(active):
            break
        shape = (len(active), _TRIES, d)
        tried_widths = widths[active, None] * np.exp(
            rng.standard_normal((*shape[:2], 1)) + rng.standard_normal(shape) / np.sqrt(2 * d)
        )
        tried = z[active, None] + tried_widths * rng.standard_normal(shape)
        values, surprises, familiar = (it.reshape(shape[:2]) for it in known.judge(tried.reshape(-1, d)))
        level = np.median(np.abs(values - heights[active, None]), axis=1) < 0.1
        best = np.arange(len(active)), values.argmax(axis=1)
        higher = values[best] > heights[active]
        widths[active] = np.where(higher[:, None], tried_widths[best], 0.4 * widths[active])
        for kept, new in ((z, tried), (heights, values), (surprise, surprises)):
            kept[active[higher]] = new[best][higher]
        active = active[~(level | (higher & familiar[best]))]
        active = active[
            np.argsort(-surprise[active], kind="stable")[: max(_FINALISTS, int(_SURVIVING * len(active)))]
        ]
    found = surprise > known.threshold
    return z[found], heights[found], widths[found]


def _spread(problem: Problem, summits: Array, heights: Array, widths: Array, rng: Rng) -> Array:
    """Metropolis walkers, more of them on the summits that look heavier. Every other step follows the
    difference between two walkers from one summit, which takes the shape of a ridge."""
    rough = heights + np.log(widths).sum(axis=1)
    origin = np.sort(rng.choice(len(summits), max(_CLOUD, 20 * widths.shape[1]), p=_soft(rough)))
    z, heights, widths = summits[origin], heights[origin], widths[origin]
    first, last = np.searchsorted(origin, origin), np.searchsorted(origin, origin, "right")
    for step in range(_SPREADING_STEPS):
        jumps = widths * rng.standard_normal(z.shape)
        if step % 2:
            jumps = z[rng.integers(first, last)] - z[rng.integers(first, last)]
        jumps *= np.exp(rng.uniform(-1.5, 0.5, (len(z), 1)))
        tried = problem.log_posterior(z + jumps)
        accepted = -rng.standard_exponential(len(z)) < tried - heights
        z, heights = np.where(accepted[:, None], z + jumps, z), np.where(accepted, tried, heights)
        if not step % 2:
            widths = widths * np.where(accepted, 1.6, 0.7)[:, None]
    return z


def _soft(logs: Array) -> Array:
    weights = np.exp((logs - logs.max()) / 4)
    return weights / weights.sum()


def _weigh(known: _Known, cloud: Array, rng: Rng) -> Missed | None:
    cloud = cloud[known.judge(cloud)[1] > known.threshold]
    if len(cloud) < cloud.shape[1] + 3:
        return None
    mixture = fit_mixture(cloud, np.ones(len(cloud)), rng)
    z = mixture.sample(_WEIGHED, rng)
    heights, surprise, _ = known.judge(z)
    log_weights = heights - mixture.log_density(z) - known.log_evidence
    share = np.exp(log_weights[surprise > known.threshold]).sum() / _WEIGHED
    return Missed(mixture, cloud) if share > 1.5 * known.share + _LEAST_SHARE else None
