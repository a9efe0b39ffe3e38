"""One data set's learnt likelihood: a density from the prior's simulations, and closer ones from its own."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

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
_REPLAYED = 8000
"""How many of the prior's simulations are kept, so that training near a posterior forgets nothing else."""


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
    kept = {"theta": theta[-_REPLAYED:].copy(), "x": x[-_REPLAYED:].copy()}
    return {"names": names, "summaries": summaries._asdict(), "density": density._asdict(), **kept}


@dataclass(frozen=True)
class Likelihood:
    """A function of a batch. `design` is from `from_prior`, and `closer` has the later densities."""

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

    @cached_property
    def _point(self) -> Array:
        return self.summaries.smeared(self.observed[None])[0]

    def __call__(self, p: Params) -> Array:
        """A network extrapolates with confidence, so each is capped by the broader one before it."""
        return self._capped(self._matrix(p), self._point) + self.summaries.log_width(self.observed)

    def _capped(self, theta: Array, x: Array) -> Array:
        total = np.full(len(theta), np.inf)
        for it in (self.design, *self.closer):
            total = np.minimum(Density(**it["density"]).log(theta, x), total + it.get("cap", 0))
        return np.fmax(total, -np.inf)

    def beyond(self) -> str:
        """Why the observed summaries are too far from the prior's simulations; empty if they are not."""
        worst = self.summaries.beyond(self.observed)
        return worst and f"the data lie beyond the simulations: {worst}. Widen the priors, or mend the model."

    def checked(self, p: Params, count: int, rng: Rng, problem: Problem) -> Calibration:
        """On fresh simulations at these posterior draws."""
        chosen = np.resize(rng.permutation(len(self._matrix(p))), count)
        p = {name: x[chosen] for name, x in p.items()}
        x = self.summaries.smeared(_simulated(problem, p, rng), rng)
        return calibration(self._latest, self._matrix(p), x, self._point, self(p), rng)

    def refined(self, p: Params, count: int, rng: Rng, problem: Problem) -> list[State]:
        """A new `closer`, from simulations in and around this posterior."""
        z = problem.space.unconstrain(p, rng)
        start, a, b = z[rng.integers(len(z), size=(3, count))]
        # Short steps keep to thin modes, and long ones cover the tails.
        near, log_prior = problem.space.constrain(start + _REACH * rng.random((count, 1)) ** 2 * (a - b))
        near = {name: x[log_prior > -np.inf] for name, x in near.items()}
        theta, x = self._matrix(near), self.summaries.smeared(_simulated(problem, near, rng), rng)
        held, last = len(x) // _HELD_OUT, [self.design, *self.closer][-1]
        new = {"theta": theta, "x": x}
        pooled, tests = {name: np.vstack([new[name], last[name]]) for name in new}, (theta[:held], x[:held])
        # Only a fresh start has the precision for a region that is tiny beside the last one.
        fresh = Density.untrained(theta, x, rng)._replace(local=True).trained(theta, x, held, AFRESH, rng)
        onwards = self._latest._replace(local=True).trained(pooled["theta"], pooled["x"], held, ONWARDS, rng)
        if np.nanmean(fresh.log(*tests) - onwards.log(*tests)) > 0:
            return self._under(fresh, new, *tests)
        return replace(self, closer=self.closer[:-1])._under(onwards, pooled, *tests)

    def _under(self, density: Density, simulations: Params, theta: Array, x: Array) -> list[State]:
        """Its cap is about the most that it gains on these held-out simulations."""
        cap = np.nanquantile(density.log(theta, x) - self._capped(theta, x), 0.995)
        return [*self.closer, {"density": density._asdict(), "cap": float(cap), **simulations}]

    @property
    def _latest(self) -> Density:
        return Density(**[self.design, *self.closer][-1]["density"])

    def _matrix(self, p: Params) -> Array:
        return _matrix(p, self.design["names"])


def without_simulations(closer: list[State]) -> list[State]:
    """They serve only to refine it further, and take far more room than the networks."""
    return [{"density": it["density"], "cap": it["cap"]} for it in closer]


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
