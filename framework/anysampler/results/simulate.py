"""A table with its responses simulated, and the parameters that made them."""

from __future__ import annotations

import secrets
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from anysampler.core.arrays import Params, Rng
from anysampler.core.errors import InputError, argument, refusing_exit, within
from anysampler.core.table_problem import TableProblem
from anysampler.fitting.summary import entry_names
from anysampler.planning.config import Config
from anysampler.planning.plan import Plan, describe
from anysampler.population.model import one_person
from anysampler.results.fit_set import stack
from anysampler.tables import Dataset

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Simulation:
    table: DataFrame
    parameters: DataFrame
    source: Dataset
    notes: list[str]


@refusing_exit()
def simulate(config: Config) -> Simulation:
    """From `[fixed]` and otherwise the priors, afresh for each group. Of a sweep, the first combination."""
    first = {key: values[0] for key, values in config.sweep().items()}
    plan = Plan.of(config.having(first | {"data.average": []}), simulating=True)
    seed = secrets.randbelow(2**32) if config.seed is None else config.seed
    model, dataset = plan.variants[0].model, plan.datasets[0]
    if not model.defines("simulate"):
        raise InputError(f"{type(one_person(model)).__name__} has no `simulate` method.")
    headers = {name: dataset.sources.get(name, name) for name in model.responses()}
    _refuse_shared_columns(headers, dataset.sources)
    simulated = {name: np.full(len(dataset.cells), np.nan) for name in headers}
    truths = []
    for job, group in zip(plan.jobs, dataset.groups, strict=True):
        with within(describe(job.labels)) if job.labels else nullcontext(), np.errstate(all="ignore"):
            problem = job.problem()
            p, y = _draw(problem, np.random.default_rng(job.seed(seed, 2)))
        for name in headers:
            simulated[name][group.rows] = y[name]
        own = problem.space.parameters
        names = [entry for name, it in own.items() for entry in entry_names(name, it.example.entries)]
        truths.append((job.labels, {"parameter": names, "value": np.hstack([p[name][0] for name in own])}))
    table = dataset.cells.copy()
    for name, header in headers.items():
        table[header] = simulated[name]
        if model.table_columns()[name].type in (int, bool) and not np.nansum(simulated[name] % 1):
            table[header] = table[header].astype("Int64")
    chosen = [f"Simulated {describe(first)}; choose another with {argument('--set', 'changes=')}."] * bool(
        first
    )
    return Simulation(table, stack(truths), dataset, [*plan.notes, *chosen, f"Seed {seed}."])


def _refuse_shared_columns(responses: dict[str, str], sources: dict[str, str]) -> None:
    for name, header in sources.items():
        if name not in responses and header in responses.values():
            raise InputError(
                f"{name!r} is read from the response column {header!r}, so simulating that would change "
                f"{name!r} too, and a refit would not recover the parameters. Copy {header!r} to a new "
                f"column of the table, and map {name!r} to the copy."
            )


def _draw(problem: TableProblem, rng: Rng) -> tuple[Params, Params]:
    """Blank responses stay blank, unless they all are."""
    p = problem.space.sample(rng, 1)
    y = {name: values[0] for name, values in problem.calls.responses("simulate", p, rng).items()}
    for name, observed in problem.responses.items():
        blank = np.isnan(observed[0]) & ~np.isnan(observed[0]).all()
        if not np.isfinite(y[name][~blank]).all():
            where = problem.space.describe(p, 0)
            raise InputError(f"the simulation is not finite at {where}. Narrow the priors, or use [fixed].")
        y[name] = np.where(blank, np.nan, y[name])
    return p, y
