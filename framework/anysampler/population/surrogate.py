"""The population's posterior with a factor in place of each person, and particles that follow it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.montecarlo.mixture import covariance_root, fit_mixture
from anysampler.montecarlo.weights import largest_rise, normalised, resample
from anysampler.population.factors import Factors, log_means, quadratic
from anysampler.population.problem import PopulationProblem, Populations

_PEOPLE_AT_ONCE = 64
_TRUSTED_SDS = 3.0
_MOST_STAGES, _MOST_MOVES = 400, 150


class Correction(NamedTuple):
    """What the factors get wrong about the population's log posterior, as a quadratic learnt from a round."""

    mean: Array
    whiten: Array
    coefficients: Array

    @classmethod
    def fit(cls, z: Array, errors: Array) -> "Correction":
        mean, root = covariance_root(z, np.full(len(z), 1 / len(z)))
        unfitted = cls(mean, np.linalg.inv(root), np.empty(0))
        x = unfitted._features(z)
        x -= x.mean(axis=0)
        y = errors.clip(*np.quantile(errors, [0.005, 0.995]))
        # Ridge regression, which holds back the products by as much as they are too many to estimate.
        penalty = np.where(np.arange(x.shape[1]) > z.shape[1], x.shape[1] / 2, 1)
        coefficients = np.linalg.solve(x.T @ x + np.diag(penalty), x.T @ (y - y.mean()))
        # A large one would move the next round far beyond where it was learnt.
        return unfitted._replace(coefficients=coefficients / max(1, (x @ coefficients).std() / _TRUSTED_SDS))

    def _features(self, z: Array) -> Array:
        white = (z - self.mean) @ self.whiten.T
        x = quadratic(white.clip(-_TRUSTED_SDS, _TRUSTED_SDS))
        x[:, 1 : 1 + z.shape[1]] = white.clip(-3 * _TRUSTED_SDS, 3 * _TRUSTED_SDS)
        return x if z.shape[1] <= 30 else x[:, : 1 + z.shape[1]]

    def log(self, z: Array) -> Array:
        return self._features(z) @ self.coefficients


class Surrogate(NamedTuple):
    problem: PopulationProblem
    factors: Factors
    correction: Correction | None = None

    def log_density(self, z: Array) -> Array:
        """At real points of the population's parameters."""
        self.problem.budget.spend(0)
        p, total = self.problem.hyper.constrain(z)
        groups = [
            slice(at, at + _PEOPLE_AT_ONCE) for at in range(0, len(self.factors.centre), _PEOPLE_AT_ONCE)
        ]
        items = [(self.factors.take(it), self.problem.covariates[it]) for it in groups]
        total = total + sum(self.problem.calls.spread(partial(_summed, self.problem.populations(p)), items))
        if self.correction is not None:
            total = total + self.correction.log(z)
        return self.problem.barring_absurd(p, total)


def _summed(populations: Populations, item: tuple[Factors, Array]) -> Array:
    return log_means(*item, populations).sum(axis=1)


def follow(
    z: Array, target: Callable[[Array], Array], size: int, memory: float, rng: Rng
) -> tuple[Array, Array, bool]:
    """`size` draws of `target`, their log densities, and whether they mixed. It tempers from a t distribution
    fitted to `z`."""
    origin = fit_mixture(z, np.ones(len(z)), rng, single=True)
    z = origin.sample(len(z), rng)
    log_origin, log_target, beta = origin.log_density(z), target(z), 0.0
    for _ in range(_MOST_STAGES):
        gain = log_target - log_origin
        rise = largest_rise(
            np.where(gain > -np.inf, 0, -np.inf), gain, 1 - beta, 0.3 * np.isfinite(gain).sum()
        )
        last, beta = rise == 1 - beta, beta + rise
        weights = normalised(rise * gain)
        mixture = fit_mixture(z, weights, rng, single=True)
        chosen = rng.permutation(resample(weights, size if last else len(z), rng))
        z, log_origin, log_target = z[chosen], log_origin[chosen], log_target[chosen]
        start, stride, wanted = z.copy(), 0.7, memory if last else 0.5
        for move in range(_MOST_MOVES):
            if move % 4 == 3:
                mixture = fit_mixture(z, np.ones(len(z)), rng, single=True)
            strides = np.minimum(stride * np.exp(rng.uniform(-0.7, 0.7, len(z))), 1)
            tried, log_ratio = mixture.propose(z, strides, rng)
            tried_origin, tried_target = origin.log_density(tried), target(tried)
            log_ratio += beta * (tried_target - log_target) + (1 - beta) * (tried_origin - log_origin)
            accepted = -rng.standard_exponential(len(z)) < log_ratio
            z[accepted], log_origin[accepted] = tried[accepted], tried_origin[accepted]
            log_target[accepted], stride = (
                tried_target[accepted],
                min(stride * np.exp(2 * (accepted.mean() - 0.3)), 2),
            )
            if mixed := _memory(start, z) < wanted:
                break
        if last:
            return z, log_target, mixed
    return z, log_target, False


def _memory(then: Array, now: Array) -> float:
    """The largest correlation of a coordinate with its earlier self."""
    a, b = ((x - x.mean(axis=0)) / x.std(axis=0) for x in (then, now))
    return float((a * b).mean(axis=0).max())
