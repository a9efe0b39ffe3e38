"""Sequential Monte Carlo by adaptive tempering (Del Moral, Doucet and Jasra 2006).

The log evidence is the sum, over the stages, of the log of the mean weight. The draws are trusted only if
the last stage's moves, which target the posterior itself, left them uncorrelated with where they began.
"""

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Rng, spaced
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.samplers.tempering import Tempering

_FINAL_MEMORY = 0.08
_WORST_MEMORY_FOR_EVIDENCE = 0.7


class Smc(Sampler):
    """Adaptive tempering from prior to posterior. Copes with ridges and modes, and gives the log evidence."""

    needs = "likelihood"
    most_parameters = limits.CORRELATED_PARAMETERS

    particles: int = option(2000, "the population, or `draws` if that is more", ge=200, le=limits.DRAWS)
    moves: int = option(60, "the most moves in a stage; the last stage gets ten times as many", ge=1)

    def _tempering(self) -> Tempering:
        return Tempering(max(self.particles, self.draws), _FINAL_MEMORY, self.moves, 10 * self.moves)

    def start(self, problem: Problem, rng: Rng) -> State:
        return self._tempering().start(problem)

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        return self._tempering().step(problem, state, rng)

    def progress(self, problem: Problem, state: State) -> float:
        return 1.0 if self._tempering().done(state) else 0.9 * state["beta"] ** 0.2

    def finish(self, problem: Problem, state: State) -> Draws | None:
        if not len(state["z"]):
            return None
        chosen = spaced(len(state["z"]), self.draws)
        p, _ = problem.space.constrain(state["z"][chosen])
        doubt = note = ""
        if state["beta"] < 1:
            doubt = f"tempering reached only beta = {state['beta']:.2g}, so these draws are too wide."
        elif state["memory"] > _FINAL_MEMORY:
            doubt = (
                f"after {state['moves']} moves the particles still remember where they began "
                f"({state['memory']:.2f}, where {_FINAL_MEMORY} is needed). Raise `particles` or `moves`, "
                "or reparameterise."
            )
        elif state["memories"].max() > _WORST_MEMORY_FOR_EVIDENCE:
            note = "no log evidence, because a stage on the way mixed poorly. Raise `moves` to get it."
        return Draws(
            p,
            log_density=problem.space.log_prior(p) + state["log_likelihood"][chosen],
            ess=float("nan") if doubt else None,
            log_evidence=None if doubt or note else state["log_evidence"],
            history={"stage": np.arange(len(state["betas"])) + 1, "beta": state["betas"]},
            note=note,
            doubt=doubt,
        )
