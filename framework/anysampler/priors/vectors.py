"""Priors on vectors whose entries constrain each other."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.errors import InputError
from anysampler.core.options import option
from anysampler.core.prior import Numbers, Prior, entries_of
from anysampler.priors.continuous import LOG_ROOT_TWO_PI, log_gamma
from anysampler.priors.elementwise import Elementwise, Numeric
from anysampler.priors.intervals import TINY, log


class Dirichlet(Numeric):
    """Positive shares that add up to 1. Real space holds the logs of their ratios to the last."""

    alpha: Numbers = option(1.0, "the weight of each share", gt=0)

    @property
    def dimension(self) -> int:
        return self.size - 1

    def sample(self, rng: Rng, n: int) -> Array:
        # Gamma(a) is Gamma(a + 1) U^(1/a). In logs, a small weight cannot make every share 0.
        shape = (n, self.size)
        logs = (
            np.log(rng.standard_gamma(self.alpha + 1, shape)) - rng.standard_exponential(shape) / self.alpha
        )
        return np.maximum(np.exp(_normalised(logs)), TINY)

    def log_density(self, x: Array) -> Array:
        alpha = self.alpha + np.zeros((1, self.size))
        constant = log_gamma(alpha.sum(axis=1)) - log_gamma(alpha).sum(axis=1)
        inside = (x >= 0).all(axis=1) & (np.abs(x.sum(axis=1) - 1) < 1e-6)
        return np.where(inside, constant + ((alpha - 1) * log(x)).sum(axis=1), -np.inf)

    def contains(self, x: Array) -> bool:
        return bool((x >= 0).all() and abs(x.sum() - 1) < 1e-6)

    def constrain(self, z: Array) -> tuple[Array, Array]:
        logs = _normalised(np.column_stack([z, np.zeros(len(z))]))
        x = np.maximum(np.exp(logs), TINY)
        # Where a share was cut off, this puts back the density that its real point has.
        return x, (logs + (self.alpha - 1) * (logs - np.log(x))).sum(axis=1)

    def unconstrain(self, x: Array) -> Array:
        return log(x[:, :-1]) - log(x[:, -1:])

    def lift(self, x: Array, rng: Rng) -> Array:
        logs = log(x)
        if (x <= TINY).any():
            logs -= (x <= TINY) * rng.standard_exponential(x.shape) / self.alpha
        return logs[:, :-1] - logs[:, -1:]


def _normalised(logs: Array) -> Array:
    logs = logs - logs.max(axis=1, keepdims=True)
    return logs - np.log(np.exp(logs).sum(axis=1, keepdims=True))


class Permutation(Prior):
    """Every order equally likely. Each entry is its label's position, from 1: the rank of a normal key."""

    discrete = True

    def sample(self, rng: Rng, n: int) -> Array:
        return _ranks(rng.random((n, self.size)))

    def log_density(self, x: Array) -> Array:
        valid = (np.sort(x, axis=1) == np.arange(1, self.size + 1)).all(axis=1)
        return np.where(valid, -math.lgamma(self.size + 1), -np.inf)

    def constrain(self, z: Array) -> tuple[Array, Array]:
        keys = -0.5 * np.square(z).sum(axis=1) - self.size * LOG_ROOT_TWO_PI
        return _ranks(z), keys + math.lgamma(self.size + 1)

    def unconstrain(self, x: Array) -> Array:
        return 4 * x / (self.size + 1) - 2

    def lift(self, x: Array, rng: Rng) -> Array:
        keys = np.sort(rng.standard_normal(x.shape), axis=1)
        return np.take_along_axis(keys, x.astype(np.intp) - 1, axis=1)

    def parse(self, value: Any) -> Array:
        """Also takes the labels, listed from first to last."""
        if isinstance(value, list | tuple) and all(isinstance(label, str) for label in value):
            value = {label: position for position, label in enumerate(value, 1)}
        return super().parse(value)


def _ranks(keys: Array) -> Array:
    return keys.argsort(axis=1).argsort(axis=1) + 1


class Ordered(Prior):
    """Sorted draws of one continuous distribution. Real space holds the first, then the logs of the gaps."""

    prior: Elementwise = option(doc="the distribution of every entry before sorting")

    @property
    def size(self) -> int:
        return self.prior.size if self.shape is None and self.labels is None else super().size

    @property
    def entries(self) -> list[str] | None:
        return self.labels or self.prior.labels or super().entries

    def validate(self) -> None:
        super().validate()
        varies = any(np.ndim(x) and np.ptp(x, axis=-1).any() for x in self.prior.arguments())
        if self.prior.discrete or varies or self.prior.dimension != self.prior.size:
            raise InputError("Ordered takes one continuous distribution on a line, the same for every entry.")

    def sample(self, rng: Rng, n: int) -> Array:
        return np.sort(self.prior.replace(shape=self.size, labels=None).sample(rng, n), axis=1)

    def log_density(self, x: Array) -> Array:
        rising = (np.diff(x, axis=1) >= 0).all(axis=1)
        return np.where(rising, self.prior.log_density(x) + math.lgamma(self.size + 1), -np.inf)

    def constrain(self, z: Array) -> tuple[Array, Array]:
        x, log_jacobian = self.prior.constrain(np.column_stack([z[:, 0], np.exp(z[:, 1:])]).cumsum(axis=1))
        return x, log_jacobian + z[:, 1:].sum(axis=1)

    def unconstrain(self, x: Array) -> Array:
        return _gaps(self.prior.unconstrain(x))

    def lift(self, x: Array, rng: Rng) -> Array:
        return _gaps(np.sort(self.prior.lift(x, rng), axis=1))


def _gaps(rising: Array) -> Array:
    return np.column_stack([rising[:, 0], log(np.diff(rising, axis=1))])


class Stacked(Prior):
    """A matrix whose rows are independent draws of a vector. A model gets it flat, row after row."""

    prior: Prior = option(doc="the distribution of each row")
    rows: list[str] = option(doc="a name for each row", min_length=1)

    @classmethod
    def examples(cls) -> list[Self]:
        return [cls(Dirichlet([1, 2, 3]), ["a", "b"]), cls(Permutation(shape=2), ["a", "b"])]

    def validate(self) -> None:
        self.discrete, self.labels = self.prior.discrete, entries_of(self.axes)  # type: ignore[misc]
        super().validate()

    @property
    def axes(self) -> list[list[str]]:
        return [self.rows, self.prior.entries or ["1"]]

    @property
    def dimension(self) -> int:
        return len(self.rows) * self.prior.dimension

    def sample(self, rng: Rng, n: int) -> Array:
        return np.hstack([self.prior.sample(rng, n) for _ in self.rows])

    def log_density(self, x: Array) -> Array:
        return np.sum(self._each(self.prior.log_density, x), axis=0)

    def constrain(self, z: Array) -> tuple[Array, Array]:
        values, log_jacobians = zip(*self._each(self.prior.constrain, z), strict=True)
        return np.hstack(values), np.sum(log_jacobians, axis=0)

    def unconstrain(self, x: Array) -> Array:
        return np.hstack(self._each(self.prior.unconstrain, x))

    def lift(self, x: Array, rng: Rng) -> Array:
        return np.hstack(self._each(lambda row: self.prior.lift(row, rng), x))

    def align(self, x: Array) -> Array:
        return np.hstack(self._each(self.prior.align, x))

    def _each(self, method: Callable[[Array], Any], x: Array) -> list[Any]:
        return list(map(method, np.hsplit(x, len(self.rows))))
