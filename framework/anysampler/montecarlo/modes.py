"""The search for modes that a sampler has missed, given draws of what it has found and a density for them.

1. Screen points along rays that lead out from the draws, to the prior and to their own surroundings. Where
   the density rises again, a ray may have entered another mode's basin, which is far wider than its bulk.
   A spike among the draws has no basin, so their own region is screened point by point.
2. Climb from the best of those, dropping the least promising at each step. Most walk back to the draws.
3. Spread a cloud over the other summits, fit a mixture to it, and weigh it by importance sampling.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from anysampler.core.arrays import Array, Rng, spaced
from anysampler.core.problem import Problem
from anysampler.core.sampler import State
from anysampler.montecarlo.mixture import Mixture, fit_mixture
from anysampler.montecarlo.weights import normalised, resample

Density: TypeAlias = Callable[[Array], Array]

MOST_FINDS = 4
_ALONG_A_RAY = np.geomspace(0.6, 1.05, 5)
_RAYS = (1800, 1800, 2400, 2400, 3200, 3200, 3200, 1600)
"""To the prior, in 1, 2, ... dimensions. In many, a narrow basin is out of reach at any cost."""
_SLOW_FALL = 0.2
"""There even a broad one seldom makes a ray rise, but it slows the fall, which for a normal is 0.32."""
_PASSES = ((1, 1), (8, 80))
"""How many times the usual number of rays to screen, to the prior and around the draws. The second pass is
made only if the first shows a rugged surface, which is apt to hide more."""
_AMONG_THE_DRAWS, _REACH = (0.5, 3, 2.5, 2, 1.5), 3.0
"""Points for each of those rays, in 1, 2, ... dimensions, and the sds that they span."""
_SCREENED_FOR_A_LEAD, _FINALISTS, _SURVIVING = 200, 16, 0.7
_TRIES, _MOST_STEPS = 12, 25
_MOST_DRAWS, _CLOUD, _SPREADING_STEPS, _WEIGHED = 4000, 200, 50, 2000
LEAST_SHARE = 0.003
"""As a rule, a mode with less of the posterior than this is let go."""
# A density this far above what the mixture predicts, in logs, is not explained by it.
_SURPRISE = 3.0
_VALLEY, _PAIRS = 6.0, 400


class Missed(NamedTuple):
    mixture: Mixture
    points: Array
    """Draws from the modes, in proportion to their density."""


class Summits(NamedTuple):
    z: Array
    heights: Array
    surprise: Array
    widths: Array
    """Of the steps that suit each."""


class Known:
    """What has been found. Far from it, a likelihood is surprising if it could add a share worth having."""

    def __init__(self, problem: Problem, z: Array, heights: Array, density: Density, least: float) -> None:
        self.problem, self.density, self.least = problem, density, least
        self.centre, self.sd = z.mean(axis=0), z.std(axis=0)
        self.height = np.median(heights)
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
    rays: int | None = None,
) -> Missed | None:
    """`heights` is the log posterior at the draws `z`, and `density` is a normalised log density for them.
    `hints` are further points to climb from."""
    z, heights = z[at := spaced(len(z), _MOST_DRAWS)], heights[at]
    known, space, d = Known(problem, z, heights, density, least), problem.space, z.shape[1]
    # The highest draws could be strays in the very mode that is sought.
    order = np.argsort(heights)
    typical, hints = z[order[len(z) // 2]], (*hints, z[order[-_FINALISTS:]])
    rays = rays or _RAYS[min(d, len(_RAYS)) - 1]
    if d <= len(_AMONG_THE_DRAWS):
        hints += (_spikes(known, z, int(rays * _AMONG_THE_DRAWS[d - 1]), rng),)
    for to_prior, around in _PASSES:
        wide = space.unconstrain(space.sample(rng, to_prior * rays), rng)
        starts = z[rng.integers(len(z), size=around * 100 * min(d, 4))]
        steps = rng.normal(0, known.sd, starts.shape) * rng.uniform(2, 4.5, (len(starts), 1))
        near = starts + _few(starts.shape, 1.5, rng) * steps
        # Ranked together, the slopes of the known mode would crowd out those of a distant one.
        leads = [
            _leads(known, typical, _evenly(wide, rng), _SLOW_FALL * (d >= len(_RAYS))),
            _leads(known, starts, near),
            *hints,
        ]
        if d > 2:
            starts = z[rng.integers(len(z), size=to_prior * 500)]
            leads.append(
                _leads(known, starts, np.where(_few(starts.shape, 0.4, rng), wide[: len(starts)], starts))
            )
        low, high = np.sort(wide[:200], axis=0)[[50, 150]]
        summits = _climb(known, np.vstack(leads), (high - low) / 20, rng)
        if missed := weigh(known, summits, rng):
            return missed
        if not _rugged(problem, summits, z, heights, rng):
            break
    return None


def with_finds(mixture: Mixture, finds: list[State]) -> Mixture:
    """Each mode that a search has found keeps a tenth of the mixture, however few draws it has so far."""
    for find in finds:
        mixture = mixture.including(Mixture(**find), 0.1)
    return mixture


def _few(shape: tuple[int, ...], more: float, rng: Rng) -> Array:
    """Which coordinates are to move: in each row one, and on average up to `more` others."""
    chances = rng.random(shape)
    return chances <= chances.min(axis=1, keepdims=True) + more / shape[1]


def _evenly(z: Array, rng: Rng) -> Array:
    """In a few dimensions, a lattice with the same margins, which leaves no gaps by chance."""
    if (d := z.shape[1]) > 3:
        return z
    shares = np.outer([1 / len(z), *np.sqrt([2, 3])][:d], range(len(z))) + rng.random((d, 1))
    quantiles, levels = np.sort(z, axis=0)[spaced(len(z), 100)].T, np.linspace(0, 1, 100)
    return np.column_stack([np.interp(at % 1, levels, it) for at, it in zip(shares, quantiles, strict=True)])


def _spikes(known: Known, z: Array, count: int, rng: Rng) -> Array:
    """The most surprising of some points in the draws' own region, which are even in a few dimensions."""
    if (d := z.shape[1]) > 3:
        steps = rng.standard_normal((count, d))
    else:
        cube = _evenly(np.linspace([-_REACH] * d, _REACH, count * (d + 1) // 2), rng)
        steps = cube[np.square(cube).sum(axis=1) <= _REACH**2]
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(z.T)))
    points = known.centre + steps @ (axes * np.sqrt(variances.clip(0))).T
    surprise = known.judge(points, *known.problem.log_densities(points))[0]
    return points[np.argsort(-surprise)[:_FINALISTS]]


def _leads(known: Known, starts: Array, ends: Array, fall: float = 0) -> Array:
    """The most surprising of the points at which the density rises along a ray that leaves a draw, or
    adds less than the share `fall` to its drop."""
    points = (starts + _ALONG_A_RAY[:, None, None] * (ends - starts)).reshape(-1, ends.shape[1])
    log_prior, log_likelihood = known.problem.log_densities(points)
    heights = log_prior + log_likelihood
    inner, outer = heights[: -len(ends)], heights[len(ends) :]
    rises = len(ends) + np.flatnonzero(outer > inner - fall * (known.height - inner))
    surprise, familiar = known.judge(points[rises], log_prior[rises], log_likelihood[rises])
    return points[rises[~familiar][np.argsort(-surprise[~familiar])[: len(points) // _SCREENED_FOR_A_LEAD]]]


def _climb(known: Known, z: Array, width: Array, rng: Rng) -> Summits:
    """Each step is the best of a few tries, whose lengths along each axis vary and are inherited.

    A climber that has come halfway to the draws is taken to be on their slopes. One also stops if it could
    not become surprising in 25 more steps at the pace of its last 5.
    """
    log_prior, log_likelihood = known.problem.log_densities(z)
    surprise, familiar = known.judge(z, log_prior, log_likelihood)
    heights, widths, halfway = log_prior + log_likelihood, width + np.zeros(z.shape), known.distance(z) / 2
    active, away, d = np.flatnonzero(~familiar), ~familiar, z.shape[1]
    before = heights
    for step in range(_MOST_STEPS):
        if not step % 5:
            if step >= 10:
                active = active[surprise[active] + 5 * (heights - before)[active] > 0]
            before = heights.copy()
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
        near = known.distance(z[moved]) < halfway[moved]
        away[moved] = ~(familiar | (near & (surprise[moved] < known.threshold)))
        level = (gains.max(axis=1) < 0.01) & ((gains > -0.1).mean(axis=1) >= 0.5)
        active = active[away[active] & ~level]
        ranked = active[np.argsort(-surprise[active], kind="stable")]
        active, dropped = np.split(ranked, [max(_FINALISTS, int(_SURVIVING * len(active)))])
        away[dropped] = False
    found = np.flatnonzero(away)[np.argsort(-surprise[away], kind="stable")[:_FINALISTS]]
    return Summits(z[found], heights[found], surprise[found], widths[found])


def _rugged(problem: Problem, summits: Summits, z: Array, heights: Array, rng: Rng) -> bool:
    """Whether deep valleys part draws from each other, or several summits that are nearly as high."""
    rivals = len(z) + np.flatnonzero(summits.heights > heights.min() - _VALLEY).repeat(6)
    pairs = np.hstack([rng.integers(len(z), size=(2, _PAIRS)), [rivals, rng.permutation(rivals)]])
    (one, other), lower = (
        np.vstack([z, summits.z])[pairs],
        np.append(heights, summits.heights)[pairs].min(axis=0),
    )
    between = problem.log_posterior(one + rng.uniform(0.25, 0.75, (len(one), 1)) * (other - one))
    parted = between < lower - _VALLEY
    return bool(parted[:_PAIRS].mean() > 0.02 or parted[_PAIRS:].sum() > 0.65 * max(len(rivals), 30))


def _spread(known: Known, summits: Summits, rng: Rng) -> Array:
    """Those that stay surprising of some Metropolis walkers, which favour the more surprising summits. Every
    other step follows the difference between two from one summit, which takes the shape of a ridge."""
    chances = normalised(np.where(summits.surprise > known.threshold, summits.surprise / 2, -np.inf))
    origin = resample(chances, max(_CLOUD, 20 * summits.z.shape[1]), rng)
    z, heights, widths = summits.z[origin], summits.heights[origin], summits.widths[origin]
    first, last = np.searchsorted(origin, origin), np.searchsorted(origin, origin, "right")
    for step in range(_SPREADING_STEPS):
        jumps = widths * rng.standard_normal(z.shape)
        if step % 2:
            jumps = z[rng.integers(first, last)] - z[rng.integers(first, last)]
        jumps *= np.exp(rng.uniform(-1.5, 0.5, (len(z), 1)))
        tried = known.problem.log_posterior(z + jumps)
        accepted = -rng.standard_exponential(len(z)) < tried - heights
        z, heights = np.where(accepted[:, None], z + jumps, z), np.where(accepted, tried, heights)
        if not step % 2:
            widths = widths * np.where(accepted, 1.6, 0.7)[:, None]
    return z[known.judge(z, *known.problem.log_densities(z))[0] > known.threshold]


def weigh(known: Known, summits: Summits, rng: Rng) -> Missed | None:
    """The region around the surprising summits, if it holds a share worth having."""
    if not (summits.surprise > known.threshold).any():
        return None
    if len(cloud := _spread(known, summits, rng)) < cloud.shape[1] + 3:
        return None
    mixture = fit_mixture(cloud, np.ones(len(cloud)), rng)
    z = mixture.sample(_WEIGHED, rng)
    log_prior, log_likelihood = known.problem.log_densities(z)
    log_weights = log_prior + log_likelihood - mixture.log_density(z) - known.log_evidence
    surprising = known.judge(z, log_prior, log_likelihood)[0] > known.threshold
    share = np.exp(log_weights[surprising]).sum() / _WEIGHED
    return Missed(mixture, cloud) if share > 1.5 * known.share + known.least else None
