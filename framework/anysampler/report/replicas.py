"""Predictive checks: a statistic of the data beside the same statistic of data sets simulated from the fits.

Each column is an array with a row for the data and then, if it is a response, one for each simulation. So
rows can be grouped by a response, as response times are by the choice, and each simulation by its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Params, Rng, spaced
from anysampler.core.calls import guarded
from anysampler.core.errors import unknown
from anysampler.core.table import Table
from anysampler.fitting.fit import Fit
from anysampler.planning.figures import Predictive
from anysampler.population.formulas import variables_of
from anysampler.population.model import Hierarchy
from anysampler.report.axes import Axis, bars_of, categories, varies
from anysampler.report.quantities import finite
from anysampler.results.predict import predictions
from anysampler.results.run import Run

MOST_FITS, MOST_ROWS = 24, 6000
"""Of a variant, in the default figure."""
LEVEL = 0.01
_FEWEST_FOR_HISTOGRAM = 30
_MOST_PANELS, _MOST_VALUES, _MOST_LEVELS, _FEW_ROWS = 48, 2_000_000, 12, 100


@dataclass
class Panel:
    response: str
    stat: str | list[float]
    x: Axis | None
    labels: dict[str, str]
    parts: list[Array] = field(default_factory=list)
    """``(1 + draws, points, statistics)`` for each batch of simulations, with the data first."""

    singly: bool = False
    """Whether each point is one row."""

    @property
    def values(self) -> Array:
        return np.concatenate([self.parts[0][:1], *(it[1:] for it in self.parts)])


def responses(run: Run, fit: Fit) -> list[str]:
    """Those that the model can predict and that the data hold."""
    model = run.models.of(fit)
    if not (model.defines("simulate") or model.defines("predict")):
        return []
    present = [name for name in model.responses() if name in fit.table]
    return [name for name in present if np.isfinite(fit.table[name].astype(float)).any()]


def p_value(panels: Sequence[Panel]) -> float:
    """The share of data sets, the real one among them, that lie as far from their mean as the real one does.

    Distance is the sum of squared z-scores over every point, so the test allows for how many there are.
    """
    columns = [it.values.cumsum(axis=1) if it.stat == "distribution" else it.values for it in panels]
    x = np.hstack([it.reshape(len(it), -1) for it in columns])
    x = np.ma.masked_invalid(x[:, np.isfinite(x[0])])
    sd = np.ma.masked_less_equal(x.std(axis=0), 1e-9 * np.abs(x).max(axis=0))
    distances = (((x - x.mean(axis=0)) / sd) ** 2).filled(0).sum(axis=1)
    return float(np.mean(distances >= distances[0] * (1 - 1e-9)))


def checked(run: Run, fits: Sequence[Fit], check: Predictive) -> list[Panel]:
    """With no `x`, `by` or `stat`, an overview from a sample of the rows that were scored."""
    overview, names = not (check.columns or check.stat), responses(run, fits[0])
    if check.response:
        if (own := run.model_column(fits[0], check.response)) not in names:
            raise unknown("response", check.response, names)
        names = [own]
    if overview:
        fits = [fits[at] for at in spaced(len(fits), MOST_FITS)]
    batches = _simulations(run, fits, rows := [_rows(run, it, overview, len(fits)) for it in fits])
    y = next(batches)

    def column(name: str) -> Array:
        if (own := run.model_column(fits[0], name)) in y:
            return y[own]
        return np.concatenate([run.column(fit, name)[at] for fit, at in zip(fits, rows, strict=True)])[None]

    if overview:
        inputs = [name for name in [*_columns(run, fits[0]), *fits[0].labels] if name not in y]
        views = _overview({name: column(name) for name in inputs}, y, names, check.bins)
    else:
        splitting = {run.model_column(fits[0], name) for name in check.columns}
        names = [name for name in names if name not in splitting] or names
        views = _asked(check, {name: column(name) for name in check.columns}, y, names)
    used = {axis.name for panel, by in views for axis in (panel.x, *by) if axis} - y.keys()
    design = {name: column(name) for name in used if run.model_column(fits[0], name) not in y}
    while y:
        columns = {name: y.get(run.model_column(fits[0], name), design.get(name)) for name in used} | y
        _add_statistics(views, columns)  # type: ignore[arg-type]
        y = next(batches, {})
    return [panel for panel, _ in views if np.isfinite(panel.parts[0][0]).any()]


_View = tuple[Panel, dict[Axis, int]]
"""A panel, and the level of each `by` column that its rows have."""


def _columns(run: Run, fit: Fit) -> list[str]:
    """Of a population, the first in its formulas, and then those of the model of one person."""
    if not isinstance(model := run.models.of(fit), Hierarchy):
        return list(fit.table)
    named = [name for formula in model.effects.values() for name in variables_of(formula)]
    return [it for it in dict.fromkeys([*named[:1], *model.one.table_columns()]) if it in fit.table]


def _overview(inputs: Params, y: Params, names: list[str], bins: int | None) -> list[_View]:
    """Along the model's first columns. An order taken from the predictions would make up misfit."""
    usable = [
        name
        for name, x in inputs.items()
        if varies(x[0]) and (x.dtype.kind in "fiub" or len(set(x[0].tolist())) <= _MOST_LEVELS)
    ]
    views: list[_View] = []
    for name in names:
        spread = len(np.unique(finite(y[name][0]))) > 2
        for x in usable[: 1 if len(names) > 1 else 3 - spread]:
            axis = categories(x, inputs[x][0], bins or _points(y[name][0], 1))
            views.append((Panel(name, "mean", axis, {}), {}))
        if spread and (not usable or y[name].shape[1] >= _FEWEST_FOR_HISTOGRAM):
            views.append((Panel(name, "distribution", bars_of(name, y[name], 1, bins), {}), {}))
        elif not usable:
            views.append((Panel(name, "mean", None, {}), {}))
    return views


def _asked(check: Predictive, columns: Params, y: Params, names: list[str]) -> list[_View]:
    by = [categories(name, columns[name][0], _MOST_PANELS, 4) for name in check.by_columns]
    count = int(np.prod([len(it.names) for it in by]))
    advice = "Give such a column as `x`, or `select` some fits."
    limits.require_at_most(_MOST_PANELS, count * len(names), f"panels by {check.by}", advice)
    views: list[_View] = []
    for name in names:
        spread = len(np.unique(finite(y[name][0]))) > 2
        stat = check.stat or ("distribution" if spread and not check.x else "mean")
        if stat == "distribution":
            x: Axis | None = bars_of(name, y[name], count, check.bins)
        else:
            most = check.bins or _points(y[name][0], count * (1 if stat == "mean" else 2))
            x = categories(check.x, columns[check.x][0], most) if check.x else None
        for levels in product(*(range(len(it.names)) for it in by)):
            chosen = dict(zip(by, levels, strict=True))
            labels = {axis.name: axis.names[at] for axis, at in chosen.items()}
            views.append((Panel(name, [stat] if isinstance(stat, float) else stat, x, labels), chosen))
    return views


def _points(observed: Array, shares: int) -> int:
    """A few measurements are shown singly. Otherwise a point has some 30 rows or more."""
    singly = len(observed) <= _FEW_ROWS and shares == 1 and len(np.unique(finite(observed))) > 2
    return _FEW_ROWS if singly else int(np.clip(len(observed) // (30 * shares), 4, 15))


def _rows(run: Run, fit: Fit, sampled: bool, fits: int) -> Array:
    rows = np.arange(Table(fit.table).rows)
    if not sampled:
        return rows
    fitted = run.posterior(fit)
    scored = guarded(fitted.model.scored, fitted.data)
    # Even spacing could fall in step with a repeating design.
    rng = np.random.default_rng(run.manifest["seed"])
    return np.sort(rng.permutation(rows if scored is None else rows[scored])[: MOST_ROWS // fits])


def _simulations(run: Run, fits: Sequence[Fit], rows: list[Array]) -> Iterator[Params]:
    """Batches of ``(1 + draws, rows)`` for each response, blank where the data are."""
    rng: Rng = np.random.default_rng(run.manifest["seed"])
    size = sum(Table(fit.table).rows for fit in fits)
    # A slow simulator is given few evaluations, and its report must not cost more than its fit did.
    draws = int(np.clip((fits[0].evaluations or 10**6) // 20, 100, 1000))
    draws = min(draws, max(_MOST_VALUES // size, 200))
    fitted = [run.posterior(fit) for fit in fits]
    data = [
        guarded(it.model.prepare_prediction, Table(fit.table), it.data)
        for fit, it in zip(fits, fitted, strict=True)
    ]
    chosen = [rng.permutation(np.resize(spaced(fit.count, draws), draws)) for fit in fits]
    for piece in np.array_split(np.arange(draws), min(draws, -(-draws * size // _MOST_VALUES))):
        found: dict[str, list[Array]] = {}
        for at, fit in enumerate(fits):
            y = predictions(fit, fitted[at], data[at], Table(fit.table).rows, chosen[at][piece], rng)
            for name, simulated in y.items():
                x = np.vstack([fit.table[name], simulated])[:, rows[at]]
                found.setdefault(name, []).append(np.where(np.isfinite(x) & np.isfinite(x[0]), x, np.nan))
        yield {name: np.hstack(parts) for name, parts in found.items()}


def _add_statistics(views: list[_View], columns: Params) -> None:
    axes = {axis for panel, by in views for axis in (panel.x, *by) if axis}
    codes = {axis: axis.codes(columns[axis.name]) for axis in axes}
    for panel, by in views:
        y = columns[panel.response]
        inside = np.ones((1, y.shape[1]), bool)
        for axis, level in by.items():
            inside = inside & (codes[axis] == level)
        if panel.x and panel.stat == "distribution":
            panel.parts.append(_shares(codes[panel.x], inside, len(panel.x.names))[:, :, None])
            continue
        cells = [inside & (codes[panel.x] == at) for at in range(len(panel.x.names))] if panel.x else [inside]
        panel.singly = all(it[0].sum() <= 1 for it in cells)
        panel.parts.append(np.stack([_statistic(panel.stat, y, it) for it in cells], axis=1))


def _shares(codes: Array, inside: Array, count: int) -> Array:
    places = (codes + count * np.arange(len(codes))[:, None])[inside & (codes >= 0)]
    counts = np.bincount(places, minlength=count * len(codes)).reshape(-1, count)
    return counts / counts.sum(axis=1, keepdims=True)


def _statistic(stat: str | list[float], y: Array, inside: Array) -> Array:
    """``(1 + draws, statistics)`` of the values that are `inside`; blank where there are too few."""
    rows = inside.any(axis=0)
    y = np.where(inside[:, rows], y[:, rows], np.nan) if rows.any() else np.full((len(y), 1), np.nan)
    count = np.isfinite(y).sum(axis=1, keepdims=True)
    if stat in ("mean", "sd"):
        mean = np.nansum(y, axis=1, keepdims=True) / count
        if stat == "mean":
            return mean
        return np.sqrt(np.nansum((y - mean) ** 2, axis=1, keepdims=True) / np.maximum(count - 1, 0))
    ranks, y = np.maximum(count - 1, 0) * np.array([0.5] if stat == "median" else stat), np.sort(y, axis=1)
    low, high = (np.take_along_axis(y, it(ranks).astype(int), axis=1) for it in (np.floor, np.ceil))
    return low + (high - low) * (ranks % 1)
