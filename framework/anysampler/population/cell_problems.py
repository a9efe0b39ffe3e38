"""A population's cells as problems of one person, for a sampler that gives each a likelihood of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from anysampler.core.arrays import Array, Data, Params
from anysampler.core.budget import Budget
from anysampler.core.calls import Calls
from anysampler.core.discrepancy import Discrepancy
from anysampler.core.errors import within
from anysampler.core.model import Model
from anysampler.core.prior import PriorSpec
from anysampler.core.problem import Problem
from anysampler.core.table_problem import TableProblem
from anysampler.population.model import Everyone, Hierarchy

_ROWS = 128
"""A given likelihood gets batches as if it had this many rows."""


class Given(Model):
    """Its `data` holds its log likelihood."""

    def priors(self, data: Data) -> Mapping[str, PriorSpec]:
        return {}

    def log_likelihood(self, p: Params, data: Data) -> Array:
        return data["function"](p)


def cell_problems(
    model: Hierarchy, everyone: Everyone, constants: Params, discrepancy: Discrepancy
) -> list[TableProblem]:
    space = model.own_space(everyone.table, {name: x[0] for name, x in constants.items()})
    table, one, found = model.own_columns(everyone.table), model.one, []
    for person in everyone.people:
        for calls, _, rows in person.cells:
            found.append(TableProblem(one, table.subset(rows), calls.data, space, discrepancy))
            labels = {model.over: person.label, **everyone.condition(rows)}
            found[-1].name = ", ".join(f"{name} {x}" for name, x in labels.items())
    return found


def given(everyone: Everyone, likelihoods: Sequence[Callable[[Params], Array]]) -> Everyone:
    """The same people, with one of these for each cell."""
    calls = (Calls(Given(), {"function": it}, _ROWS, frozenset()) for it in likelihoods)
    people = [
        it._replace(cells=[cell._replace(calls=next(calls)) for cell in it.cells]) for it in everyone.people
    ]
    return replace(everyone, people=people)


def counted(item: tuple[Problem, Callable[[Problem], Any]]) -> tuple[Any, int]:
    """Some work on a part, which may be in another process, and its evaluations."""
    part, work = item
    part.budget = Budget()
    with within(part.name):
        return work(part), part.budget.evaluations
