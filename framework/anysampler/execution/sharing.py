"""Work that a sampler does once for all the fits like one another. Each piece is saved as it ends."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from anysampler.core.budget import Budget, OutOfBudget
from anysampler.core.calls import Spread, guarded
from anysampler.core.errors import InputError, blaming
from anysampler.core.sampler import State
from anysampler.core.table_problem import TableProblem
from anysampler.execution.pools import Pool
from anysampler.execution.schedule import Schedule
from anysampler.execution.work import Task, steadily
from anysampler.planning.plan import Job
from anysampler.population.model import one_person
from anysampler.storage.store import Store


def with_shared_work(
    jobs: Sequence[Job],
    seed: int,
    pool: Pool,
    store: Store | None = None,
    problem_of: Callable[[Job], TableProblem] = Job.problem,
) -> list[Job]:
    """The jobs, each with its share. A piece that fails is left out, and its fits then meet the cause."""
    keys = [_keys(job, problem_of) for job in jobs]
    done = store.read("shared") if store else {}
    owners: dict[str, tuple[Job, int]] = {}
    # Which fit's seed a piece takes must not depend on the order of the table.
    for job, own in sorted(zip(jobs, keys, strict=True), key=lambda it: it[0].identity):
        for part, key in enumerate(own):
            owners.setdefault(_name(job, key), (job, part))
    names = [name for name in owners if name not in done]
    tasks = [_task(at, *owners[name], seed, problem_of) for at, name in enumerate(names)]
    for news in Schedule(tasks, pool):
        done |= (new := {names[at]: state for at, state in news if state})
        if store:
            store.write(("shared", *it) for it in new.items())
    return [
        replace(job, shared={key: done[_name(job, key)] for key in own if _name(job, key) in done})
        for job, own in zip(jobs, keys, strict=True)
    ]


def _keys(job: Job, problem_of: Callable[[Job], TableProblem]) -> list[str]:
    """One for each part; none if its sampler shares no work, or if the model refuses its data."""
    if (sampler := job.variant.sampler).shares:
        with suppress(InputError), steadily():
            problem = problem_of(job)
            return [guarded(sampler.sharing, it) for it in problem.parts] if problem.space.dimension else []
    return []


def _name(job: Job, key: str) -> str:
    return f"{job.variant_index} {key}"


def _task(index: int, job: Job, part: int, seed: int, problem_of: Callable[[Job], TableProblem]) -> Task:
    run = partial(_share, job, part, seed, problem_of)
    return Task(index, run, lambda message: {}, spreads=not one_person(job.variant.model).batched)


def _share(
    job: Job, part: int, seed: int, problem_of: Callable[[Job], Any], _: None, __: float, spread: Spread
) -> State:
    sampler = job.variant.sampler
    with suppress(InputError, OutOfBudget), blaming(type(sampler).__name__):
        problem = problem_of(job).parts[part]
        problem.calls.spread, problem.budget = spread, Budget(sampler.max_evaluations, sampler.max_seconds)
        return sampler.share(problem, np.random.default_rng(job.seed(seed, 3).spawn(part + 1)[part]))
    return {}
