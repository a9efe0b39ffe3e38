"""What a comparison needs of one fit: its scored rows, its predictive mean's RMSE on them, and LOO."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, batch_size, spaced, take
from anysampler.core.calls import guarded
from anysampler.core.errors import InputError
from anysampler.core.sampler import Draws, Sampler
from anysampler.core.table_problem import TableProblem
from anysampler.fitting.fit import IN_SAMPLE, Fit
from anysampler.fitting.loo import with_ceiling, with_loo
from anysampler.fitting.loop import TRUSTED

_FOLDS = 10


def with_scores(
    fit: Fit, problem: TableProblem, sampler: Sampler, draws: Draws | None, metric: str, rng: Rng
) -> Fit:
    """`metric` is the study's, which holds for any fit that used a likelihood."""
    if draws is None or fit.status == "failed":
        return fit
    try:
        fit = replace(fit, **_in_sample(problem, problem.space.complete(draws.values), rng))
    except InputError as error:
        return fit.failing(str(error))
    if draws.scored is not None:
        digest = hashlib.sha256((draws.scored + 0.0).tobytes()).hexdigest()[:16]
        fit = replace(fit, scored_rows=f"{fit.scored_rows} {digest}")
    elif sampler.needs == "simulator" and fit.log_evidence is None:
        return replace(fit, metric=IN_SAMPLE)
    fit = replace(fit, metric=metric)
    if fit.status in TRUSTED:
        return with_loo(fit, problem, sampler, draws, rng)
    return with_ceiling(fit, problem, sampler, draws) if metric == "elpd_loo" else fit


def _in_sample(problem: TableProblem, p: Params, rng: Rng) -> dict[str, Any]:
    scored = guarded(problem.model.scored, problem.data)
    observed = {
        name: np.where(True if scored is None else scored, y[0], np.nan)
        for name, y in problem.responses.items()
    }
    content = observed or problem.table
    digest = hashlib.sha256(b"".join(content[name].tobytes() for name in sorted(content))).hexdigest()[:16]
    if not observed or not problem.model.defines("simulate"):
        return {"scored_rows": digest}
    each = int(np.clip(1_000_000 // problem.table.rows, 10, 100))
    folds = (
        np.array_split(spaced(batch_size(p), _FOLDS * each), _FOLDS)
        if batch_size(p) >= _FOLDS
        else [np.arange(batch_size(p))] * _FOLDS
    )
    errors = np.array([_errors(problem, take(p, np.resize(fold, each)), observed, rng) for fold in folds])
    # The jackknife: the RMSE again with each fold left out.
    partial = np.sqrt(np.mean(((errors.sum(axis=0) - errors) / (_FOLDS - 1)) ** 2, axis=1))
    return {
        "scored_rows": digest,
        "predictive_error": float(np.fmin(np.sqrt(np.mean(errors.mean(axis=0) ** 2)), np.inf)),
        "predictive_noise": float(np.nan_to_num(np.sqrt((_FOLDS - 1) * partial.var()), posinf=0)),
    }


def _errors(problem: TableProblem, p: Params, observed: Params, rng: Rng) -> Array:
    """The mean simulation less the response. Several responses are each measured against their own spread."""
    totals = {name: np.zeros(len(y)) for name, y in observed.items()}
    for piece in problem.calls.pieces(p):
        for name, y in problem.simulate(piece, rng).items():
            totals[name] += y.sum(axis=0)
    units = {name: (np.nanstd(y) or 1.0) if len(observed) > 1 else 1.0 for name, y in observed.items()}
    return np.concatenate(
        [((totals[name] / batch_size(p) - y) / units[name])[~np.isnan(y)] for name, y in observed.items()]
    )
