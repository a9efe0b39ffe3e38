"""From formulas to who has which effect.

A **cell** is the rows of one person that agree in every variable that varies within people. Each effect is a
centred number for each person, times one for each cell if it varies within people.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError, unknown, within
from anysampler.core.table import Table
from anysampler.population.formulas import Expression, Moments, label, terms_of, variables_of

MOST_CELLS = 100
"""For one person. The model runs once on each."""
MOST_EFFECTS = 50
"""On one parameter."""
_FEWEST_VARYING = 0.1
"""A covariate that changes within a smaller share of people, or within only one, is taken for a slip."""


class Effect(NamedTuple):
    name: str
    between: Array
    """``(people,)``."""
    within: str
    """The name of its part that varies within people; empty if it has none."""
    unit: float
    """What its prior is for: one sd of a covariate, or the step between two levels."""


@dataclass(frozen=True)
class Factor:
    """One expression of a formula, with what it learnt from the fitted table."""

    expression: Expression
    moments: Moments
    names: list[str]
    levels: list[str]
    """With the reference first; empty for a number."""
    centres: Array
    units: Array

    @property
    def variables(self) -> list[str]:
        return self.expression.variables

    @classmethod
    def learn(cls, expression: Expression, rows: Table) -> "Factor":
        moments: Moments = {}
        values, title = expression(rows, moments), expression.column or expression.text
        if (values == values[0]).all():
            raise InputError(f"{title} is {label(values[0].item())} for everyone, so it can have no effect.")
        if values.dtype.kind in "fi" and not expression.categorical:
            if title in ("mean", "sd", "typical"):
                raise InputError(f"the population has a {title} of its own, so write I({title}).")
            number = cls(expression, moments, [title], [], np.zeros(1), np.ones(1))
            x = number.encode(rows)
            return replace(number, centres=x.mean(axis=0), units=x.std(axis=0))
        levels = _in_order(list(map(label, np.unique(values).tolist())))
        if len(levels) > MOST_EFFECTS:
            raise InputError(f"{title} has {len(levels):,} levels, past the limit of {MOST_EFFECTS}.")
        if (wanted := expression.reference) is not None:
            if wanted.casefold() not in map(str.casefold, levels):
                raise unknown(f"level of {title}", wanted, levels)
            first = min(levels, key=lambda it: (it != wanted, it.casefold() != wanted.casefold()))
            levels.sort(key=lambda it: it != first)
        names = [f"{title}[{it} - {levels[0]}]" for it in levels[1:]]
        centres = np.full(len(names), 1 / len(levels))
        return cls(expression, moments, names, levels, centres, np.ones(len(names)))

    def encode(self, rows: Table) -> Array:
        """``(rows, names)``, before centring."""
        values, place = self.expression(rows, self.moments), self.variables[0]
        if values.dtype.kind == "f":
            rows.require(np.isfinite(values), place, f"{self.expression.text} gives no number here.")
        if not self.levels:
            return values[:, None].astype(float)
        matches = np.array(list(map(label, values.tolist())))[:, None] == np.array(self.levels)
        rows.require(matches.any(axis=1), place, f"the fit knows only {', '.join(self.levels)}.")
        return matches[:, 1:].astype(float)


class Design:
    def __init__(
        self,
        table: Table,
        over: str,
        formulas: Mapping[str, str],
        cells: Sequence[str],
        fitted: "Design | None" = None,
    ) -> None:
        """For new rows, `fitted` supplies the coding.

        There one label may come with several ages or groups, and is then as many of `people`.
        """
        used = sorted({name for formula in formulas.values() for name in variables_of(formula)})
        splitting = fitted.varying if fitted else sorted({*used, *cells})
        for name in (it for it in (over, *used, *splitting) if table[it].dtype.kind in "fU"):
            filled = table[name] != "" if table[name].dtype.kind == "U" else ~np.isnan(table[name])
            table.require(filled, name, "[population] needs a value in every row.")
        self.first_rows, person = _combinations(
            [table[it] for it in (over, *(fitted.steady if fitted else ()))]
        )
        self.people: list[str] = list(map(label, table[over][self.first_rows].tolist()))
        self.varying: list[str] = (
            fitted.varying if fitted else [it for it in splitting if self._varies(table, it, person, over)]
        )
        self.steady: list[str] = [it for it in used if it not in self.varying]
        keys = [person, *(np.unique(table[name], return_inverse=True)[1] for name in self.varying)]
        _, self._cell_rows, cell = np.unique(np.array(keys), axis=1, return_index=True, return_inverse=True)
        self.person_of_cell = person[self._cell_rows]
        self.rows = np.split(np.argsort(cell, kind="stable"), np.bincount(cell).cumsum()[:-1])
        if not fitted and (most := np.bincount(self.person_of_cell).max()) > MOST_CELLS:
            raise InputError(
                f"[population] effects: {', '.join(self.varying)} would split one {over}'s rows into "
                f"{most:,} cells, past the limit of {MOST_CELLS}. Put what varies from trial to trial in the "
                "model itself."
            )
        self.factors: dict[str, Factor] = fitted.factors if fitted else {}
        self.within: dict[str, Array] = {}
        """Each cell's value of the parts that vary within people."""
        self.units: dict[str, float] = {}
        """And what the prior of their sd is for."""
        self.effects: dict[str, list[Effect]] = {}
        for parameter, formula in formulas.items():
            with within(f"[population] effects, {parameter}"):
                self.effects[parameter] = list(islice(self._effects(table, formula), MOST_EFFECTS + 1))
                if not fitted:
                    self._require_identified(self.effects[parameter], over)

    def _varies(self, table: Table, name: str, person: Array, over: str) -> bool:
        same = table[name] == table[name][self.first_rows][person]
        if 0 < (count := len(np.unique(person[~same]))) < max(2, _FEWEST_VARYING * len(self.people)):
            why = (
                f"an earlier row gives this {over} another value, though that happens to only {count} of "
                f"{len(self.people):,}. Correct it, or leave {name} out of [population] effects."
            )
            table.require(same, name, why)
        return bool(count)

    def _effects(self, table: Table, formula: str) -> Iterator[Effect]:
        for term in terms_of(formula):
            for parts in product(*(self._columns(table, it) for it in term)):
                steady = [it for it in parts if not it.within]
                within = ":".join(it.name for it in parts if it.within)
                if within:
                    self.within[within] = np.prod([it.between for it in parts if it.within], axis=0)
                    self.units[within] = float(np.prod([it.unit for it in parts if it.within]))
                between = np.prod([np.ones(len(self.people)), *(it.between for it in steady)], axis=0)
                unit = float(np.prod([it.unit for it in parts]))
                yield Effect(":".join(it.name for it in parts), between, within, unit)

    def _columns(self, table: Table, expression: Expression) -> list[Effect]:
        """A factor's columns, each with a value for each cell if it is `within`, and else for each person."""
        varies = bool(set(expression.variables) & set(self.varying))
        rows = table.subset(self._cell_rows if varies else self.first_rows)
        if expression.text not in self.factors:
            self.factors[expression.text] = Factor.learn(expression, rows)
        known = self.factors[expression.text]
        values = (known.encode(rows) - known.centres).T
        return [
            Effect(name, x, name * varies, unit)
            for name, x, unit in zip(known.names, values, known.units, strict=True)
        ]

    def _require_identified(self, effects: list[Effect], over: str) -> None:
        if len(effects) > MOST_EFFECTS:
            raise InputError(f"the formula has more effects than the limit of {MOST_EFFECTS}.")
        columns = [np.ones(len(self.rows))]
        for effect in effects:
            columns.append(
                effect.between[self.person_of_cell] * self.within.get(effect.within, 1) / effect.unit
            )
            if np.linalg.matrix_rank(np.array(columns), tol=1e-8 * len(self.rows) ** 0.5) < len(columns):
                raise InputError(
                    f"the design cannot identify {effect.name}: it follows from the terms before it, or some "
                    "combination of levels never occurs. Leave it out."
                )
        if sum(not it.within for it in effects) + 1 >= len(self.people) > 1:
            raise InputError(
                f"the design cannot identify so many effects: each {over} would have a mean of their own."
            )


def _combinations(columns: Sequence[Array]) -> tuple[Array, Array]:
    """Number them as they appear: each one's first row, and each row's number."""
    codes = np.array([np.unique(it, return_inverse=True)[1] for it in columns])
    _, first, number = np.unique(codes, axis=1, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[number]


def _in_order(levels: list[str]) -> list[str]:
    """By size if they are all numbers, and otherwise alphabetically."""
    with suppress(ValueError):
        return sorted(levels, key=lambda it: float(it.replace(",", ".")))
    return sorted(levels, key=lambda it: (it.casefold(), it))
