"""A hierarchy bound to its table. Besides the joint density, it offers its `people` one by one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from anysampler.core.arrays import Array, Data, Params, Rng, batch_size
from anysampler.core.discrepancy import Discrepancy
from anysampler.core.errors import InputError
from anysampler.core.model import Model, Need
from anysampler.core.outputs import Columns
from anysampler.core.prior import PriorSpec
from anysampler.core.problem import Problem
from anysampler.core.space import Space
from anysampler.core.table import Table
from anysampler.core.table_problem import TableProblem
from anysampler.population.cell_problems import Given, cell_problems, counted, given
from anysampler.population.members import members, own_tables
from anysampler.population.model import Everyone, Hierarchy, of_one_person
from anysampler.population.tables import INDIVIDUALS, POPULATION, individuals_table, population_table

_VALUES_AT_ONCE = 2**22


class Populations(NamedTuple):
    """A batch of distributions of people, over all the coordinates."""

    effects: Array
    """``(batch, effects, coordinates)``. A person's mean is their row of `covariates` times this."""
    root: Array
    """``(batch, coordinates, coordinates)``, lower triangular, and 0 for what is shared."""

    def take(self, index: Array | slice) -> "Populations":
        return Populations(self.effects[index], self.root[index])


class PopulationProblem(TableProblem):
    model: Hierarchy
    most_at_once = 30

    def __init__(
        self, model: Model, table: Table, data: Data, space: Space, discrepancy: Discrepancy
    ) -> None:
        super().__init__(model, table, data, space, discrepancy)
        self.everyone: Everyone = data["everyone"]
        self.everyone.spread = lambda function, items: self.calls.spread(function, items)
        # People get their rows in pieces of their own, so only the responses need fit in memory.
        self.calls.batch = max(8, _VALUES_AT_ONCE // table.rows)
        self.layout = layout = self.everyone.layout
        self.constants = self.model.constants(space.fixed)
        self.covariates = np.column_stack([it.between for one in layout.coordinates for it in one.effects])
        """``(people, effects)``."""
        self.centres, self.scales = np.array([(it.link.centre, it.link.scale) for it in layout.coordinates]).T
        for name in (it.name(it.sd) for it in layout.varying):
            if name in space.fixed and not space.fixed[name].all():
                raise InputError(
                    f"[fixed]: for {name} = 0, list the parameter under `shared` in [population]."
                )

    @classmethod
    def build(
        cls,
        model: Model,
        table: Table,
        discrepancy: Discrepancy,
        priors: Mapping[str, PriorSpec] = {},
        fixed: Mapping[str, Any] = {},
    ) -> Self:
        assert isinstance(model, Hierarchy)
        for name in (it for it in [*priors, *fixed] if ":own(" in it):
            raise InputError(f"{name} is drawn from the population, so set its effect or its sd instead.")
        others = {name: it for name, it in priors.items() if not of_one_person(name)}
        return super().build(model.given(priors), table, discrepancy, others, fixed)

    def lacks(self, need: Need) -> str | None:
        if need == "terms":
            # A person's likelihood given their own values would score them by a fit that has seen them.
            return "leaving out a person means integrating them out, which only the `population` sampler does"
        if need == "people" and not self.hyper.dimension:
            return "all of the population's own parameters are fixed, so fit each person alone with `by`"
        return super().lacks(need)

    def miniature(self) -> TableProblem:
        """The first person, alone."""
        first = replace(self.everyone, people=self.everyone.people[:1])
        return cell_problems(self.model, first, self.constants, self.discrepancy)[0]

    @cached_property
    def parts(self) -> list[TableProblem]:
        return cell_problems(self.model, self.everyone, self.constants, self.discrepancy)

    def by_part(self, p: Params) -> list[Params]:
        return [it.p for it in members(self.model, self.everyone, self.space.complete(p))]

    def on_parts(self, work: Mapping[int, Callable[[Problem], Any]]) -> dict[int, Any]:
        found, results = {}, self.calls.spread(counted, [(self.parts[at], it) for at, it in work.items()])
        for at, (result, evaluations) in zip(work, results, strict=True):
            self.budget.spend(evaluations)
            found[at] = result
        return found

    def with_likelihoods(self, log_likelihoods: Sequence[Callable[[Params], Array]]) -> Problem:
        model, data = self.model.replace(_one=Given()), {"everyone": given(self.everyone, log_likelihoods)}
        other = PopulationProblem(model, self.table, data, self.space, self.discrepancy)
        other.calls.spread = self.calls.spread
        return other

    @cached_property
    def hyper(self) -> Space:
        """The population's own parameters: all but people's."""
        own = {it.own for it in self.layout.varying}
        priors = {name: it.spec for name, it in self.space.parameters.items() if name not in own}
        return Space(priors, fixed={name: x[0] for name, x in self.space.fixed.items()})

    def absurd(self, p: Params) -> Array:
        """Which populations have an sd so far beyond its prior that their algebra would lose every digit."""
        return ~(np.abs(self.layout.root(p)).max(axis=2) < self._widest).all(axis=1)

    def barring_absurd(self, p: Params, logs: Array) -> Array:
        return np.where(np.isfinite(logs) & ~self.absurd(p), logs, -np.inf)

    @cached_property
    def _widest(self) -> Array:
        roots = self.layout.root(self.hyper.sample(np.random.default_rng(0), 200))
        return 100 * np.abs(roots).max(axis=(0, 2))

    def populations(self, p: Params) -> Populations:
        layout, n = self.layout, batch_size(p)
        d, varying = len(layout.coordinates), len(layout.varying)
        sizes = [p[it.name(effect.name)] for it in layout.varying for effect in it.effects]
        sizes += [it.link.from_units(p[it.parameter][:, [it.index]]) for it in layout.shared]
        owners = [at for at, it in enumerate(layout.coordinates) for _ in it.effects]
        root = np.zeros((n, d, d))
        root[:, :varying, :varying] = layout.root(p)
        return Populations(np.hstack(sizes)[:, :, None] * np.eye(d)[owners], root)

    def tables(self, p: Params, summary: Params, lone: Params, rng: Rng) -> Mapping[str, Columns]:
        people = self.everyone.design.people
        ours = {
            POPULATION: population_table(self.layout, summary),
            INDIVIDUALS: individuals_table(self.layout, self.model.over, people, summary, lone),
        }
        own = own_tables(self.model, self.everyone, p, rng)
        return ours | {name + "_" * (name in ours): table for name, table in own.items()}
