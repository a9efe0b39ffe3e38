"""scipy.stats' several kinds of distribution, behind one interface."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.errors import InputError
from anysampler.core.prior import Numbers


@dataclass(frozen=True)
class Family:
    """A discrete family's `bounds`, `draw` and `log_pdf` are of a count: value = offset + listed[count]."""

    name: str
    bounds: tuple[Numbers, Numbers]
    draw: Callable[[Rng, tuple[int, int]], Array]
    log_pdf: Callable[[Array], Array]
    parameters: dict[str, Array] = field(default_factory=dict)
    circular: bool = False
    discrete: bool = False
    offset: Numbers = 0
    listed: Array | None = None
    """None stands for the integers."""

    @property
    def whole(self) -> bool:
        return not np.any((self.offset + (0 if self.listed is None else self.listed[:, None, None])) % 1)


def family_of(distribution: Any, parameters: Any) -> Family:
    from scipy import stats

    if hasattr(distribution, "dist"):
        shapes = (distribution.dist.shapes or "").replace(",", " ").split()
        parameters = dict(zip([*shapes, "loc", "scale"], distribution.args, strict=False)) | distribution.kwds
        distribution = distribution.dist
    found = getattr(stats, distribution, None) if isinstance(distribution, str) else distribution
    classic = isinstance(found, stats.rv_continuous | stats.rv_discrete)
    if not (classic or hasattr(found, "icdf")):
        raise InputError(f"{distribution!r} is not a scipy.stats distribution of one variable.")
    try:
        numbers = {name: np.asarray(x, float) for name, x in dict(parameters or {}).items()}
        family = _classic(found, numbers) if classic else _random_variable(found, numbers)
    except (TypeError, ValueError) as error:
        if not classic:
            raise InputError(f"{distribution!r} does not take {parameters}: {error}") from None
        wanted = f"{found.shapes}, and " if found.shapes else ""  # type: ignore[union-attr]
        raise InputError(f"{found.name} takes numbers for {wanted}optionally loc and scale.") from None  # type: ignore[union-attr]
    if np.ndim(family.bounds[0]) < 2 and np.isnan(family.bounds[0]).any():
        raise InputError(f"{parameters or 'these'} are not valid arguments of {family.name}.")
    return family


def _classic(scipy: Any, parameters: dict[str, Array]) -> Family:
    from scipy import stats

    name, used, kind = scipy.name, dict(parameters), dict[str, Any]()
    if isinstance(scipy, stats.rv_discrete):
        kind = {"discrete": True, "offset": used.pop("loc", 0), "listed": getattr(scipy, "xk", None)}
        # numpy draws from a binomial, say, only if its counts are of an integer type.
        used = {
            key: x if np.any(x % 1) or np.any(abs(x) > 1e15) else x.astype(np.int64)
            for key, x in used.items()
        }
        if kind["listed"] is not None:
            scipy = stats.rv_discrete(values=(np.arange(len(scipy.pk)), scipy.pk))
    log_pdf = partial(scipy.logpmf if kind else scipy.logpdf, **used)

    def draw(rng: Rng, shape: tuple[int, int]) -> Array:
        if name == "vonmises":  # Its `rvs` wraps at pi whatever the scale.
            return used.get("loc", 0) + used.get("scale", 1) * rng.vonmises(0, used["kappa"], shape)
        return np.reshape(scipy.rvs(**used, size=shape, random_state=rng), shape)

    return Family(name, scipy.support(**used), draw, log_pdf, parameters, name in _CIRCULAR, **kind)


def _random_variable(scipy: Any, parameters: dict[str, Array]) -> Family:
    """One of the classes of scipy 1.15 and later, such as `Normal`, or what `truncate` or `Mixture` gives."""
    scipy = scipy(**parameters) if isinstance(scipy, type) else scipy
    discrete = any(it.__name__ == "DiscreteDistribution" for it in type(scipy).__mro__)  # It is not public.

    def draw(rng: Rng, shape: tuple[int, int]) -> Array:
        return np.reshape(scipy.icdf(rng.random(shape)), shape)

    log_pdf = scipy.logpmf if discrete else scipy.logpdf
    return Family(" ".join(str(scipy).split()), scipy.support(), draw, log_pdf, discrete=discrete)


_CIRCULAR = ("vonmises", "wrapcauchy")
