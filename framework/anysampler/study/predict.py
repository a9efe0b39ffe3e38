"""Posterior predictions, for the rows that were fitted or for new ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Data, Params, Rng, join, spaced, take
from anysampler.core.calls import Calls, guarded
from anysampler.core.errors import InputError
from anysampler.core.outputs import Fitted
from anysampler.core.table import Table
from anysampler.fitting.fit import Fit, as_columns
from anysampler.fitting.summary import INTERVAL
from anysampler.study.plan import column_name, describe
from anysampler.study.results import Results, stack
from anysampler.tables import Selection, Source, read

if TYPE_CHECKING:
    from pandas import DataFrame

_FEWEST_DRAWS, _MOST_DRAWS = 200, 2000


def predict(
    results: Results,
    source: Source | None = None,
    draws: int | None = None,
    best: bool = False,
    tell: Callable[[str], None] = lambda note: None,
) -> DataFrame:
    """The rows with their predictive mean, median and central 95% interval; or one row for each draw."""
    if draws is not None and draws < 1:
        raise InputError(f"draws = {draws}: it must be 1 or more.")
    parts, size = [], 0
    for fit, fitted, data, shown in _targets(results, source, cache(tell)):
        rng = np.random.default_rng([results.manifest["seed"], len(parts)])
        rows = len(next(iter(shown.values())))
        asked = draws or int(best)
        size += rows * max(asked, 1)
        limits.require_at_most(limits.STORED_VALUES // 5, size, "rows of predictions", "Ask for fewer draws.")
        chosen = _choose(fit, asked, best) if asked else np.arange(fit.count)
        own = guarded(fitted.model.prediction_table, take(fitted.p, chosen), data)
        if own is not None:
            parts.append((fit.labels, as_columns("predictions", own)))
            continue
        shown = {key: values for key, values in shown.items() if key not in fit.labels}
        if asked:
            y = predictions(fit, fitted, data, rows, chosen, rng)
            added = {"draw": (chosen + 1).repeat(rows)}
            added |= {_heading("prediction", name, y): values.ravel() for name, values in y.items()}
            shown = {key: np.tile(values, len(chosen)) for key, values in shown.items()}
        else:
            added = intervals(fit, fitted, data, rows, rng)
        parts.append(
            (fit.labels, {f"{key}_" if key in added else key: x for key, x in shown.items()} | added)
        )
    if not parts:
        raise InputError("no fit of this run has draws to predict from.")
    return stack(parts)


def intervals(fit: Fit, fitted: Fitted, data: Data, rows: int, rng: Rng) -> Params:
    """Columns `mean`, `median`, `low` and `high`, prefixed by the response if there are several."""
    n = int(np.clip(limits.STORED_VALUES // 5 // rows, _FEWEST_DRAWS, _MOST_DRAWS))
    y = predictions(fit, fitted, data, rows, np.resize(spaced(fit.count, n), n), rng)
    columns = {}
    for name, values in y.items():
        with np.errstate(all="ignore"):
            median, low, high = np.quantile(values, [0.5, (1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)
            statistics = {"mean": values.mean(axis=0), "median": median, "low": low, "high": high}
        columns |= {_heading(statistic, name, y): x for statistic, x in statistics.items()}
    return columns


def predictions(fit: Fit, fitted: Fitted, data: Data, rows: int, chosen: Array, rng: Rng) -> Params:
    """``(draws, rows)`` for each response column."""
    if not (fitted.model.defines("predict") or fitted.model.defines("simulate")):
        raise InputError(f"{type(fitted.model).__name__} has no `simulate` or `predict` method.")
    calls = Calls(fitted.model, data, rows, frozenset(name for name, it in fit.entries.items() if it))
    with np.errstate(all="ignore"):
        return join(
            [calls.responses("predict", piece, rng) for piece in calls.pieces(take(fitted.p, chosen))]
        )


def _heading(statistic: str, response: str, y: Params) -> str:
    return statistic if len(y) == 1 else f"{response}_{statistic}"


def _choose(fit: Fit, n: int, best: bool) -> Array:
    if n > fit.count and fit.free:
        raise InputError(
            f"{n:,} draws were asked for, but {describe(fit.labels) or 'the fit'} has {fit.count:,}."
        )
    if not (best and fit.scores):
        return np.resize(spaced(fit.count, n), n)
    badness = fit.scores["discrepancy"] if "discrepancy" in fit.scores else -fit.scores["log_density"]
    return np.argsort(badness, kind="stable")[:n]


def _targets(
    results: Results, source: Source | None, tell: Callable[[str], None]
) -> Iterator[tuple[Fit, Fitted, Data, Mapping[str, Any]]]:
    """Each fit that has rows to predict, with the model's data for them and the columns to show."""
    usable = [fit for fit in results.fits if fit.count and fit.status != "failed"]
    for variant in dict.fromkeys(fit.variant for fit in usable):
        fits = [fit for fit in usable if fit.variant == variant]
        if source is None:
            for fit in fits:
                fitted = results.fitted(fit)
                yield fit, fitted, _prepared(fitted, Table(fit.table)), fit.table
            continue
        fitted_by = Selection(**results.manifest["variants"][variant]["data"])
        selection = fitted_by.replace(keep=[], average=[], sheet=None, encoding=None)
        model = results.model(variant).replace(**fits[0].resolved)
        dataset = read(source, selection, model.table_columns(), fill=model.responses())
        for note in dataset.notes:
            tell(note)
        cells = {str(header): column.to_numpy(object) for header, column in dataset.cells.items()}
        names = list(dataset.groups[0].labels)
        owners: dict[tuple[str, ...], list[Fit]] = {}
        for fit in fits:
            owners.setdefault(tuple(fit.labels[column_name(name)].casefold() for name in names), []).append(
                fit
            )
        for group in dataset.groups:
            matched = owners.get(tuple(value.casefold() for value in group.labels.values()), [])
            exact = [
                fit
                for fit in matched
                if all(fit.labels[column_name(k)] == x for k, x in group.labels.items())
            ]
            if not matched:
                raise InputError(f"this run has no draws for {describe(group.labels)}.")
            for fit in exact or matched:
                fitted = results.fitted(fit)
                yield (
                    fit,
                    fitted,
                    _prepared(fitted, group.table),
                    {k: x[group.rows] for k, x in cells.items()},
                )


def _prepared(fitted: Fitted, table: Table) -> Data:
    return guarded(fitted.model.prepare_prediction, table, fitted.data)
