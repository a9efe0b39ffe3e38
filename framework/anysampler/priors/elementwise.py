"""The base of priors whose entries are independent."""

from abc import abstractmethod
from typing import Any

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.errors import InputError
from anysampler.core.prior import Numbers, Prior
from anysampler.priors.intervals import edges, to_interval, to_line

_BOUNDS = {"gt": "above", "ge": "at least"}


class Numeric(Prior):
    """A prior whose positional options are `Numbers`. A list among them makes it a vector."""

    def _validated(self, name: str, value: Any) -> Any:
        spec = self.declared[name]
        if spec.keyword_only:
            return super()._validated(name, value)
        try:
            numbers = np.asarray(value, float)
        except (TypeError, ValueError):
            raise InputError(f"{name} = {value!r}: it takes a number or a list of numbers.") from None
        # A batch comes from a sampler, whose impossible proposals get zero density instead of an error.
        if numbers.ndim < 2:
            above, least = spec.bounds.get("gt", -np.inf), spec.bounds.get("ge", -np.inf)
            if not numbers.size or not ((numbers > above) & (numbers >= least) & (numbers < np.inf)).all():
                wanted = "".join(
                    f" and {_BOUNDS[key]} {it:g}" for key, it in spec.bounds.items() if key in _BOUNDS
                )
                raise InputError(f"{name} = {value!r}: it must be finite{wanted}.")
        return numbers if numbers.ndim else float(numbers)

    def arguments(self) -> list[Numbers]:
        return [getattr(self, name) for name in self._positional]

    def _widths(self) -> set[int]:
        return {value.shape[-1] for value in self.arguments() if isinstance(value, np.ndarray)}

    @property
    def size(self) -> int:
        return max(self._widths(), default=1) if self.shape is None and self.labels is None else super().size

    def validate(self) -> None:
        super().validate()
        if not self._widths() <= {1, self.size}:
            raise InputError(f"{type(self).__name__}'s arguments must each have 1 or {self.size} values.")


class Elementwise(Numeric):
    """Independent entries on an interval. Give `draw`, `log_pdf` and `support`; the transforms follow.

    A prior such as Beta(0.01, 0.01) has most of its mass closer to a bound than floats can show. The value at
    that edge stands for all of it, and in real space the density goes on as the power law that it had there.
    """

    @abstractmethod
    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array: ...

    @abstractmethod
    def log_pdf(self, x: Array) -> Array:
        """The log density of each entry, which need only be right inside the support."""

    def support(self) -> tuple[Numbers | None, Numbers | None]:
        """The lower and upper bound, or None where there is none."""
        return None, None

    def sample(self, rng: Rng, n: int) -> Array:
        x = self.draw(rng, (n, self.size))
        return x if (inside := self._inside(x)) is x else np.where(self._outside(x), x, inside)

    def log_density(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            log_pdf = self.log_pdf(inside := self._inside(x))
        return total(log_pdf if inside is x else np.where(self._outside(x), -np.inf, log_pdf))

    def contains(self, x: Array) -> bool:
        return not self._outside(x).any()

    def constrain(self, z: Array) -> tuple[Array, Array]:
        x, log_slope = to_interval(z, *self.support())
        if (inside := self._inside(x)) is not x:
            edge, edge_slope, rate = self._tails(inside, z)
            log_slope = np.where(inside == x, log_slope, edge_slope - rate * np.abs(z - edge))
        return inside, total(log_slope)

    def unconstrain(self, x: Array) -> Array:
        return to_line(self._inside(x), *self.support())

    def lift(self, x: Array, rng: Rng) -> Array:
        z, (least, most) = self.unconstrain(x), edges(*self.support())
        if not (at_edge := (x <= least) | (x >= most)).any():
            return z
        outwards = np.where(x <= least, -1, 1)
        rate = self._tails(self._inside(x), outwards)[2]
        return z + np.where(at_edge, outwards * rng.standard_exponential(x.shape) / rate, 0)

    def _outside(self, x: Array) -> Array:
        low, high = self.support()
        return (x < (-np.inf if low is None else low)) | (x > (np.inf if high is None else high))

    def _inside(self, x: Array) -> Array:
        """`x` itself if it lies between the edges, and otherwise a copy that is cut off at them."""
        low, high = self.support()
        if low is None and high is None:
            return x
        least, most = edges(low, high)
        return x.clip(least, most) if np.count_nonzero((x < least) | (x > most)) else x

    def _tails(self, x: Array, outwards: Array) -> tuple[Array, Array, Array]:
        """For values at an edge: their real points, the log slope, and how fast the density falls beyond."""
        bounds, densities = self.support(), []
        with np.errstate(all="ignore"):
            inner = to_interval(to_line(x, *bounds) - 4 * np.sign(outwards), *bounds)[0]
            for values in (inner, x):
                z = to_line(values, *bounds)
                log_slope = to_interval(z, *bounds)[1]
                densities.append(self.log_pdf(values) + log_slope)
            rate = (densities[0] - densities[1]) / np.abs(z - to_line(inner, *bounds))
        return z, log_slope, np.where(rate > 0, np.minimum(rate, 1e300), 1.0)


def total(entries: Array) -> Array:
    """Each row's sum."""
    return entries[:, 0] if entries.shape[1] == 1 else entries.sum(axis=1)
