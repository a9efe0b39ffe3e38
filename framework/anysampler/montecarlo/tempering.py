"""A population carried from the prior to the posterior through prior x likelihood^beta.

Each stage raises beta as far as keeps half the particles effective, resamples, and then makes Metropolis
moves until the particles have forgotten where the stage began. Each half of the population is moved by a
mixture fitted to the other half, since a proposal fitted to the points that it moves is biased towards them.

A population can arrive well mixed and yet short of the posterior, as it does at a funnel. So at beta = 1 the
stages go on, as rounds, until the later half of them shows no drift, and a search finds no other mode.
A mode that it does find joins the mixtures for good, and the rounds begin again to settle its mass.

Where the posterior is nearly normal, a short cut gives the population at beta = 1, with no stages before it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.problem import Problem
from anysampler.core.sampler import State
from anysampler.montecarlo.laplace import MOST_PARAMETERS, approximation, ascend
from anysampler.montecarlo.mixing import drifted, measures, memory
from anysampler.montecarlo.mixture import Mixture, fit_mixture
from anysampler.montecarlo.modes import LEAST_SHARE, MOST_FINDS, search, with_finds
from anysampler.montecarlo.weights import largest_rise, normalised, resample

MORE_MODES = "every search finds another mode"
_MEMORY_BETWEEN_STAGES = 0.25
# A mixture that was fitted before the particles spread out holds them back.
_MOVES_BETWEEN_FITS = 12
_LEAPING_SHARE = 0.12
_HOPELESS = 100_000


class Population(NamedTuple):
    z: Array
    log_prior: Array = np.empty(0)
    log_likelihood: Array = np.empty(0)
    tried: int = 0
    beta: float = 0.0
    betas: Array = np.empty(0)
    mixtures: dict[str, State] = {}
    finds: list[State] = []
    summits: list[Array] = []
    """Where Newton's method led. Tempering can pass a narrow one by, so the search looks there."""
    acceptance: float = 0.2
    """Of the last fresh draws from the mixtures."""
    origin: Array = np.empty(0)
    """The `measures` when this stage began."""
    moves: int = 0
    mixed: bool = True
    rounds: int = 0
    earlier: dict[int, Array] = {}
    """The `measures` after each round of the later half."""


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
    least_share: float | None = LEAST_SHARE
    """Of a mode that is worth a search. With None there is no search."""
    short_cut: bool = False
    """Whether to try a normal approximation first."""

    def start(self, problem: Problem) -> State:
        return Population(np.empty((0, problem.space.dimension)))._asdict()

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        """A `Population` as a dict. The last also has a `fault`, which is empty if it settled."""
        now = Population(**state)
        if len(now.z) < self.particles:
            return self._populate(problem, now, rng)._asdict()
        if self.short_cut and not now.beta and (now := self._cut_short(problem, now, rng)).beta:
            return now._asdict()
        if self._stage_is_over(now):
            now = self._heat(now, rng)
        elif now.moves:
            now = self._fit(now, np.ones(self.particles), rng)
        for _ in range(_MOVES_BETWEEN_FITS):
            now = self._judge(self._move(problem, now, rng))
            if self._stage_is_over(now):
                return self._end_round(problem, now, rng) if now.beta == 1 else now._asdict()
        return now._asdict()

    def run(self, problem: Problem, rng: Rng) -> State:
        """Every step, with no pause. It ends with no particles if the data seem impossible everywhere."""
        state = self.start(problem)
        while "fault" not in state and (len(state["z"]) or state["tried"] <= _HOPELESS):
            state = self.step(problem, state, rng)
        return state

    def halves(self) -> dict[str, slice]:
        return {"first": slice(0, self.particles // 2), "second": slice(self.particles // 2, None)}

    def _populate(self, problem: Problem, now: Population, rng: Rng) -> Population:
        """Draw from the prior until there are enough particles at which the data are possible."""
        wanted = self.particles - len(now.z)
        n = int(np.clip(wanted * (now.tried + 1) / (len(now.z) + 1), wanted, 20 * self.particles))
        z = problem.space.unconstrain(problem.space.sample(rng, n), rng)
        log_prior, log_likelihood = problem.log_densities(z)
        found = np.flatnonzero(log_likelihood > -np.inf)[:wanted]
        return Population(
            np.vstack([now.z, z[found]]),
            np.append(now.log_prior, log_prior[found]),
            np.append(now.log_likelihood, log_likelihood[found]),
            now.tried + n,
        )

    def _heat(self, now: Population, rng: Rng) -> Population:
        rise = largest_rise(np.zeros(1), now.log_likelihood, 1 - now.beta, self.particles / 2)
        beta = 1.0 if rise == 1 - now.beta else now.beta + rise
        weights = normalised(rise * now.log_likelihood)
        # Trying more components costs more than it saves while one is doing this well.
        easy = beta < 1 and now.acceptance > 0.55 and len(now.mixtures["second"]["shares"]) == 1
        return self._begin_stage(self._fit(now, weights, rng, easy), weights, beta, rng)

    def _cut_short(self, problem: Problem, now: Population, rng: Rng) -> Population:
        """The first round at beta = 1, if a normal approximation will do."""
        if now.z.shape[1] > MOST_PARAMETERS or any(it.example.discrete for it in problem.space.free):
            return now
        ascent = ascend(problem, now.z, now.log_prior + now.log_likelihood)
        now = now._replace(summits=[ascent.z])
        if not (near := approximation(problem, ascent, self.particles, rng)):
            return now
        now = now._replace(
            z=near.z, log_prior=near.log_prior, log_likelihood=near.log_likelihood, acceptance=0.5
        )
        if not near.even:
            return self._begin_stage(self._fit(now, near.weights, rng), near.weights, 1.0, rng)
        # So even a sample stands for the first two rounds, and its proposal needs no fitting.
        now = self._begin_stage(now, near.weights, 1.0, rng)
        mixtures = dict.fromkeys(self.halves(), near.mixture._asdict())
        return now._replace(mixtures=mixtures, rounds=2, earlier=dict.fromkeys((1, 2), now.origin))

    def _begin_stage(self, now: Population, weights: Array, beta: float, rng: Rng) -> Population:
        chosen = resample(weights, self.particles, rng)
        return now._replace(
            z=now.z[chosen],
            log_prior=now.log_prior[chosen],
            log_likelihood=now.log_likelihood[chosen],
            beta=beta,
            betas=np.append(now.betas, beta),
            origin=measures(now.z[chosen], now.log_likelihood[chosen]),
            moves=0,
            mixed=False,
        )

    def _move(self, problem: Problem, now: Population, rng: Rng) -> Population:
        """One Metropolis move of every particle."""
        n = self.particles
        # Where the mixture fits, one fresh draw does the work of many short steps.
        fresh = rng.random(n) < np.clip(2.5 * now.acceptance, 0.15, 0.85)
        # No one stride suits both a funnel's mouth and its neck.
        stride = np.where(fresh, 1.0, np.exp(rng.uniform(-1.8, 0.7, n)).clip(max=0.999))
        z, log_ratio = np.empty_like(now.z), np.empty(n)
        for name, half in self.halves().items():
            mixture = Mixture(**now.mixtures[name])
            z[half], log_ratio[half] = mixture.propose(now.z[half], stride[half], rng)
            leaping = half.start + np.flatnonzero(rng.random(len(stride[half])) < _LEAPING_SHARE)
            z[leaping], log_ratio[leaping] = now.z[leaping] + mixture.leaps(len(leaping), rng), 0
        log_prior, log_likelihood = problem.log_densities(z)
        log_ratio += log_prior - now.log_prior + now.beta * (log_likelihood - now.log_likelihood)
        accepted = -rng.standard_exponential(n) < log_ratio
        return now._replace(
            z=np.where(accepted[:, None], z, now.z),
            log_prior=np.where(accepted, log_prior, now.log_prior),
            log_likelihood=np.where(accepted, log_likelihood, now.log_likelihood),
            moves=now.moves + 1,
            acceptance=float(accepted[fresh].mean()),
        )

    def _fit(self, now: Population, weights: Array, rng: Rng, single: bool = False) -> Population:
        """For each half, a mixture fitted to the other, with the modes that searches have found."""
        mixtures = {
            name: with_finds(fit_mixture(now.z[other], weights[other] + 1e-300, rng, single), now.finds)
            for name, other in zip(self.halves(), reversed(self.halves().values()), strict=True)
        }
        return now._replace(mixtures={name: it._asdict() for name, it in mixtures.items()})

    def _judge(self, now: Population) -> Population:
        left = memory(now.origin, measures(now.z, now.log_likelihood), tails=now.beta == 1)
        return now._replace(mixed=left <= (self.final_memory if now.beta == 1 else _MEMORY_BETWEEN_STAGES))

    def _stage_is_over(self, now: Population) -> bool:
        return now.mixed or now.moves >= (self.stage_moves if now.beta < 1 else self.final_moves)

    def _end_round(self, problem: Problem, now: Population, rng: Rng) -> State:
        if not now.mixed:
            return self._search(problem, now, f"the particles had not mixed after {now.moves} moves", rng)
        rounds, latest = now.rounds + 1, measures(now.z, now.log_likelihood)
        earlier = {at: it for at, it in now.earlier.items() if at >= rounds // 2} | {rounds: latest}
        now = now._replace(rounds=rounds, earlier=earlier)
        if rounds >= self.rounds[0] and not drifted(earlier[rounds // 2], latest):
            return self._search(problem, now, "", rng)
        if rounds == self.rounds[1]:
            return self._search(problem, now, "the particles are still drifting", rng)
        return now._asdict()

    def _search(self, problem: Problem, now: Population, fault: str, rng: Rng) -> State:
        """End with `fault`, unless a mode was missed."""
        if self.least_share is None:
            return now._asdict() | {"fault": fault}
        heights, density = now.log_prior + now.log_likelihood, Mixture(**now.mixtures["first"]).log_density
        missed = search(problem, now.z, heights, density, rng, *now.summits, least=self.least_share)
        if missed is None or len(now.finds) == MOST_FINDS:
            return now._asdict() | {"fault": fault if missed is None else MORE_MODES}
        return now._replace(finds=[*now.finds, missed.mixture._asdict()], rounds=0, earlier={})._asdict()
