"""One data set's learnt likelihood: a density from the prior's simulations, and closer ones from its own."""

import hashlib
from typing import NamedTuple

import numpy as np

from anysampler import Array, InputError, Params, Problem, Rng, State
from anysampler_neural.calibration import Calibration, calibration
from anysampler_neural.density import AFRESH, ONWARDS, Density
from anysampler_neural.summaries import Summaries

_FEWEST_FINITE = 200
PROBES = 32
_HELD_OUT = 8
"""One in this many simulations."""
_REACH = 1.5
_HEADROOM = 8.0
"""How far a density may rise above the one before it, in logs, beyond what it does at that one's posterior."""


def design_of(problem: Problem) -> str:
    """Two problems have one design if the same random numbers give them the same draws and summaries."""
    rng = np.random.default_rng(0)
    p = problem.space.sample(rng, PROBES)
    return hashlib.sha256(np.hstack([*p.values(), problem.summaries(p, rng)]).tobytes()).hexdigest()[:32]


def from_prior(problem: Problem, count: int, rng: Rng) -> State:
    """What all the fits of a design start from."""
    p, names = problem.space.sample(rng, count), [it.name for it in problem.space.free]
    x = _simulated(problem, p, rng)
    summaries = Summaries.of(x[np.isfinite(x).all(axis=1)])
    if not len(summaries.kept):
        raise InputError("every summary is constant, so they say nothing of the parameters.")
    theta, x = _matrix(p, names), summaries.smeared(x, rng)
    density = Density.untrained(theta, x, rng).trained(theta, x, count // _HELD_OUT, AFRESH, rng)
    return {"names": names, "summaries": summaries._asdict(), "density": density._asdict()}


class Likelihood(NamedTuple):
    """A function of a batch. `design` is from `from_prior`, and `closer` has each later density and its cap."""

    design: State
    observed: Array
    closer: list[State]

    @property
    def summaries(self) -> Summaries:
        return Summaries(**self.design["summaries"])

    @property
    def scored(self) -> Array:
        """The observed summaries that it is a density of."""
        return self.observed[self.summaries.kept]

    def __call__(self, p: Params) -> Array:
        """A network extrapolates with confidence, so each is capped by the broader one before it."""
        theta = self._matrix(p)
        total = self._log(self.design["density"], theta)
        for it in self.closer:
            total = np.minimum(self._log(it["density"], theta), total + it["cap"])
        return total

    def _log(self, density: State, theta: Array) -> Array:
        return np.fmax(Density(**density).log(theta, self.scored), -np.inf)

    def beyond(self) -> str:
        """Why the observed summaries are too far from the prior's simulations; empty if they are not."""
        worst = self.summaries.beyond(self.observed)
        return worst and f"the data lie beyond the simulations: {worst}. Widen the priors, or mend the model."

    def checked(self, p: Params, count: int, rng: Rng, problem: Problem) -> Calibration:
        """On fresh simulations at these posterior draws."""
        chosen = np.resize(rng.permutation(len(self._matrix(p))), count)
        p = {name: x[chosen] for name, x in p.items()}
        x = self.summaries.smeared(_simulated(problem, p, rng), rng)
        return calibration(self._latest, self._matrix(p), x, self.scored, rng)

    def refined(self, p: Params, count: int, rng: Rng, problem: Problem) -> list[State]:
        """A new `closer`, from simulations in and around this posterior."""
        z = problem.space.unconstrain(p, rng)
        start, a, b = z[rng.integers(len(z), size=(3, count))]
        # Short steps keep to thin modes, and long ones cover the tails.
        near, log_prior = problem.space.constrain(start + _REACH * rng.random((count, 1)) ** 2 * (a - b))
        near = {name: x[log_prior > -np.inf] for name, x in near.items()}
        theta, x = self._matrix(near), self.summaries.smeared(_simulated(problem, near, rng), rng)
        held, last = len(x) // _HELD_OUT, self.closer[-1:]
        pooled = {name: np.vstack([new, *(it[name] for it in last)]) for name, new in (("theta", theta), ("x", x))}
        # Only a fresh start has the precision for a region that is tiny beside the last one.
        fresh = Density.untrained(theta, x, rng).trained(theta, x, held, AFRESH, rng)
        onwards = self._latest.trained(pooled["theta"], pooled["x"], held, ONWARDS, rng)
        if fresh.score(theta[:held], x[:held]) > onwards.score(theta[:held], x[:held]):
            return self._under(fresh, p, {"theta": theta, "x": x})
        return self._replace(closer=self.closer[:-1])._under(onwards, p, pooled)

    def _under(self, density: Density, p: Params, simulations: Params) -> list[State]:
        rise = np.quantile(self._log(density._asdict(), self._matrix(p)) - self(p), 0.99)
        return [*self.closer, {"density": density._asdict(), "cap": max(rise, 0) + _HEADROOM, **simulations}]

    @property
    def _latest(self) -> Density:
        return Density(**[self.design, *self.closer][-1]["density"])

    def _matrix(self, p: Params) -> Array:
        return _matrix(p, self.design["names"])


def _matrix(p: Params, names: list[str]) -> Array:
    return np.hstack([p[name] for name in names]).astype(float)


def _simulated(problem: Problem, p: Params, rng: Rng) -> Array:
    """Summaries, which are all NaN for a simulation that has any that is not finite."""
    count, size = len(next(iter(p.values()))), problem.summary_batch
    pieces = ({name: x[at : at + size] for name, x in p.items()} for at in range(0, count, size))
    x = np.vstack([problem.summaries(it, rng) for it in pieces])
    x[~(finite := np.isfinite(x).all(axis=1))] = np.nan
    if finite.sum() < min(_FEWEST_FINITE, count / 10):
        raise InputError(
            f"only {finite.sum():,} of {count:,} simulations had finite summaries. Check the model, narrow "
            "the priors, or raise `simulations`."
        )
    return x
