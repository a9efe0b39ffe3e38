"""What a worker does for one person in a sweep: many tries for every chain, in one call of the model.

In a population, the person's coordinates are z = mean + root w, with w standard normal. If their likelihood
were its factor, their posterior would be w = shift + spread u, with u standard normal.
"""

from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Params, Rng
from anysampler.montecarlo.mixture import Mixture
from anysampler.population.factors import Factors
from anysampler.population.person import Person
from anysampler.population.problem import Populations

_NEAR, _FAR, _POOL = 3, 8, 31
_SHORTEST_STEP = 0.02
_WIDE_SHARE = 0.25
"""Of the far tries, those from the population itself. The rest are from the factor's posterior."""


class Subject(NamedTuple):
    person: Person
    covariates: Array
    factor: Factors
    grip: Array
    mixture: Mixture
    z: Array
    """``(chains, coordinates)``."""
    seed: int


class Tried(NamedTuple):
    z: Array
    evaluations: int
    undefined: Array
    """The points at which the likelihood was NaN or +inf."""
    log_weights: Array = np.empty(0)


class _Frame:
    """The maps between z, w and u, in each of a batch of populations. Points are ``(batch, tries, size)``."""

    def __init__(self, populations: Populations, varying: int, subject: Subject) -> None:
        self.mean, self.root = subject.covariates @ populations.effects, populations.root[:, :, :varying]
        (centre,), (slope,), (precision,) = subject.factor
        if subject.grip.any():
            precision, self.root = precision + subject.grip, _aligned(self.root, subject.grip)
        self.inner = np.linalg.cholesky(np.eye(varying) + self.root.swapaxes(1, 2) @ precision @ self.root)
        self.spread = np.linalg.inv(self.inner)
        pull = (slope - (self.mean - centre) @ precision)[:, None] @ self.root
        self.shift = pull @ self.spread.swapaxes(1, 2) @ self.spread
        self.log_narrowing = np.log(self.inner.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)

    def z(self, w: Array) -> Array:
        return self.mean[:, None] + w @ self.root.swapaxes(1, 2)

    def w_of_z(self, z: Array, among: slice = slice(None)) -> Array:
        varying = self.root.shape[2]
        deviations = z[:, :, :varying] - self.mean[among, None, :varying]
        return np.linalg.solve(self.root[among, :varying], deviations.swapaxes(1, 2)).swapaxes(1, 2)

    def w_of_u(self, u: Array) -> Array:
        return self.shift + u @ self.spread

    def u(self, w: Array, among: slice = slice(None)) -> Array:
        return (w - self.shift[among]) @ self.inner[among]


def _aligned(root: Array, grip: Array) -> Array:
    """Another root of each covariance, which is triangular along the grip's axes.

    A person is many sds from the centre of their grip. With this root, that large part of u keeps to its own
    axis as the population changes."""
    varying = root.shape[2]
    firmest_first = np.linalg.eigh(grip[:varying, :varying])[1][:, ::-1]
    turn, upper = np.linalg.qr(root[:, :varying].swapaxes(1, 2) @ firmest_first)
    return (root @ turn * np.sign(upper.diagonal(axis1=1, axis2=2))[:, None])[:, :, ::-1]


def move_person(populations: Populations, fixed: Params, subject: Subject) -> Tried:
    """A multiple-try random walk (Tjelmeland 2004), then a choice by importance weight between where it ended
    and independent tries (Andrieu, Lee and Vihola 2018). It gives that point, and then a pool of draws from
    the person's mixture, each with its log likelihood over the mixture's density."""
    rng, mixture = np.random.default_rng(subject.seed), subject.mixture
    chains, varying = len(subject.z), mixture.means.shape[1]
    frame = _Frame(populations, varying, subject)
    # The current point and the near tries are each one step from a hub, which makes them exchangeable.
    steps = rng.standard_normal((chains, 1 + _NEAR, varying)) @ frame.spread
    steps = (steps - steps[:, :1]) * _SHORTEST_STEP ** (rng.random((chains, 1, 1)) ** 2)
    noise, wide = rng.standard_normal((chains, _FAR, varying)), rng.random((chains, _FAR, 1)) < _WIDE_SHARE
    w = np.hstack([frame.w_of_z(subject.z[:, None]) + steps, np.where(wide, noise, frame.w_of_u(noise))])
    pool = subject.z[:, None].repeat(1 + _POOL, axis=1)
    pool[:, 1:, :varying] = mixture.sample(chains * _POOL, rng).reshape(chains, _POOL, varying)
    z = np.hstack([frame.z(w), pool[:, 1:]])
    log_likelihood, undefined = _evaluated(subject.person, z, fixed)
    log_prior, log_guess = _log_normal(w), _log_normal(frame.u(w)) + frame.log_narrowing
    log_posterior = log_prior + log_likelihood[:, :-_POOL]
    log_weights = log_posterior - np.logaddexp(
        np.log(_WIDE_SHARE) + log_prior, np.log1p(-_WIDE_SHARE) + log_guess
    )
    near = choose(log_posterior[:, : 1 + _NEAR], rng)
    log_weights[:, : 1 + _NEAR][np.arange(1 + _NEAR) != near[:, None]] = -np.inf
    chosen = np.arange(chains), choose(log_weights, rng)
    pool[:, 0], log_pool = z[chosen], np.column_stack([log_likelihood[chosen], log_likelihood[:, -_POOL:]])
    log_pool -= mixture.log_density(pool[:, :, :varying].reshape(-1, varying)).reshape(chains, -1)
    return Tried(pool, log_likelihood.size, undefined, log_pool)


def carry_person(populations: Populations, fixed: Params, subject: Subject) -> Tried:
    """Where the person would be, with the same u, in each of a chain's populations, and the density of u
    there. Each chain's populations are together, with the current one first."""
    chains, varying = len(subject.z), subject.mixture.means.shape[1]
    frame, tries = _Frame(populations, varying, subject), len(populations.root) // chains
    current = slice(None, None, tries)
    w = frame.w_of_u(frame.u(frame.w_of_z(subject.z[:, None], current), current).repeat(tries, axis=0))
    z = frame.z(w).reshape(chains, tries, -1)
    log_likelihood, undefined = _evaluated(subject.person, z, fixed)
    log_density = log_likelihood + (_log_normal(w) - frame.log_narrowing).reshape(chains, tries)
    return Tried(z, log_likelihood.size, undefined, log_density)


def choose(log_weights: Array, rng: Rng) -> Array:
    """A column for each row, in proportion to its weight."""
    return (np.fmax(log_weights, -np.inf) + rng.gumbel(size=log_weights.shape)).argmax(axis=1)


def start_person(fixed: Params, item: tuple[Person, Array, Array, int]) -> Tried:
    """For each chain, one of many draws from a wide normal, chosen by its likelihood."""
    person, means, scales, seed = item
    rng = np.random.default_rng(seed)
    z = means[:, None] + scales * rng.standard_normal((len(means), 128, len(scales)))
    log_likelihood, undefined = _evaluated(person, z, fixed)
    return Tried(z[np.arange(len(z)), choose(log_likelihood, rng)], log_likelihood.size, undefined)


def _evaluated(person: Person, z: Array, fixed: Params) -> tuple[Array, Array]:
    log_likelihood = person.log_likelihood(z.reshape(-1, z.shape[2]), fixed).reshape(z.shape[:2])
    defined = log_likelihood < np.inf
    return np.where(defined, log_likelihood, -np.inf), z[~defined]


def _log_normal(w: Array) -> Array:
    return -np.einsum("btv,btv->bt", w, w) / 2
