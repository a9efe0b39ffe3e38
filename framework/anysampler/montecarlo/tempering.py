"""A population carried from the prior to the posterior through prior x likelihood^beta.

Each stage raises beta as far as keeps half the particles effective, resamples, and then makes Metropolis
moves until the particles have forgotten where the stage began. Each half of the population is moved by a
mixture fitted to the other half, since a proposal fitted to the points that it moves is biased towards them.

A population can arrive well mixed and yet short of the posterior, as it does at a funnel. So at beta = 1 the
stages go on, as rounds, until the later half of them shows no drift, and a search finds no other mode.
A mode that it does find joins the mixtures for good, and the rounds begin again to settle its mass.
"""

from dataclasses import dataclass

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.problem import Problem
from anysampler.core.sampler import State
from anysampler.montecarlo.mixing import drifted, measures, memory
from anysampler.montecarlo.mixture import Mixture, fit_mixture
from anysampler.montecarlo.modes import search
from anysampler.montecarlo.weights import effective_size, normalised, resample

_MEMORY_BETWEEN_STAGES = 0.25
_MOVES_BETWEEN_FITS = 12
_MOST_FINDS, _SHARE_OF_A_FIND = 4, 0.1
MORE_MODES = "every search finds another mode"
_LEAPING_SHARE = 0.12


@dataclass(frozen=True)
class Tempering:
    particles: int
    stage_moves: int
    """The most moves in a stage."""
    final_memory: float
    """How correlated with its start a round may end."""
    final_moves: int
    rounds: tuple[int, int]
    """The fewest and the most."""

    def start(self, problem: Problem) -> State:
        nobody = {
            "z": np.empty((0, problem.space.dimension)),
            "log_prior": np.empty(0),
            "log_likelihood": np.empty(0),
        }
        return nobody | {
            "tried": 0,
            "beta": 0.0,
            "betas": np.empty(0),
            "stride": 0.5,
            "fresh": 0.5,
            "moves": 0,
            "memory": 0.0,
            "climbing": False,
            "easy": False,
            "rounds": 0,
            "finds": {},
            "earlier": {},
        }

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        """The last state has a `fault`, which is empty if the population settled."""
        if len(state["z"]) < self.particles:
            return self._populate(problem, state, rng)
        if self._settled(state):
            state = self._heat(state, rng)
        else:
            state = state | {"mixtures": self._fit(state, np.ones(self.particles), rng)}
        for _ in range(_MOVES_BETWEEN_FITS):
            state = self._move(problem, state, rng)
            if self._settled(state):
                return self._end_round(problem, state, rng) if state["beta"] == 1 else state
        return state

    def _end_round(self, problem: Problem, state: State, rng: Rng) -> State:
        if state["memory"] > self.final_memory:
            return self._search(
                problem, state, f"the particles had not mixed after {state['moves']} moves", rng
            )
        rounds, now = state["rounds"] + 1, measures(state["z"], state["log_likelihood"])
        earlier = {key: it for key, it in state["earlier"].items() if int(key) >= rounds // 2}
        state = state | {"rounds": rounds, "earlier": earlier | {str(rounds): now}}
        if rounds >= self.rounds[0] and not drifted(earlier[str(rounds // 2)], now):
            return self._search(problem, state, "", rng)
        if rounds == self.rounds[1]:
            return self._search(problem, state, "the particles are still drifting", rng)
        return state

    def _search(self, problem: Problem, state: State, fault: str, rng: Rng) -> State:
        """End with `fault`, unless a mode was missed."""
        half, finds = self.halves()["first"], state["finds"]
        heights = state["log_prior"][half] + state["log_likelihood"][half]
        missed = search(problem, state["z"][half], heights, Mixture(**state["mixtures"]["first"]), rng)
        if missed is None or len(finds) == _MOST_FINDS:
            return state | {"fault": fault if missed is None else MORE_MODES}
        return state | {
            "finds": finds | {str(len(finds)): missed.mixture._asdict()},
            "rounds": 0,
            "earlier": {},
        }

    def halves(self) -> dict[str, slice]:
        return {"first": slice(0, self.particles // 2), "second": slice(self.particles // 2, None)}

    def _fit(self, state: State, weights: Array, rng: Rng, single: bool = False) -> State:
        """For each half, a mixture fitted to the other, with the modes that searches have found."""
        mixtures = {}
        for name, other in zip(self.halves(), reversed(self.halves().values()), strict=True):
            mixture = fit_mixture(state["z"][other], weights[other] + 1e-300, rng, single)
            for find in state["finds"].values():
                mixture = mixture.including(Mixture(**find), _SHARE_OF_A_FIND)
            mixtures[name] = mixture._asdict()
        return mixtures

    def _settled(self, state: State) -> bool:
        if state["beta"] < 1:
            mixed = state["memory"] <= _MEMORY_BETWEEN_STAGES and not state["climbing"]
            return mixed or state["moves"] >= self.stage_moves
        return state["memory"] <= self.final_memory or state["moves"] >= self.final_moves

    def _populate(self, problem: Problem, state: State, rng: Rng) -> State:
        """Draw from the prior until there are enough particles at which the data are possible."""
        wanted = self.particles - len(state["z"])
        n = int(np.clip(wanted * (state["tried"] + 1) / (len(state["z"]) + 1), wanted, 20 * self.particles))
        z = problem.space.unconstrain(problem.space.sample(rng, n), rng)
        log_prior, log_likelihood = problem.log_densities(z)
        found = np.flatnonzero(log_likelihood > -np.inf)[:wanted]
        new = {"z": z, "log_prior": log_prior, "log_likelihood": log_likelihood}
        grown = {name: np.concatenate([state[name], values[found]]) for name, values in new.items()}
        return state | grown | {"tried": state["tried"] + n}

    def _heat(self, state: State, rng: Rng) -> State:
        rise = _largest_rise(state["log_likelihood"], 1 - state["beta"])
        beta = 1.0 if rise == 1 - state["beta"] else state["beta"] + rise
        weights = normalised(rise * state["log_likelihood"])
        chosen = resample(weights, self.particles, rng)
        heated = {name: state[name][chosen] for name in ("z", "log_prior", "log_likelihood")}
        stage = {
            "beta": beta,
            "betas": np.append(state["betas"], beta),
            "mixtures": self._fit(state, weights, rng, single=beta < 1 and state["easy"]),
            "origin": measures(heated["z"], heated["log_likelihood"]),
            "stayed": np.ones(self.particles, bool),
            "moves": 0,
        }
        return state | heated | stage

    def _move(self, problem: Problem, state: State, rng: Rng) -> State:
        n, last = self.particles, state["beta"] == 1
        fresh = rng.random(n) < state["fresh"]
        stride = np.where(fresh, 1.0, np.minimum(state["stride"] * np.exp(rng.uniform(-1.5, 1, n)), 0.999))
        proposed, log_ratio = np.empty_like(state["z"]), np.empty(n)
        for name, half in self.halves().items():
            mixture = Mixture(**state["mixtures"][name])
            proposed[half], log_ratio[half] = mixture.propose(state["z"][half], stride[half], rng)
            leaping = half.start + np.flatnonzero(rng.random(len(stride[half])) < _LEAPING_SHARE)
            proposed[leaping], log_ratio[leaping] = state["z"][leaping] + mixture.leaps(len(leaping), rng), 0
        log_prior, log_likelihood = problem.log_densities(proposed)
        log_ratio += (
            log_prior - state["log_prior"] + state["beta"] * (log_likelihood - state["log_likelihood"])
        )
        accepted = -rng.standard_exponential(n) < log_ratio
        z = np.where(accepted[:, None], proposed, state["z"])
        log_likelihood = np.where(accepted, log_likelihood, state["log_likelihood"])
        # A population that lags behind its target gains likelihood at every move.
        gains = np.sign(log_likelihood - state["log_likelihood"])
        stayed = state["stayed"] & ~accepted
        remembered = float(stayed.mean()) * (3 if last else 1)
        if remembered <= (self.final_memory if last else _MEMORY_BETWEEN_STAGES):
            remembered = max(remembered, memory(state["origin"], measures(z, log_likelihood), tails=last))
        fresh_rate, local_rate = (accepted[kind].sum() / max(kind.sum(), 1) for kind in (fresh, ~fresh))
        return state | {
            "z": z,
            "log_prior": np.where(accepted, log_prior, state["log_prior"]),
            "log_likelihood": log_likelihood,
            "fresh": float(np.clip(2.5 * fresh_rate, 0.15, 0.85)),
            "stride": float(np.clip(state["stride"] * np.exp(2 * (local_rate - 0.35)), 1e-6, 1.5)),
            # Trying more components costs more than it saves while one is doing this well.
            "easy": bool(fresh_rate > 0.55 and len(mixture.shares) == 1),
            "stayed": stayed,
            "moves": state["moves"] + 1,
            "memory": min(remembered, 1.0),
            "climbing": bool(gains.sum() > 2.5 * np.linalg.norm(gains)),
        }


def _largest_rise(log_likelihood: Array, most: float) -> float:
    """The rise in beta, up to `most`, that leaves half the particles effective."""

    def enough(rise: float) -> bool:
        return effective_size(normalised(rise * log_likelihood)) >= len(log_likelihood) / 2

    if enough(most):
        return most
    low, high = np.log(1e-300), np.log(most)
    for _ in range(15):
        middle = (low + high) / 2
        low, high = (middle, high) if enough(np.exp(middle)) else (low, middle)
    return float(np.exp(low))
