"""The emcee library (Foreman-Mackey, Hogg, Lang and Goodman 2013), vectorised, in real space.

Each ensemble is a chain, whose draws are its walkers' paths end to end. emcee's moves make the proposals, and
those of all the chains are evaluated at once. Its `EnsembleSampler` is a run loop of its own, and seeds
itself from numpy's global state. With a pilot, each step ends with a jump, which crosses modes and ridges.
"""

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Params, Rng
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import State
from anysampler.montecarlo.chains import LOG_DENSITY, Chains, Jumps, Pilot, Walk

_STRETCHING_SHARE = 0.3
# Differential evolution lists every pair of the walkers that it is shown.
_MOST_PARTNERS = 256
_STEPS_HELD = 100
"""About as many copies of the walkers are in memory at once, however they are thinned."""
# The variance between walkers' means, as a share of the whole. It is about 1 / each walker's ESS.
_WALKERS_APART = 0.05


class Emcee(Chains):
    """Ensembles of walkers from the emcee library, with stretch and differential-evolution moves."""

    most_parameters = limits.CORRELATED_PARAMETERS

    ensemble: int = option(
        32, "walkers in a chain, or 3 for each parameter if that is more", ge=8, le=100_000
    )

    def refusal(self, problem: Problem) -> str | None:
        walkers, most = self.chains * self.ensemble, limits.STORED_VALUES // _STEPS_HELD
        if walkers * (count := problem.space.dimension) > most:
            return f"{walkers:,} walkers x {count:,} parameters is past the limit, {most:,}"
        return super().refusal(problem)

    def walkers(self, problem: Problem) -> int:
        return max(self.ensemble, 3 * problem.space.dimension)

    def begin(self, problem: Problem, starts: Params, pilot: Pilot | None, rng: Rng) -> State:
        z = problem.space.unconstrain(starts, rng)
        # Walkers that lie in a plane would never leave it.
        jittered = z + 1e-6 * np.where(np.ptp(z, axis=0) > 0, z.std(axis=0), 1e-3) * rng.standard_normal(
            z.shape
        )
        z = np.where((problem.log_posterior(jittered) > -np.inf)[:, None], jittered, z)
        return {"z": z, "log_posterior": problem.log_posterior(z)}

    def walk(self, problem: Problem, now: Walk, record: Array, rng: Rng) -> tuple[State, list[Params]]:
        import emcee

        z, heights = now.own["z"].copy(), now.own["log_posterior"].copy()
        path, densities = [], []
        evolution, stretch = emcee.moves.DEMove(), emcee.moves.StretchMove()
        evolution.setup(z)
        stream, ensembles = (
            np.random.RandomState(rng.integers(2**32, size=4)),
            np.arange(len(z)).reshape(self.chains, -1),
        )
        jumps = now.pilot and Jumps(problem, now.pilot, len(z), len(record), rng)
        for marked in record:
            move = stretch if rng.random() < _STRETCHING_SHARE else evolution
            halves = np.array_split(rng.permuted(ensembles, axis=1), 2, axis=1)
            for movers, partners in (halves, halves[::-1]):
                pairs = zip(z[movers], z[partners[:, :_MOST_PARTNERS]], strict=True)
                proposals = [move.get_proposal(some, [others], stream) for some, others in pairs]
                tried, log_ratio = map(np.concatenate, zip(*proposals, strict=True))
                there, at = problem.log_posterior(tried), movers.ravel()
                taken = -rng.standard_exponential(len(at)) < log_ratio + there - heights[at]
                z[at[taken]], heights[at[taken]] = tried[taken], there[taken]
            if jumps:
                jumps.make(1, z, heights)
            if marked:
                path.append(z.copy())
                densities.append(heights.copy())
        own = {"z": z, "log_posterior": heights}
        if not path:
            return own, []
        p, log_prior = problem.space.constrain(np.vstack(path))
        log_density = np.concatenate(densities) - log_prior + problem.space.log_prior(p)
        return own, [{it.name: p[it.name] for it in problem.space.free} | {LOG_DENSITY: log_density[:, None]}]

    def doubt(self, problem: Problem, kept: Params) -> str:
        """Pooling an ensemble hides walkers that are stuck, or that keep to a mode of their own."""
        for name, values in kept.items():
            # Clipping tames heavy tails. It takes under one walker's share, so that one stray still shows.
            x = np.clip(values, *np.quantile(values, [0.5 / len(values), 1 - 0.5 / len(values)], axis=(0, 1)))
            apart = x.mean(axis=1).var(axis=0) / (x.var(axis=(0, 1)) + 1e-12 * x.mean(axis=(0, 1)) ** 2)
            if (apart > _WALKERS_APART).any():
                label = name.strip("_").replace("_", " ")
                return f"the walkers have not mixed in {label}. Raise `max_steps`, or use smc."
        return ""
