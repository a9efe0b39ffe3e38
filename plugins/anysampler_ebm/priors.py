"""The prior of a standard deviation that is conjugate to a normal likelihood."""

import numpy as np

from anysampler import Array, Elementwise, Gamma, Rng, option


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
