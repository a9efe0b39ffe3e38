"""Sequential Monte Carlo by adaptive tempering (Del Moral, Doucet and Jasra 2006).

The log evidence comes from bridge sampling (Meng and Wong 1996) between the draws and their fitted mixture,
which is right whenever the draws are, whatever happened on the way.
"""

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Rng, spaced
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.montecarlo.mixture import Mixture
from anysampler.montecarlo.tempering import Tempering

_MOST_EVIDENCE_ERROR = 0.15


class Smc(Sampler):
    """Adaptive tempering from prior to posterior. Copes with ridges and modes, and gives the log evidence."""

    needs = "likelihood"
    most_parameters = limits.CORRELATED_PARAMETERS
    most_values = limits.POPULATION_VALUES

    particles: int = option(2000, "the population, or `draws` if that is more", ge=1000, le=limits.DRAWS)
    moves: int = option(60, "the most moves in a stage; five times as many at the posterior", ge=1)

    def refusal(self, problem: Problem) -> str | None:
        return Sampler.refusal(self.replace(draws=self._tempering().particles), problem)

    def _tempering(self) -> Tempering:
        particles = max(self.particles, self.draws)
        return Tempering(particles, self.moves, final_memory=0.08, final_moves=5 * self.moves, rounds=(3, 24))

    def start(self, problem: Problem, rng: Rng) -> State:
        return self._tempering().start(problem)

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        state = self._tempering().step(problem, state, rng)
        settled = state.get("fault") == ""
        return state | {"log_evidence": self._log_evidence(problem, state, rng)} if settled else state

    def _log_evidence(self, problem: Problem, state: State, rng: Rng) -> float | None:
        at_draws, at_proposals = [], []
        for name, half in self._tempering().halves().items():
            mixture, z = Mixture(**state["mixtures"][name]), state["z"][half]
            at_draws.append(state["log_prior"][half] + state["log_likelihood"][half] - mixture.log_density(z))
            proposed = mixture.sample(len(z), rng)
            at_proposals.append(problem.log_posterior(proposed) - mixture.log_density(proposed))
        return _bridge(np.concatenate(at_draws), np.concatenate(at_proposals))

    def progress(self, problem: Problem, state: State) -> float:
        return 1.0 if "fault" in state else 0.6 * state["beta"] ** 0.2 + 0.1 * min(state["rounds"], 3)

    def finish(self, problem: Problem, state: State) -> Draws | None:
        if not len(state["z"]):
            return None
        chosen = spaced(len(state["z"]), self.draws)
        p, _ = problem.space.constrain(state["z"][chosen])
        doubt = f"Tempering had reached beta = {state['beta']:.2g}, and had not settled."
        if (fault := state.get("fault")) is not None:
            doubt = fault and f"{fault}. Raise `particles` or `moves`, reparameterise, or try gibbs."
        evidence = state.get("log_evidence")
        return Draws(
            p,
            log_density=problem.space.log_prior(p) + state["log_likelihood"][chosen],
            ess=float("nan") if doubt else None,
            log_evidence=evidence,
            history={"stage": np.arange(len(state["betas"])) + 1, "beta": state["betas"]},
            note="" if doubt or evidence is not None else "too few `particles` for a precise log evidence.",
            doubt=doubt,
        )


def _bridge(at_draws: Array, at_proposals: Array) -> float | None:
    """The log evidence from ln(posterior / mixture) at as many draws of each; None if it is imprecise."""
    estimate = float(np.median(at_draws))
    for _ in range(100):
        up, down = 1 / (1 + np.exp(estimate - at_proposals)), 1 / (1 + np.exp(at_draws - estimate))
        change = float(np.log(up.mean() / down.mean()))
        estimate += change
        if not abs(change) > 1e-5:
            break
    error = np.sqrt((up.var() / up.mean() ** 2 + down.var() / down.mean() ** 2) / len(up))
    return estimate if error < _MOST_EVIDENCE_ERROR else None
