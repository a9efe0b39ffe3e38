"""A scan for the population's other modes. It can have some when many people do, as with a lost sign.

Here each person's likelihood is a sum of factors, one for each part of their lone posterior. That is rough,
but it holds everywhere, and a single factor holds only where it was fitted.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Params, Rng
from anysampler.core.problem import Problem
from anysampler.montecarlo.mixture import Mixture
from anysampler.montecarlo.tempering import Tempering
from anysampler.population.factors import Factors, by_moments, joined, log_means
from anysampler.population.problem import PopulationProblem, Populations

_WORTH_SCANNING = 0.2
"""The share of people who must have several modes."""
_SCANNER = Tempering(1000, stage_moves=12, final_memory=0.25, final_moves=24, rounds=(2, 4), least_share=0.02)


class Parts(NamedTuple):
    factors: Factors
    levels: Array
    """The log of each factor's multiplier."""
    apart: bool
    """Whether a valley lies between some of them."""

    @classmethod
    def of(cls, posterior: Mixture, apart: bool, mean: Array, root: Array, scales: Array) -> "Parts":
        """From a posterior under a normal prior."""
        components = list(zip(posterior.means, posterior.roots, strict=True))
        factors = joined([by_moments(at, it @ it.T, mean, root @ root.T, scales) for at, it in components])
        masses = log_means(factors, np.ones((len(components), 1)), Populations(mean[None, None], root[None]))
        return cls(factors, np.log(posterior.shares) - masses[0], apart)


def scan(problem: PopulationProblem, people: Sequence[Parts], rng: Rng) -> Mixture | None:
    """A proposal that covers the modes, in the real space of the population's parameters."""
    if np.mean([it.apart for it in people]) < _WORTH_SCANNING:
        return None
    counts = np.array([len(it.levels) for it in people])
    factors, levels = joined([it.factors for it in people]), np.concatenate([it.levels for it in people])
    covariates = problem.covariates.repeat(counts, axis=0)

    def log_likelihood(p: Params) -> Array:
        problem.budget.spend(0)
        each = log_means(factors, covariates, problem.populations(p)) + levels
        total = np.logaddexp.reduceat(each, counts.cumsum() - counts, axis=1).sum(axis=1)
        return problem.barring_absurd(p, total)

    rough = Problem(problem.hyper, log_likelihood)
    rough.fitting = True
    state = _SCANNER.run(rough, rng)
    return Mixture(**state["mixtures"]["first"]) if len(state["z"]) else None
