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
from anysampler.core.sampler import State
from anysampler.montecarlo.mixture import Mixture, fit_mixture
from anysampler.montecarlo.weights import normalised, resample

MOST_FINDS = 4
_PASSES = ((1, 1), (3, 14))
"""How many times the usual number of points to screen, from the prior and from around the draws. The second
pass is made only if the first shows a rugged surface, which is apt to hide more."""
_SCREENED_FOR_A_LEAD, _FINALISTS, _SURVIVING = 200, 24, 0.8
_TRIES, _MOST_STEPS = 6, 60
_CLOUD, _SPREADING_STEPS, _WEIGHED = 200, 50, 2000
LEAST_SHARE = 0.003
"""As a rule, a mode with less of the posterior than this is let go."""
# A density this far above what the mixture predicts, in logs, is not explained by it.
_SURPRISE = 3.0
_VALLEY = 6.0


class Missed(NamedTuple):
    mixture: Mixture
    points: Array
    """Draws from the modes, in proportion to their density."""


class _Summits(NamedTuple):
    z: Array
    heights: Array
    surprise: Array
    widths: Array
    """Of the steps that suit each."""


class _Known:
    """What has been found. Far from it, a likelihood is surprising if it could add a share worth having."""

    def __init__(self, problem: Problem, z: Array, heights: Array, mixture: Mixture, least: float) -> None:
        self.problem, self.mixture, self.least = problem, mixture, least
        expected = mixture.log_density(z)
        self.fringe = np.quantile(expected, 0.01)
        self.log_evidence, high = np.quantile(heights - expected, [0.5, 0.9])
        self.threshold = high - self.log_evidence + _SURPRISE
        self.share = float(np.mean(heights - expected - self.log_evidence > self.threshold))

    def judge(self, z: Array) -> tuple[Array, Array, Array]:
        """Each point's log posterior, its surprise, and whether it lies among the draws."""
        log_prior, log_likelihood = self.problem.log_densities(z)
        heights, expected = log_prior + log_likelihood, self.mixture.log_density(z)
        allowed = np.logaddexp(expected, log_prior + np.log(self.least) - self.threshold)
        surprise = np.fmax(heights - allowed - self.log_evidence, -np.inf)
        return heights, surprise, (expected > self.fringe) & (surprise < self.threshold)


def search(
    problem: Problem,
    z: Array,
    heights: Array,
    mixture: Mixture,
    rng: Rng,
    *hints: Array,
    least: float = LEAST_SHARE,
) -> Missed | None:
    """`heights` is the log posterior at the draws `z`. `hints` are further points to climb from."""
    known, space, d = _Known(problem, z, heights, mixture, least), problem.space, z.shape[1]
    for from_prior, around in _PASSES:
        wide = space.unconstrain(space.sample(rng, from_prior * min(max(2000 * d * d, 8000), 50_000)), rng)
        near = _scattered(z, around * 3000 * min(d, 4), rng)
        # Ranked together, the slopes of the known mode would crowd out those of a distant one.
        leads = np.vstack([_leads(known, wide), _leads(known, near), *hints])
        widths = np.ptp(np.quantile(wide[:500], [0.25, 0.75], axis=0), axis=0) / 20 + np.zeros(leads.shape)
        summits = _climb(known, leads, widths, rng)
        if missed := _weigh(known, _spread(problem, summits, known.threshold, rng), rng):
            return missed
        if not _rugged(problem, summits.z, z, rng):
            break
    return None


def with_finds(mixture: Mixture, finds: list[State]) -> Mixture:
    """Each mode that a search has found keeps a tenth of the mixture, however few draws it has so far."""
    for find in finds:
        mixture = mixture.including(Mixture(**find), 0.1)
    return mixture


def _leads(known: _Known, points: Array) -> Array:
    pieces = np.array_split(points, -(-points.size * len(known.mixture.shares) // VALUES_A_CALL))
    _, surprise, familiar = map(np.concatenate, zip(*map(known.judge, pieces), strict=True))
    best = np.argsort(np.where(familiar, np.inf, -surprise))[: len(points) // _SCREENED_FOR_A_LEAD]
    return points[best[surprise[best] > -np.inf]]


def _scattered(z: Array, n: int, rng: Rng) -> Array:
    """The draws, each with a few of its coordinates moved by a few sds."""
    shape = (n, z.shape[1])
    moved = rng.random(shape) < min(0.8, 2.5 / z.shape[1])
    noise = rng.standard_normal(shape) * rng.uniform(1.5, 3.5, (n, 1))
    return z[rng.integers(len(z), size=n)] + moved * noise * z.std(axis=0)


def _climb(known: _Known, z: Array, widths: Array, rng: Rng) -> _Summits:
    """Each step is the best of a few tries, whose lengths along each axis vary and are inherited."""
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
    found = np.argsort(-surprise, kind="stable")[:_FINALISTS]
    return _Summits(z[found], heights[found], surprise[found], widths[found])


def _rugged(problem: Problem, summits: Array, z: Array, rng: Rng) -> bool:
    """Whether deep valleys part draws from the summits or from each other, and not just in the far tails."""
    ends = np.vstack([summits, z[rng.integers(len(z), size=400)]])
    path = np.linspace(ends, z[rng.integers(len(z), size=len(ends))], 5)
    heights = problem.log_posterior(path.reshape(-1, z.shape[1])).reshape(len(path), -1)
    return bool(np.mean(heights.min(axis=0) < np.minimum(heights[0], heights[-1]) - _VALLEY) > 0.015)


def _spread(problem: Problem, summits: _Summits, threshold: float, rng: Rng) -> Array:
    """Metropolis walkers, more of them on the more surprising summits. Every other step follows the
    difference between two walkers from one summit, which takes the shape of a ridge."""
    if not (summits.surprise > threshold).any():
        return summits.z[:0]
    chances = normalised(np.where(summits.surprise > threshold, summits.surprise / 2, -np.inf))
    origin = resample(chances, max(_CLOUD, 20 * summits.z.shape[1]), rng)
    z, heights, widths = summits.z[origin], summits.heights[origin], summits.widths[origin]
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


def _weigh(known: _Known, cloud: Array, rng: Rng) -> Missed | None:
    cloud = cloud[known.judge(cloud)[1] > known.threshold]
    if len(cloud) < cloud.shape[1] + 3:
        return None
    mixture = fit_mixture(cloud, np.ones(len(cloud)), rng)
    z = mixture.sample(_WEIGHED, rng)
    heights, surprise, _ = known.judge(z)
    log_weights = heights - mixture.log_density(z) - known.log_evidence
    share = np.exp(log_weights[surprise > known.threshold]).sum() / _WEIGHED
    return Missed(mixture, cloud) if share > 1.5 * known.share + known.least else None
