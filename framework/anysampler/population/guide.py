"""What shapes the proposals of the exact chain, from a few small rounds of the default sampler.

A poor guide slows the chain, and cannot change where it converges to.
"""

from typing import Any, NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Params, Rng
from anysampler.core.budget import Budget
from anysampler.montecarlo.mixture import Mixture
from anysampler.population.cloud import Cloud
from anysampler.population.factors import Factors, joined
from anysampler.population.pools import Knowledge
from anysampler.population.precision import Size
from anysampler.population.problem import PopulationProblem
from anysampler.population.sampler import PopulationSampler
from anysampler.population.surrogate import Correction, Surrogate, follow

_PARTS: dict[str, Any] = {"factors": Factors, "correction": Correction, "cloud": Cloud, "mixtures": Mixture}
_CLOUD = 4000
_THIN = 12.0
"""Parts are thin if they have this many times the precision of the whole."""


class Guide(NamedTuple):
    factors: Factors
    correction: Correction
    cloud: Cloud
    mixtures: Mixture
    """Each person's components in turn, for their varying coordinates."""
    ends: Array
    """Where each person's components end."""
    grips: Array
    """Precision to add to each person's factor, along directions in which their posterior has thin parts."""
    unexhausted: Array
    """For each person, whether every search found another mode."""

    @classmethod
    def learn(cls, problem: PopulationProblem, rng: Rng) -> "Guide":
        whole = problem.budget
        # The default sampler counts each person's likelihoods, and a chain counts everyone's as one.
        problem.budget = each = Budget(max_seconds=whole.max_seconds, seconds=whole.seconds)
        try:
            guide = cls._learn(problem, rng)
        finally:
            problem.budget = whole
        whole.spend(each.evaluations // problem.layout.people)
        return guide

    @classmethod
    def _learn(cls, problem: PopulationProblem, rng: Rng) -> "Guide":
        pilot = PopulationSampler()
        state = pilot.start(problem, rng)
        while not Size(*state["size"]).thorough:
            state = pilot.step(problem, state, rng)
        # The default sampler searches for modes only where a pool is inefficient. Here everyone is searched.
        suspects = [it | {"efficiency": 0.0} for it in state["people"]]
        state = pilot.step(problem, state | {"people": suspects, "size": list(Size(thorough=True))}, rng)
        people, correction = [Knowledge(**it) for it in state["people"]], Correction(**state["correction"])
        factors = joined([it.factor for it in people])
        z, _, _ = follow(state["z"], Surrogate(problem, factors, correction).log_density, _CLOUD, 0.3, rng)
        mixtures = [_mixture(it, len(problem.layout.varying)) for it in people]
        return cls(
            factors,
            correction,
            Cloud.fit(z),
            Mixture(*map(np.concatenate, zip(*mixtures, strict=True))),
            np.cumsum([0, *(len(it.shares) for it in mixtures)]),
            np.array([_grip(it) for it in people]),
            np.array([bool(it.doubt) for it in people]),
        )

    def mixture(self, person: int) -> Mixture:
        return Mixture(*(it[self.ends[person] : self.ends[person + 1]] for it in self.mixtures))

    def memory(self) -> Params:
        """As an update keeps it: plain arrays, whose names start with _."""
        arrays: Params = {}
        for name, part in self._asdict().items():
            arrays |= {f"_{name}{at}": x for at, x in enumerate(part if name in _PARTS else [part])}
        return arrays

    @classmethod
    def recall(cls, p: Params) -> "Guide":
        def part(name: str) -> Any:
            if kind := _PARTS.get(name):
                return kind(*(p[f"_{name}{at}"] for at in range(len(kind._fields))))
            return p[f"_{name}0"]

        return cls._make(map(part, cls._fields))


def _mixture(known: Knowledge, varying: int) -> Mixture:
    """All that were fitted to a person, in equal shares, without the shared coordinates."""
    found = [Mixture(**it) for it in (*known.explored, known.recent) if it]
    shares, means, roots, *_ = map(np.concatenate, zip(*found, strict=True))
    # This gives a root of the marginal without squaring a thin ridge's condition number.
    upper = np.linalg.qr(roots[:, :varying].swapaxes(1, 2)).R
    return Mixture.of(shares, means[:, :varying], upper.swapaxes(1, 2))


def _grip(known: Knowledge) -> Array:
    """A factor spans all of a person's modes, so it would carry them out of the one that they are in."""
    parts = Mixture(**known.recent or known.explored[-1])
    # The last component spans the others.
    white = parts.inverses @ parts.roots[-1]
    _, axes = np.linalg.eigh(np.einsum("k,kab,kac->bc", parts.shares, white, white))
    each = np.square(white @ axes).sum(axis=1)
    ratios = np.quantile(each, 0.5, axis=0, weights=parts.shares, method="inverted_cdf")
    axes = parts.inverses[-1].T @ axes
    return (axes * np.where(ratios > _THIN, ratios, 0)) @ axes.T
