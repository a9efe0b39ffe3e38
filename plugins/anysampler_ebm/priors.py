"""The model's own priors: of a standard deviation, of orders, of stages, and of ordinal scores."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from anysampler import (
    Array,
    Dirichlet,
    Elementwise,
    Gamma,
    InputError,
    Permutation,
    Prior,
    Rng,
    Stacked,
    option,
)


class ScaledInverseChi(Elementwise):
    """A value whose square is nu scale^2 / chi2(nu)."""

    nu: float | Array = option(doc="the degrees of freedom", gt=0)
    scale: float | Array = option(doc="the typical value", gt=0)

    def support(self) -> tuple[float, None]:
        return 0.0, None

    def contains(self, x: Array) -> bool:
        return bool((x > 0).all())

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return self.scale * np.sqrt(self.nu / rng.chisquare(self.nu, shape))

    def log_pdf(self, x: Array) -> Array:
        precision = np.square(self.scale / x)
        return Gamma(self.nu / 2, self.nu / 2).log_pdf(precision) + np.log(2 * precision / x)

    def constrain(self, z: Array) -> tuple[Array, Array]:
        """Relative to the scale, so that real space is the same in any units."""
        return super().constrain(z + np.log(self.scale))

    def unconstrain(self, x: Array) -> Array:
        return super().unconstrain(x / self.scale)


class RisingOrder(Permutation):
    """Every order in which each biomarker's events keep their own order is equally likely."""

    owners: list[int] = option(doc="each event's biomarker, in rising order")

    @classmethod
    def examples(cls) -> list[Self]:
        return [cls([0, 0, 1, 2, 2], shape=5)]

    def sample(self, rng: Rng, n: int) -> Array:
        return self._sorted_by(x := super().sample(rng, n), x)

    def log_density(self, x: Array) -> Array:
        rising = (self._sorted_by(x, x) == x).all(axis=1)
        return np.where(rising, super().log_density(x) + self._log_arrangements(), -np.inf)

    def constrain(self, z: Array) -> tuple[Array, Array]:
        x, log_jacobian = super().constrain(z)
        return self._sorted_by(x, x), log_jacobian - self._log_arrangements()

    def lift(self, x: Array, rng: Rng) -> Array:
        return super().lift(self._sorted_by(x, rng.random(x.shape)), rng)

    def _sorted_by(self, x: Array, keys: Array) -> Array:
        """Within each biomarker."""
        return np.take_along_axis(x, np.lexsort((keys, np.broadcast_to(self.owners, x.shape))), axis=1)

    def _log_arrangements(self) -> float:
        return sum(math.lgamma(count + 1) for count in np.bincount(self.owners))


class Orders(Stacked):
    """An order for each subtype."""

    def parse(self, value: Any) -> Array:
        """Also takes a list of orders."""
        if _is_nested(value) and len(value) == len(self.rows):
            return np.hstack([self.prior.parse(it) for it in value])
        try:
            return super().parse(value)
        except InputError:
            raise InputError(f"it takes a list of {len(self.rows)} orders, one for each subtype.") from None


class StageWeights(Stacked):
    """Weights of the stages for each subtype."""

    def parse(self, value: Any) -> Array:
        """Takes a list of weights for each subtype, or one that serves them all."""
        rows = value if _is_nested(value) else [value] * len(self.rows)
        if len(rows) != len(self.rows):
            raise InputError(f"it takes one list of weights, or one for each of {len(self.rows)} subtypes.")
        return np.hstack([self.prior.parse(it) for it in rows])


class ScoreChances(Prior):
    """A matrix with a row for each level, which is Dirichlet over the scores."""

    weights: list[list[float]] = option(doc="each row's Dirichlet weights")
    scores: list[str] = option(doc="a name for each level and score")

    @classmethod
    def examples(cls) -> list[Self]:
        return [cls([[8, 1], [1, 4]], ["0", "1"])]

    def validate(self) -> None:
        self.labels = [f"{level}, {score}" for level in self.scores for score in self.scores]
        super().validate()

    @property
    def axes(self) -> list[list[str]]:
        return [self.scores, self.scores]

    @property
    def dimension(self) -> int:
        return self.size - len(self.scores)

    def sample(self, rng: Rng, n: int) -> Array:
        return np.hstack([Dirichlet(row).sample(rng, n) for row in self.weights])

    def log_density(self, x: Array) -> Array:
        return np.sum([prior.log_density(row) for prior, row in self._rows(x)], axis=0)

    def contains(self, x: Array) -> bool:
        return all(prior.contains(row) for prior, row in self._rows(x))

    def constrain(self, z: Array) -> tuple[Array, Array]:
        values, log_jacobians = zip(*(prior.constrain(row) for prior, row in self._rows(z)), strict=True)
        return np.hstack(values), np.sum(log_jacobians, axis=0)

    def unconstrain(self, x: Array) -> Array:
        return np.hstack([prior.unconstrain(row) for prior, row in self._rows(x)])

    def parse(self, value: Any) -> Array:
        """Also takes a list of rows."""
        return super().parse([it for row in value for it in row] if _is_nested(value) else value)

    def _rows(self, x: Array) -> list[tuple[Dirichlet, Array]]:
        return list(zip(map(Dirichlet, self.weights), np.hsplit(x, len(self.scores)), strict=True))


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and all(
        isinstance(it, list | tuple | np.ndarray | Mapping) for it in value
    )
