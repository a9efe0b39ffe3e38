"""The log evidence of a finished fit, from its draws, whichever sampler made them.

It is an integral over real space, where discrete parameters and angles have densities too. Relabelled draws
fill only the region that relabelling leaves alone. Every labelling has the same integral and the same prior
mass, so the whole is that region's integral over its share of the prior.
"""

import math
from dataclasses import replace

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, batch_size, join, spaced, take
from anysampler.core.budget import OutOfBudget
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler
from anysampler.montecarlo.bridge import Bridge, Estimate

MOST_ERROR = 0.15
"""A log evidence with a larger standard error is left blank."""

_FEWEST_DRAWS, _DRAWS_TO_CHECK, _USUAL_DRAWS, _MOST_DRAWS = 20, 500, 2000, 20_000
# In many dimensions a trial comes first. With a 16th of the points, it has 4 times the error.
_MOST_UNTRIED, _TRIAL_SHARE, _MOST_TRIAL_ERROR = 10, 16, 4.5 * MOST_ERROR
_PRIOR_DRAWS_TO_NOTICE, _PRIOR_DRAWS_TO_COUNT = 64, 20_000
_MOST_UNSETTLED = 0.02


class _Unavailable(Exception):
    """Says why there is no precise evidence."""


def draws_to_use(sampler: Sampler) -> int:
    """For the evidence and for LOO, so that asking for more draws makes both more precise."""
    return int(np.clip(sampler.draws, _USUAL_DRAWS, _MOST_DRAWS))


def with_evidence(problem: Problem, sampler: Sampler, draws: Draws, rng: Rng) -> Draws:
    """A sampler's own evidence stands. If it comes with no error, its distance from a rough one is that."""
    if draws.log_evidence_se is not None or not sampler.exact or problem.lacks("likelihood"):
        return draws
    own = draws.log_evidence
    most = draws_to_use(sampler) if own is None else _DRAWS_TO_CHECK
    try:
        with np.errstate(all="ignore"):
            value, error = _evidence(problem, draws, most, rng)
    except (_Unavailable, OutOfBudget) as cause:
        why = f"it would pass {cause}" if isinstance(cause, OutOfBudget) else cause
        note = f"{draws.note} There is no log evidence: {why}.".strip()
        return replace(draws, note=note) if own is None and problem.wants_evidence else draws
    if own is not None:
        value, error = own, math.hypot(own - value, error)
    return replace(draws, log_evidence=value, log_evidence_se=error)


def _evidence(problem: Problem, draws: Draws, most: int, rng: Rng) -> Estimate:
    space = problem.space
    p = problem.relabelled(draws.unthinned) if draws.unthinned else draws.values
    p = space.complete(take(p, spaced(batch_size(p), most)))
    imprecise = _Unavailable(
        f"{batch_size(p):,} draws of {space.dimension:,} dimensions would leave it an error over {MOST_ERROR}"
    )
    if batch_size(p) < max(_FEWEST_DRAWS, space.dimension**2 / 16):
        raise imprecise
    swaps = not _keeps_labels(problem, space.sample(rng, _PRIOR_DRAWS_TO_NOTICE)).all()

    def log_posterior(z: Array) -> Array:
        values = problem.log_posterior(z)
        if swaps and (possible := np.flatnonzero(values > -np.inf)).size:
            # The draws go along, for a model that takes its labels from the batch.
            kept = _keeps_labels(problem, join([p, space.constrain(z[possible])[0]]))
            if kept[: batch_size(p)].mean() < 1 - _MOST_UNSETTLED:
                raise _Unavailable("`relabel` changes draws that it has already relabelled")
            values[possible[~kept[batch_size(p) :]]] = -np.inf
        return values

    z = space.unconstrain(p, rng)
    if not np.isfinite(z).all():
        raise _Unavailable("some draws lie on the edge of their priors")
    bridge = Bridge(z, rng)
    doubtful = space.dimension > _MOST_UNTRIED
    if doubtful and not bridge.estimate(log_posterior, most // _TRIAL_SHARE, rng).error < _MOST_TRIAL_ERROR:
        raise imprecise
    region = bridge.estimate(log_posterior, most, rng)
    labellings = _log_labellings(problem, rng) if swaps else Estimate(0.0, 0.0)
    # Draws that were resampled from fewer may have their repeats anywhere.
    repeats = max(1.0, batch_size(p) / (draws.ess or math.inf))
    error = math.hypot(region.error * math.sqrt(repeats), labellings.error)
    if not error < MOST_ERROR:
        raise imprecise
    return Estimate(region.value + labellings.value, error)


def _keeps_labels(problem: Problem, p: Params) -> Array:
    """Which draws relabelling leaves as they are, or moves only by whole turns of an angle."""
    both = problem.space.align(join([p, problem.relabelled(p)]))
    before, after = np.split(np.hstack([both[it.name] for it in problem.space.free]), 2)
    return np.asarray(np.isclose(before, after, rtol=1e-9, atol=0).all(axis=1))


def _log_labellings(problem: Problem, rng: Rng) -> Estimate:
    space = problem.space
    p = space.sample(rng, _PRIOR_DRAWS_TO_COUNT)
    if not np.allclose(space.log_prior(p), space.log_prior(problem.relabelled(p))):
        raise _Unavailable("the priors differ between the parts that `relabel` swaps")
    share = _keeps_labels(problem, p).mean()
    return Estimate(float(-np.log(share)), float(np.sqrt((1 - share) / share / _PRIOR_DRAWS_TO_COUNT)))
