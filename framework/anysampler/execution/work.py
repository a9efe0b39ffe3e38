"""What a worker does: some jobs, for a limited time. It touches no disk."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from anysampler.core.arrays import Params
from anysampler.core.calls import Spread
from anysampler.core.errors import InputError, blaming
from anysampler.core.problem import Problem
from anysampler.fitting.fingerprint import Fingerprint, change_in_fit, fingerprint
from anysampler.fitting.fit import Fit, conclude
from anysampler.fitting.loop import Checkpoint, advance
from anysampler.fitting.preflight import preflight
from anysampler.planning.plan import Job


@dataclass(frozen=True, kw_only=True)
class Paused(Checkpoint):
    fingerprint: Fingerprint


Task: TypeAlias = tuple[Job, Checkpoint | None]


def work(tasks: Sequence[Task], seed: int, seconds: float, spread: Spread = map) -> list[Fit | Checkpoint]:
    """A result for each of the first few tasks: as many as were begun within `seconds`."""
    deadline = time.monotonic() + seconds
    results: list[Fit | Checkpoint] = []
    # One thread: fits already fill the cores, and a sum's rounding must not depend on how many there are.
    with _thread_pools().limit(limits=1), np.errstate(all="ignore"):
        for job, checkpoint in tasks:
            results.append(_advance(job, checkpoint, seed, seconds, spread))
            if time.monotonic() >= deadline:
                break
    return results


def failure(job: Job, message: str) -> Fit:
    return Fit(job.labels, job.variant_index, "failed", message)


def change_in(job: Job, stored: Fingerprint) -> str | None:
    """What the job's model now computes differently. A failed fit has no fingerprint, and nothing to keep."""
    try:
        with blaming("the model"), np.errstate(all="ignore"):
            return (
                change_in_fit(stored, job.variant.problem(job.table), job.variant.sampler) if stored else None
            )
    except InputError:
        return "the data that it accepts"


def _advance(
    job: Job, checkpoint: Checkpoint | None, seed: int, seconds: float, spread: Spread
) -> Fit | Checkpoint:
    variant, began = job.variant, time.monotonic()
    try:
        with blaming("the fit"):
            problem = variant.problem(job.table)
            problem.calls.spread = spread
            if checkpoint is None:
                preflight(problem, variant.sampler)
            # Each slice of a fit sets the problem up again, which must stay a small part of it.
            seconds = max(seconds, 20 * (time.monotonic() - began) * bool(checkpoint))
            outcome = advance(problem, variant.sampler, job.seed(seed, 0), checkpoint, seconds)
            if isinstance(outcome, Checkpoint):
                taken = fingerprint(problem, variant.sampler, _parameters(problem), finished=False)
                return Paused(**vars(outcome), fingerprint=taken)
            before = variant.model.options()
            resolved = {key: x for key, x in problem.model.options().items() if x is not before[key]}
            fit = Fit(job.labels, job.variant_index, outcome.status, outcome.message, resolved=resolved)
            rng = np.random.default_rng(job.seed(seed, 1))
            fit = conclude(fit, problem, outcome, rng, bool(variant.labels))
            if fit.status == "failed":
                return fit
            posterior = fit.params() if fit.count else None
            return replace(fit, fingerprint=fingerprint(problem, variant.sampler, posterior, finished=True))
    except InputError as error:
        return failure(job, str(error))


def _parameters(problem: Problem) -> Params | None:
    """Where the sampler last called the model, without an update's memory."""
    latest = problem.calls.latest
    return {name: latest[name] for name in problem.space.parameters} if latest else None


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
