"""Predicting for people, whether or not they were fitted.

Someone who was fitted keeps their own deviation from the population, and anyone else draws one. The rows'
covariates then give the mean that it is added to.
"""

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, batch_size, join
from anysampler.core.calls import guarded
from anysampler.core.errors import InputError
from anysampler.core.table import Table
from anysampler.population.everyone import Everyone
from anysampler.population.formulas import label
from anysampler.population.layout import Layout

_NOBODY = "(new)"


def places(table: Table, over: str, fitted: Everyone) -> Array:
    """Each row's place among the fitted people, or -1."""
    if over not in table:
        return np.full(table.rows, -1)
    known = {it: at for at, it in enumerate(fitted.design.people)}
    return np.array([known.get(label(it), -1) for it in table[over].tolist()])


def completed(table: Table, over: str, fitted: Everyone) -> Table:
    """Rows that name nobody are a new person's, and a fitted person's covariates need no repeating."""
    for name in (it for it in fitted.design.steady if it not in table):
        if ((place := places(table, over, fitted)) < 0).any():
            who = f"{over} {table[over][place.argmin()]}" if over in table else f"a new {over}"
            raise InputError(f"{table.origin}: it needs a column {name!r}, since {who} was not fitted.")
        table = table.having({name: fitted.table[name][fitted.design.first_rows[place]]})
    return table if over in table else table.having({over: np.full(table.rows, _NOBODY)})


def linked(p: Params, everyone: Everyone, rng: Rng) -> Array:
    """As `Layout.linked`, for any rows."""
    if not everyone.fitted:
        return everyone.layout.linked(p)
    layout, before, people = everyone.layout, everyone.fitted.layout, everyone.fitted.design.people
    known, varying = before.linked(p), len(layout.varying)
    place = {it: at for at, it in enumerate(dict.fromkeys([*people, *everyone.design.people]))}
    noise = rng.standard_normal((batch_size(p), len(place) - len(people), varying))
    deviations = np.hstack([known[:, :, :varying] - _means(p, before), noise @ layout.root(p).swapaxes(1, 2)])
    z = known[:, :1].repeat(layout.people, axis=1)
    z[:, :, :varying] = _means(p, layout) + deviations[:, [place[it] for it in everyone.design.people]]
    return z


def prediction_table(p: Params, fixed: Params, everyone: Everyone, over: str) -> Params | None:
    """The model's own table for each cell, behind what tells the cells apart."""
    z, parts = linked(p, everyone, np.random.default_rng(0)), []
    for at, person in enumerate(everyone.people):
        for calls, mixing, rows in person.cells:
            own = person.unlinker.params(z[:, at] @ mixing, fixed)
            if (table := guarded(calls.model.prediction_table, own, calls.data)) is None:
                return None
            columns = {str(key): np.asarray(table[key]) for key in table}
            count = len(next(iter(columns.values()), ()))
            names = [over, *everyone.design.steady, *everyone.design.varying]
            parts.append({name: everyone.table[name][rows[:1]].repeat(count) for name in names} | columns)
    return join(parts)


def _means(p: Params, layout: Layout) -> Array:
    return np.stack([layout.mean(p, it) for it in layout.varying], axis=2)
