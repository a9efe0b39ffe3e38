"""What the Markov chain samplers share: independent starts, and a history of bounded size.

Unless the model gives `initial`, each chain starts from a small tempered population of its own, its scouts.
Points drawn from a wide prior would be stranded far from a thin ridge.
"""

from abc import abstractmethod

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Params, Rng, batch_size, join, take
from anysampler.core.calls import guarded
from anysampler.core.errors import ModelError
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.samplers.tempering import Tempering

LOG_DENSITY = "_log_density"

_MOST_SCOUTED_PARAMETERS = 200
_LONGEST_STEP = 200


class Chains(Sampler):
    needs = "likelihood"
    markov = True

    draws: int = option(400, "the bulk ESS that every parameter must reach", ge=1, le=limits.DRAWS)
    chains: int = option(4, "how many independent chains", ge=2, le=1000)
    max_steps: int | None = option(None, "the most steps in a chain; by default 50 x draws", ge=1)

    def walkers(self, problem: Problem) -> int:
        """How many points make up one chain."""
        return 1

    @abstractmethod
    def begin(self, problem: Problem, starts: Params, scouts: State, rng: Rng) -> State:
        """The sampler's own state, given every walker's start, chain after chain, and any pooled scouts."""

    @abstractmethod
    def walk(self, problem: Problem, state: State, record: Array, rng: Rng) -> tuple[State, list[Params]]:
        """Make ``len(record)`` steps. Return the sampler's own state, and the walkers at the marked steps.

        Each batch of walkers holds the free parameters and `LOG_DENSITY`, for one step or several in a row.
        """

    def doubt(self, problem: Problem, state: State, kept: Params) -> str:
        """A fault that ESS and R-hat could miss, from the kept history, ``(walkers, steps, size)``."""
        return ""

    def start(self, problem: Problem, rng: Rng) -> State:
        if problem.model.defines("initial") or problem.space.dimension > _MOST_SCOUTED_PARAMETERS:
            return self._begin(problem, self._initial(problem, rng), {}, rng)
        return {"scouts": {"0": self._scouting(problem).start(problem)}}

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        if "scouts" in state:
            return self._scout(problem, state["scouts"], rng)
        steps, thin = state["steps"], state["thin"]
        more = min(max(32, steps // 6), _LONGEST_STEP, self._most_steps() - steps)
        record = (steps + np.arange(more)) % thin == 0
        own, batches = self.walk(problem, state, record, rng)
        history = state["history"]
        if batches:
            new = {name: x.reshape(int(record.sum()), -1, x.shape[1]) for name, x in join(batches).items()}
            history = join([history, new]) if history else new
        if batch_size(history) > self._longest_history(problem):
            history, thin = take(history, slice(None, None, 2)), 2 * thin
        return {"own": own, "history": history, "steps": steps + more, "thin": thin}

    def progress(self, problem: Problem, state: State) -> float:
        return state.get("steps", 0) / self._most_steps()

    def finish(self, problem: Problem, state: State) -> Draws | None:
        if not state.get("history"):
            return None
        kept = {name: x.swapaxes(0, 1) for name, x in self.after_warm_up(state).items()}
        p = {name: x.reshape(-1, x.shape[2]) for name, x in kept.items()}
        log_density = p.pop(LOG_DENSITY)[:, 0]
        return Draws(p, self.chains, log_density, doubt=self.doubt(problem, state, kept))

    def after_warm_up(self, state: State) -> Params:
        """The history without its first quarter, as ``(steps, walkers, size)``."""
        return take(state["history"], slice(batch_size(state["history"]) // 4, None))

    def _most_steps(self) -> int:
        return self.max_steps or 50 * max(self.draws, 400)

    def _longest_history(self, problem: Problem) -> int:
        walkers = self.chains * self.walkers(problem)
        fits = limits.STORED_VALUES // (4 * walkers * problem.space.dimension)
        return max(32, 4 * self.draws // walkers, min(fits, max(200, 40 * max(self.draws, 400) // walkers)))

    def _scouting(self, problem: Problem) -> Tempering:
        particles = max(500, 10 * problem.space.dimension, 2 * self.walkers(problem))
        return Tempering(particles, stage_moves=24, final_memory=0.25, final_moves=24, rounds=(2, 12))

    def _scout(self, problem: Problem, scouts: State, rng: Rng) -> State:
        tempering, current = self._scouting(problem), str(len(scouts) - 1)
        if "fault" not in scouts[current]:
            return {"scouts": scouts | {current: tempering.step(problem, scouts[current], rng)}}
        if len(scouts) < self.chains:
            return {"scouts": scouts | {str(len(scouts)): tempering.start(problem)}}
        z = np.vstack([rng.permutation(it["z"])[: self.walkers(problem)] for it in scouts.values()])
        pooled = join([{name: it[name] for name in ("z", "log_likelihood")} for it in scouts.values()])
        return self._begin(problem, problem.space.constrain(z)[0], pooled, rng)

    def _begin(self, problem: Problem, starts: Params, scouts: State, rng: Rng) -> State:
        return {"own": self.begin(problem, starts, scouts, rng), "history": {}, "steps": 0, "thin": 1}

    def _initial(self, problem: Problem, rng: Rng) -> Params:
        """The model's starting points, less any that the priors in force or the data rule out."""
        space, n = problem.space, self.chains * self.walkers(problem)
        found: list[Params] = []
        for attempt in range(20):
            given: Params = {}
            if problem.model.defines("initial") and attempt < 10:
                given = guarded(problem.model.initial, problem.data, rng, n)
            try:
                given = {
                    name: np.reshape(x, (n, space.probe[name].shape[1])).astype(space.probe[name].dtype)
                    for name, x in given.items()
                }
            except (AttributeError, KeyError, ValueError):
                raise ModelError(
                    f"`initial` must return a dict of parameters, each as ({n}, size)."
                ) from None
            p = space.sample(rng, n, given)
            p = take(p, space.log_prior(p) > -np.inf)
            if batch_size(p):
                found.append(take(p, problem.log_likelihood(p) > -np.inf))
            if sum(map(batch_size, found)) >= n:
                return take(join(found), slice(n))
        raise ModelError("the data are impossible at nearly every starting point. Give a better `initial`.")
