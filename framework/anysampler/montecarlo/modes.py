"""The search for modes that a sampler has missed, given draws of what it has found and a density for them.

1. Screen points along rays that lead out from the draws, to the prior and to their own surroundings. Where
   the density rises again, a ray may have entered another mode's basin, which is far wider than its bulk.
2. Climb from the best of those, dropping the least promising at each step. Most walk back to the draws.
3. Spread a cloud over the other summits, fit a mixture to it, and weigh it by importance sampling.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.problem import Problem
from anysampler.core.sampler import State
from anysampler.montecarlo.mixture import Mixture, fit_mixture
from anysampler.montecarlo.weights import normalised, resample

Density: TypeAlias = Callable[[Array], Array]

MOST_FINDS = 4
_ALONG_A_RAY = np.geomspace(0.6, 1.05, 5)
_RAYS = (1000, 1000, 2400, 3000, 4000)
"""To the prior, in 1, 2, ... dimensions."""
_PASSES = ((1, 1), (8, 80))
"""How many times the usual number of rays to screen, to the prior and around the draws. The second pass is
made only if the first shows a rugged surface, which is apt to hide more."""
_SCREENED_FOR_A_LEAD, _FINALISTS, _SURVIVING = 200, 16, 0.7
_TRIES, _MOST_STEPS = 12, 25
_CLOUD, _SPREADING_STEPS, _WEIGHED = 200, 50, 2000
LEAST_SHARE = 0.003
"""As a rule, a mode with less of the posterior than this is let go."""
# A density this far above what the mixture predicts, in logs, is not explained by it.
_SURPRISE = 3.0
_VALLEY, _PAIRS = 6.0, 400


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

    def __init__(self, problem: Problem, z: Array, heights: Array, density: Density, least: float) -> None:
        self.problem, self.density, self.least = problem, density, least
        self.centre, self.sd = z.mean(axis=0), z.std(axis=0)
        expected = density(z)
        self.fringe = np.sort(expected)[len(z) // 100]
        self.log_evidence, high = np.sort(heights - expected)[[len(z) // 2, len(z) * 9 // 10]]
        self.threshold = high - self.log_evidence + _SURPRISE
        self.share = float(np.mean(heights - expected - self.log_evidence > self.threshold))

    def judge(self, z: Array, log_prior: Array, log_likelihood: Array) -> tuple[Array, Array]:
        """Each point's surprise, and whether it lies among the draws."""
        expected = self.density(z)
        allowed = np.logaddexp(expected, log_prior + np.log(self.least) - self.threshold)
        surprise = np.fmax(log_prior + log_likelihood - allowed - self.log_evidence, -np.inf)
        return surprise, (expected > self.fringe) & (surprise < self.threshold)

    def distance(self, z: Array) -> Array:
        return np.linalg.norm((z - self.centre) / self.sd, axis=1)


def search(
    problem: Problem,
    z: Array,
    heights: Array,
    density: Density,
    rng: Rng,
    *hints: Array,
    least: float = LEAST_SHARE,
) -> Missed | None:
    """`heights` is the log posterior at the draws `z`, and `density` is a normalised log density for them.
    `hints` are further points to climb from."""
    known, space, d = _Known(problem, z, heights, density, least), problem.space, z.shape[1]
    # The highest draw could be a stray in the very mode that is sought.
    typical = z[np.argsort(heights)[len(z) // 2]]
    for to_prior, around in _PASSES:
        wide = space.unconstrain(space.sample(rng, to_prior * _RAYS[min(d, len(_RAYS)) - 1]), rng)
        starts = z[rng.integers(len(z), size=around * 100 * min(d, 4))]
        moved = rng.random(starts.shape) < min(0.8, 2.5 / d)
        near = starts + moved * rng.normal(0, known.sd, starts.shape) * rng.uniform(2, 4.5, (len(starts), 1))
        # Ranked together, the slopes of the known mode would crowd out those of a distant one.
        leads = [_leads(known, typical, _evenly(wide, rng)), _leads(known, starts, near), *hints]
        low, high = np.sort(wide[:200], axis=0)[[50, 150]]
        summits = _climb(known, np.vstack(leads), (high - low) / 20, rng)
        if missed := _weigh(known, _spread(problem, summits, known.threshold, rng), rng):
            return missed
        if not _rugged(problem, summits, z, heights, rng):
            break
    return None


def with_finds(mixture: Mixture, finds: list[State]) -> Mixture:
    """Each mode that a search has found keeps a tenth of the mixture, however few draws it has so far."""
    for find in finds:
        mixture = mixture.including(Mixture(**find), 0.1)
    return mixture


def _evenly(z: Array, rng: Rng) -> Array:
    """In a few dimensions, the same coordinates paired as a lattice, which leaves no gaps by chance."""
    if (d := z.shape[1]) > 3:
        return z
    shares = np.arange(len(z))[:, None] * [1 / len(z), *np.sqrt([2, 3])][:d] + rng.random(d)
    return np.take_along_axis(np.sort(z, axis=0), (shares * len(z)).astype(np.intp) % len(z), axis=0)


def _leads(known: _Known, starts: Array, ends: Array) -> Array:
    """The most surprising of the points at which the density rises along a ray that leaves a draw."""
    points = (starts + _ALONG_A_RAY[:, None, None] * (ends - starts)).reshape(-1, ends.shape[1])
    log_prior, log_likelihood = known.problem.log_densities(points)
    heights = log_prior + log_likelihood
    rises = len(ends) + np.flatnonzero(heights[len(ends) :] > heights[: -len(ends)])
    surprise, familiar = known.judge(points[rises], log_prior[rises], log_likelihood[rises])
    return points[rises[~familiar][np.argsort(-surprise[~familiar])[: len(points) // _SCREENED_FOR_A_LEAD]]]


def _climb(known: _Known, z: Array, width: Array, rng: Rng) -> _Summits:
    """Each step is the best of a few tries, whose lengths along each axis vary and are inherited.

    A climber that has come halfway to the draws is taken to be on their slopes.
    """
    densities = known.problem.log_densities(z)
    heights, surprise, widths = sum(densities), known.judge(z, *densities)[0], width + np.zeros(z.shape)
    active, away, d, halfway = np.arange(len(z)), np.ones(len(z), bool), z.shape[1], known.distance(z) / 2
    for _ in range(_MOST_STEPS):
        if not len(active):
            break
        shape = (len(active), _TRIES, d)
        tried_widths = widths[active, None] * np.exp(
            rng.standard_normal((*shape[:2], 1)) + rng.standard_normal(shape) / np.sqrt(2 * d)
        )
        tried = (z[active, None] + tried_widths * rng.standard_normal(shape)).reshape(-1, d)
        log_prior, log_likelihood = known.problem.log_densities(tried)
        gains = (log_prior + log_likelihood).reshape(shape[:2]) - heights[active, None]
        higher = gains.max(axis=1) > 0
        best, moved = (gains.argmax(axis=1) + _TRIES * np.arange(len(active)))[higher], active[higher]
        widths[active] *= 0.4
        z[moved], widths[moved] = tried[best], tried_widths.reshape(-1, d)[best]
        heights[moved] = log_prior[best] + log_likelihood[best]
        surprise[moved], familiar = known.judge(z[moved], log_prior[best], log_likelihood[best])
        away[moved] = ~familiar & (known.distance(z[moved]) > halfway[moved])
        level = (gains.max(axis=1) < 0.01) & ((gains > -0.1).mean(axis=1) >= 0.5)
        active = active[away[active] & ~level]
        ranked = active[np.argsort(-surprise[active], kind="stable")]
        active, dropped = np.split(ranked, [max(_FINALISTS, int(_SURVIVING * len(active)))])
        away[dropped] = False
    found = np.flatnonzero(away)[np.argsort(-surprise[away], kind="stable")[:_FINALISTS]]
    return _Summits(z[found], heights[found], surprise[found], widths[found])


def _rugged(problem: Problem, summits: _Summits, z: Array, heights: Array, rng: Rng) -> bool:
    """Whether deep valleys part draws from each other, or from summits that are nearly as high."""
    rivals = np.flatnonzero(summits.heights > heights.min() - _VALLEY).repeat(6)
    some = rng.integers(len(z), size=_PAIRS)
    ends, tops = np.vstack([summits.z[rivals], z[some]]), np.append(summits.heights[rivals], heights[some])
    others = rng.integers(len(z), size=len(ends))
    between = problem.log_posterior(ends + rng.uniform(0.25, 0.75, (len(ends), 1)) * (z[others] - ends))
    return bool(np.mean(between < np.minimum(tops, heights[others]) - _VALLEY) > 0.02)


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
    cloud = cloud[known.judge(cloud, *known.problem.log_densities(cloud))[0] > known.threshold]
    if len(cloud) < cloud.shape[1] + 3:
        return None
    mixture = fit_mixture(cloud, np.ones(len(cloud)), rng)
    z = mixture.sample(_WEIGHED, rng)
    densities = known.problem.log_densities(z)
    surprise = known.judge(z, *densities)[0]
    log_weights = sum(densities) - mixture.log_density(z) - known.log_evidence
    share = np.exp(log_weights[surprise > known.threshold]).sum() / _WEIGHED
    return Missed(mixture, cloud) if share > 1.5 * known.share + known.least else None
