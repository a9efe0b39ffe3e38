"""Any scipy.stats distribution of one variable as a prior."""

import math
from typing import Any, Self

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.options import option
from anysampler.core.prior import Numbers, Prior
from anysampler.priors.angles import Circular
from anysampler.priors.elementwise import Elementwise, total
from anysampler.priors.intervals import to_interval, to_line
from anysampler.priors.scipy_families import Family, family_of


class Scipy(Elementwise):
    """A scipy.stats distribution: ``Scipy(poisson(3))`` or ``Scipy("poisson", {"mu": 3})``.

    In a dependent prior, use the second form, which skips scipy's slow freezing.
    """

    distribution: Any = option(doc="a name in scipy.stats, or a distribution from there")
    parameters: Any = option({}, "scipy's arguments, by name")

    _family: Family

    def __new__(cls, distribution: Any = None, parameters: Any = None, **named: Any) -> Self:
        """As `Path` does, this picks the subclass that suits. Copying and unpickling pass no arguments."""
        if distribution is None:
            return super().__new__(cls)
        family = family_of(distribution, parameters)
        kind: Any = _Discrete if family.discrete else _Angle if family.circular else cls
        prior = super().__new__(kind)
        prior._family = family
        return prior

    def __init__(self, distribution: Any = None, parameters: Any = None, **named: Any) -> None:
        if distribution is not None:
            self.distribution, self.parameters = self._family.name, self._family.parameters
        super().__init__(**named)

    @classmethod
    def examples(cls) -> list[Self]:
        shapes = {"weibull_min": {"c": [0.8, 3]}, "poisson": {"mu": 4}, "vonmises": {"kappa": 2}}
        return [cls("gumbel_r"), *(cls(*it) for it in shapes.items())]

    def __eq__(self, other: object) -> bool:
        """By what they compute, since two histograms, say, have the same name and no arguments."""
        if not isinstance(other, Scipy) or (self.size, self.labels) != (other.size, other.labels):
            return False
        x, y = (it.sample(np.random.default_rng(0), 2) for it in (self, other))
        return np.array_equal(x, y) and np.array_equal(self.log_pdf(x), other.log_pdf(x))

    def __repr__(self) -> str:
        return "Scipy(" + super().__repr__().partition("(")[2]

    def arguments(self) -> list[Numbers]:
        return [value for value in (*self.parameters.values(), *self._family.bounds) if np.ndim(value)]

    def support(self) -> tuple[Numbers | None, Numbers | None]:
        low, high = (None if np.isinf(bound).any() else bound for bound in self._family.bounds)
        return low, high

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return self._family.draw(rng, shape)

    def log_pdf(self, x: Array) -> Array:
        return self._family.log_pdf(x)


class _Angle(Circular, Scipy):
    def turn(self) -> tuple[Numbers, Numbers]:
        period = math.tau * self.parameters.get("scale", 1.0)
        low = self._family.bounds[0]
        return np.where(np.isinf(low), self.parameters.get("loc", 0.0), low + period / 2), period

    def support(self) -> tuple[None, None]:
        return None, None

    def log_pdf(self, x: Array) -> Array:
        return super().log_pdf(self._near(x, self.turn()[0]))


class _Discrete(Scipy):
    """The family counts its values. The k-th owns the interval from k to k + 1, which maps to real space."""

    discrete = True

    def sample(self, rng: Rng, n: int) -> Array:
        return self._values(self.draw(rng, (n, self.size)))

    def log_density(self, x: Array) -> Array:
        count = self._count(x)
        return total(np.where(np.isclose(self._values(count), x, 1e-12, 1e-12), self.log_pdf(count), -np.inf))

    def contains(self, x: Array) -> bool:
        return Prior.contains(self, x)

    def parse(self, value: Any) -> Array:
        return super().parse(value) if self._family.whole else self._numbers(value)

    def support(self) -> tuple[Numbers | None, Numbers | None]:
        low, high = super().support()
        return low, None if high is None else high + 1

    def constrain(self, z: Array) -> tuple[Array, Array]:
        point, log_slope = to_interval(z, *self.support())
        count = np.floor(point).clip(*self._family.bounds)
        countable = np.abs(count) < 2.0**62
        return self._values(np.where(countable, count, 0)), total(np.where(countable, log_slope, -np.inf))

    def unconstrain(self, x: Array) -> Array:
        return to_line(self._count(x) + 0.5, *self.support())

    def lift(self, x: Array, rng: Rng) -> Array:
        return to_line(self._count(x) + rng.random(x.shape), *self.support())

    def _values(self, count: Array) -> Array:
        family = self._family
        x = family.offset + (count if family.listed is None else family.listed[count.astype(np.intp)])
        return x.astype(np.int64) if family.whole else x

    def _count(self, x: Array) -> Array:
        family = self._family
        if family.listed is None:
            return np.round(x - family.offset)
        return np.searchsorted((family.listed[1:] + family.listed[:-1]) / 2, x - family.offset)
