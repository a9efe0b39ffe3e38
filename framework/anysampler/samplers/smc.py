"""Sequential Monte Carlo by adaptive tempering (Del Moral, Doucet and Jasra 2006)."""

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Rng, spaced, take
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.montecarlo.tempering import Tempering


class Smc(Sampler):
    """Adaptive tempering from prior to posterior. Copes with ridges and modes."""

    needs = "likelihood"
    most_parameters = limits.CORRELATED_PARAMETERS
    most_values = limits.POPULATION_VALUES

    particles: int = option(2000, "the population, or `draws` if that is more", ge=1000, le=limits.DRAWS)
    moves: int = option(60, "the most moves in a stage; five times as many at the posterior", ge=1)

    def refusal(self, problem: Problem) -> str | None:
        return Sampler.refusal(self.replace(draws=self._tempering().particles), problem)

    def _tempering(self) -> Tempering:
        particles = max(self.particles, self.draws)
        return Tempering(
            particles,
            self.moves,
            final_memory=0.08,
            final_moves=5 * self.moves,
            rounds=(3, 32),
            short_cut=True,
        )

    def start(self, problem: Problem, rng: Rng) -> State:
        return self._tempering().start(problem)

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        return self._tempering().step(problem, state, rng)

    def progress(self, problem: Problem, state: State) -> float:
        return 1.0 if "fault" in state else 0.6 * state["beta"] ** 0.2 + 0.1 * min(state["rounds"], 3)

    def finish(self, problem: Problem, state: State) -> Draws | None:
        if not len(state["z"]):
            return None
        chosen = spaced(len(state["z"]), self.draws)
        every, _ = problem.space.constrain(state["z"])
        p = take(every, chosen)
        doubt = f"Tempering had reached beta = {state['beta']:.2g}, and had not settled."
        if (fault := state.get("fault")) is not None:
            doubt = fault and f"{fault}. Raise `particles` or `moves`, reparameterise, or try gibbs."
        return Draws(
            p,
            log_density=problem.space.log_prior(p) + state["log_likelihood"][chosen],
            ess=float("nan") if doubt else None,
            history={"stage": np.arange(len(state["betas"])) + 1, "beta": state["betas"]},
            doubt=doubt,
            unthinned=every if len(chosen) < len(state["z"]) else None,
        )
