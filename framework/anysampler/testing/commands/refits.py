"""One simulated data set, fitted by the variant that made it and by that variant's rivals."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from anysampler.core.arrays import Params, join
from anysampler.core.calls import guarded
from anysampler.core.errors import InputError, blaming
from anysampler.core.table_problem import TableProblem
from anysampler.execution.fits import failure
from anysampler.fitting.fit import Fit, conclude
from anysampler.fitting.loop import TRUSTED, sample
from anysampler.fitting.scoring import with_scores
from anysampler.fitting.summary import entry_names
from anysampler.planning.plan import Job
from anysampler.results.compare import contests
from anysampler.testing.designs import FittedJob, having, problem_of, simulated_case, streams
from anysampler.testing.populations import PERSON, peoples_own

_MODEL_SECTIONS = ("model.", "population.", "priors.", "fixed.")


@dataclass(frozen=True)
class Refit:
    statuses: list[str]
    """Of the variant's own fit, then its rivals'."""
    message: str
    """Of the first fit that is not trusted."""
    estimates: Params = field(default_factory=dict)
    """A row for each free number."""
    best: list[int] = field(default_factory=list)
    """The variants that fit best: several if they tie, and none if the comparison is undecided."""
    metric: str = ""


def rivals(jobs: Sequence[Job]) -> dict[int, list[Job]]:
    """For each job's index, the jobs of other models that are scored on the very same rows."""
    families: dict[Hashable, list[Job]] = defaultdict(list)
    for job in jobs:
        problem = job.problem()
        scored = guarded(problem.model.scored, problem.data)
        rows = job.table.lines if scored is None else job.table.lines[scored]
        shared = [(key, x) for key, x in job.labels.items() if not key.startswith(_MODEL_SECTIONS)]
        families[*shared, *problem.model.responses(), job.table.lines.tobytes(), rows.tobytes()].append(job)
    return {
        job.index: [it for it in family if it is not job] for family in families.values() for job in family
    }


def refit(job: Job, others: list[Job], seed: int, index: int) -> Refit:
    rng, sampling = streams(job, seed, index)
    try:
        with blaming("the simulation"):
            fitted = job.fitted if isinstance(job, FittedJob) else None
            truth, problem = simulated_case(problem_of(job), rng, fitted)
    except InputError as error:
        return Refit(["failed"], str(error))
    fits = [_fit(it, problem.responses, sampling.spawn(1)[0], bool(others)) for it in (job, *others)]
    # Rivals that cannot be ranked against the true model cannot be chosen over it.
    own = next(it for it in contests(fits, by=[]) if any(fit is fits[0] for fit in it.everyone))
    return Refit(
        [fit.status for fit in fits],
        next((fit.message for fit in fits if fit.status not in TRUSTED), ""),
        _estimates(problem, truth, fits[0]),
        [fit.variant for fit in own.best()],
        own.metric,
    )


def _fit(job: Job, y: Params, seed: np.random.SeedSequence, compared: bool) -> Fit:
    sampling, concluding = seed.spawn(2)
    try:
        with blaming("the fit"):
            problem = having(problem_of(job), y)
            outcome = sample(problem, job.variant.sampler, sampling)
            fit = Fit(job.labels, job.variant_index, outcome.status, outcome.message)
            fit = conclude(fit, problem, outcome, rng := np.random.default_rng(concluding))
            if not compared:
                return fit
            return with_scores(fit, problem, job.variant.sampler, outcome.draws, job.variant.metric, rng)
    except InputError as error:
        return failure(job, str(error))


def _estimates(problem: TableProblem, truth: Params, fit: Fit) -> Params:
    free = problem.space.free
    if not free or not fit.summary:
        return {}
    names = [entry for it in free for entry in entry_names(it.name, it.example.entries)]
    truth = problem.relabelled(join([truth, fit.params()]))
    # A summary starts with the free parameters, in this order.
    summary = {key: fit.summary[key][: len(names)] for key in ("mean", "sd", "median", "hdi_low", "hdi_high")}
    rows = {"parameter": np.array(names)}
    if own := peoples_own(problem):
        sizes, entries = [it.example.size for it in free], [it.example.entries or [""] for it in free]
        personal = np.repeat([it.name in own for it in free], sizes)
        rows["parameter"] = np.where(personal, np.repeat([own.get(it.name, "") for it in free], sizes), names)
        rows[PERSON] = np.where(personal, np.concatenate(entries), "")
    return {**rows, "truth": np.hstack([truth[it.name][0] for it in free]), **summary}
