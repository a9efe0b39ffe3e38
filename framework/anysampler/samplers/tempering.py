"""A population carried from the prior to the posterior through prior x likelihood^beta.

Each stage raises beta as far as keeps half the particles effective, resamples, and then makes Metropolis
moves until the particles have forgotten where the stage began. Each half of the population is moved by a
mixture fitted to the other half, since a proposal fitted to the points that it moves is biased towards them.
"""

from dataclasses import dataclass

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.problem import Problem
from anysampler.core.sampler import State
from anysampler.samplers.mixture import Mixture, fit_mixture
from anysampler.samplers.weights import effective_size, log_sum, normalised, resample

_MEMORY_BETWEEN_STAGES = 0.25
_MOVES_BETWEEN_FITS = 12


@dataclass(frozen=True)
class Tempering:
    particles: int
    memory: float
    """How correlated with its start the last stage may end."""
    stage_moves: int
    final_moves: int

    def start(self, problem: Problem) -> State:
        return {
            "z": np.empty((0, problem.space.dimension)),
            "log_prior": np.empty(0),
            "log_likelihood": np.empty(0),
            "tried": 0,
            "beta": 0.0,
            "stride": 0.5,
            "fresh": 0.5,
            "moves": 0,
            "memory": 0.0,
            "memories": np.empty(0),
            "betas": np.empty(0),
        }

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        if len(state["z"]) < self.particles:
            return self._populate(problem, state, rng)
        if self._settled(state):
            state = self._heat(state, rng)
        else:
            state = state | {"mixtures": self._fit(state["z"], np.ones(self.particles), rng)}
        for _ in range(_MOVES_BETWEEN_FITS):
            state = self._move(problem, state, rng)
            if self._settled(state):
                break
        return state

    def done(self, state: State) -> bool:
        return state["beta"] == 1 and self._settled(state)

    def _settled(self, state: State) -> bool:
        if state["beta"] < 1:
            return state["memory"] <= _MEMORY_BETWEEN_STAGES or state["moves"] >= self.stage_moves
        return state["memory"] <= self.memory or state["moves"] >= self.final_moves

    def _populate(self, problem: Problem, state: State, rng: Rng) -> State:
        """Draw from the prior until there are enough particles at which the data are possible."""
        wanted = self.particles - len(state["z"])
        n = int(np.clip(wanted * (state["tried"] + 1) / (len(state["z"]) + 1), wanted, 20 * self.particles))
        z = problem.space.unconstrain(problem.space.sample(rng, n), rng)
        log_prior, log_likelihood = problem.log_densities(z)
        found = np.flatnonzero(log_likelihood > -np.inf)[:wanted]
        new = {"z": z, "log_prior": log_prior, "log_likelihood": log_likelihood}
        tried = state["tried"] + (int(found[-1]) + 1 if len(found) == wanted else n)
        grown = {name: np.concatenate([state[name], values[found]]) for name, values in new.items()}
        return state | grown | {"tried": tried, "log_evidence": float(np.log(self.particles / tried))}

    def _heat(self, state: State, rng: Rng) -> State:
        log_likelihood = state["log_likelihood"]
        rise = _largest_rise(log_likelihood, 1 - state["beta"])
        beta = 1.0 if rise == 1 - state["beta"] else state["beta"] + rise
        weights = normalised(rise * log_likelihood)
        chosen = resample(weights, self.particles, rng)
        heated = {name: state[name][chosen] for name in ("z", "log_prior", "log_likelihood")}
        return (
            state
            | heated
            | {
                "beta": beta,
                "betas": np.append(state["betas"], beta),
                "log_evidence": state["log_evidence"]
                + float(log_sum(rise * log_likelihood) - np.log(len(weights))),
                "mixtures": self._fit(state["z"], weights, rng),
                "origin": _features(heated),
                "stayed": np.ones(self.particles, bool),
                "memories": np.append(state["memories"], state["memory"]),
                "moves": 0,
            }
        )

    def _halves(self) -> dict[str, slice]:
        return {"first": slice(0, self.particles // 2), "second": slice(self.particles // 2, None)}

    def _fit(self, z: Array, weights: Array, rng: Rng) -> State:
        others = zip(self._halves(), reversed(self._halves().values()), strict=True)
        return {name: fit_mixture(z[other], weights[other] + 1e-300, rng)._asdict() for name, other in others}

    def _move(self, problem: Problem, state: State, rng: Rng) -> State:
        n = self.particles
        fresh = rng.random(n) < state["fresh"]
        stride = np.where(fresh, 1.0, np.minimum(state["stride"] * np.exp(rng.uniform(-1.5, 1, n)), 0.999))
        proposed, log_ratio = np.empty_like(state["z"]), np.empty(n)
        for name, half in self._halves().items():
            mixture = Mixture(**state["mixtures"][name])
            proposed[half], log_ratio[half] = mixture.propose(state["z"][half], stride[half], rng)
        log_prior, log_likelihood = problem.log_densities(proposed)
        log_ratio += (
            log_prior - state["log_prior"] + state["beta"] * (log_likelihood - state["log_likelihood"])
        )
        accepted = -rng.standard_exponential(n) < log_ratio
        moved = {
            "z": np.where(accepted[:, None], proposed, state["z"]),
            "log_prior": np.where(accepted, log_prior, state["log_prior"]),
            "log_likelihood": np.where(accepted, log_likelihood, state["log_likelihood"]),
        }
        stayed = state["stayed"] & ~accepted
        fresh_rate, local_rate = (accepted[kind].sum() / max(kind.sum(), 1) for kind in (fresh, ~fresh))
        correlation = float(np.einsum("fn,fn->f", state["origin"], _features(moved)).max())
        return (
            state
            | moved
            | {
                "fresh": float(np.clip(2.5 * fresh_rate, 0.15, 0.85)),
                "stride": float(np.clip(state["stride"] * np.exp(2 * (local_rate - 0.35)), 1e-6, 1.5)),
                "stayed": stayed,
                "moves": state["moves"] + 1,
                "memory": max(correlation, float(stayed.mean()) * (3 if state["beta"] == 1 else 1)),
            }
        )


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


def _features(state: State) -> Array:
    """The coordinates and log likelihood as unit vectors, squashed so that no outlier decides a correlation."""
    features = np.vstack([state["z"].T, state["log_likelihood"]])
    low, middle, high = np.sort(features, axis=1)[:, np.array([1, 5, 9]) * features.shape[1] // 10].T[
        ..., None
    ]
    features = np.clip((features - middle) / (high - low + 1e-9 * np.abs(middle) + 1e-300), -1.5, 1.5)
    features -= features.mean(axis=1, keepdims=True)
    return features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-3)
