"""What `check` and `recover` do differently for a population."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from anysampler.core.arrays import spaced
from anysampler.core.errors import InputError
from anysampler.core.table_problem import TableProblem
from anysampler.planning.plan import Job
from anysampler.population.model import Hierarchy
from anysampler.population.problem import PopulationProblem

if TYPE_CHECKING:
    from pandas import DataFrame

PERSON = "individual"
"""The column of estimates that says whose a value is. It is blank for the population's."""
_FEW = 6


def peoples_own(problem: TableProblem) -> dict[str, str]:
    """The parameters that hold a value for each person, each with its title."""
    return (
        {it.own: it.title for it in problem.layout.varying} if isinstance(problem, PopulationProblem) else {}
    )


def with_few_people(job: Job) -> Job:
    """The job on as few of its people as still give all the population's parameters."""
    if not isinstance(job.variant.model, Hierarchy):
        return job
    whole = job.problem()
    assert isinstance(whole, PopulationProblem)
    people, order, count = whole.everyone.people, np.lexsort(whole.covariates.T[::-1]), _FEW
    while count < len(people):
        rows = [cell.rows for at in order[spaced(len(people), count)] for cell in people[at].cells]
        smaller = replace(job, table=job.table.subset(np.sort(np.concatenate(rows))))
        with suppress(InputError):
            if smaller.problem().space.parameters.keys() == whole.space.parameters.keys():
                return smaller
        count += count // 2
    return job


def by_level(estimates: "DataFrame") -> Iterator[tuple[str, str, "DataFrame"]]:
    """The rows of each of the population's quantities, then those of each parameter for all the people."""
    personal = estimates[PERSON] != "" if PERSON in estimates else np.zeros(len(estimates), bool)
    for level, rows in (("population", estimates[~personal]), ("people", estimates[personal])):
        yield from ((level, str(name), it) for name, it in rows.groupby("parameter", sort=False))
