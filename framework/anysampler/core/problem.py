"""A model bound to its data, priors, fixed values and discrepancy: all that a sampler sees."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from anysampler.core.arrays import Array, Data, Params, Rng, batch_size, join, take
from anysampler.core.budget import Budget
from anysampler.core.calls import VALUES_A_CALL, Calls, guarded
from anysampler.core.discrepancy import Discrepancy
from anysampler.core.errors import ArithmeticFault, InputError, ModelError
from anysampler.core.model import Model
from anysampler.core.prior import PriorSpec
from anysampler.core.returns import Returns
from anysampler.core.space import Space
from anysampler.core.table import Table
from anysampler.core.update import Update

_MOST_UNDEFINED = 10_000
"""A fit ends at once if this many likelihoods are undefined before any is finite."""


class Problem:
    def __init__(
        self, model: Model, table: Table, data: Data, space: Space, discrepancy: Discrepancy
    ) -> None:
        self.model = model
        self.table = table
        self.data = data
        self.space = space
        self.discrepancy = discrepancy
        self.budget, self.returns, self.fitting = Budget(), Returns(), False
        vectors = frozenset(name for name, it in space.parameters.items() if it.example.entries is not None)
        self.calls = Calls(model, data, table.rows, vectors)

    @classmethod
    def build(
        cls,
        model: Model,
        table: Table,
        discrepancy: Discrepancy,
        priors: Mapping[str, PriorSpec] = {},
        fixed: Mapping[str, Any] = {},
    ) -> "Problem":
        """Resolve everything that the model derives from the data."""
        model = guarded(model.resolve, table, fixed)
        data = guarded(model.prepare, table)
        return cls(model, table, data, Space(guarded(model.priors, data), priors, fixed), discrepancy)

    def with_responses(self, y: Params) -> "Problem":
        """The same model, priors and design, with one simulation in place of the observed responses."""
        table = self.table.having({name: _like(self.table[name], np.ravel(y[name])) for name in y})
        return Problem(self.model, table, guarded(self.model.prepare, table), self.space, self.discrepancy)

    # Likelihood

    def log_likelihood(self, p: Params) -> Array:
        """During a fit, NaN and +inf count as -inf, and the run loop judges whether they mattered."""
        total, returns = self.raw_log_likelihood(p), self.returns
        if not total.max() < np.inf:
            undefined = ~(total < np.inf)
            total = np.where(undefined, -np.inf, total)
            returns.add_undefined(take(p, undefined))
            hopeless = not returns.finite and total.max() == -np.inf and returns.undefined >= _MOST_UNDEFINED
            if hopeless or not self.fitting:
                raise self.undefined_at(take(p, [int(undefined.argmax())]))
        returns.finite = returns.finite or bool(total.max() > -np.inf)
        return total

    def raw_log_likelihood(self, p: Params) -> Array:
        parts = []
        for piece in self.calls.pieces(p):
            self.budget.spend(batch_size(piece))
            parts.append(self._or_nan(piece))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _or_nan(self, p: Params) -> Array:
        """NaN for the draws at which the model raises, found by splitting the batch."""
        try:
            return self.calls.log_likelihood(p)
        except ArithmeticFault:
            if batch_size(p) == 1:
                return np.full(1, np.nan)
            parts = np.array_split(np.arange(batch_size(p)), min(batch_size(p), 8))
            return np.concatenate([self._or_nan(take(p, part)) for part in parts])

    def undefined_at(self, p: Params, where: str = "") -> ModelError:
        try:
            fault = f"`log_likelihood` is {self.calls.log_likelihood(p)[0]}"
        except ArithmeticFault as error:
            fault = f"{error}\nThat is"
        return ModelError(
            f"{fault} at {self.space.describe(p, 0)}{where}. "
            "Mend the formula there, return -inf where the data are impossible, or narrow the priors."
        )

    def log_densities(self, z: Array) -> tuple[Array, Array]:
        """The log prior and log likelihood at real points. The model never sees one that the prior bars."""
        p, log_prior = self.space.constrain(z)
        if len(z) and log_prior.min() > -np.inf:
            return log_prior, self.log_likelihood(p)
        log_likelihood = np.full(len(z), -np.inf)
        if (possible := log_prior > -np.inf).any():
            log_likelihood[possible] = self.log_likelihood(take(p, possible))
        return log_prior, log_likelihood

    def log_posterior(self, z: Array) -> Array:
        log_prior, log_likelihood = self.log_densities(z)
        return log_prior + log_likelihood

    @cached_property
    def updates(self) -> list[tuple[Update, frozenset[str]]]:
        """The model's updates that hold under the priors in force, each with the parameters it is to move."""
        updates = guarded(self.model.updates, self.data)
        return [(update, free) for update in updates if (free := update.movable(self.space))]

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
    def summary_batch(self) -> int:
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
    def responses(self) -> Params:
        """The observed responses, as a batch of one."""
        return {name: self.table[name][None].astype(float) for name in self.model.responses()}

    @cached_property
    def observed(self) -> Array:
        """The summaries of the observed responses."""
        summaries = self.calls.summaries(self.responses)[0]
        if not np.isfinite(summaries).all():
            raise InputError(
                f"summary {np.argmin(np.isfinite(summaries)) + 1} of the observed data is not finite. "
                "If responses are blank, `summaries` must skip NaN."
            )
        return summaries

    @cached_property
    def noiseless(self) -> bool:
        """Whether the simulator gives the same responses whatever the seed."""
        p = self.space.sample(np.random.default_rng(0), 8)
        first, second = (self.simulate(p, np.random.default_rng(seed)) for seed in (1, 2))
        return all(np.array_equal(first[name], second[name], equal_nan=True) for name in first)

    @cached_property
    def _blanks(self) -> Params:
        blanks = {name: np.isnan(values) for name, values in self.responses.items()}
        return {name: blank for name, blank in blanks.items() if blank.any()}


def _like(observed: Array, simulated: Array) -> Array:
    """Simulations are floats, but a model that reads counts or choices expects them as it declared."""
    exact = observed.dtype.kind in "bi" and np.array_equal(simulated, np.round(simulated))
    return simulated.astype(observed.dtype) if exact else simulated
