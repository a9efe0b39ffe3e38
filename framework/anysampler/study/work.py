"""What a worker does: some jobs, for a limited time. It touches no disk."""

import time
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from anysampler.core.calls import Spread
from anysampler.core.errors import InputError, blaming
from anysampler.fitting.fit import Fit, conclude
from anysampler.fitting.loop import Checkpoint, advance
from anysampler.fitting.preflight import preflight
from anysampler.study.plan import Job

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
                return outcome
            before = variant.model.options()
            resolved = {key: x for key, x in problem.model.options().items() if x is not before[key]}
            fit = Fit(job.labels, job.variant_index, outcome.status, outcome.message, resolved=resolved)
            return conclude(
                fit, problem, outcome, np.random.default_rng(job.seed(seed, 1)), bool(variant.labels)
            )
    except InputError as error:
        return failure(job, str(error))


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
