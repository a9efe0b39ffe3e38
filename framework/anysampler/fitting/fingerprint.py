"""Recognises a model by what it computes, which no hash of its code can do.

A fingerprint holds a few points, and a sketch of what each of the model's methods gave there with a fixed
seed. The points are stored, so comparing does not depend on how a prior draws or how a sampler moves.
"""

import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, batch_size, spaced, take
from anysampler.core.calls import Calls
from anysampler.core.errors import InputError, blaming
from anysampler.core.prior import Prior, PriorSpec
from anysampler.core.sampler import Sampler
from anysampler.core.table_problem import TableProblem

Fingerprint: TypeAlias = dict[str, dict[str, Any]]
"""For each place: its `points`, the `count` of them that all but the priors were read at, and the `values` by
reading and column. A reading that raised has none."""
Reading: TypeAlias = Callable[[Params, Rng], Mapping[str, Any]]

_PRIORS = "priors"
_PRIOR_POINTS, _BATCHED_POINTS, _COSTLY_POINTS, _ENTRIES_KEPT = 64, 24, 4, 8
# Rounding differs between machines by far less than the nudge, and a model that has changed by far more.
_TOLERANCE, _NUDGE = 1e-8, 1e-14
_WOBBLE_MARGIN = 10
_OUTPUTS = ("log_likelihood", "simulate", "predict", "derived", "latents", "prediction_table", "tables")


def fingerprint(problem: TableProblem, sampler: Sampler, near: Params | None, finished: bool) -> Fingerprint:
    """At draws from the priors, and at some of `near`: the posterior, or where the sampler has got to."""
    space = problem.space
    places = {"prior": space.sample(np.random.default_rng(0), _PRIOR_POINTS)}
    if near:
        places["posterior" if finished else "latest"] = _spanning(near, [it.name for it in space.free])
    return {place: _taken(problem, sampler, place, points) for place, points in places.items()}


def prior_fingerprint(problem: TableProblem, sampler: Sampler) -> Fingerprint:
    """For work that simulates from the priors, and so runs every method there."""
    points = problem.space.sample(np.random.default_rng(0), 2 * _COSTLY_POINTS)
    everything = {"posterior": _taken(problem, sampler, "posterior", points)}
    return fingerprint(problem, sampler, None, finished=False) | everything


def change_in_fit(stored: Fingerprint, problem: TableProblem, sampler: Sampler) -> str | None:
    """What now differs, of all that went into a fit and its outputs. None if nothing does."""
    readings = _fit_readings(problem)
    for place, record in stored.items():
        names = _names(problem, sampler, place)
        for name in sorted(record["values"].keys() ^ set(names)):
            return f"`{name}`"
        if change := _change(record, readings, names, whole=True):
            return change
    return None


def change_in_model(stored: Fingerprint, calls: Calls, priors: Mapping[str, PriorSpec]) -> str | None:
    """What now differs, of the model's methods and these priors. It may have gained methods and outputs."""
    readings = _model_readings(calls, priors)
    for record in stored.values():
        values = {name: it for name, it in record["values"].items() if name in readings and it}
        if _PRIORS in values:
            values[_PRIORS] = {name: it for name, it in values[_PRIORS].items() if name in priors}
        if change := _change({**record, "values": values}, readings, values, whole=False):
            return change
    return None


def log_priors(priors: Mapping[str, PriorSpec], p: Params) -> Params:
    return {
        name: (spec if isinstance(spec, Prior) else spec(p)).log_density(p[name])
        for name, spec in priors.items()
    }


def _spanning(p: Params, free: list[str]) -> Params:
    """A few draws, and those at both ends of the first few parameters."""
    ends = [end(p[name][:, 0]) for name in free[:_COSTLY_POINTS] for end in (np.argmin, np.argmax)]
    return take(p, np.unique([*spaced(batch_size(p), _COSTLY_POINTS), *ends]))


def _names(problem: TableProblem, sampler: Sampler, place: str) -> list[str]:
    """Away from the posterior, only what the sampler runs there anyway: the rest may never return."""
    model, simulating = problem.model, sampler.needs == "simulator"
    names = [_PRIORS, *(["simulate", "summaries", "discrepancy"] if simulating else ["log_likelihood"])]
    if place != "prior" and sampler.markov:
        # A search for starts can cost more than a slice of a fit, and a fit that has begun is past it.
        hooks = ["updates", "initial"] if place == "posterior" else ["updates"]
        names += [name for name in hooks if model.defines(name)]
    if place == "posterior":
        names += [name for name in (*_OUTPUTS, "terms", "scored", "labels") if model.defines(name)]
    barred = ["log_likelihood", "terms"] if problem.lacks("likelihood") else []
    return [name for name in dict.fromkeys(names) if name not in barred]


def _model_readings(calls: Calls, priors: Mapping[str, PriorSpec]) -> dict[str, Reading]:
    model, data = calls.model, calls.data
    return {
        _PRIORS: lambda p, rng: log_priors(priors, p),
        "log_likelihood": lambda p, rng: {"": calls.log_likelihood(p)},
        "simulate": partial(calls.responses, "simulate"),
        "summaries": lambda p, rng: {"": calls.summaries(calls.responses("simulate", p, rng))},
        "predict": partial(calls.responses, "predict"),
        "derived": lambda p, rng: calls.quantities(model.derived, p, data),
        "prediction_table": lambda p, rng: _columns(model.prediction_table(p, data)),
    }


def _fit_readings(problem: TableProblem) -> dict[str, Reading]:
    model, data, calls = problem.model, problem.data, problem.calls

    def discrepancy(p: Params, rng: Rng) -> Params:
        summaries = problem.summaries(p, rng)
        return {"observed": problem.observed, "": problem.distance(summaries, problem.weights(summaries))}

    def updates(p: Params, rng: Rng) -> Params:
        for update, free in problem.updates:
            p = p | update.step(p, free, rng)
        return {name: p[name] for name in problem.space.parameters}

    def tables(p: Params, rng: Rng) -> Params:
        found = model.tables(p, data, rng).items()
        return {f"{name}.{key}": x for name, table in found for key, x in _columns(table).items()}

    return _model_readings(calls, {it.name: it.spec for it in problem.space.free}) | {
        "discrepancy": discrepancy,
        "updates": updates,
        "initial": lambda p, rng: model.initial(data, rng, 1),
        "latents": lambda p, rng: calls.quantities(model.latents, p, data, rng=rng),
        "tables": tables,
        "terms": lambda p, rng: {"": calls.terms(model.terms, p)},
        "scored": lambda p, rng: {"": model.scored(data)},
        "labels": lambda p, rng: {name: list(map(str, it)) for name, it in model.labels(data).items()},
    }


def _columns(table: Any) -> Params:
    return {} if table is None else {str(key): np.asarray(table[key]) for key in table}


def _taken(problem: TableProblem, sampler: Sampler, place: str, points: Params) -> dict[str, Any]:
    readings = _fit_readings(problem)
    most = _BATCHED_POINTS if problem.model.batched else _COSTLY_POINTS
    count = most if place == "prior" else batch_size(points)
    values = {name: _read(readings, name, count, points) for name in _names(problem, sampler, place)}
    return {"points": points, "count": count, "values": values}


def _read(readings: Mapping[str, Reading], name: str, count: int, points: Params) -> Params:
    count = batch_size(points) if name == _PRIORS else count
    p = {key: x[:count].copy() for key, x in points.items()}
    try:
        with blaming(name), np.errstate(all="ignore"):
            found = readings[name](p, np.random.default_rng(0))
            return {key: _sketch(np.asarray(x), count) for key, x in found.items()}
    except InputError:
        return {}


def _sketch(x: Array, points: int) -> Array:
    """A row for each point: some entries, sums over them all, and last their typical size."""
    if x.dtype.kind not in "biuf":
        return np.array([[zlib.crc32("\0".join(map(str, x.ravel().tolist())).encode()), 0.0]])
    x = x.reshape(points if x.shape[:1] == (points,) else 1, -1).astype(float)
    size = x.shape[1]
    if size <= 1:
        return np.column_stack([x, np.zeros(len(x))])
    finite = np.isfinite(x)
    known, weights = np.where(finite, x, 0), (2 + np.cos(np.arange(size))) / size
    sums = [known @ weights, finite @ weights, np.abs(known) @ weights]
    return np.column_stack([x[:, :: -(-size // _ENTRIES_KEPT)], *sums])


def _change(
    record: Mapping[str, Any],
    readings: Mapping[str, Reading],
    names: Iterable[str],
    whole: bool,
) -> str | None:
    for name in names:
        read, stored = partial(_read, readings, name, record["count"]), record["values"][name]
        now = read(record["points"])
        for key in [*stored, *(now.keys() - stored.keys() if whole else ())]:
            if key not in now or key not in stored or now[key].shape != stored[key].shape:
                return _described(name, key, now)
            if _apart(stored[key], now[key], name):
                wobble = _wobble(read, record["points"], name, key, now[key])
                if wobble is not None and _apart(stored[key], now[key], name, wobble):
                    return _described(name, key, now)
    return None


def _described(name: str, key: str, now: Collection[str]) -> str:
    if name == _PRIORS:
        return f"the prior of {key!r}" if now else "`priors`"
    return "the discrepancy" if name == "discrepancy" else f"`{name}`"


def _apart(first: Array, second: Array, name: str, wobble: Array | float = 0.0) -> bool:
    # A log density has no units, and may be 0 but for rounding.
    size = 1.0 if name in (_PRIORS, "log_likelihood") else np.nan_to_num(first[:, -1:])
    with np.errstate(all="ignore"):
        return not np.isclose(second, first, _TOLERANCE, _TOLERANCE * size + wobble, equal_nan=True).all()


def _wobble(
    read: Callable[[Params], Params], points: Params, name: str, key: str, now: Array
) -> Array | None:
    """How far rounding could move each value, as in a chaotic model. None if they ignore the seed."""
    moves = np.zeros(now.shape)
    for nudge in () if name == _PRIORS else _NUDGE * np.array([0, 1, -1, 10, -10, 100, -100, 1e3, -1e3]):
        with np.errstate(all="ignore"):
            moved = {it: np.where(x % 1, x * (1 + nudge), x).astype(x.dtype) for it, x in points.items()}
            again = read(moved).get(key, now)
            if again.shape == now.shape:
                if not nudge and _apart(now, again, name):
                    return None
                moves = np.maximum(moves, np.nan_to_num(np.abs(again - now), posinf=0))
    return _WOBBLE_MARGIN * np.maximum.accumulate(moves, axis=1)
