"""The emcee library (Foreman-Mackey, Hogg, Lang and Goodman 2013), vectorised, in real space.

Each ensemble is a chain, whose draws are its walkers' paths end to end. emcee's moves are called directly,
because its `EnsembleSampler` is a run loop of its own, and seeds itself from numpy's global state.
"""

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Params, Rng
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import State
from anysampler.montecarlo.chains import LOG_DENSITY, Chains, Pilot, Walk, jump

# Differential evolution, stretch, and a jump to the pilot's mixture, which crosses modes and ridges at once.
_MOVE_SHARES, _MOVE_SHARES_WITH_NO_PILOT = (0.4, 0.2, 0.4), (0.7, 0.3, 0)
# The variance between walkers' means, as a share of the whole. It is about 1 / each walker's ESS.
_WALKERS_APART = 0.05


class Emcee(Chains):
    """Ensembles of walkers from the emcee library, with stretch and differential-evolution moves."""

    most_parameters = limits.CORRELATED_PARAMETERS

    ensemble: int = option(
        32, "walkers in a chain, or 3 for each parameter if that is more", ge=8, le=100_000
    )

    def walkers(self, problem: Problem) -> int:
        return max(self.ensemble, 3 * problem.space.dimension)

    def begin(self, problem: Problem, starts: Params, pilot: Pilot | None, rng: Rng) -> State:
        z = problem.space.unconstrain(starts, rng)
        # Walkers that lie in a plane would never leave it.
        jittered = z + 1e-6 * np.where(np.ptp(z, axis=0) > 0, z.std(axis=0), 1e-3) * rng.standard_normal(
            z.shape
        )
        z = np.where((problem.log_posterior(jittered) > -np.inf)[:, None], jittered, z)
        shape = (self.chains, -1)
        return {"z": z.reshape(*shape, z.shape[1]), "log_posterior": problem.log_posterior(z).reshape(shape)}

    def walk(self, problem: Problem, now: Walk, record: Array, rng: Rng) -> tuple[State, list[Params]]:
        import emcee

        z, log_posterior = now.own["z"].copy(), now.own["log_posterior"].copy()
        path = np.empty((int(record.sum()), *z.shape))
        densities = np.empty(path.shape[:3])
        moves = [emcee.moves.DEMove(), emcee.moves.StretchMove()]
        shares = _MOVE_SHARES if now.pilot else _MOVE_SHARES_WITH_NO_PILOT
        for chain in range(self.chains):
            stream = np.random.RandomState(rng.integers(2**32, size=4))
            model = emcee.model.Model(None, lambda x: (problem.log_posterior(x), None), None, stream)
            walkers, kept = emcee.State(z[chain], log_posterior[chain]), 0
            for marked, move in zip(record, rng.choice(3, len(record), p=shares), strict=True):
                if move == 2 and now.pilot:
                    jump(problem, now.pilot, walkers.coords, walkers.log_prob, rng)
                else:
                    walkers, _ = moves[move].propose(model, walkers)
                if marked:
                    path[kept, chain], densities[kept, chain] = walkers.coords, walkers.log_prob
                    kept += 1
            z[chain], log_posterior[chain] = walkers.coords, walkers.log_prob
        own = {"z": z, "log_posterior": log_posterior}
        if not len(path):
            return own, []
        p, log_prior = problem.space.constrain(path.reshape(-1, z.shape[2]))
        log_density = densities.ravel() - log_prior + problem.space.log_prior(p)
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
