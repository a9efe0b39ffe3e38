"""What the Markov chain samplers share: their starts, jumps between modes, and a history of bounded size.

Unless the model gives `initial`, the chains start from a small tempered population, the pilot, which also
searches for modes. Points drawn from a wide prior would be stranded far from a thin ridge.
"""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TypedDict

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Params, Rng, batch_size, join, take
from anysampler.core.errors import ModelError
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.montecarlo.mixture import Mixture
from anysampler.montecarlo.tempering import MORE_MODES, Tempering

LOG_DENSITY = "_log_density"

_MOST_PILOTED_PARAMETERS = 200
_UNVISITED_SHARE = 0.03
_LONGEST_STEP, _JUMPS_AT_ONCE = 200, 4000
_CLOSE = 0.4


class Pilot(TypedDict):
    z: Array
    draws: Params
    mixture: State
    complete: bool
    close: bool
    """Whether the mixture is so close to a plain posterior that jumps can do most of the mixing."""


class Walk(NamedTuple):
    """The state once the chains have begun."""

    own: State
    pilot: Pilot | None = None
    history: Params = {}
    steps: int = 0
    thin: int = 1

    def after_warm_up(self) -> Params:
        """The history without its first quarter, as ``(steps, walkers, size)``."""
        return take(self.history, slice(batch_size(self.history) // 4, None))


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
    def begin(self, problem: Problem, starts: Params, pilot: Pilot | None, rng: Rng) -> State:
        """The sampler's own state, given every walker's start, chain after chain, and any pilot."""

    @abstractmethod
    def walk(self, problem: Problem, now: Walk, record: Array, rng: Rng) -> tuple[State, list[Params]]:
        """Make ``len(record)`` steps. Return the sampler's own state, and the walkers at the marked steps.

        Each batch of walkers holds the free parameters and `LOG_DENSITY`, for one step or several in a row.
        """

    def doubt(self, problem: Problem, kept: Params) -> str:
        """A fault that ESS and R-hat could miss, from the kept history, ``(walkers, steps, size)``."""
        return ""

    def start(self, problem: Problem, rng: Rng) -> State:
        if problem.initial or problem.space.dimension > _MOST_PILOTED_PARAMETERS:
            return Walk(self.begin(problem, self._initial(problem, rng), None, rng))._asdict()
        return {"tempering": self._tempering(problem).start(problem)}

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        if "tempering" in state:
            return self._temper(problem, state["tempering"], rng)
        now = Walk(**state)
        history, steps, thin = now.history, now.steps, now.thin
        more = min(max(32, steps // 6), _LONGEST_STEP, self._most_steps() - steps)
        record = (steps + np.arange(more)) % thin == 0
        own, batches = self.walk(problem, now, record, rng)
        if batches:
            new = {name: x.reshape(int(record.sum()), -1, x.shape[1]) for name, x in join(batches).items()}
            history = join([history, new]) if history else new
        if batch_size(history) > self._longest_history(problem):
            history, thin = take(history, slice(None, None, 2)), 2 * thin
        return Walk(own, now.pilot, history, steps + more, thin)._asdict()

    def progress(self, problem: Problem, state: State) -> float:
        return state.get("steps", 0) / self._most_steps()

    def finish(self, problem: Problem, state: State) -> Draws | None:
        if not state.get("history"):
            return None
        now = Walk(**state)
        kept = {name: x.swapaxes(0, 1) for name, x in now.after_warm_up().items()}
        p = {name: x.reshape(-1, x.shape[2]) for name, x in kept.items()}
        log_density = p.pop(LOG_DENSITY)[:, 0]
        doubt = _unvisited(problem, now.pilot, kept) or _unsettled(kept) or self.doubt(problem, kept)
        return Draws(p, self.chains, log_density, doubt=doubt)

    def _most_steps(self) -> int:
        return self.max_steps or 50 * max(self.draws, 400)

    def _longest_history(self, problem: Problem) -> int:
        walkers = self.chains * self.walkers(problem)
        fits = limits.STORED_VALUES // (4 * walkers * problem.space.dimension)
        return max(32, 4 * self.draws // walkers, min(fits, max(200, 40 * max(self.draws, 400) // walkers)))

    def _tempering(self, problem: Problem) -> Tempering:
        particles = max(1000, 20 * problem.space.dimension, 2 * self.chains * self.walkers(problem))
        return Tempering(
            particles, stage_moves=24, final_memory=0.25, final_moves=24, rounds=(2, 12), short_cut=True
        )

    def _temper(self, problem: Problem, population: State, rng: Rng) -> State:
        if "fault" not in population:
            return {"tempering": self._tempering(problem).step(problem, population, rng)}
        p, _ = problem.space.constrain(population["z"])
        draws = p | {LOG_DENSITY: problem.space.log_prior(p) + population["log_likelihood"]}
        mixture, complete = population["mixtures"]["first"], population["fault"] != MORE_MODES
        # A funnel's mixture is accepted as often as any, but its neck is left to the chains' own moves.
        close = population["betas"][0] == 1 and not population["fault"] and population["acceptance"] > _CLOSE
        pilot = Pilot(z=population["z"], draws=draws, mixture=mixture, complete=complete, close=close)
        chosen = rng.permutation(batch_size(p))[: self.chains * self.walkers(problem)]
        return Walk(self.begin(problem, take(p, chosen), pilot, rng), pilot)._asdict()

    def _initial(self, problem: Problem, rng: Rng) -> Params:
        """The model's starting points, less any that the priors in force or the data rule out."""
        space, n = problem.space, self.chains * self.walkers(problem)
        found: list[Params] = []
        for attempt in range(20):
            given = problem.initial(rng, n) if problem.initial and attempt < 10 else {}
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


class Jumps:
    """Metropolis moves to draws from the pilot's mixture, so between modes. The draws do not depend on where
    the walkers are, so those for many moves are evaluated at once."""

    def __init__(self, problem: Problem, pilot: Pilot, walkers: int, moves: int, rng: Rng) -> None:
        self._mixture, self._rng = Mixture(**pilot["mixture"]), rng
        self._offers = self._evaluated(problem, walkers, moves)

    def _evaluated(self, problem: Problem, walkers: int, moves: int) -> Iterator[tuple[Array, Array, Array]]:
        for done in range(0, moves, most := max(1, _JUMPS_AT_ONCE // walkers)):
            z = self._mixture.sample(min(most, moves - done) * walkers, self._rng)
            heights = problem.log_posterior(z).reshape(-1, walkers)
            excess = heights - self._mixture.log_density(z).reshape(heights.shape)
            yield from zip(z.reshape(*heights.shape, -1), heights, excess, strict=True)

    def make(self, moves: int, z: Array, heights: Array) -> None:
        """Move the points, and their log posteriors, in place."""
        excess = heights - self._mixture.log_density(z)
        for there, its_height, its_excess in islice(self._offers, moves):
            taken = -self._rng.standard_exponential(len(z)) < its_excess - excess
            z[taken], heights[taken], excess[taken] = there[taken], its_height[taken], its_excess[taken]


def _unvisited(problem: Problem, pilot: Pilot | None, kept: Params) -> str:
    """A few chains can all miss a mode, and agree, when the pilot did not."""
    if not pilot:
        return ""
    if not pilot["complete"]:
        return f"{MORE_MODES}. Narrow the priors."
    draws = pilot["draws"]
    plausible = draws[LOG_DENSITY] >= kept[LOG_DENSITY].min() - problem.space.dimension
    for name in (it.name for it in problem.space.free):
        beyond = (draws[name] < kept[name].min(axis=(0, 1))) | (draws[name] > kept[name].max(axis=(0, 1)))
        if (beyond & plausible[:, None]).mean(axis=0).max() > _UNVISITED_SHARE:
            return f"the search for starts found likely values of {name} that no chain visited. Use smc."
    return ""


def _unsettled(kept: Params) -> str:
    """Ranks hide a few wild draws from a walker that arrived late, and those would ruin a mean or an sd."""
    early, late = np.array_split(kept[LOG_DENSITY], 2, axis=1)
    if late.size and early.min() < late.min() - np.ptp(late) - 5:
        return "some early draws are far less likely than any later one. Raise `max_steps`."
    return ""
