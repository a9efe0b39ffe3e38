"""What the figures of a fitted population read. It comes from the stored fit, not from the model."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Params
from anysampler.core.plotting import stands_for
from anysampler.core.table import Table
from anysampler.fitting.fit import Fit
from anysampler.population.design import Design
from anysampler.population.layout import CORRELATION, Coordinate, Layout
from anysampler.population.members import levels_of
from anysampler.population.tables import INDIVIDUALS, NATURAL, POPULATION, base_of, scale_of
from anysampler.results.fit_set import FitSet

_MOST_GROUPS = 6


class Grouping(NamedTuple):
    key: str
    labels: list[str]
    of_cell: Array


class Fitted:
    def __init__(self, results: FitSet, fit: Fit, names: Sequence[str]) -> None:
        """`names` are the labels that tell it from the other fits."""
        self.fit, self.label = fit, ", ".join(fit.labels[name] for name in names)
        settings = results.manifest["variants"][fit.variant]["population"]
        self.over: str = settings["over"]
        self.design = Design(Table(fit.table), self.over, settings["effects"], settings["cells"])
        links = (fit.resolved or results.models.of(fit).options())["links"]
        self.layout = Layout(links, settings["shared"], self.design)

    def chosen(self, parameters: str | Sequence[str]) -> list[Coordinate]:
        """The coordinates of the entries that these names are about; by default, all."""
        asked = [parameters] if isinstance(parameters, str) else parameters
        everything = not asked or any(stands_for(CORRELATION, one) for one in asked)
        return [
            it
            for it in self.layout.varying
            if it.own in self.fit.personal
            and (everything or any(stands_for(one, it.entry) or stands_for(it.entry, one) for one in asked))
        ]

    def linked_name(self, coordinate: Coordinate) -> str:
        """The entry's, with the scale that its effects are on."""
        scale = scale_of(base_of(self.layout, coordinate).link)
        return coordinate.entry + f" ({scale})" * (scale != NATURAL)

    def interval(self, parameter: str, quantity: str) -> Array | None:
        """The median and interval in population.csv. None if it is fixed."""
        table = self.fit.tables[POPULATION]
        rows = np.flatnonzero((table["parameter"] == parameter) & (table["quantity"] == quantity))
        return (
            np.array([table[it][rows[0]] for it in ("median", "hdi_low", "hdi_high")]) if len(rows) else None
        )

    def individuals(self, coordinate: Coordinate) -> Params:
        table = self.fit.tables[INDIVIDUALS]
        return {key: x[table["parameter"] == coordinate.title] for key, x in table.items()}

    def grouping(self, coordinates: Sequence[Coordinate], within: bool) -> Grouping:
        """By as many of the factors that have effects on these as can be told apart by colour."""
        effects = [effect.name for it in coordinates for effect in it.effects]
        keys, labels = list[str](), np.full(len(self.design.rows), "", object)
        for expression, levels in self._levels.items():
            factor = self.design.factors[expression]
            own = [it for it in effects if f":{factor.names[0]}:" in f":{it}:"]
            if own and (within or not set(factor.variables) & set(self.design.varying)):
                finer = labels + ", " * bool(keys) + levels.astype(object)
                if len(set(finer)) <= _MOST_GROUPS:
                    keys.append(factor.variables[0] if len(factor.variables) == 1 else expression)
                    labels = finer
        names = sorted(set(labels), key=lambda it: (it.casefold(), it))
        return Grouping(", ".join(keys), names, np.array(list(map(names.index, labels))))

    @cached_property
    def _levels(self) -> dict[str, Array]:
        cells = Table(self.fit.table).subset(np.array([rows[0] for rows in self.design.rows]))
        return {name: levels_of(it, cells) for name, it in self.design.factors.items() if it.levels}
