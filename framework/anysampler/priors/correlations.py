"""The prior of a correlation matrix (Lewandowski, Kurowicka and Joe 2009).

Its partial correlations on a C-vine are independent: with n variables, those of variable k with later ones,
given the earlier ones, are 2 Beta(b, b) - 1, where b = eta + (n - 1 - k) / 2. Real space holds their atanh.
"""

import math
from typing import Self

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.errors import InputError
from anysampler.core.options import option
from anysampler.core.prior import Prior
from anysampler.priors.continuous import log_gamma


class LKJ(Prior):
    """The correlations of n variables, as the pairs (1, 2), (1, 3), ... (2, 3), and so on."""

    eta: float = option(2.0, "1 is flat, and more favours weak correlations", gt=0)

    @classmethod
    def examples(cls) -> list[Self]:
        return [cls(2), cls(1, shape=3), cls(3, shape=6)]

    def validate(self) -> None:
        super().validate()
        if self._variables * (self._variables - 1) != 2 * self.size:
            raise InputError(
                f"n variables have n (n - 1) / 2 correlations, and {self.size} is no such number."
            )

    @property
    def _variables(self) -> int:
        return _variables(self.size)

    def _shapes(self) -> Array:
        return self.eta + (self._variables - 2 - np.triu_indices(self._variables, 1)[0]) / 2

    def sample(self, rng: Rng, n: int) -> Array:
        partial = 2 * rng.beta(self._shapes(), self._shapes(), (n, self.size)) - 1
        return self.constrain(np.arctanh(partial.clip(-_MOST, _MOST)))[0]

    def log_density(self, x: Array) -> Array:
        shapes = self._shapes()
        constant = np.sum((2 * shapes - 1) * math.log(2) + 2 * log_gamma(shapes) - log_gamma(2 * shapes))
        with np.errstate(all="ignore"):
            log_root = np.log(correlation_root(x).diagonal(axis1=1, axis2=2)).sum(axis=1)
            return np.where(np.isfinite(log_root), 2 * (self.eta - 1) * log_root - constant, -np.inf)

    def constrain(self, z: Array) -> tuple[Array, Array]:
        n, (first, second) = self._variables, np.triu_indices(self._variables, 1)
        partial, log_left = np.zeros((len(z), n, n)), -2 * (np.logaddexp(z, -z) - math.log(2))
        partial[:, second, first] = np.tanh(z)
        left = np.ones(partial.shape)
        left[:, :, 1:] = np.sqrt(1 - partial[:, :, :-1] ** 2).cumprod(axis=2)
        root = (partial + np.eye(n)) * left
        return (root @ root.swapaxes(1, 2))[:, first, second], log_left @ ((n - first) / 2)

    def unconstrain(self, x: Array) -> Array:
        root, (first, second) = correlation_root(x), np.triu_indices(self._variables, 1)
        left = np.sqrt((root[:, :, ::-1] ** 2).cumsum(axis=2)[:, :, ::-1])
        return np.arctanh((root[:, second, first] / left[:, second, first]).clip(-_MOST, _MOST))


_MOST = 1 - 1e-12


def _variables(pairs: int) -> int:
    return round((1 + math.sqrt(1 + 8 * pairs)) / 2)


def correlation_root(pairs: Array) -> Array:
    """The lower Cholesky factor of each draw's matrix. Unlike numpy's, it gives NaN for one that has none."""
    n = _variables(pairs.shape[1])
    root = np.zeros((len(pairs), n, n)) + np.eye(n)
    root[:, *np.triu_indices(n, 1)[::-1]] = pairs
    for k in range(n):
        root[:, k:, k] -= np.einsum("bij,bj->bi", root[:, k:, :k], root[:, k, :k])
        root[:, k:, k] /= np.sqrt(root[:, k, k, None])
    return root
