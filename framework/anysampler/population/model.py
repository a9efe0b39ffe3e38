"""A model of one person, made into a model of everyone. `layout` has the distribution of people.

    mean: the model's own prior    sd ~ HalfNormal(s)    each effect ~ Normal(0, s)    R ~ LKJ(2)

where s is the sd of the model's own prior on the link scale.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from anysampler.core.arrays import Array, Data, Params, Rng, batch_size, only
from anysampler.core.calls import guarded
from anysampler.core.errors import InputError, unknown, within
from anysampler.core.model import Model, Need
from anysampler.core.options import option
from anysampler.core.outputs import Columns
from anysampler.core.prior import Prior, PriorSpec
from anysampler.core.space import Parameter, Space
from anysampler.core.table import Column, Table
from anysampler.fitting.summary import entry_names
from anysampler.population import new_rows
from anysampler.population.design import Design
from anysampler.population.everyone import Everyone as Everyone
from anysampler.population.everyone import gather, own_columns
from anysampler.population.formulas import expressions_of
from anysampler.population.layout import CORRELATION, Layout
from anysampler.population.links import FromLink, Link, OnLink, scalar_priors
from anysampler.population.person import Person
from anysampler.population.tables import typical
from anysampler.priors.continuous import HalfNormal, Normal
from anysampler.priors.correlations import LKJ
from anysampler.priors.elementwise import Elementwise


class Hierarchy(Model):
    over: str = option(doc="the column that tells people apart")
    effects: dict[str, str] = option({}, "a formula for each parameter that has any")
    shared: list[str] = option([], "parameters with one value for everyone")
    cells: list[str] = option([], "columns that split a person's rows, even if they have no effect")
    correlated: bool = option(True, "whether to learn how people's parameters correlate")

    derived_options: dict[str, Any] = option({}, "what the model of one person derived from everyone's data")
    links: dict[str, dict[str, list[Any]]] = option({}, "each free parameter's `Link`, by entry")
    held: dict[str, Any] = option({}, "the values that [fixed] gives the model of one person")

    _one: Model
    _priors: Mapping[str, PriorSpec] = {}
    """The user's, in place of the model's own."""

    @classmethod
    def of(cls, one: Model, settings: Mapping[str, Any]) -> Self:
        with within("[population]"):
            for key in settings.keys() - SETTINGS:
                raise unknown("option", key, SETTINGS)
            if "over" not in settings:
                raise InputError('it needs the column that tells people apart, as in over = "person".')
            lists = {it: [settings[it]] for it in ("shared", "cells") if isinstance(settings.get(it), str)}
            sampler = "neural" if one.only_simulates() else "population"
            return cls(**{**settings, **lists}).replace(_one=one, default_sampler=sampler)

    @property
    def settings(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in SETTINGS}

    @property
    def one(self) -> Model:
        """The model of one person."""
        return self._one.replace(**self.derived_options) if self.derived_options else self._one

    def defines(self, method: str) -> bool:
        return self._one.defines(method) if method in _PASSED_ON else super().defines(method)

    def lacks(self, need: Need, fixed: Params) -> str | None:
        if need == "simulator":
            return "a population is fitted by a likelihood, which may be a learnt one"
        return self.one.lacks("likelihood", self.constants(fixed))

    # From table to data

    def table_columns(self) -> dict[str, Column]:
        covariates, own = self.covariates(), self.one.table_columns()
        for name in {*covariates, self.over} & set(self.responses()):
            raise InputError(f"[population]: {name} is the model's response.")
        if self.over in covariates:
            raise InputError(f"[population] effects: leave {self.over} out, since people vary already.")
        needed = {**covariates, self.over: Column(str)}
        return needed | {
            name: replace(it, optional=False) if name in needed else it for name, it in own.items()
        }

    def covariates(self) -> dict[str, Column]:
        """The columns in the formulas. One that is only in `C()` holds labels, however they look."""
        found: dict[str, Column] = {}
        for parameter, formula in self.effects.items():
            with within(f"[population] effects, {parameter}"):
                for it in expressions_of(formula):
                    if it.categorical and it.column:
                        found.setdefault(it.column, Column(str))
                    else:
                        found |= dict.fromkeys(it.variables, Column(object))
        return dict.fromkeys(self.cells, Column(str)) | found

    @property
    def named(self) -> set[str]:
        return set(self.replace(cells=[]).covariates())

    def responses(self) -> list[str]:
        return self.one.responses()

    def resolve(self, table: Table, fixed: Mapping[str, Any]) -> Self:
        if len(people := np.unique(table[self.over])) < 2:
            raise InputError(
                f"[population]: there is only one {self.over}, {people[0]}, so remove this section."
            )
        own = {name: value for name, value in fixed.items() if of_one_person(name)}
        before, one = self._one.options(), guarded(self._one.resolve, self.own_columns(table), own)
        derived = {key: x for key, x in one.options().items() if x is not before[key]}
        resolved = self.replace(_one=one, derived_options=derived, held=own)
        space = resolved.own_space(table, own)
        with within("[population]"):
            for name in (it for it in space.parameters if not of_one_person(it)):
                raise InputError(f"rename the model's parameter {name!r}, which reads as the population's.")
            for name in [*self.effects, *self.shared]:
                if name not in space.parameters:
                    raise unknown("parameter", name, space.parameters)
                if name in self.effects and (name in self.shared or name in own):
                    raise InputError(f"{name} has one value for everyone, so it can have no effects.")
            if not {it.name for it in space.free} - set(self.shared):
                raise InputError("every parameter is shared or fixed, so people cannot differ.")
        links = {
            name: {entry: list(Link.of(prior)) for entry, prior in entries.items()}
            for name, entries in _entries(space, [it.name for it in space.free]).items()
        }
        return resolved.replace(links=links)

    def prepare(self, table: Table) -> Data:
        return self._prepared(table, None)

    def prepare_prediction(self, table: Table, fitted: Data) -> Data:
        return self._prepared(new_rows.completed(table, self.over, fitted["everyone"]), fitted["everyone"])

    def _prepared(self, table: Table, fitted: Everyone | None) -> Data:
        design = Design(table, self.over, self.effects, self.cells, fitted.design if fitted else None)
        layout = Layout(self.links, self.shared, design)
        everyone = Everyone(table, design, layout, [], fitted)
        entries: dict[str, list[str]] = {}
        if not self.one.batched or any(name not in it for name, it in self.links.items()):
            space = self.own_space((fitted or everyone).table, self.held)
            entries = {
                name: it.example.entries for name, it in space.parameters.items() if it.example.entries
            }
        everyone.people = gather(everyone, self.one, self.over, self.links, entries)
        return {"everyone": everyone}

    def own_columns(self, table: Table) -> Table:
        return own_columns(self._one, table)

    def own_space(self, table: Table, fixed: Mapping[str, Any]) -> Space:
        """One person's parameters."""
        return Space(self._own_priors(table), self._priors, fixed)

    def _own_priors(self, table: Table) -> Mapping[str, PriorSpec]:
        """Priors that depend on the data depend on everyone's."""
        one, own = self.one, self.own_columns(table)
        try:
            return guarded(one.priors, guarded(one.prepare, own))
        except InputError:
            # A `prepare` may rightly refuse several people at once. One's priors will do if another's agree.
            ends = (own.subset(table[self.over] == table[self.over][at]) for at in (0, -1))
            priors, others = (guarded(one.priors, guarded(one.prepare, it)) for it in ends)
            if priors != others:
                raise
            return priors

    # Settings that name parameters

    def given(self, priors: Mapping[str, PriorSpec]) -> Self:
        """A prior for one of the model's parameters is that of its mean, and sets the scale of the rest."""
        for name, it in priors.items():
            if name == CORRELATION and not isinstance(it, LKJ):
                raise InputError(f'[priors] {name}: it must be like {{ name = "lkj", eta = 2 }}; 1 is flat.')
            is_sd = re.search(r":sd(\(.*\))?$", name)
            if is_sd and isinstance(it, Prior) and (it.sample(np.random.default_rng(0), 10_000) < 0).any():
                raise InputError(
                    f"[priors] {name}: an sd cannot be negative, so use a prior like halfnormal."
                )
        return self.replace(_priors={name: it for name, it in priors.items() if of_one_person(name)})

    def restricted(self, parameters: Collection[str]) -> Self:
        effects, shared = only(self.effects, parameters), [it for it in self.shared if it in parameters]
        return self.replace(effects=effects, shared=shared)

    def parameters(
        self, table: Table, priors: Mapping[str, PriorSpec], fixed: Mapping[str, Any]
    ) -> list[str]:
        """The model's and the population's. The settings may name a rival's too."""
        one = guarded(self._one.resolve, self.own_columns(table), fixed)
        own = list(self.replace(_one=one)._own_priors(table))
        resolved = self.restricted(own).given(only(priors, own)).resolve(table, only(fixed, own))
        return [*own, *resolved.priors(resolved.prepare(table))]

    def scored(self, data: Data) -> Array | None:
        scored = np.ones(data["everyone"].table.rows, bool)
        for cell in data["everyone"].cells():
            if (own := guarded(self.one.scored, cell.calls.data)) is not None:
                scored[cell.rows] = own
        return scored

    # The model

    def priors(self, data: Data) -> dict[str, PriorSpec]:
        everyone: Everyone = data["everyone"]
        space, layout = self.own_space(everyone.table, self.held), everyone.layout
        own = {
            entry: it
            for entries in _entries(space, list(self.links)).values()
            for entry, it in entries.items()
        }
        varying = {it.parameter for it in layout.varying}
        priors: dict[str, PriorSpec] = {
            name: _settled(space, it) for name, it in space.parameters.items() if name not in varying
        }
        for it in layout.varying:
            scale = Link(*self.links[it.parameter][it.entry]).scale
            priors |= {it.name(effect.name): Normal(0, scale / effect.unit) for effect in it.effects}
            priors |= {} if it.within else {it.name("mean"): OnLink(own[it.entry])}
        priors |= {it.name(it.sd): HalfNormal(it.link.scale) for it in layout.varying}
        if self.correlated and layout.pairs:
            priors[CORRELATION] = LKJ(2, labels=[f"{a.title}, {b.title}" for a, b in layout.pairs])
        for at, it in enumerate(layout.varying):
            template = FromLink(Normal(), it.link, labels=everyone.design.people)
            priors[it.own] = partial(_given_earlier, template, layout, at)
        return priors

    def terms(self, p: Params, data: Data) -> Array:
        everyone = data["everyone"]
        work = partial(_log_likelihood, self.constants(p))
        each = everyone.spread(
            work, list(zip(everyone.people, everyone.layout.linked(p).swapaxes(0, 1), strict=True))
        )
        return np.column_stack(list(each))

    def log_likelihood(self, p: Params, data: Data) -> Array:
        return self.terms(p, data)

    def simulate(self, p: Params, data: Data, rng: Rng) -> Any:
        return self._responses("simulate", p, data["everyone"], rng)

    def predict(self, p: Params, data: Data, rng: Rng) -> Any:
        return self._responses("predict", p, data["everyone"], rng)

    def summaries(self, y: Any, data: Data) -> Array:
        """Each cell's, side by side."""
        y = y if isinstance(y, Mapping) else {self.responses()[0]: y}
        cells = data["everyone"].cells()
        return np.hstack([calls.summaries({it: y[it][:, rows] for it in y}) for calls, _, rows in cells])

    def derived(self, p: Params, data: Data) -> Params:
        return typical(data["everyone"].layout, p)

    def prediction_table(self, p: Params, data: Data) -> Columns | None:
        if not self._one.defines("prediction_table"):
            return None
        return new_rows.prediction_table(p, self.constants(p), data["everyone"], self.over)

    def constants(self, p: Params) -> Params:
        """The fixed parameters of one person."""
        varying = {entry for it in self.links.values() for entry in it}
        return {
            name: x[:1]
            for name, x in p.items()
            if of_one_person(name) and name not in {*self.links, *varying}
        }

    def _responses(self, method: str, p: Params, everyone: Everyone, rng: Rng) -> Params:
        z = new_rows.linked(p, everyone, rng)
        seeds = rng.integers(2**63, size=len(everyone.people))
        items = list(zip(everyone.people, z.swapaxes(0, 1), seeds, strict=True))
        parts = (
            it for own in everyone.spread(partial(_respond, method, self.constants(p)), items) for it in own
        )
        y = {name: np.empty((batch_size(p), everyone.table.rows)) for name in self.responses()}
        for cell, part in zip(everyone.cells(), parts, strict=True):
            for name in y:
                y[name][:, cell.rows] = part[name]
        return y


SETTINGS = ("over", "effects", "shared", "cells", "correlated")
_PASSED_ON = ("log_likelihood", "simulate", "summaries", "predict", "prediction_table")


def of_one_person(name: str) -> bool:
    """Whether a name in [priors] or [fixed] is the model's, and not the population's."""
    return ":" not in name and name != CORRELATION


def one_person(model: Model) -> Model:
    """The model that the user wrote."""
    return model.one if isinstance(model, Hierarchy) else model


def _settled(space: Space, parameter: Parameter) -> Prior:
    """Its prior, without reference to others. Only a fixed parameter's can depend on one that is free."""
    if parameter.parents - space.fixed.keys():
        return Normal(labels=parameter.example.entries)
    return parameter.prior(space.constants(1))


def _entries(space: Space, names: Sequence[str]) -> dict[str, dict[str, Elementwise]]:
    found = {}
    for it in map(space.parameters.__getitem__, names):
        with within(f"[population]: parameter {it.name!r}"):
            priors = scalar_priors(it.spec, _settled(space, it), it.parents - space.fixed.keys())
        found[it.name] = dict(zip(entry_names(it.name, it.example.entries), priors, strict=True))
    return found


def _given_earlier(template: FromLink, layout: Layout, at: int, p: Params) -> Prior:
    mean, sd = layout.conditional(p, at)
    return template.replace(normal=template.normal.replace(mu=mean, sigma=sd))


def _log_likelihood(fixed: Params, item: tuple[Person, Array]) -> Array:
    return item[0].log_likelihood(item[1], fixed)


def _respond(method: str, fixed: Params, item: tuple[Person, Array, int]) -> list[Params]:
    return item[0].responses(method, item[1], fixed, np.random.default_rng(item[2]))
