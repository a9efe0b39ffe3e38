"""A plan's jobs as tasks."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from anysampler.core.calls import Spread
from anysampler.core.errors import InputError, blaming
from anysampler.execution.work import Task
from anysampler.fitting.fingerprint import fingerprint
from anysampler.fitting.fit import Fit, conclude
from anysampler.fitting.loop import Checkpoint, advance
from anysampler.fitting.preflight import preflight
from anysampler.fitting.scoring import with_scores
from anysampler.planning.plan import Job
from anysampler.population.model import Hierarchy


def fit_task(job: Job, seed: int, checkpoint: Checkpoint | None) -> Task:
    spreads = not job.variant.model.batched or isinstance(job.variant.model, Hierarchy)
    return Task(job.index, partial(_advance, job, seed), partial(failure, job), checkpoint, spreads)


def failure(job: Job, message: str) -> Fit:
    return Fit(job.labels, job.variant_index, "failed", message)


def _advance(
    job: Job, seed: int, checkpoint: Checkpoint | None, seconds: float, spread: Spread
) -> Fit | Checkpoint:
    variant, began = job.variant, time.monotonic()
    try:
        with blaming("the fit"):
            problem = job.problem()
            problem.calls.spread = spread
            problem.wants_evidence = variant.metric != "elpd_loo"
            # Such a sweep can rule out a variant whose chains are stuck, and often has one.
            problem.patient = problem.wants_evidence or not variant.labels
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
