"""A plan's jobs as tasks, and the work that they share."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from anysampler.core.calls import Spread
from anysampler.core.errors import InputError, blaming
from anysampler.core.sampler import State
from anysampler.execution.pools import Pool
from anysampler.execution.schedule import run_all
from anysampler.execution.work import Task
from anysampler.fitting.fingerprint import fingerprint
from anysampler.fitting.fit import Fit, conclude
from anysampler.fitting.loop import Checkpoint, advance
from anysampler.fitting.preflight import preflight
from anysampler.fitting.scoring import with_scores
from anysampler.planning.plan import Job
from anysampler.population.model import Hierarchy
from anysampler.storage.store import Store


def fit_task(job: Job, seed: int, checkpoint: Checkpoint | None) -> Task:
    spreads = not job.variant.model.batched or isinstance(job.variant.model, Hierarchy)
    return Task(job.index, partial(_advance, job, seed), partial(failure, job), checkpoint, spreads)


def failure(job: Job, message: str) -> Fit:
    return Fit(job.labels, job.variant_index, "failed", message)


def with_shared_work(jobs: Sequence[Job], seed: int, pool: Pool, store: Store | None = None) -> list[Job]:
    """The jobs, each with what its sampler does once for all the fits like it. That is saved, and resumed."""
    keys = [job.sharing_key() for job in jobs]
    done = store.read("shared") if store else {}
    first = {key: job for key, job in zip(keys[::-1], jobs[::-1], strict=True) if key and key not in done}
    new = dict(
        zip(first, run_all([partial(_share, it, seed) for it in first.values()], _refuse, pool), strict=True)
    )
    if store:
        store.write(("shared", key, it) for key, it in new.items())
    return [
        replace(job, shared=(done | new)[key]) if key else job for key, job in zip(keys, jobs, strict=True)
    ]


def _share(job: Job, seed: int) -> State:
    with blaming(type(job.variant.sampler).__name__):
        return job.variant.sampler.share(job.problem(), np.random.default_rng(job.seed(seed, 3)))


def _refuse(message: str) -> State:
    raise InputError(f"the sampler's shared work failed: {message}")


def _advance(
    job: Job, seed: int, checkpoint: Checkpoint | None, seconds: float, spread: Spread
) -> Fit | Checkpoint:
    variant, began = job.variant, time.monotonic()
    try:
        with blaming("the fit"):
            problem = job.problem()
            problem.calls.spread = spread
            if checkpoint is None:
                preflight(problem, variant.sampler)
            # Each slice of a fit sets the problem up again, which must stay a small part of it.
            seconds = max(seconds, 20 * (time.monotonic() - began) * bool(checkpoint))
            outcome = advance(problem, variant.sampler, job.seed(seed, 0), checkpoint, seconds)
            if isinstance(outcome, Checkpoint):
                latest = problem.calls.latest and {
                    it: problem.calls.latest[it] for it in problem.space.parameters
                }
                return replace(
                    outcome, fingerprint=fingerprint(problem, variant.sampler, latest, finished=False)
                )
            before = variant.model.options()
            resolved = {key: x for key, x in problem.model.options().items() if x is not before[key]}
            fit = Fit(job.labels, job.variant_index, outcome.status, outcome.message, resolved=resolved)
            fit = conclude(fit, problem, outcome, rng := np.random.default_rng(job.seed(seed, 1)))
            if variant.labels:
                fit = with_scores(fit, problem, variant.sampler, outcome.draws, variant.metric, rng)
            if fit.status == "failed":
                return fit
            posterior = fit.params() if fit.count else None
            return replace(fit, fingerprint=fingerprint(problem, variant.sampler, posterior, finished=True))
    except InputError as error:
        return failure(job, str(error))
