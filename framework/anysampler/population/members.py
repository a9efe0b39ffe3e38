"""A fitted population as fits of the one-person model, so that its own tables and figures serve unchanged."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Data, Params, Rng
from anysampler.core.calls import guarded
from anysampler.core.outputs import Columns
from anysampler.core.table import Table
from anysampler.fitting.fit import as_columns
from anysampler.fitting.stacking import stacked
from anysampler.population.design import Factor
from anysampler.population.formulas import label
from anysampler.population.model import Everyone, Hierarchy


class Member(NamedTuple):
    """One cell of one person."""

    labels: dict[str, str]
    """Who they are, their groups, and the cell's conditions."""
    data: Data
    p: Params


def members(model: Hierarchy, everyone: Everyone, p: Params) -> Iterator[Member]:
    design, table = everyone.design, everyone.table
    groups = [it.variables[0] for it in design.factors.values() if it.levels and len(it.variables) == 1]
    names = [it for it in dict.fromkeys([*groups, *design.varying]) if it != model.over]
    fixed = model.constants(p)
    for person, z in zip(everyone.people, everyone.layout.linked(p).swapaxes(0, 1), strict=True):
        for calls, mixing, rows in person.cells:
            labels = {model.over: person.label} | {it: label(table[it][rows[0]].item()) for it in names}
            yield Member(labels, calls.data, person.unlinker.params(z @ mixing, fixed))


def own_tables(model: Hierarchy, everyone: Everyone, p: Params, rng: Rng) -> dict[str, Columns]:
    """The one-person model's, stacked behind each member's labels."""
    one, parts = model.one, dict[str, list[tuple[dict[str, str], Params]]]()
    for labels, data, own in members(model, everyone, p) if one.defines("tables") else ():
        for name, table in guarded(one.tables, own, data, rng).items():
            parts.setdefault(name, []).append((labels, as_columns(name, table)))
    return {name: stacked(found) for name, found in parts.items()}


def levels_of(factor: Factor, rows: Table) -> Array:
    """Each row's level, where the reference is the one level that has no effect of its own."""
    for reference in factor.levels:
        others = [it for it in factor.levels if it != reference]
        if all(name.endswith(f"[{it} - {reference}]") for name, it in zip(factor.names, others, strict=True)):
            break
    codes = factor.encode(rows) @ np.arange(1, len(factor.levels))
    return np.array([reference, *others])[codes.round().astype(int)]
