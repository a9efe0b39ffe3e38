"""Priors on a circle.

Real space holds a point of the plane for each angle: its direction is the angle, and its distance from the
origin is log-normal and means nothing. So the circle has no seam at which to cut a posterior in two.
"""

import math

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.options import option
from anysampler.core.prior import Numbers
from anysampler.priors.continuous import Normal
from anysampler.priors.elementwise import Elementwise, total

_LOG_RADIUS = Normal(0, 0.3)


class Circular(Elementwise):
    """`log_pdf` must be periodic, and integrate to 1 over one turn."""

    def turn(self) -> tuple[Numbers, Numbers]:
        """The middle of the range in which values are reported, and its length."""
        raise NotImplementedError

    @property
    def dimension(self) -> int:
        return 2 * self.size

    def sample(self, rng: Rng, n: int) -> Array:
        return self._near(self.draw(rng, (n, self.size)), self.turn()[0])

    def constrain(self, z: Array) -> tuple[Array, Array]:
        (middle, period), (across, up) = self.turn(), np.hsplit(z, 2)
        log_radius = np.log(np.hypot(across, up))
        log_density = _LOG_RADIUS.log_pdf(log_radius) - 2 * log_radius + np.log(period / math.tau)
        return middle + np.arctan2(up, across) * period / math.tau, total(log_density)

    def unconstrain(self, x: Array) -> Array:
        middle, period = self.turn()
        radians = (x - middle) * math.tau / period
        return np.hstack([np.cos(radians), np.sin(radians)])

    def lift(self, x: Array, rng: Rng) -> Array:
        return self.unconstrain(x) * np.tile(np.exp(_LOG_RADIUS.draw(rng, x.shape)), 2)

    def align(self, x: Array) -> Array:
        middle, period = (np.atleast_2d(it).mean(axis=0) for it in self.turn())
        mean = np.angle(np.exp((x - middle) * (1j * math.tau / period)).mean(axis=0))
        return self._near(x, middle + mean * period / math.tau, period)

    def axis(self, points: int, rng: Rng) -> Array:
        middle, period = self.turn()
        return np.ravel(middle + period * np.linspace(-0.5, 0.5, points, endpoint=False))

    def _near(self, x: Array, centre: Numbers, period: Numbers = None) -> Array:
        period = self.turn()[1] if period is None else period
        return x - period * np.round((x - centre) / period)


class VonMises(Circular):
    """An angle, a time of day or anything else that wraps. By default, every value is as likely."""

    mu: Numbers = option(0.0, "the mode, and the middle of the range in which values are reported")
    kappa: Numbers = option(0.0, "the concentration", ge=0)
    period: Numbers = option(math.tau, "the length of one turn, such as 360 or 24", gt=0)

    def turn(self) -> tuple[Numbers, Numbers]:
        return self.mu, self.period

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return self.mu + rng.vonmises(0, self.kappa, shape) * self.period / math.tau

    def log_pdf(self, x: Array) -> Array:
        from scipy.special import i0e

        falls = np.square(np.sin((x - self.mu) * math.pi / self.period))
        return -2 * self.kappa * falls - np.log(self.period * i0e(self.kappa))
