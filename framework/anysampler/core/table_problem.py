"""A model bound to a table, with its priors, fixed values and discrepancy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from anysampler.core.arrays import Array, Data, Params, Rng, batch_size, join
from anysampler.core.calls import VALUES_A_CALL, Calls, guarded
from anysampler.core.discrepancy import Discrepancy
from anysampler.core.errors import InputError, ModelError
from anysampler.core.model import Model, Need
from anysampler.core.outputs import Columns
from anysampler.core.prior import PriorSpec
from anysampler.core.problem import Problem
from anysampler.core.space import Space
from anysampler.core.table import Table
from anysampler.core.update import Update


class TableProblem(Problem):
    def __init__(
        self, model: Model, table: Table, data: Data, space: Space, discrepancy: Discrepancy
    ) -> None:
        self.model, self.table, self.data, self.discrepancy = model, table, data, discrepancy
        vectors = frozenset(name for name, it in space.parameters.items() if it.example.entries is not None)
        self.calls = Calls(model, data, table.rows, vectors)
        self.initial = partial(guarded, model.initial, data) if model.defines("initial") else None
        self.cheap_draws = model.batched and table.rows <= 1000
        super().__init__(space, lambda p: self.calls.log_likelihood(p))

    @classmethod
    def build(
        cls,
        model: Model,
        table: Table,
        discrepancy: Discrepancy,
        priors: Mapping[str, PriorSpec] = {},
        fixed: Mapping[str, Any] = {},
    ) -> Self:
        """Resolve everything that the model derives from the data."""
        model = guarded(model.resolve, table, fixed)
        data = guarded(model.prepare, table)
        return cls(model, table, data, Space(guarded(model.priors, data), priors, fixed), discrepancy)

    def with_responses(self, y: Params) -> "TableProblem":
        """The same model, priors and design, with one simulation in place of the observed responses."""
        table = self.table.having({name: _like(self.table[name], np.ravel(y[name])) for name in y})
        other = type(self)(
            self.model, table, guarded(self.model.prepare, table), self.space, self.discrepancy
        )
        other.shared = self.shared
        return other

    def miniature(self) -> "TableProblem":
        """The least problem that runs all of the user's code, for checks of that code."""
        return self

    def lacks(self, need: Need) -> str | None:
        cause = self.model.lacks("likelihood" if need == "terms" else need, self.space.fixed)
        if need == "terms" and not cause and self.terms(self.space.probe).shape[1] == 1:
            return "its `log_likelihood` gives one number, not a term for each unit"
        return cause

    def relabelled(self, p: Params) -> Params:
        return super().relabelled(p | guarded(self.model.relabel, self.space.complete(p), self.data))

    def pieces(self, p: Params) -> Sequence[Params]:
        return self.calls.pieces(p)

    def terms(self, p: Params) -> Array:
        parts = [self.calls.terms(self.model.terms, piece)[:, self._units] for piece in self.pieces(p)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @cached_property
    def _units(self) -> Array | slice:
        """A row that is not scored, or has no response, is no unit if its term is only a placeholder."""
        scored = guarded(self.model.scored, self.data)
        unscored = np.zeros(self.table.rows, bool) if scored is None else ~np.asarray(scored, bool)
        if self.responses:
            unscored |= np.all([np.isnan(y[0]) for y in self.responses.values()], axis=0)
        if not unscored.any():
            return slice(None)
        with np.errstate(all="ignore"):
            terms = self.calls.terms(self.model.terms, self.space.probe)
        if terms.shape[1] != self.table.rows:
            return slice(None)
        return np.flatnonzero(~unscored | (np.abs(terms) > 0).any(axis=0))

    def without(self, unit: int) -> Problem | None:
        if not self.model.defines("without"):
            return None
        data = guarded(
            self.model.without, unit if isinstance(self._units, slice) else int(self._units[unit]), self.data
        )
        return TableProblem(self.model, self.table, data, self.space, self.discrepancy)

    def with_likelihood(self, log_likelihood: Callable[[Params], Array]) -> Problem:
        return _Borrowing(self, log_likelihood)

    @cached_property
    def updates(self) -> list[tuple[Update, frozenset[str]]]:  # type: ignore[override]
        usable = ((it, it.movable(self.space)) for it in guarded(self.model.updates, self.data))
        return [(replace(it, step=partial(self.calls.step, it.step)), free) for it, free in usable if free]

    # Outputs

    @cached_property
    def hyper(self) -> Space:
        """The parameters, less any that hold a value for each person of a population."""
        return self.space

    def tables(self, p: Params, summary: Params, lone: Params, rng: Rng) -> Mapping[str, Columns]:
        """Those of a finished fit. `lone` is the field of `Draws`."""
        return guarded(self.model.tables, p, self.data, rng)

    # Simulation

    def simulate(self, p: Params, rng: Rng) -> Params:
        """Simulated responses by column, blank where the observed ones are."""
        y = join([self.calls.responses("simulate", piece, rng) for piece in self.calls.pieces(p)])
        return y | {name: np.where(blank, np.nan, y[name]) for name, blank in self._blanks.items()}

    def summaries(self, p: Params, rng: Rng) -> Array:
        """The summaries of one simulation at each draw."""
        self.budget.spend(batch_size(p))
        quick = guarded(self.model.simulate_summaries, p, self.data, rng)
        if quick is not None:
            return quick
        parts = []
        for piece in self.calls.pieces(p):
            self.budget.spend(0)
            parts.append(self.calls.summaries(self.simulate(piece, rng)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @cached_property
    def summary_batch(self) -> int:  # type: ignore[override]
        """How many draws a sampler should summarise at once."""
        width = max(len(self.observed), self.space.dimension, 16)
        return (
            max(8, min(VALUES_A_CALL // width, 16 * self.calls.batch))
            if self.model.batched
            else self.calls.batch
        )

    def distance(self, summaries: Array, weights: Array) -> Array:
        distances = np.asarray(guarded(self.discrepancy.distance, summaries, self.observed, weights))
        if distances.shape != (len(summaries),):
            raise ModelError(f"`distance` gave shape {distances.shape}, not ({len(summaries)},).")
        self.returns.finite = self.returns.finite or bool((distances < np.inf).any())
        return np.fmin(distances, np.inf)

    def weights(self, summaries: Array) -> Array:
        """The weights for `distance`, which a discrepancy may adapt to this sample of simulations."""
        own = guarded(self.model.summary_weights, self.data)
        own = np.ones(len(self.observed)) if own is None else np.asarray(own, float)
        if own.shape != self.observed.shape or not (own >= 0).all() or not own.any():
            raise ModelError(f"`summary_weights` must give {len(self.observed)} weights, none negative.")
        return guarded(self.discrepancy.reweigh, summaries, self.observed, own)

    @cached_property
    def responses(self) -> Params:  # type: ignore[override]
        """The observed responses, as a batch of one."""
        return {name: self.table[name][None].astype(float) for name in self.model.responses()}

    @cached_property
    def observed(self) -> Array:  # type: ignore[override]
        """The summaries of the observed responses."""
        summaries = self.calls.summaries(self.responses)[0]
        if not np.isfinite(summaries).all():
            raise InputError(
                f"summary {np.argmin(np.isfinite(summaries)) + 1} of the observed data is not finite. "
                "If responses are blank, `summaries` must skip NaN."
            )
        return summaries

    @cached_property
    def noiseless(self) -> bool:  # type: ignore[override]
        """Whether the simulator gives the same responses whatever the seed."""
        p = self.space.sample(np.random.default_rng(0), 8)
        first, second = (self.simulate(p, np.random.default_rng(seed)) for seed in (1, 2))
        return all(np.array_equal(first[name], second[name], equal_nan=True) for name in first)

    @cached_property
    def _blanks(self) -> Params:
        blanks = {name: np.isnan(values) for name, values in self.responses.items()}
        return {name: blank for name, blank in blanks.items() if blank.any()}


class _Borrowing(Problem):
    """Another likelihood for a model, whose labels still swap and whose batches must stay small."""

    def __init__(self, lender: TableProblem, log_likelihood: Callable[[Params], Array]) -> None:
        super().__init__(lender.space, log_likelihood)
        self._lender, self.cheap_draws = lender, lender.cheap_draws

    def relabelled(self, p: Params) -> Params:
        return self._lender.relabelled(p)

    def pieces(self, p: Params) -> Sequence[Params]:
        return self._lender.pieces(p)


def _like(observed: Array, simulated: Array) -> Array:
    """Simulations are floats, but a model that reads counts or choices expects them as it declared."""
    exact = observed.dtype.kind in "bi" and np.array_equal(simulated, np.round(simulated))
    return simulated.astype(observed.dtype) if exact else simulated
