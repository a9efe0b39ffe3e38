"""The base of priors whose entries are independent."""

from abc import abstractmethod
from typing import Any

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.errors import InputError
from anysampler.core.prior import Numbers, Prior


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
            above = spec.bounds.get("gt", -np.inf)
            if not numbers.size or not ((numbers > above) & (numbers < np.inf)).all():
                wanted = "finite" if above == -np.inf else f"finite and above {above:g}"
                raise InputError(f"{name} = {value!r}: it must be {wanted}.")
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
    """Independent entries on an interval. Give `draw`, `log_pdf` and `support`; the transforms follow."""

    @abstractmethod
    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array: ...

    @abstractmethod
    def log_pdf(self, x: Array) -> Array:
        """The log density of each entry, which need only be right inside the support."""

    def support(self) -> tuple[Numbers | None, Numbers | None]:
        """The lower and upper bound, or None where there is none."""
        return None, None

    def sample(self, rng: Rng, n: int) -> Array:
        return self.draw(rng, (n, self.size))

    def log_density(self, x: Array) -> Array:
        low, high = self.support()
        with np.errstate(all="ignore"):
            log_pdf = self.log_pdf(x)
        if low is not None:
            log_pdf = np.where(x > low, log_pdf, -np.inf)
        if high is not None:
            log_pdf = np.where(x < high, log_pdf, -np.inf)
        return total(log_pdf)

    def contains(self, x: Array) -> bool:
        low, high = self.support()
        return bool((low is None or np.all(x >= low)) and (high is None or np.all(x <= high)))

    def constrain(self, z: Array) -> tuple[Array, Array]:
        low, high = self.support()
        if low is not None and high is not None:
            share, log_slope = logistic(z)
            return low + (high - low) * share, total(log_slope + np.log(high - low))
        if low is not None:
            return low + np.exp(z), total(z)
        if high is not None:
            return high - np.exp(-z), total(-z)
        return z.copy(), np.zeros(len(z))

    def unconstrain(self, x: Array) -> Array:
        low, high = self.support()
        if low is None:
            return x.copy() if high is None else -log(high - x)
        return log(x - low) if high is None else log(x - low) - log(high - x)


def total(entries: Array) -> Array:
    """Each row's sum."""
    return entries[:, 0] if entries.shape[1] == 1 else entries.sum(axis=1)


def log(x: Array) -> Array:
    """A log that stays finite for a draw that rounded to the edge of its support."""
    return np.log(np.maximum(x, 1e-300))


def logistic(z: Array) -> tuple[Array, Array]:
    """1 / (1 + exp(-z)), and the log of its slope."""
    log_share = np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z)))
    return np.exp(log_share), 2 * log_share - z
