"""A mixture of Student's t distributions fitted to particles: the proposal of every population method.

Each component takes its shape from the particles near it, so the mixture follows curved ridges and separate
modes. Its tails, and one component that spans all the particles, keep it from being narrower than its target.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.montecarlo.weights import effective_size, log_sum

# A funnel takes all 24.
_SIZES = (3, 9, 24)
_ROUNDS = 6
_SPANNING_SHARE = 0.03


class Mixture(NamedTuple):
    shares: Array
    means: Array
    roots: Array
    """Each component's scale matrix is its root times that root's transpose."""
    inverses: Array
    log_volumes: Array

    @classmethod
    def of(cls, shares: Array, means: Array, roots: Array) -> "Mixture":
        return cls(shares / shares.sum(), means, roots, np.linalg.inv(roots), np.linalg.slogdet(roots)[1])

    def widened(self, shares: Mapping[float, float]) -> "Mixture":
        """A copy of every component at each scale, with that scale's share."""
        roots = np.vstack([scale * self.roots for scale in shares])
        means = np.tile(self.means, (len(shares), 1))
        return Mixture.of(np.outer(list(shares.values()), self.shares).ravel(), means, roots)

    def including(self, other: "Mixture", share: float) -> "Mixture":
        """With another's components, which get this share between them. The last component stays last."""
        scaled = other._replace(shares=other.shares * share), self._replace(shares=self.shares * (1 - share))
        return Mixture(*map(np.concatenate, zip(*scaled, strict=True)))

    @property
    def freedom(self) -> float:
        """Tails lighten with dimension, or few proposals would land at the radius where the mass is."""
        return 4.0 + self.means.shape[1]

    def squared_distances(self, z: Array) -> Array:
        """Mahalanobis, as ``(components, points)``."""
        white = self.inverses @ (z.T - self.means[:, :, None])
        return np.einsum("kdn,kdn->kn", white, white)

    def log_terms(self, squared: Array) -> Array:
        d, nu = self.means.shape[1], self.freedom
        constant = math.lgamma((nu + d) / 2) - math.lgamma(nu / 2) - d / 2 * math.log(nu * math.pi)
        scales = constant + np.log(self.shares) - self.log_volumes
        return scales[:, None] - (nu + d) / 2 * np.log(1 + squared / nu)

    def log_density(self, z: Array) -> Array:
        return log_sum(self.log_terms(self.squared_distances(z)))

    def sample(self, n: int, rng: Rng) -> Array:
        component = np.searchsorted(np.cumsum(self.shares)[:-1], rng.random(n))
        spread = np.sqrt(self.freedom / rng.chisquare(self.freedom, n))
        return self.means[component] + self._noise(component, spread, rng)

    def propose(self, z: Array, stride: Array, rng: Rng) -> tuple[Array, Array]:
        """A move from each point that is reversible for the mixture, and its log Hastings ratio.

        A stride of 1 is a fresh draw. A shorter one is a Crank-Nicolson step within a component that is
        drawn given the point, and it tends to a random walk shaped like that component.
        """
        squared = self.squared_distances(z)
        terms = self.log_terms(squared)
        here = log_sum(terms)
        local = stride < 1
        chances = np.where(local, np.exp(terms[:-1] - here), self.shares[:-1, None])
        component = (chances.cumsum(axis=0) < rng.random(len(z))).sum(axis=0)
        own = np.where(local, squared[component, np.arange(len(z))], 0)
        spread = np.sqrt((self.freedom + own) / rng.chisquare(self.freedom + local * z.shape[1]))
        centre = self.means[component]
        moved = centre + np.sqrt(1 - stride**2)[:, None] * (z - centre)
        moved += self._noise(component, stride * spread, rng)
        return moved, here - self.log_density(moved)

    def leaps(self, n: int, rng: Rng) -> Array:
        """Symmetric steps along one direction each, from a sliver of a width to many.

        The other moves never reach far past the mixture, so a population that was too narrow would stay so.
        Nor can they free a particle from a place that is far thinner than the mixture there.
        """
        lengths = rng.standard_normal(n) * np.exp(rng.uniform(-2.5, 2.5, n))
        return lengths[:, None] * self.roots[-1].T[rng.integers(self.means.shape[1], size=n)]

    def _noise(self, component: Array, spread: Array, rng: Rng) -> Array:
        noise = rng.standard_normal((len(component), self.means.shape[1])) * spread[:, None]
        if noise.shape[1] <= 8:
            return np.einsum("nij,nj->ni", self.roots[component], noise)
        for k, root in enumerate(self.roots):
            rows = np.flatnonzero(component == k)
            noise[rows] = noise.take(rows, axis=0) @ root.T
        return noise


def covariance_root(z: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean, and a root of the covariance that is invertible however few the points."""
    mean = weights @ z
    centred = (z - mean) * np.sqrt(weights)[:, None]
    sd = np.maximum(np.linalg.norm(centred, axis=0), 1e-13 * np.abs(mean) + 1e-100)
    correlation = (centred / sd).T @ (centred / sd)
    d = len(mean)
    # In many dimensions the sample's correlations are mostly noise, which thins a proposal in places.
    doubt = min(1.0, max(1e-12, (2 * d / effective_size(weights)) ** 2 if d > 8 else 0))
    return mean, sd[:, None] * np.linalg.cholesky((1 - doubt) * correlation + doubt * np.eye(d))


def fit_mixture(z: Array, weights: Array, rng: Rng, single: bool = False) -> Mixture:
    """Add components for as long as they improve the fit by more than their parameters explain."""
    weights = weights / weights.sum()
    z, weights = z[weights > 1e-12], weights[weights > 1e-12]
    count, d = effective_size(weights), z.shape[1]
    mean, root = covariance_root(z, weights)
    most, whole = int(count // (12 + 2 * d + d * d / 2)), Mixture.of(np.ones(1), mean[None], root[None])
    if single or most < 2:
        return whole
    white = np.linalg.solve(root, (z - mean).T).T
    best = unit = Mixture.of(np.ones(1), np.zeros((1, d)), np.eye(d)[None])
    cost = (d + 1) * (d + 2) / 2 / count
    score = -0.5 * float(weights @ unit.squared_distances(white)[0]) - cost
    for size in sorted({min(size, most) for size in _SIZES}):
        candidate, fit = _expectation_maximisation(white, weights, size, count, rng)
        if not fit - cost * len(candidate.shares) > score:
            break
        best, score = candidate, fit - cost * len(candidate.shares)
    if best is unit:
        return whole
    shares = np.append(best.shares, _SPANNING_SHARE)
    means, roots = np.vstack([best.means, unit.means]), np.vstack([best.roots, unit.roots])
    return Mixture.of(shares, mean + means @ root.T, root @ roots)


def _expectation_maximisation(
    z: Array, weights: Array, size: int, count: float, rng: Rng
) -> tuple[Mixture, float]:
    """Normal components from k-means++ seeds, and their mean log density up to a constant."""
    d = z.shape[1]
    owner, nearest = np.zeros(len(z), np.intp), np.full(len(z), 1e100)
    for k in range(size):
        chances = np.cumsum(weights * nearest)
        distance = np.square(z - z[np.searchsorted(chances, rng.random() * chances[-1])]).sum(axis=1)
        owner[distance < nearest], nearest = k, np.minimum(distance, nearest)
    belonging = (owner == np.arange(size)[:, None]) * weights
    for _ in range(_ROUNDS):
        shares = belonging.sum(axis=1)
        kept = shares >= min((d + 3) / count, shares.max())
        belonging, shares = belonging[kept] / shares[kept, None], shares[kept]
        means = belonging @ z
        centred = z.T - means[:, :, None]
        covariances = (centred * belonging[:, None]) @ centred.transpose(0, 2, 1)
        floor = 1e-9 * np.trace(covariances, axis1=1, axis2=2) + 1e-14
        mixture = Mixture.of(
            shares, means, np.linalg.cholesky(covariances + floor[:, None, None] * np.eye(d))
        )
        terms = (np.log(mixture.shares) - mixture.log_volumes)[:, None] - 0.5 * mixture.squared_distances(z)
        density = log_sum(terms)
        belonging = np.exp(terms - density) * weights
    return mixture, float(weights @ density)
