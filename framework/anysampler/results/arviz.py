"""Fits as ArviZ takes them, with their log likelihood, predictions and data.

A study's parameters gain a dimension for its groups. Its rows lie end to end, each with its group as a
coordinate, since the groups' posteriors are independent and so are the posterior of all the rows together.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from pandas import Index
from xarray import Dataset, concat

from anysampler.core import limits
from anysampler.core.arrays import Array, Rng, spaced, take
from anysampler.core.calls import Calls, guarded
from anysampler.core.errors import InputError, refusing_exit
from anysampler.core.table import Table
from anysampler.fitting.fit import Fit
from anysampler.results import netcdf
from anysampler.results.fit_set import FitSet
from anysampler.results.labels import natural
from anysampler.results.predict import predictions

_DRAWS = ("chain", "draw")
_FEWEST_IN_TAIL, _NUDGE = 5, 1e-9


@refusing_exit()
def arviz_groups(
    results: FitSet, log_likelihood: bool, predictive: bool, draws: int | None
) -> dict[str, Dataset]:
    fits = _alike(_of_one_variant(results), draws)
    parts = [{name: Dataset(it) for name, it in netcdf.groups([fit]).items()} for fit in fits]
    if log_likelihood or predictive:
        results.require_same_models()
        size = sum(fit.count * Table(fit.table).rows for fit in fits if predictive or not fit.people)
        limits.require_at_most(limits.STORED_VALUES, size, "draws times rows", "Ask for fewer `draws`.")
    for at, (fit, part) in enumerate(zip(fits, parts, strict=True)):
        if log_likelihood:
            part["log_likelihood"] = _marginal(fit) if fit.people else _log_likelihood(results, fit)
        if predictive:
            part |= _predictive(results, fit, np.random.default_rng([results.manifest["seed"], at]))
    return parts[0] if len(results.fits) == 1 else _joined(results, fits, parts)


def _of_one_variant(results: FitSet) -> list[Fit]:
    fits = [fit for fit in results.fits if fit.draws]
    if not fits:
        raise InputError(f"no fit has draws. {results.fits[0].message}".strip())
    if len({fit.variant for fit in results.fits}) > 1:
        example = {key: fits[0].labels[key] for key in results.manifest["sweep"]}
        raise InputError(f"ArviZ takes one variant at a time. Choose one, as in .select({example}).")
    return fits


def _alike(fits: list[Fit], draws: int | None) -> list[Fit]:
    """Thinned evenly to the same number of chains and of draws."""
    if draws is not None and draws < 1:
        raise InputError(f"draws = {draws}: it must be 1 or more.")
    chains, each = min(fit.chains for fit in fits), min(fit.count // fit.chains for fit in fits)
    each = min(each, max(draws // chains, 1)) if draws else each
    thinned = []
    for fit in fits:
        length = fit.count // fit.chains
        kept = (spaced(length, each) + length * np.arange(chains)[:, None]).ravel()
        fit = replace(fit, chains=chains, draws=take(fit.draws, kept), scores=take(fit.scores, kept))
        thinned.append(replace(fit, terms=None if fit.terms is None else fit.terms[kept]))
    return thinned


def _answered(fit: Fit, responses: list[str]) -> Array:
    filled = [np.isfinite(fit.table[name].astype(float)) for name in responses]
    return np.any(filled, axis=0) if filled else np.ones(Table(fit.table).rows, bool)


def _by_draw(fit: Fit, variables: dict[str, Array], dimension: str, positions: Array) -> Dataset:
    shape = (fit.chains, fit.count // fit.chains)
    coordinates = {**dict(zip(_DRAWS, map(np.arange, shape), strict=True)), dimension: positions}
    return Dataset(
        {_plain(name): ((*_DRAWS, dimension), x.reshape(*shape, -1)) for name, x in variables.items()},
        coordinates,
    )


def _plain(name: str) -> str:
    """A variable cannot share a dimension's name."""
    return name.replace("/", "_") + "_" * (name in (*_DRAWS, "row", "unit"))


def _marginal(fit: Fit) -> Dataset:
    """Each person's, with their own values integrated out, so that ArviZ's `loo` leaves out a person."""
    if fit.terms is None:
        raise InputError(
            "a population's `log_likelihood` needs each person's own values integrated out, which this fit's "
            "sampler did not do. Fit it with the sampler `population`."
        )
    terms = _by_draw(fit, {"marginal": _untied(fit.terms.copy())}, "unit", np.arange(len(fit.people)))
    return terms.assign_coords({netcdf.people_dimension(fit): ("unit", np.array(fit.people))})


def _log_likelihood(results: FitSet, fit: Fit) -> Dataset:
    fitted, rows = results.posterior(fit), Table(fit.table).rows
    model, responses = fitted.model, fitted.model.responses()
    if cause := model.lacks("likelihood", fit.fixed):
        raise InputError(f"{cause}.")
    calls = Calls(model, fitted.data, rows, frozenset(name for name, it in fit.entries.items() if it))
    with np.errstate(all="ignore"):
        terms = np.concatenate([calls.terms(model.terms, piece) for piece in calls.pieces(fitted.p)])
    if terms.shape[1] == 1 < rows:
        raise InputError(
            f"the `log_likelihood` of {type(model).__name__} gives one number for each draw. Return a term "
            "for each row, as (batch, rows), or add a `terms` method."
        )
    scored = guarded(model.scored, fitted.data)
    counted = _answered(fit, responses) & (True if scored is None else scored)
    if terms.shape[1] == rows and not terms[:, ~counted].any():
        terms = terms[:, counted]
    terms = _untied(terms)
    name = responses[0] if len(responses) == 1 else "data"
    if terms.shape[1] == counted.sum():
        return _by_draw(fit, {name: terms}, "row", np.flatnonzero(counted))
    return _by_draw(fit, {name: terms}, "unit", np.arange(terms.shape[1]))


def _untied(terms: Array) -> Array:
    """A term may be the same in every draw, as a learner's first choice is, and ArviZ 1 then refuses `loo`.

    A nudge far below any Monte Carlo error gives it a tail to fit, whose Pareto k is rightly low.
    """
    tied = np.flatnonzero((terms == terms.min(axis=0)).sum(axis=0) >= _FEWEST_IN_TAIL)
    terms[:, tied] += _NUDGE * np.linspace(-1, 1, len(terms))[:, None]
    return terms


def _predictive(results: FitSet, fit: Fit, rng: Rng) -> dict[str, Dataset]:
    fitted, table = results.posterior(fit), Table(fit.table)
    data = guarded(fitted.model.prepare_prediction, table, fitted.data)
    y = predictions(fit, fitted, data, table.rows, np.arange(fit.count), rng)
    rows = np.flatnonzero(_answered(fit, list(y)))
    observed = {}
    for name in y:
        values, simulated = table[name][rows], y[name][:, rows]
        # ArviZ chooses between its plots for counts and for measurements by the type.
        whole = values.dtype.kind in "bi" and np.isfinite(simulated).all() and not (simulated % 1).any()
        observed[_plain(name)] = ("row", values.astype(int if whole else float))
        y[name] = simulated.astype(int) if whole else np.where(np.isnan(values), np.nan, simulated)
    return {
        "posterior_predictive": _by_draw(fit, y, "row", rows),
        "observed_data": Dataset(observed, {"row": rows}),
    }


def _joined(results: FitSet, fits: list[Fit], parts: list[dict[str, Dataset]]) -> dict[str, Dataset]:
    by = results.manifest["by"]
    taken = {name for part in parts for group in part.values() for name in group.variables}

    def free(name: str) -> str:
        name = name.replace("/", "_")
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    labels = {
        free(name): _typed([fit.labels[name] for fit in fits]) for name in by + results.manifest["keep"]
    }
    dimension = next(iter(labels)) if len(by) == 1 else free("group")
    if len(by) > 1:
        labels[dimension] = np.array([", ".join(fit.labels[name] for name in by) for fit in fits])
    labels[free("status")] = np.array([fit.status for fit in fits])
    starts = np.cumsum([0, *(Table(fit.table).rows for fit in fits)])
    joined = {}
    for name in parts[0]:
        groups = [part[name] for part in parts]
        if name in ("posterior", "sample_stats"):
            whole = concat(groups, Index(labels[dimension], name=dimension), data_vars="all", join="outer")
            whole = whole.transpose(*_DRAWS, dimension, ...)
            joined[name] = whole.assign_coords({key: (dimension, x) for key, x in labels.items()})
        else:
            joined[name] = _end_to_end(groups, starts, labels)
    return joined


def _end_to_end(groups: list[Dataset], starts: Array, labels: dict[str, Array]) -> Dataset:
    along = "row" if all("row" in it.dims for it in groups) else "unit"
    groups = [it if along in it.dims else it.rename(row=along) for it in groups]
    counts = [it.sizes[along] for it in groups]
    rows = np.concatenate([it[along].values for it in groups]) + starts[:-1].repeat(counts)
    coordinates: dict[str, Any] = {key: (along, x.repeat(counts)) for key, x in labels.items()}
    coordinates[along] = rows if along == "row" else np.arange(len(rows))
    return concat(groups, along, data_vars="all", join="exact").assign_coords(coordinates)


def _typed(texts: list[str]) -> Array:
    values = {} if "" in texts else natural(texts)
    return np.array([values.get(it, it) for it in texts])
