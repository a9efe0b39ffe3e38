"""Continuous distributions.

A location and scale are part of the map from real space, so a hierarchical prior is sampled in its
non-centred form without the user writing it that way.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.errors import InputError
from anysampler.core.options import option
from anysampler.core.prior import Numbers
from anysampler.priors.elementwise import Elementwise, total
from anysampler.priors.intervals import HUGE, TINY, log, logistic

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def log_gamma(x: Numbers) -> Numbers:
    if isinstance(x, float):
        return math.lgamma(x)
    from scipy.special import gammaln

    return gammaln(x)


class _LocationScale(Elementwise):
    if TYPE_CHECKING:  # Subclasses declare these, each in its own order.
        mu: Numbers
        sigma: Numbers

    def constrain(self, z: Array) -> tuple[Array, Array]:
        return self.mu + self.sigma * z, total(np.log(self.sigma) + np.zeros(z.shape))

    def unconstrain(self, x: Array) -> Array:
        return (x - self.mu) / self.sigma


class _Positive(Elementwise):
    def support(self) -> tuple[float, None]:
        return 0.0, None


class _Interval(Elementwise):
    low: Numbers = option(0.0, "the lower bound")
    high: Numbers = option(1.0, "the upper bound")

    def support(self) -> tuple[Numbers, Numbers]:
        return self.low, self.high

    def validate(self) -> None:
        super().validate()
        if np.ndim(self.high - self.low) < 2 and np.any(self.high <= self.low):
            raise InputError(f"low = {self.low} must be below high = {self.high}.")


class Normal(_LocationScale):
    """Normal, by mean and standard deviation."""

    mu: Numbers = option(0.0, "the mean")
    sigma: Numbers = option(1.0, "the standard deviation", gt=0)

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return self.mu + self.sigma * rng.standard_normal(shape)

    def log_pdf(self, x: Array) -> Array:
        return -0.5 * np.square((x - self.mu) / self.sigma) - (np.log(self.sigma) + LOG_ROOT_TWO_PI)


class StudentT(_LocationScale):
    """Student's t, by degrees of freedom, location and scale."""

    nu: Numbers = option(doc="the degrees of freedom", gt=0)
    mu: Numbers = option(0.0, "the location")
    sigma: Numbers = option(1.0, "the scale", gt=0)

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return self.mu + self.sigma * rng.standard_t(self.nu, shape)

    def log_pdf(self, x: Array) -> Array:
        nu, sigma = self.nu, self.sigma
        constant = log_gamma((nu + 1) / 2) - log_gamma(nu / 2) - np.log(sigma * np.sqrt(nu * np.pi))
        return constant - (nu + 1) / 2 * np.log1p(np.square((x - self.mu) / sigma) / nu)


class HalfNormal(_Positive):
    """The absolute value of a normal with mean 0."""

    sigma: Numbers = option(1.0, "the standard deviation before folding", gt=0)

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return self.sigma * np.abs(rng.standard_normal(shape))

    def log_pdf(self, x: Array) -> Array:
        return -0.5 * np.square(x / self.sigma) - (np.log(self.sigma / 2) + LOG_ROOT_TWO_PI)


class LogNormal(_Positive):
    """A value whose natural log is normal."""

    mu: Numbers = option(0.0, "the mean of the log")
    sigma: Numbers = option(1.0, "the standard deviation of the log", gt=0)

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return np.exp(self.mu + self.sigma * rng.standard_normal(shape))

    def log_pdf(self, x: Array) -> Array:
        log_x = np.log(x)
        return -0.5 * np.square((log_x - self.mu) / self.sigma) - log_x - np.log(self.sigma) - LOG_ROOT_TWO_PI

    def constrain(self, z: Array) -> tuple[Array, Array]:
        x = np.exp(self.mu + self.sigma * z).clip(TINY, HUGE)
        log_x = np.log(x)
        # Where a value was cut off, this puts back the density that its real point has.
        cut = 0.5 * (np.square((log_x - self.mu) / self.sigma) - np.square(z))
        return x, total(log_x + np.log(self.sigma) + cut)

    def unconstrain(self, x: Array) -> Array:
        return (np.log(x.clip(TINY, HUGE)) - self.mu) / self.sigma

    def lift(self, x: Array, rng: Rng) -> Array:
        z, side = self.unconstrain(x), (x >= HUGE) * 1.0 - (x <= TINY)
        if not side.any():
            return z
        from scipy.special import log_ndtr, ndtri_exp

        return np.where(side, -side * ndtri_exp(log_ndtr(-side * z) - rng.standard_exponential(x.shape)), z)


class HalfCauchy(_Positive):
    """The absolute value of a Cauchy centred on 0."""

    scale: Numbers = option(1.0, "the median", gt=0)

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return self.scale * np.abs(rng.standard_cauchy(shape))

    def log_pdf(self, x: Array) -> Array:
        return np.log(2 / (np.pi * self.scale)) - np.log1p(np.square(x / self.scale))


class Exponential(_Positive):
    """Exponential, by rate."""

    rate: Numbers = option(1.0, "1 / mean", gt=0)

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return rng.standard_exponential(shape) / self.rate

    def log_pdf(self, x: Array) -> Array:
        return np.log(self.rate) - self.rate * x


class Gamma(_Positive):
    """Gamma, by shape and rate: the mean is alpha / rate."""

    alpha: Numbers = option(doc="the shape", gt=0)
    rate: Numbers = option(1.0, "1 / scale", gt=0)

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return rng.standard_gamma(self.alpha, shape) / self.rate

    def log_pdf(self, x: Array) -> Array:
        constant = self.alpha * np.log(self.rate) - log_gamma(self.alpha)
        return constant + (self.alpha - 1) * np.log(x) - self.rate * x


class InverseGamma(_Positive):
    """A value whose reciprocal is Gamma(alpha, rate=scale)."""

    alpha: Numbers = option(doc="the shape", gt=0)
    scale: Numbers = option(1.0, "the scale", gt=0)

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return self.scale / rng.standard_gamma(self.alpha, shape)

    def log_pdf(self, x: Array) -> Array:
        constant = self.alpha * np.log(self.scale) - log_gamma(self.alpha)
        return constant - (self.alpha + 1) * np.log(x) - self.scale / x


class Beta(Elementwise):
    """Beta on (0, 1): the mean is alpha / (alpha + beta)."""

    alpha: Numbers = option(doc="the first shape", gt=0)
    beta: Numbers = option(doc="the second shape", gt=0)

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return rng.beta(self.alpha, self.beta, shape)

    def log_pdf(self, x: Array) -> Array:
        constant = log_gamma(self.alpha + self.beta) - log_gamma(self.alpha) - log_gamma(self.beta)
        return constant + (self.alpha - 1) * np.log(x) + (self.beta - 1) * np.log1p(-x)


class Uniform(_Interval):
    """Flat between two bounds."""

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        x = rng.random(shape)
        x *= self.high - self.low
        x += self.low
        return x

    def log_pdf(self, x: Array) -> Array:
        return np.zeros(x.shape) - np.log(self.high - self.low)

    def axis(self, points: int, rng: Rng) -> Array:
        return np.linspace(self.low, self.high, points).ravel()


class LogUniform(_Interval):
    """Flat in the log, between two positive bounds."""

    low: Numbers = option(doc="the lower bound", gt=0)
    high: Numbers = option(doc="the upper bound", gt=0)

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return self.low * np.exp(np.log(self.high / self.low) * rng.random(shape))

    def log_pdf(self, x: Array) -> Array:
        return -np.log(x * np.log(self.high / self.low))

    def constrain(self, z: Array) -> tuple[Array, Array]:
        width = np.log(self.high / self.low)
        share, log_slope = logistic(z)
        x = np.minimum(self.low * np.exp(width * share), self.high)
        return x, total(log_slope + np.log(width * x))

    def unconstrain(self, x: Array) -> Array:
        return log(np.log(x / self.low)) - log(np.log(self.high / x))

    def axis(self, points: int, rng: Rng) -> Array:
        return np.geomspace(self.low, self.high, points).ravel()
