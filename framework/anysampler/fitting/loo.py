"""How well a fit predicts each unit from all the others.

Where importance sampling cannot be trusted, the model is fitted again without the unit. Its elpd is then the
log evidence with it less that without it, which holds however far apart the two posteriors lie. A model
with `without` is refitted by its own updates, and may have no evidence, so its draws predict the unit.

A unit's elpd is the log of its likelihood's harmonic mean over the posterior. So it is at most the posterior
mean of its log likelihood, which needs no importance weights, and is a ceiling where the elpd is in doubt.
"""

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, batch_size, spaced, take
from anysampler.core.errors import InputError
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler
from anysampler.core.table_problem import TableProblem
from anysampler.fitting.evidence import draws_to_use
from anysampler.fitting.fit import Fit
from anysampler.fitting.loop import sample
from anysampler.fitting.psis import FEWEST_DRAWS, Smoothed, smoothed

MOST_REFITS = 20
_DRAWS_CHECKED, _DRAWS_A_MEAN = 8, 200


def with_loo(fit: Fit, problem: TableProblem, sampler: Sampler, draws: Draws, rng: Rng) -> Fit:
    """Refits cost whole fits, so they are made only if LOO is what ranks."""
    try:
        with np.errstate(all="ignore"):
            found, offset = _smoothed(problem, sampler, draws)
    except InputError as error:
        return replace(fit, loo_doubt=str(error).rstrip("."))
    largest, dropping = float(np.fmax.reduce(found.pareto_k)), problem.model.defines("without")
    fit = replace(fit, elpd=found.elpd, elpd_noise=found.noise(found.high), pareto_k=largest)
    if len(found.high) > MOST_REFITS:
        cause = f"and at most {MOST_REFITS} are refitted. More `draws` may lower it"
    elif draws.terms is not None or (fit.log_evidence is None and not dropping):
        cause = "which cannot be refitted. More `draws` may lower it"
    elif fit.metric != "elpd_loo":
        cause = "which are refitted only if elpd_loo ranks"
    else:
        fit, cause = _refitted(fit, problem, sampler, found, offset, dropping, rng)
    if fit.loo_refits >= len(found.high):
        return fit
    if fit.metric == "elpd_loo" and draws.terms is None:
        ceiling = found.elpd.copy()
        ceiling[found.high] = _mean_terms(problem, draws.values)[0][found.high]
        fit = replace(fit, elpd_ceiling=ceiling)
    return replace(fit, loo_doubt=f"Pareto k is high for {len(found.high):,} of its units, {cause}")


def with_ceiling(fit: Fit, problem: TableProblem, sampler: Sampler, draws: Draws) -> Fit:
    """For chains that disagree. However their modes are weighted, the best mode's mean is a ceiling.

    That mode must have been reached by two chains in their first halves, and bettered by none since.
    """
    chained = sampler.markov and sampler.exact and draws.chains > 1 and draws.terms is None
    if not chained or batch_size(draws.values) < 2 * draws.chains * FEWEST_DRAWS or problem.lacks("terms"):
        return fit
    halves = np.array_split(np.arange(batch_size(draws.values)).reshape(draws.chains, -1), 2, axis=1)
    try:
        with np.errstate(all="ignore"):
            some = problem.space.complete(take(draws.values, slice(_DRAWS_CHECKED)))
            _offset(problem, some, problem.terms(some))
            found = [_mean_terms(problem, take(draws.values, own)) for half in halves for own in half]
    except InputError:
        return fit
    levels = np.array([means.sum() for means, _ in found])
    means, spread = found[int(levels.argmax())]
    settled = np.sort(levels[: draws.chains])[-2] >= levels.max() - spread
    return replace(fit, elpd_ceiling=means + spread / len(means)) if settled else fit


def _mean_terms(problem: Problem, p: Params) -> tuple[Array, float]:
    """Each unit's mean log likelihood, and the sd of their sum between neighbouring draws."""
    p = problem.space.complete(take(p, spaced(batch_size(p), _DRAWS_A_MEAN)))
    sums, totals = np.zeros(()), []
    for terms in map(problem.terms, problem.pieces(p)):
        sums = sums + terms.sum(axis=0)
        totals.append(terms.sum(axis=1))
    # Differences, so that a chain which is still climbing does not pass for a noisy one.
    return sums / batch_size(p), float(np.diff(np.concatenate(totals)).std() / math.sqrt(2))


def _smoothed(problem: Problem, sampler: Sampler, draws: Draws) -> tuple[Smoothed, float]:
    """And the constant by which the log likelihood exceeds the sum of the terms."""
    pieces: Iterable[Array]
    if draws.terms is not None:
        pieces, count, offset = [draws.terms], len(draws.terms), 0.0
    else:
        if cause := "its draws are approximate" * (not sampler.exact) or problem.lacks("terms"):
            raise InputError(cause)
        p = draws.unthinned or draws.values
        p = problem.space.complete(take(p, spaced(batch_size(p), draws_to_use(sampler))))
        first, *others = problem.pieces(p)
        terms = problem.terms(first)
        pieces, count = chain([terms], map(problem.terms, others)), batch_size(p)
        offset = _offset(problem, first, terms)
    if count < FEWEST_DRAWS:
        raise InputError(f"LOO takes at least {FEWEST_DRAWS} draws")
    found = smoothed(pieces, count)
    if not np.isfinite(found.elpd).all():
        raise InputError("some of its terms are not finite")
    return found, offset


def _offset(problem: Problem, p: Params, terms: Array) -> float:
    """A subclass with a likelihood of its own may have inherited the terms of another."""
    some = spaced(len(terms), _DRAWS_CHECKED)
    total = problem.raw_log_likelihood(take(p, some))
    offsets = total - terms[some].sum(axis=1)
    if not np.ptp(offsets) < 1e-3 + 1e-6 * np.abs(total).max():
        raise InputError("its `terms` do not add up to its `log_likelihood`")
    return float(offsets.mean())


def _refitted(
    fit: Fit, problem: Problem, sampler: Sampler, found: Smoothed, offset: float, dropping: bool, rng: Rng
) -> tuple[Fit, str]:
    """And why the refits stopped short, if they did. They share what is left of the fit's budget."""
    elpd, whole, errors, cause = found.elpd.copy(), (fit.log_evidence or 0.0) - offset, [], ""
    # A mean over draws is no more precise than weights that are merely shaky.
    units = found.high if dropping else found.shaky()[:MOST_REFITS]
    for unit in units.tolist():
        began = time.monotonic()
        capped = sampler.replace(
            max_evaluations=max(1, sampler.max_evaluations - fit.evaluations),
            max_seconds=max(1e-9, sampler.max_seconds - fit.seconds),
        )
        own = problem.without(unit)
        rest = own or problem.with_likelihood(partial(_without, problem, unit))
        rest.patient = problem.patient
        outcome = sample(rest, capped, rng.integers(2**63))
        seconds = fit.seconds + time.monotonic() - began
        fit = replace(fit, evaluations=fit.evaluations + outcome.evaluations, seconds=seconds)
        if outcome.status != "ok" or not outcome.draws or not (own or outcome.draws.log_evidence is not None):
            cause = f"and the refit without unit {unit + 1:,} ended {outcome.status}: {outcome.message}"
            break
        if own:
            elpd[unit], error = _predicted(problem, unit, outcome.draws, sampler)
        else:
            elpd[unit], error = (
                whole - (outcome.draws.log_evidence or 0.0),
                outcome.draws.log_evidence_se or 0.0,
            )
        errors.append(error)
    # The error of the whole evidence is in every difference.
    shared = 0.0 if dropping else len(errors) * (fit.log_evidence_se or 0.0)
    noise = math.hypot(found.noise(units[: len(errors)]), shared, *errors)
    return replace(fit, elpd=elpd, elpd_noise=noise, loo_refits=len(errors)), cause.rstrip(".")


def _predicted(problem: Problem, unit: int, draws: Draws, sampler: Sampler) -> tuple[float, float]:
    """The log of a unit's mean likelihood over draws that never saw it, and its standard error."""
    pieces = problem.pieces(problem.space.complete(draws.values))
    logs = np.concatenate([problem.terms(piece)[:, unit] for piece in pieces])
    densities = np.exp(logs - logs.max())
    error = densities.std() / densities.mean() / math.sqrt(min(sampler.draws, len(logs)))
    return float(logs.max() + np.log(densities.mean())), float(error)


def _without(problem: Problem, unit: int, p: Params) -> Array:
    terms = problem.terms(p)
    return terms[:, :unit].sum(axis=1) + terms[:, unit + 1 :].sum(axis=1)
