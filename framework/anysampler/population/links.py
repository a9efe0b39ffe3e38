"""A parameter's link: the identity on the real line, the log beyond a bound, and the logit between two."""

from typing import Any, NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.errors import InputError
from anysampler.core.options import option
from anysampler.core.prior import Numbers, Prior, PriorSpec
from anysampler.priors.continuous import LogNormal, Normal
from anysampler.priors.elementwise import Elementwise, total
from anysampler.priors.intervals import edges, to_interval, to_line

_DRAWS = 20_000
# A half-normal's sd on the log scale is 1.2 times its robust sd. One far above that has heavy tails.
_MOST_OVER_ROBUST = 1.5


class Link(NamedTuple):
    low: float | None
    high: float | None
    centre: float
    scale: float
    """The median and sd of the model's own prior, on the link scale."""

    @classmethod
    def of(cls, prior: Elementwise) -> "Link":
        low, high = (None if it is None else float(np.ravel(it)[0]) for it in prior.support())
        z = to_line(prior.sample(np.random.default_rng(0), _DRAWS)[:, 0], low, high)
        # Where the prior's own real space is a standard normal, its sd is exact.
        if isinstance(prior, Normal | LogNormal):
            return cls(low, high, *(float(np.ravel(it)[0]) for it in prior.arguments()))
        lower, centre, upper = np.quantile(z, [0.25, 0.5, 0.75])
        robust = (upper - lower) / 1.349
        return cls(
            low, high, float(centre), float(z.std() if z.std() < _MOST_OVER_ROBUST * robust else robust)
        )

    @property
    def name(self) -> str:
        return ("identity", "log", "logit")[(self.low is not None) + (self.high is not None)]

    def to_units(self, z: Array) -> Array:
        return to_interval(z, self.low, self.high)[0].clip(*edges(self.low, self.high))

    def from_units(self, x: Array) -> Array:
        return to_line(x, self.low, self.high)

    def slope(self, z: Array) -> Array:
        """Of `to_units`."""
        return np.exp(to_interval(z, self.low, self.high)[1])


def scalar_priors(spec: PriorSpec, example: Prior, parents: frozenset[str]) -> list[Elementwise]:
    """A prior for each entry of a parameter that can have a link."""
    if parents:
        raise InputError(f"its prior depends on {', '.join(sorted(parents))}, so it has no link. Fix those.")
    if not isinstance(example, Elementwise) or example.discrete or example.dimension != example.size:
        kind = "is discrete" if example.discrete else "ties its values together, or wraps around"
        raise InputError(
            f"{type(example).__name__.lstrip('_')} {kind}, so it has no link for people to be normal on. "
            "Give it a value under [fixed], or write the model in continuous parameters."
        )
    return [example if example.size == 1 else _Entry(example, at) for at in range(example.size)]


class _Entry(Elementwise):
    """One entry of a vector."""

    whole: Any = option(keyword_only=False)
    at: int = option(0)

    def _validated(self, name: str, value: Any) -> Any:
        return value

    def arguments(self) -> list[Numbers]:
        return []

    def support(self) -> tuple[Numbers | None, Numbers | None]:
        low, high = (
            it if np.ndim(it) == 0 else np.ravel(it)[self.at % np.size(it)] for it in self.whole.support()
        )
        return low, high

    def draw(self, rng: Rng, shape: tuple[int, int]) -> Array:
        return self.whole.sample(rng, shape[0])[:, [self.at]]

    def log_pdf(self, x: Array) -> Array:
        return self.whole.log_pdf(x.repeat(self.whole.size, axis=1))[:, [self.at]]

    def __repr__(self) -> str:
        return repr(self.whole)


class OnLink(Prior):
    """The distribution of a linked value, when the value itself has `prior`."""

    prior: Elementwise = option()

    def sample(self, rng: Rng, n: int) -> Array:
        # Not the prior's own `lift`, which may standardise.
        return _Entry(self.prior).lift(self.prior.sample(rng, n), rng)

    def log_density(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            value, log_slope = Elementwise.constrain(self.prior, x)
            return np.fmax(self.prior.log_density(value) + log_slope, -np.inf)

    def constrain(self, z: Array) -> tuple[Array, Array]:
        return z, np.zeros(len(z))

    def unconstrain(self, x: Array) -> Array:
        return x

    def __repr__(self) -> str:
        return f"the link of {self.prior!r}"


class FromLink(Prior):
    """Values whose links are `normal`."""

    normal: Normal = option()
    link: Link = option()

    def sample(self, rng: Rng, n: int) -> Array:
        return self.link.to_units(self.normal.draw(rng, (n, self.size)))

    def log_density(self, x: Array) -> Array:
        z = self.link.from_units(x)
        return total(self.normal.log_pdf(z) - to_interval(z, self.link.low, self.link.high)[1])

    def constrain(self, z: Array) -> tuple[Array, Array]:
        x = self.link.to_units(self.normal.mu + self.normal.sigma * z)
        return x, total(_STANDARD.log_pdf(z)) - self.log_density(x)

    def unconstrain(self, x: Array) -> Array:
        return (self.link.from_units(x) - self.normal.mu) / self.normal.sigma


_STANDARD = Normal()
