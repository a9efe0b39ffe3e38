"""Any scipy.stats distribution as a prior."""

from typing import Any, Self

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.errors import InputError
from anysampler.core.options import option
from anysampler.core.prior import Numbers
from anysampler.priors.continuous import LOG_ROOT_TWO_PI
from anysampler.priors.elementwise import Elementwise, total


class Scipy(Elementwise):
    """A scipy.stats distribution: ``Scipy(poisson(3))`` or ``Scipy("poisson", {"mu": 3})``.

    An integer is the quantile of a standard normal key. In a dependent prior, use the second form, which
    skips scipy's slow freezing.
    """

    distribution: Any = option(doc="a name in scipy.stats, or a frozen distribution")
    parameters: Any = option({}, "scipy's arguments, by name")

    def __init__(self, distribution: Any = None, parameters: Any = None, **named: Any) -> None:
        from scipy import stats

        if hasattr(distribution, "dist"):
            names = [*(distribution.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
            parameters = dict(zip(names, distribution.args, strict=False)) | distribution.kwds
            distribution = distribution.dist
        family = getattr(stats, distribution, None) if isinstance(distribution, str) else distribution
        if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
            raise InputError(f"{distribution!r} is not a scipy.stats distribution of one variable.")
        self._family, self.discrete = family, isinstance(family, stats.rv_discrete)  # type: ignore[misc]
        self.distribution = family.name
        try:
            self.parameters = {name: np.asarray(x, float) for name, x in dict(parameters or {}).items()}
            self._bounds = family.support(**self.parameters)
        except (TypeError, ValueError):
            wanted = f"{family.shapes}, and " if family.shapes else ""
            raise InputError(f"{family.name} takes numbers for {wanted}optionally loc and scale.") from None
        if np.ndim(self._bounds[0]) < 2 and np.isnan(self._bounds[0]).any():
            raise InputError(f"{parameters} are not valid arguments of {family.name}.")
        super().__init__(**named)

    @classmethod
    def examples(cls) -> list[Self]:
        return [cls("gumbel_r"), cls("weibull_min", {"c": [0.8, 3]}), cls("poisson", {"mu": 4})]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scipy) and self._identity() == other._identity()

    def _identity(self) -> tuple[object, ...]:
        arguments = {name: value.tolist() for name, value in self.parameters.items()}
        return type(self._family), arguments, self.shape, self.labels

    def arguments(self) -> list[Numbers]:
        return [value for value in self.parameters.values() if value.ndim]

    def support(self) -> tuple[Numbers | None, Numbers | None]:
        low, high = (None if np.isinf(bound).any() else bound for bound in self._bounds)
        return low, high

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return np.reshape(self._family.rvs(**self.parameters, size=shape, random_state=rng), shape)

    def log_pdf(self, x: Array) -> Array:
        return (self._family.logpmf if self.discrete else self._family.logpdf)(x, **self.parameters)

    def log_density(self, x: Array) -> Array:
        return total(self.log_pdf(x)) if self.discrete else super().log_density(x)

    def constrain(self, z: Array) -> tuple[Array, Array]:
        if not self.discrete:
            return super().constrain(z)
        from scipy.special import ndtr

        quantiles = self._family.ppf(ndtr(z).clip(1e-300, 1 - 1e-15), **self.parameters)
        x = np.nan_to_num(quantiles).astype(np.int64)
        return x, total(-0.5 * np.square(z) - LOG_ROOT_TWO_PI) - self.log_density(x)

    def unconstrain(self, x: Array) -> Array:
        return self._key(x, 0.5) if self.discrete else super().unconstrain(x)

    def lift(self, x: Array, rng: Rng) -> Array:
        return self._key(x, rng.random(x.shape)) if self.discrete else super().unconstrain(x)

    def _key(self, x: Array, share: Numbers) -> Array:
        """The key that lies this share of the way through an integer's probability."""
        from scipy.special import ndtri

        level = self._family.cdf(x, **self.parameters) - share * self._family.pmf(x, **self.parameters)
        return ndtri(level.clip(1e-300, 1 - 1e-16))
