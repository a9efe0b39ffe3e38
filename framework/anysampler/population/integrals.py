"""One person's likelihood, integrated over each of many populations, from one pool of evaluations.

The pool's points z_i come from a density q. For population s with density N_s, and a factor G that stands for
the likelihood L,

    m_s = E_s[L] ~ E_s[G] sum_i (N_s L / q)(z_i) / sum_i (N_s G / q)(z_i)

which is exact when L is normal, and tends to the truth whatever G is. Every population uses every point, so a
person costs a few calls of the model, and the error does not grow with the number of people.

No pool is dense enough for a population whose sd is near 0. So in the sums, but not in E_s[G], each
population is blurred by a fraction of the uncertainty in its mean. Over that distance L / G hardly changes.
"""

from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.population.factors import Factors, conditionals, log_means, quadratic
from anysampler.population.problem import Populations
from anysampler.priors.continuous import LOG_ROOT_TWO_PI

BLOCK = 64
"""A pool is a whole number of pairs of blocks of this many points."""
_BLUR = 0.3
_VALUES_AT_ONCE = 2**17
_WIDEST_RANGE = 60.0


class Blurred(NamedTuple):
    populations: Populations
    blurred: Populations
    precision: Array
    log_volume: Array
    sharpen: Array
    """Takes a deviation from a blurred population's mean to one from the population's."""

    @classmethod
    def of(cls, populations: Populations, covariates: Array, scales: Array, modes: bool) -> "Blurred":
        """If the populations lie in several `modes`, their spread overstates the uncertainty within one."""
        root, means = populations.root, covariates.mean(axis=0) @ populations.effects
        share = _BLUR / 10 if modes else _BLUR
        blur = share * np.ptp(np.quantile(means, [0.16, 0.84], axis=0), axis=0) / 2 + 1e-7 * scales
        wider = np.linalg.cholesky(
            root @ root.swapaxes(1, 2) * (1 + 1e-9 * np.eye(len(blur))) + np.diag(blur**2)
        )
        inverse, log_volume = np.linalg.inv(wider), np.log(wider.diagonal(axis1=1, axis2=2)).sum(axis=1)
        precision = inverse.swapaxes(1, 2) @ inverse
        return cls(populations, populations._replace(root=wider), precision, log_volume, root @ inverse)


class Integrand:
    """The densities N_s G / E_s[G] of one person, which are their posteriors if the factor is right."""

    def __init__(self, batch: Blurred, covariates: Array, factor: Factors) -> None:
        self.batch, self.covariates, self.factor = batch, covariates[None], factor
        self.means = covariates @ batch.populations.effects
        d, self.scale = (
            self.means.shape[1],
            np.median(batch.precision.diagonal(axis1=1, axis2=2), axis=0) ** -0.5,
        )
        precision, e = (
            batch.precision * np.outer(self.scale, self.scale),
            (self.means - factor.centre) / self.scale,
        )
        pull, (first, second) = np.einsum("sab,sb->sa", precision, e), np.triu_indices(d)
        constant = np.einsum("sa,sa->s", pull, e) / 2 + batch.log_volume + d * LOG_ROOT_TWO_PI
        constant += log_means(factor, self.covariates, batch.blurred)[:, 0]
        squares = precision[:, first, second] * np.where(first == second, -0.5, -1)
        self.coefficients = np.column_stack([-constant, pull, squares, np.ones(len(e))])
        """Times the `features` of a point, these give its log density."""

    def features(self, z: Array, offset: Array) -> Array:
        return np.column_stack([quadratic((z - self.factor.centre) / self.scale), offset])

    def sample(self, among: Array, each: int, rng: Rng) -> Array:
        """In antithetic pairs, from the densities of the chosen populations."""
        means, roots = conditionals(self.factor, self.means[among], self.batch.blurred.root[among])
        noise = rng.standard_normal((len(among), each // 2, means.shape[1])) @ roots.swapaxes(1, 2)
        return (means[:, None, None] + np.stack([noise, -noise], axis=2)).reshape(-1, means.shape[1])

    def log_average(self, among: Array, z: Array) -> Array:
        """The log density of what `sample` gives."""
        logs = self.coefficients[among] @ self.features(z, self.factor.log(z)).T
        top = logs.max(axis=0)
        return top + np.log(np.exp(np.maximum(logs - top, -_WIDEST_RANGE).astype(np.float32)).mean(axis=0))

    def integrate(self, z: Array, log_ratio: Array, log_q: Array, rng: Rng) -> tuple[Array, Array, Array]:
        """ln m_s less the level of `log_ratio` = ln(L / G); its error, as half of what the pool's halves
        differ by; and a draw of the person in each population."""
        halves, chosen = self._sums(z, log_ratio, log_q, rng)
        (likelihood, factor), shares = halves.sum(axis=0), halves[0] / halves.sum(axis=0)
        exact = log_means(self.factor, self.covariates, self.batch.populations)[:, 0]
        return exact + np.log(likelihood / factor), 2 * (shares[0] - shares[1]), self._sharpened(z[chosen])

    def plainly(
        self, z: Array, log_likelihood: Array, log_q: Array, rng: Rng, flat: "Integrand"
    ) -> tuple[Array, Array, Array]:
        """The same, by importance sampling with a `flat` factor, for when this one fails somewhere."""
        halves, chosen = flat._sums(z, np.zeros(len(z)), log_q - np.maximum(log_likelihood, -1e30), rng)
        total = halves[:, 0].sum(axis=0)
        return np.log(total / len(z)), 2 * halves[0, 0] / total - 1, self._sharpened(z[chosen])

    def _sharpened(self, z: Array) -> Array:
        """A draw in each population, without the blur. That hardly moves a person whom their data hold."""
        shift = np.einsum("sab,sb->sa", self.batch.sharpen, z - self.means) + self.means - z
        held = self.factor.precision[0].diagonal() / self.batch.precision.diagonal(axis1=1, axis2=2)
        return z + shift / (1 + held)

    def _sums(self, z: Array, log_ratio: Array, log_q: Array, rng: Rng) -> tuple[Array, Array]:
        """As ``(halves, [with L, with G], populations)``, and a point chosen by its term in the first."""
        # Each sum's terms are one matrix times weights of at most 1, so what underflows was negligible.
        features = self.features(z, self.factor.log(z) + np.maximum(log_ratio, 0) - log_q).astype(np.float32)
        weights = np.exp(np.minimum([log_ratio, -log_ratio], 0)).astype(np.float32)
        weights = np.ascontiguousarray(weights.reshape(2, -1, BLOCK).swapaxes(0, 1))
        weights[weights < 1e-12] = 0
        coefficients, step = self.coefficients.T.astype(np.float32), max(16, _VALUES_AT_ONCE // len(z))
        sums, chosen = [], []
        for at in range(0, coefficients.shape[1], step):
            terms = features @ coefficients[:, at : at + step]
            terms = np.exp(terms.clip(-_WIDEST_RANGE, _WIDEST_RANGE, out=terms), out=terms)
            terms = terms.reshape(len(weights), BLOCK, -1)
            blocks = weights @ terms
            block = _choose(blocks[:, 0], rng)
            inside = terms[block, :, np.arange(len(block))] * weights[block, 0]
            chosen.append(block * BLOCK + _choose(inside.T, rng))
            sums.append(blocks.reshape(2, -1, *blocks.shape[1:]).sum(axis=1, dtype=float))
        return np.concatenate(sums, axis=2) + 1e-30, np.concatenate(chosen)


def _choose(weights: Array, rng: Rng) -> Array:
    """A row for each column, in proportion to its weight."""
    totals = weights.cumsum(axis=0)
    return (totals[:-1] < rng.random(totals.shape[1]) * totals[-1]).sum(axis=0)
