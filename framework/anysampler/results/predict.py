"""Posterior predictions, for the rows that were fitted or for new ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Data, Params, Rng, join, spaced, take
from anysampler.core.calls import Calls, guarded
from anysampler.core.errors import InputError, refusing_exit
from anysampler.core.outputs import Posterior
from anysampler.core.table import Column, Table
from anysampler.fitting.fit import Fit, as_columns
from anysampler.fitting.summary import INTERVAL
from anysampler.planning.plan import column_name, describe
from anysampler.population.model import Hierarchy, one_person
from anysampler.population.new_rows import places
from anysampler.results.fit_set import rows_of, stack
from anysampler.results.run import Run
from anysampler.results.statuses import with_status
from anysampler.tables import Dataset, Selection, Source, header_key, label_key, read

if TYPE_CHECKING:
    from pandas import DataFrame

Target: TypeAlias = tuple[Fit, Posterior, Data, Mapping[str, Any]]
"""A fit, the model's data for the rows to predict, and the columns to show beside the predictions."""

_FEWEST_DRAWS, _MOST_DRAWS = 200, 2000


@refusing_exit()
def predict(
    results: Run, source: Source | None, draws: int | None, best: bool
) -> tuple[DataFrame, Dataset | None]:
    """The rows with their predictive mean, median and central 95% interval, or one row for each draw.

    Also gives what was read from `source`.
    """
    if draws is not None and draws < 1:
        raise InputError(f"draws = {draws}: it must be 1 or more.")
    usable = [fit for fit in results.fits if fit.count]
    if not usable:
        raise InputError("no fit of this run has draws to predict from.")
    results.require_same_models()
    statuses: list[str] = []
    parts: list[tuple[Mapping[str, str], Params]] = []
    dataset, size, asked = None, 0, draws or int(best)
    for _, members in groupby(usable, attrgetter("variant")):
        fits = list(members)
        dataset = None if source is None else _read_new(results, fits[0], source)
        for target in _new_rows(results, fits, dataset) if dataset else _own_rows(results, fits):
            size += len(next(iter(target[3].values()))) * max(asked, 1)
            limits.require_at_most(
                limits.PREDICTED_VALUES, size, "rows of predictions", "Ask for fewer draws."
            )
            rng = np.random.default_rng([results.manifest["seed"], len(parts)])
            parts.append((target[0].labels, _columns(*target, asked, best, rng)))
            statuses += [target[0].status] * rows_of(parts[-1][1])
    return with_status(stack(parts), statuses), dataset


def _columns(
    fit: Fit, fitted: Posterior, data: Data, shown: Mapping[str, Any], draws: int, best: bool, rng: Rng
) -> Params:
    chosen = _choose(fit, draws, best) if draws else np.arange(fit.count)
    own = guarded(fitted.model.prediction_table, take(fitted.p, chosen), data)
    if own is not None:
        return as_columns("predictions", own)
    rows = len(next(iter(shown.values())))
    shown = {key: np.tile(values, max(draws, 1)) for key, values in shown.items() if key not in fit.labels}
    if draws:
        y = predictions(fit, fitted, data, rows, chosen, rng)
        added = {"draw": (chosen + 1).repeat(rows)}
        added |= {_heading("prediction", name, y): values.ravel() for name, values in y.items()}
    else:
        added = intervals(fit, fitted, data, rows, rng)
    return {f"{key}_" if key in added else key: x for key, x in shown.items()} | added


def intervals(fit: Fit, fitted: Posterior, data: Data, rows: int, rng: Rng) -> Params:
    """Columns `mean`, `median`, `low` and `high`, prefixed by the response if there are several."""
    n = int(np.clip(limits.PREDICTED_VALUES // rows, _FEWEST_DRAWS, _MOST_DRAWS))
    y = predictions(fit, fitted, data, rows, np.resize(spaced(fit.count, n), n), rng)
    columns: Params = {}
    for name, values in y.items():
        with np.errstate(all="ignore"):
            median, low, high = np.quantile(values, [0.5, (1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)
            statistics = {"mean": values.mean(axis=0), "median": median, "low": low, "high": high}
        columns |= {_heading(statistic, name, y): x for statistic, x in statistics.items()}
    return columns


def predictions(fit: Fit, fitted: Posterior, data: Data, rows: int, chosen: Array, rng: Rng) -> Params:
    """``(draws, rows)`` for each response column."""
    if not (fitted.model.defines("predict") or fitted.model.defines("simulate")):
        raise InputError(f"{type(one_person(fitted.model)).__name__} has no `simulate` or `predict` method.")
    calls = Calls(fitted.model, data, rows, frozenset(name for name, it in fit.entries.items() if it))
    if isinstance(fitted.model, Hierarchy):
        calls.batch = len(chosen)  # Each person takes them in pieces that suit their own rows.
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
    if not (best and fit.scores.keys() & {"discrepancy", "log_density"}):
        return np.resize(spaced(fit.count, n), n)
    badness = fit.scores["discrepancy"] if "discrepancy" in fit.scores else -fit.scores["log_density"]
    return np.argsort(badness, kind="stable")[:n]


def _own_rows(results: Run, fits: list[Fit]) -> Iterator[Target]:
    for fit in fits:
        found = results.original(fit)
        others = found[0].others(found[1]) if found else {}
        taken = set(map(header_key, fit.table))
        others = {f"{name}_" if header_key(name) in taken else name: x for name, x in others.items()}
        labels = {header_key(name.removesuffix("_label")) for name in fit.labels}
        others = {name: x for name, x in others.items() if header_key(name) not in labels}
        yield _target(results, fit, Table(fit.table), fit.table | others)


def _new_rows(results: Run, fits: list[Fit], dataset: Dataset) -> Iterator[Target]:
    """Each group of new rows goes to the fits with its labels; rows without labels go to every fit."""
    cells = {str(header): column.to_numpy() for header, column in dataset.with_numbers(dataset.cells).items()}
    match_case = results.manifest["variants"][fits[0].variant]["data"]["match_case"]
    names = [column_name(name) for name in dataset.groups[0].labels]
    owners: dict[tuple[str, ...], list[Fit]] = {}
    for fit in fits:
        owners.setdefault(tuple(label_key(fit.labels[name], match_case) for name in names), []).append(fit)
    for group in dataset.groups:
        key = tuple(label_key(value, match_case) for value in group.labels.values())
        if key not in owners:
            raise InputError(f"this run has no draws for {describe(group.labels)}.")
        shown = {header: column[group.rows] for header, column in cells.items()}
        for fit in owners[key]:
            if isinstance(model := results.model(fit.variant), Hierarchy):
                table = _respelt(group.table, fit, [model.over, *model.covariates()], match_case)
                _, fitted, data, _ = _target(results, fit, table, shown)
                new = places(table, model.over, fitted.data["everyone"]) < 0
                yield fit, fitted, data, shown | {f"new_{model.over}": new}
            else:
                yield _target(results, fit, group.table, shown)


def _respelt(table: Table, fit: Fit, names: list[str], match_case: bool | None) -> Table:
    """With the labels in these columns spelt as the fit has them."""
    for name in (it for it in names if it in table and table[it].dtype.kind == "U"):
        known = {label_key(it, match_case): it for it in set(fit.table[name].tolist())}
        labels, index = np.unique(table[name], return_inverse=True)
        spellings = [known.get(label_key(it, match_case), it) for it in labels.tolist()]
        table = table.having({name: np.array(spellings)[index]})
    return table


def _read_new(results: Run, fit: Fit, source: Source) -> Dataset:
    """As the fitted table was read, but whole."""
    fitted_by = Selection(**results.manifest["variants"][fit.variant]["data"] | {"where": {}})
    selection = fitted_by.replace(keep=[], average=[], sheet=None)
    model = results.models.of(fit)
    columns = model.table_columns()
    if isinstance(model, Hierarchy):
        steady = results.posterior(fit).data["everyone"].design.steady
        for name in columns.keys() - model.one.table_columns().keys():
            kind = str if fit.table[name].dtype.kind == "U" else float
            columns[name] = Column(kind, optional=name in (model.over, *steady))
    dataset = read(source, selection, columns, fill=model.responses(), lenient=True)
    if isinstance(model, Hierarchy) and model.over not in dataset.sources:
        dataset.notes.append(f"With no column {model.over!r}, the rows are those of someone new.")
    return dataset


def _target(results: Run, fit: Fit, table: Table, shown: Mapping[str, Any]) -> Target:
    fitted = results.posterior(fit)
    return fit, fitted, guarded(fitted.model.prepare_prediction, table, fitted.data), shown
