"""From formulas to who has which effect.

A **cell** is the rows of one person that agree in every variable that varies within people. Each effect is a
centred number for each person, times one for each cell if it varies within people.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError, within
from anysampler.core.table import Table

MOST_CELLS = 100
"""For one person. The model runs once on each."""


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

    variables: list[str]
    encode: Any
    names: list[str]
    levels: list[str]
    """Empty for a number."""
    centres: Array
    units: Array


class Design:
    def __init__(
        self, table: Table, over: str, formulas: Mapping[str, str], fitted: "Design | None" = None
    ) -> None:
        """For new rows, `fitted` supplies the coding."""
        names, first, person = np.unique(table[over], return_index=True, return_inverse=True)
        order = np.argsort(first)
        self.people: list[str] = list(map(_label, names[order].tolist()))
        self.first_rows, person = first[order], np.argsort(order)[person]
        used = sorted({name for formula in formulas.values() for name in variables_of(formula)})
        steady = {name: table[name] == table[name][self.first_rows][person] for name in used}
        self.varying: list[str] = fitted.varying if fitted else [it for it in used if not steady[it].all()]
        for name in (it for it in used if it not in self.varying):
            table.require(steady[name], name, f"an earlier row gives this {over} another value.")
        keys = [person, *(np.unique(table[name], return_inverse=True)[1] for name in self.varying)]
        _, self._cell_rows, cell = np.unique(np.array(keys), axis=1, return_index=True, return_inverse=True)
        self.person_of_cell = person[self._cell_rows]
        self.rows = np.split(np.argsort(cell, kind="stable"), np.bincount(cell).cumsum()[:-1])
        if not fitted and (most := np.bincount(self.person_of_cell).max()) > MOST_CELLS:
            raise InputError(
                f"{', '.join(self.varying)} would split one {over}'s rows into {most:,} cells, past the "
                f"limit of {MOST_CELLS}. Put what varies from trial to trial in the model itself."
            )
        self.factors: dict[str, Factor] = fitted.factors if fitted else {}
        self.within: dict[str, Array] = {}
        """Each cell's value of the parts that vary within people."""
        self.units: dict[str, float] = {}
        """And what the prior of their sd is for."""
        self.effects: dict[str, list[Effect]] = {}
        for parameter, formula in formulas.items():
            with within(f"[population] effects, {parameter}"):
                self.effects[parameter] = list(self._effects(table, formula))
                if not fitted:
                    self._require_identified(self.effects[parameter], over)

    def _effects(self, table: Table, formula: str) -> Iterator[Effect]:
        for term in _terms(formula):
            for parts in product(*(self._columns(table, it) for it in term)):
                steady = [it for it in parts if not it.within]
                within = ":".join(it.name for it in parts if it.within)
                if within:
                    self.within[within] = np.prod([it.between for it in parts if it.within], axis=0)
                    self.units[within] = float(np.prod([it.unit for it in parts if it.within]))
                between = np.prod([np.ones(len(self.people)), *(it.between for it in steady)], axis=0)
                unit = float(np.prod([it.unit for it in parts]))
                yield Effect(":".join(it.name for it in parts), between, within, unit)

    def _columns(self, table: Table, factor: Any) -> list[Effect]:
        """A factor's columns, each with a value for each cell if it is `within`, and else for each person."""
        variables = _variables(factor)
        varies = bool(set(variables) & set(self.varying))
        rows = table.subset(self._cell_rows if varies else self.first_rows)
        if factor.expr not in self.factors:
            self.factors[factor.expr] = _learn(factor, variables, rows)
        known = self.factors[factor.expr]
        if known.levels and len(variables) == 1 and set(known.levels) <= set(known.encode.seen):
            seen = np.isin(list(map(_label, rows[variables[0]].tolist())), known.encode.seen)
            rows.require(seen, variables[0], f"the fit knows only {', '.join(known.levels)}.")
        values = (known.encode(rows) - known.centres).T
        return [
            Effect(name, x, name * varies, unit)
            for name, x, unit in zip(known.names, values, known.units, strict=True)
        ]

    def _require_identified(self, effects: list[Effect], over: str) -> None:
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


@cache
def _terms(formula: str) -> list[tuple[Any, ...]]:
    """Each term's factors, without the intercept."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    if re.search(r"[~|]", re.sub("`[^`]*`", "", formula)):
        raise InputError(f'write {formula!r} as terms alone, such as "group + age". People vary already.')
    try:
        terms = [tuple(term.factors) for term in Formula(formula)]
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"cannot read the formula {formula!r}: {str(error).splitlines()[0]}") from None
    if [it.expr for term in terms[:1] for it in term] != ["1"]:
        raise InputError(f"{formula!r} drops the intercept, which is the population's mean.")
    return terms[1:]


def variables_of(formula: str) -> list[str]:
    return [name for term in _terms(formula) for factor in term for name in _variables(factor)]


def _variables(factor: Any) -> list[str]:
    if factor.eval_method.value == "lookup":
        return [factor.expr]
    nodes = list(ast.walk(ast.parse(re.sub("`[^`]*`", "0", factor.expr), mode="eval")))
    tools = [
        it.func if isinstance(it, ast.Call) else it.value
        for it in nodes
        if isinstance(it, ast.Call | ast.Attribute)
    ]
    named = [it.id for it in nodes if isinstance(it, ast.Name) and it not in tools]
    return list(dict.fromkeys([*named, *re.findall("`([^`]*)`", factor.expr)]))


class _Encoder:
    """formulaic's columns for one factor, less the intercept."""

    def __init__(self, factor: Any, variables: list[str], rows: Table) -> None:
        from formulaic import Formula

        self.variables, self.spec = (
            variables,
            Formula(f"`{factor.expr}`" if variables == [factor.expr] else factor.expr),
        )
        self.seen = sorted(set(map(_label, rows[variables[0]].tolist())), key=lambda it: (it.casefold(), it))
        self.spec = self._matrix(rows).model_spec

    def __call__(self, rows: Table) -> Array:
        values = self._matrix(rows).to_numpy(float)[:, 1:]
        rows.require(np.isfinite(values).all(axis=1), self.variables[0], "the formula gives no number here.")
        return values

    def _matrix(self, rows: Table) -> Any:
        from pandas import Categorical, DataFrame

        frame = DataFrame({name: rows[name] for name in self.variables})
        if rows[self.variables[0]].dtype.kind == "U" and len(self.variables) == 1:
            frame[self.variables[0]] = Categorical(frame[self.variables[0]], self.seen)
        try:
            with warnings.catch_warnings(action="ignore"):
                return self.spec.get_model_matrix(frame, na_action="ignore")
        except Exception as error:  # A formula may call anything.
            raise InputError(f"cannot evaluate the formula: {str(error).splitlines()[0]}") from None


def _learn(factor: Any, variables: list[str], rows: Table) -> Factor:
    if not variables:
        raise InputError(f"{factor.expr} names no column.")
    for name in variables:
        if rows[name].dtype.kind in "fU":
            rows.require(
                (rows[name] == rows[name]) & (rows[name] != ""), name, "a covariate cannot be blank."
            )
        if (rows[name] == rows[name][0]).all():
            raise InputError(
                f"{name} is {_label(rows[name][0].item())} for everyone, so it can have no effect."
            )
    encode = _Encoder(factor, variables, rows)
    values, names = encode(rows), list(encode.spec.column_names[1:])
    levels = encode.spec.encoder_state.get(factor.expr, (None, {}))[1].get("categories", [])
    if not levels:
        return Factor(variables, encode, names, [], values.mean(axis=0), values.std(axis=0) + 1e-300)
    if not all(it.startswith(f"{factor.expr}[T.") for it in names):
        raise InputError("effects are differences from a reference level, so give only `contr.treatment`.")
    others = [it for it in levels if f"{factor.expr}[T.{it}]" in names]
    reference = _label(next(it for it in levels if it not in others))
    title = variables[0] if len(variables) == 1 else factor.expr
    names = [f"{title}[{_label(it)} - {reference}]" for it in others]
    count = len(others)
    return Factor(
        variables, encode, names, list(map(_label, levels)), np.full(count, 1 / (count + 1)), np.ones(count)
    )


def _label(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
