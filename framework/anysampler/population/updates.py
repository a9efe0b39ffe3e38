"""An exact Markov chain for a population, which `gibbs` runs. Each sweep moves

1. each person given the population;
2. the population given a pool of candidates for each person, and then people within their pools;
3. the population, carrying people with it: each keeps their place in the posterior that their factor implies.

The third is a non-centred move for someone whose data say little, and a centred one where they say much
(Papaspiliopoulos, Roberts and Sköld 2007). So it copes with sds near 0, and it moves shared parameters.
Every choice is made by the real likelihood. Factors and the rest of the `guide` only shape proposals.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, only
from anysampler.core.sampler import Draws
from anysampler.core.update import Update
from anysampler.fitting.undefined import require_defined
from anysampler.montecarlo.mixture import covariance_root
from anysampler.montecarlo.tempering import MORE_MODES
from anysampler.montecarlo.weights import log_sum
from anysampler.population.guide import Guide
from anysampler.population.pooled import Pooled
from anysampler.population.pools import InNormal
from anysampler.population.problem import PopulationProblem
from anysampler.population.surrogate import Surrogate
from anysampler.population.tries import Subject, Tried, carry_person, choose, move_person, start_person

_SCREENED, _CARRIED = 128, 12
_TUNED_SWEEPS, _MOVING_SHARE = 32, 0.5
_UNDEFINED_KEPT = 24


class SweptPopulation(PopulationProblem):
    """With the `updates` that a Markov chain needs. One evaluation is a likelihood for every person."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.initial = self._initial

    @cached_property
    def updates(self) -> list[tuple[Update, frozenset[str]]]:  # type: ignore[override]
        if not self.hyper.dimension:
            return []
        priors = {it.name: it.spec for it in self.space.free}
        return [(Update(list(priors), priors, self._sweep), frozenset(priors))]

    def _initial(self, rng: Rng, n: int) -> Params:
        """Populations from the prior, so that the chains owe nothing to the guide for where they start."""
        p, layout = self.hyper.sample(rng, n), self.layout
        means = (self.covariates @ self.populations(p).effects).swapaxes(0, 1)
        means[:, :, : len(layout.varying)] = [it.link.centre for it in layout.varying]
        scales = np.array([it.link.scale for it in layout.varying] + [0] * len(layout.shared))
        seeds = rng.integers(2**63, size=layout.people).tolist()
        items = [(*it, scales, seed) for *it, seed in zip(self.everyone.people, means, seeds, strict=True)]
        found = self._each(partial(start_person, self.constants), items)
        return p | layout.in_units(np.stack([it.z for it in found], axis=1))

    def _sweep(self, p: Params, free: frozenset[str], rng: Rng) -> Params:
        if "_linked" not in p:
            p = p | self._first_memory(p, rng)
        guide, memory = Guide.recall(p), {name: x for name, x in p.items() if name[0] == "_"}
        # Values in a parameter's units lose what lies very near a bound, so people are kept on their links.
        real, z = self.hyper.unconstrain(p, rng), p["_linked"]
        found = self._tried(move_person, guide, real, z, memory, rng)
        pools = np.stack([it.z for it in found], axis=2), np.stack([it.log_weights for it in found], axis=2)
        real, z = Pooled(self, *pools).move(real, guide.cloud.widths, rng)
        real, z = self._carried(guide, real, z, memory, rng)
        return only(self.hyper.constrain(real)[0] | self.layout.in_units(z), free) | memory | {"_linked": z}

    def _first_memory(self, p: Params, rng: Rng) -> Params:
        z = self.layout.linked(p)
        return Guide.learn(self, rng).memory() | {
            "_linked": z,
            "_stride": np.array([0.8]),
            "_sweeps": np.zeros(1, int),
            "_undefined": np.full((z.shape[1], _UNDEFINED_KEPT, z.shape[2]), np.nan),
            "_undefined_count": np.zeros(1, int),
        }

    def _carried(self, guide: Guide, real: Array, z: Array, memory: Params, rng: Rng) -> tuple[Array, Array]:
        """Many populations are screened by the surrogate, and a few of them are weighed by the likelihood.

        The current one is among them at each stage, so this is conditional importance resampling."""
        chains, rows = len(real), np.arange(len(real))[:, None]
        stride = np.minimum(memory["_stride"] * np.exp(rng.uniform(-0.7, 0.3, chains)), 1)
        tries, log_proposal = guide.cloud.around(real, stride, _SCREENED, rng)
        guess = Surrogate(self, guide.factors, guide.correction).log_density(tries)
        log_chances = (guess - log_proposal).reshape(chains, _SCREENED)
        # A little chance for every possible try keeps a chain moving where the surrogate is badly wrong.
        chances = np.exp(log_chances - log_sum(log_chances.T)[:, None]) + 0.1 / _SCREENED
        chances *= log_chances > -np.inf
        kept = np.array([[0, *rng.choice(_SCREENED, _CARRIED - 1, p=it / it.sum())] for it in chances])
        tries = tries[(kept + _SCREENED * rows).ravel()]
        found = self._tried(carry_person, guide, tries, z, memory, rng)
        log_weights = self.hyper.constrain(tries)[1].reshape(kept.shape) + sum(it.log_weights for it in found)
        log_weights -= (log_proposal.reshape(chances.shape) + np.log(chances))[rows, kept]
        chosen = rows[:, 0], choose(log_weights, rng)
        if memory["_sweeps"] < _TUNED_SWEEPS:
            change = np.exp((np.mean(kept[chosen] > 0) - _MOVING_SHARE) / 2)
            memory |= {"_stride": np.minimum(memory["_stride"] * change, 2), "_sweeps": memory["_sweeps"] + 1}
        return tries.reshape(*kept.shape, -1)[chosen], np.stack([it.z[chosen] for it in found], axis=1)

    def _tried(
        self, work: Callable[..., Tried], guide: Guide, real: Array, z: Array, memory: Params, rng: Rng
    ) -> list[Tried]:
        """People own their seeds, so the draws are the same wherever they are evaluated."""
        seeds = rng.integers(2**63, size=self.layout.people).tolist()
        subjects = [
            Subject(
                it,
                self.covariates[at],
                guide.factors.take([at]),
                guide.grips[at],
                guide.mixture(at),
                z[:, at],
                seeds[at],
            )
            for at, it in enumerate(self.everyone.people)
        ]
        found = self._each(
            partial(work, self.populations(self.hyper.constrain(real)[0]), self.constants), subjects
        )
        if count := sum(len(it.undefined) for it in found):
            both = zip(memory["_undefined"], found, strict=True)
            latest = np.array([np.vstack([old, it.undefined])[-_UNDEFINED_KEPT:] for old, it in both])
            memory |= {"_undefined": latest, "_undefined_count": memory["_undefined_count"] + count}
        return found

    def _each(self, work: Callable[[Any], Tried], items: Sequence[Any]) -> list[Tried]:
        found = list(self.calls.spread(work, list(items)))
        self.budget.spend(found[0].evaluations)
        return found

    def review(self, values: Params, memory: Params, rng: Rng) -> tuple[str, str]:
        note = doubt = ""
        if not self.updates:
            return note, doubt
        if count := int(memory["_undefined_count"][0]):
            self._require_defined(self.space.complete(values), memory["_undefined"], rng)
            note = f"`log_likelihood` was not a number at {count:,} points beyond the posterior."
        for at in np.flatnonzero(Guide.recall(memory).unexhausted)[:1]:
            doubt = (
                f"for {self.model.over} {self.everyone.people[at].label}, {MORE_MODES}. Narrow the priors."
            )
        return note, doubt

    def _require_defined(self, p: Params, undefined: Array, rng: Rng) -> None:
        """Person by person: in everyone's dimensions, the draws' densities vary too widely to show whether
        one person's posterior has faded."""
        (effects, root), z = self.populations(p), self.layout.linked(p)
        deviations = (root @ rng.standard_normal((*root.shape[:2], 1)))[:, :, 0]
        for at in np.flatnonzero(~np.isnan(undefined[:, -1, 0])):
            prior = covariance_root(self.covariates[at] @ effects + deviations, np.full(len(z), 1 / len(z)))
            problem = InNormal(self.everyone.people[at], self.constants, *prior)
            problem.returns.add_undefined(problem.white(undefined[at, ~np.isnan(undefined[at, :, 0])]))
            require_defined(problem, Draws(problem.white(z[:, at])), rng)
