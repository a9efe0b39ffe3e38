"""A finished fit, as plain data."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, batch_size, join, spaced, take
from anysampler.core.calls import guarded
from anysampler.core.errors import InputError, ModelError
from anysampler.core.prior import entries_of
from anysampler.core.table_problem import TableProblem
from anysampler.fitting.fingerprint import Fingerprint
from anysampler.fitting.loop import Sampled, Status
from anysampler.fitting.summary import summarise

IN_SAMPLE = "predictive_rmse"
"""The metric of a fit that used no likelihood."""
STORED_EXTRAS = 20_000_000
"""Past this many values, derived and latent quantities are summarised from fewer draws and not stored."""
_FEWEST_FOR_SUMMARY = 400
_PRIOR_DRAWS, _MOST_PRIOR_ENTRIES = 400, 200


@dataclass(frozen=True)
class Fit:
    labels: dict[str, str]
    variant: int
    status: Status
    message: str
    evaluations: int = 0
    seconds: float = 0.0
    tolerance: float | None = None
    log_evidence: float | None = None
    log_evidence_se: float | None = None

    chains: int = 1
    draws: Params = field(default_factory=dict)
    """Free parameters, then derived and latent quantities, as ``(draws, size)``, chain after chain."""
    free: list[str] = field(default_factory=list)
    personal: list[str] = field(default_factory=list)
    """In a population, those of `free` that hold a value for each person."""
    entries: dict[str, list[str] | None] = field(default_factory=dict)
    """The labels of each vector, and None for each scalar."""
    axes: dict[str, list[list[str]]] = field(default_factory=dict)
    """The labels of the rows and of the columns of each matrix."""
    scores: Params = field(default_factory=dict)
    """Each draw's `log_density` or `discrepancy`, and the sampler's other statistics."""
    terms: Array | None = None
    """Each unit's log likelihood in each draw, if the sampler gave them."""
    history: Params = field(default_factory=dict)
    summary: Params = field(default_factory=dict)
    tables: dict[str, Params] = field(default_factory=dict)

    table: Params = field(default_factory=dict)
    resolved: dict[str, Any] | None = field(default_factory=dict)
    """The model's options that it derived from the table; None if they must be derived again."""
    fixed: Params = field(default_factory=dict)
    priors: dict[str, str] = field(default_factory=dict)
    prior_draws: Params = field(default_factory=dict)
    """Evenly spaced quantiles of each entry's prior."""
    scored_rows: str = ""
    """A hash of the responses that the fit was scored on."""
    predictive_error: float | None = None
    predictive_noise: float = 0.0
    """The Monte Carlo standard error of that."""
    metric: str = ""
    """What is to rank it against its rivals."""
    free_numbers: int = 0
    elpd: Array | None = None
    """Each unit's log predictive density, given all the others."""
    elpd_noise: float = 0.0
    """The Monte Carlo standard error of their sum."""
    pareto_k: float | None = None
    """The largest, before any refits."""
    loo_refits: int = 0
    loo_doubt: str = ""
    """Why `elpd` is missing, or not to be trusted."""
    elpd_ceiling: Array | None = None
    """Where there is no trusted `elpd`, the most that each unit's could be. It is no estimate."""
    fingerprint: Fingerprint = field(default_factory=dict)

    def failing(self, message: str) -> "Fit":
        """This fit as a failure, which keeps nothing that could be taken for an estimate."""
        cost = self.evaluations, self.seconds
        return Fit(self.labels, self.variant, "failed", message, *cost, table=self.table, priors=self.priors)

    @property
    def count(self) -> int:
        return batch_size(self.draws) if self.draws else int(bool(self.fixed) and self.status == "ok")

    @property
    def people(self) -> list[str]:
        """Empty unless it is a population."""
        return next((self.entries[name] or [] for name in self.personal), [])

    def labels_of(self, name: str) -> list[list[str]]:
        """A list for each of a quantity's axes: none for a scalar."""
        return self.axes.get(name) or ([entries] if (entries := self.entries[name]) else [])

    def params(self) -> Params:
        """The draws of every parameter, fixed ones too, as a model expects them."""
        constants = {name: value.repeat(self.count, axis=0) for name, value in self.fixed.items()}
        return {name: self.draws[name] for name in self.free} | constants


def conclude(fit: Fit, problem: TableProblem, outcome: Sampled, rng: Rng) -> Fit:
    """Fill in a fit from the run loop's outcome. A fault in the model's outputs fails it."""
    space, draws = problem.space, outcome.draws
    fit = replace(
        fit,
        status=outcome.status,
        message=outcome.message,
        evaluations=outcome.evaluations,
        seconds=outcome.seconds,
        table=dict(problem.table),
        fixed=space.fixed,
        priors={it.name: _describe(it.spec, it.parents) for it in space.free},
    )
    if fit.status == "failed":
        return fit.failing(fit.message)
    if draws is None:
        return fit
    p = space.complete(draws.values)
    values = {it.name: p[it.name] for it in space.free}
    entries = {name: it.example.entries for name, it in space.parameters.items()}
    markov = draws.chains > 1 and draws.ess is None
    ess = None if markov else np.inf if draws.ess is None else draws.ess
    scores = {"log_density": draws.log_density, "discrepancy": draws.discrepancy, **draws.statistics}
    hyper = problem.hyper
    from_prior = hyper.sample(rng, 10 * _PRIOR_DRAWS) if hyper.dimension <= _MOST_PRIOR_ENTRIES else {}
    fit = replace(
        fit,
        tolerance=draws.tolerance,
        log_evidence=draws.log_evidence,
        log_evidence_se=draws.log_evidence_se,
        axes={it.name: it.example.axes for it in space.free if it.example.axes},
        chains=draws.chains,
        draws=values,
        free=list(values),
        personal=[name for name in values if name not in hyper.parameters],
        free_numbers=sum(min(it.example.size, it.example.dimension) for it in space.free),
        entries=entries,
        scores={name: x for name, x in scores.items() if x is not None},
        terms=draws.terms if draws.terms is not None and len(draws.terms) == batch_size(p) else None,
        history=draws.history,
        summary=summarise(values, entries, draws.chains, ess),
        prior_draws={name: np.sort(x, axis=0)[5::10] for name, x in from_prior.items() if name in values},
    )
    try:
        fit = _with_extras(fit, problem, p, ess, rng)
        tables = problem.tables(p, fit.summary, draws.lone, rng)
        fit = replace(fit, tables={name: as_columns(name, table) for name, table in tables.items()})
        remark = guarded(problem.model.remark, p, problem.data, rng)
        return replace(fit, message=f"{fit.message} {remark}".strip())
    except InputError as error:
        return fit.failing(str(error))


def as_columns(name: str, table: Any) -> Params:
    """A model's table as plain arrays."""
    columns = {str(key): np.asarray(table[key]) for key in table}
    if not name.replace("-", "_").isidentifier() or len({x.shape for x in columns.values()}) > 1:
        raise ModelError(f"the table {name!r} needs a plain name, and columns of one length.")
    for key, x in columns.items():
        if x.dtype.kind == "V" or (x.dtype.kind == "O" and any(map(_has_no_text, x.flat))):
            raise ModelError(f"the column {key!r} of the table {name!r} must hold numbers, text or dates.")
    return {key: x.astype(str) if x.dtype.kind in "OT" else x for key, x in columns.items()}


def _has_no_text(cell: object) -> bool:
    return not isinstance(cell, str) and " at 0x" in str(cell)


def _describe(spec: object, parents: frozenset[str]) -> str:
    return f"depends on {', '.join(sorted(parents))}" if callable(spec) else repr(spec)


def _with_extras(fit: Fit, problem: TableProblem, p: Params, ess: float | None, rng: Rng) -> Fit:
    model, calls = problem.model, problem.calls
    if not (model.defines("derived") or model.defines("latents")):
        return fit

    def extras(piece: Params) -> Params:
        found = calls.quantities(model.derived, piece, problem.data)
        return found | calls.quantities(model.latents, piece, problem.data, rng=rng)

    sizes = {name: x.shape[1] for name, x in extras(take(p, slice(1))).items()}
    labels = dict(guarded(model.labels, problem.data))
    axes = {name: [list(map(str, it)) for it in x] for name, x in labels.items() if len(x) and np.ndim(x[0])}
    labels |= {name: entries_of(it) for name, it in axes.items()}
    entries: dict[str, list[str] | None] = {}
    for name, size in sizes.items():
        if name in p or len(labels.get(name, range(size))) != size:
            raise ModelError(f"{name!r} needs a name that no parameter has, and a label for each entry.")
        entries[name] = (
            list(map(str, labels.get(name, range(1, size + 1)))) if name in labels or size > 1 else None
        )
    each, message = batch_size(p) // fit.chains, fit.message
    affordable = max(_FEWEST_FOR_SUMMARY, STORED_EXTRAS // max(sum(sizes.values()), 1)) // fit.chains
    chosen = (spaced(each, max(affordable, 1)) + each * np.arange(fit.chains)[:, None]).ravel()
    values = _filled(extras, problem, take(p, chosen))
    summary = join([fit.summary, summarise(values, entries, fit.chains, ess)])
    if affordable < each:
        values = {}
        message += f" {', '.join(sizes)}: summarised from {len(chosen):,} draws, and too large to store."
    draws, entries = fit.draws | values, fit.entries | entries
    return replace(
        fit, draws=draws, entries=entries, axes=fit.axes | axes, summary=summary, message=message.strip()
    )


def _filled(evaluate: Callable[[Params], Params], problem: TableProblem, p: Params) -> Params:
    """Evaluate piece by piece into whole arrays, since joining the pieces would double the memory."""
    whole: Params = {}
    at = 0
    for piece in problem.calls.pieces(p):
        for name, x in evaluate(piece).items():
            if name not in whole:
                whole[name] = np.empty((batch_size(p), x.shape[1]), x.dtype)
            whole[name][at : at + len(x)] = x
        at += batch_size(piece)
    return whole
