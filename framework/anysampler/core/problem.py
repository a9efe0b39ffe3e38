"""All that a sampler sees: a space of parameters, and whichever capabilities the problem has.

| need           | offers                                                                    |
|----------------|---------------------------------------------------------------------------|
| ``likelihood`` | `log_likelihood`, `log_densities`, `log_posterior`, `initial`, `updates`  |
| ``terms``      | `terms`: the log likelihood of each unit, such as a row or a person       |
| ``people``     | all that a `PopulationProblem` has                                        |
| ``simulator``  | `summaries`, `observed`, `weights`, `distance`                            |

A population's `parts` are its people's cells. Any other problem is its own only part.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, batch_size, take
from anysampler.core.budget import Budget
from anysampler.core.errors import ModelError
from anysampler.core.model import Need
from anysampler.core.returns import Returns, or_nan, undefined_at
from anysampler.core.space import Space
from anysampler.core.update import Update

_MOST_UNDEFINED = 10_000
"""A fit ends at once if this many likelihoods are undefined before any is finite."""


class Problem:
    """As it stands, a likelihood that is a plain function of a batch. Subclasses offer more."""

    name = ""
    """Of a part, for messages."""
    initial: Callable[[Rng, int], Params] | None = None
    updates: Sequence[tuple[Update, frozenset[str]]] = ()
    """Batched moves that hold under the priors in force, each with the parameters that it is to move."""
    cheap_draws = False
    """Whether a call costs far more than the few draws in it."""
    most_at_once: int | None = None
    """The most free scalars for a sampler that moves them all at once, if that is hopeless for more."""
    wants_evidence = True
    """Whether a fit that has no log evidence is to say why."""
    patient = True
    """Whether chains run to their last step even if, at their rate so far, that will be far too few."""
    terms: Callable[[Params], Array]

    summaries: Callable[[Params, Rng], Array]
    weights: Callable[[Array], Array]
    distance: Callable[[Array, Array], Array]
    observed: Array
    responses: Params
    noiseless: bool
    summary_batch: int

    def __init__(self, space: Space, log_likelihood: Callable[[Params], Array]) -> None:
        self.space, self._log_likelihood = space, log_likelihood
        self.budget, self.returns, self.fitting = Budget(), Returns(), False
        self.shared: dict[str, Any] = {}
        """The sampler's work for all the fits that are like this one, by its key."""

    def lacks(self, need: Need) -> str | None:
        """Why this problem cannot serve a sampler's need; None if it can."""
        return None if need == "likelihood" else f"it has no {need}"

    def review(self, values: Params, memory: Params, rng: Rng) -> tuple[str, str]:
        """A note on the draws that `updates` made, and any doubt about them, given the updates' memory."""
        return "", ""

    def with_likelihood(self, log_likelihood: Callable[[Params], Array]) -> "Problem":
        """The same priors with another likelihood: one that was learnt, say, or that leaves a unit out."""
        return Problem(self.space, log_likelihood)

    @property
    def parts(self) -> Sequence["Problem"]:
        return [self]

    def by_part(self, p: Params) -> list[Params]:
        """Draws of the free parameters, as each part's parameters."""
        return [self.space.complete(p)]

    def on_parts(self, work: Mapping[int, Callable[["Problem"], Any]]) -> dict[int, Any]:
        """Each function of the part with that index, in parallel where that can be."""
        return {at: it(self) for at, it in work.items()}

    def with_likelihoods(self, log_likelihoods: Sequence[Callable[[Params], Array]]) -> "Problem":
        """With one for each part."""
        return self.with_likelihood(*log_likelihoods)

    def without(self, unit: int) -> "Problem | None":
        """This problem less one unit, with its own updates and starts; None if it cannot be made."""
        return None

    def relabelled(self, p: Params) -> Params:
        """Equivalent draws that are alike, as diagnostics and summaries need them."""
        return self.space.align(p)

    def pieces(self, p: Params) -> Sequence[Params]:
        """A batch in parts that are small enough to evaluate at once."""
        return [p]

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
        for piece in self.pieces(p):
            self.budget.spend(batch_size(piece))
            parts.append(or_nan(self._log_likelihood, piece))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def undefined_at(self, p: Params, where: str = "") -> ModelError:
        return undefined_at(self._log_likelihood, p, where)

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
