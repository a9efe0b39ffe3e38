"""What the figures show: which numbers, on what scale, and which fits as one colour."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress

import numpy as np

from anysampler.core.arrays import Array, spaced
from anysampler.core.plotting import key_of
from anysampler.fitting.fit import Fit
from anysampler.fitting.summary import entry_names

MOST_SERIES = 6
FEWEST_DRAWS = 10
"""Below this, draws show no distribution."""

_MOST_POOLED = 20_000
_MOST_ENTRIES = 12
# The 95th percentile over the median, which is 2.9 for a half-normal and 4.3 for an exponential.
_SKEWED = 6.0


@dataclass(frozen=True)
class Quantity:
    """A scalar, or one entry of a vector."""

    name: str
    entry: str | None = None
    index: int = field(default=0, compare=False)
    log: bool = False

    @property
    def plain(self) -> str:
        return entry_names(self.name, None if self.entry is None else [self.entry])[0]

    @property
    def label(self) -> str:
        return f"ln {self.plain}" if self.log else self.plain

    def is_in(self, fit: Fit, prior: bool = False) -> bool:
        entries = fit.entries.get(self.name) or []
        named = not entries if self.entry is None else self.entry in entries
        return named and self.name in (fit.prior_draws if prior else fit.draws)

    def of(self, fit: Fit, prior: bool = False) -> Array:
        """The fit's draws on this scale; none if it lacks this quantity."""
        if not self.is_in(fit, prior):
            return np.empty(0)
        column = 0 if self.entry is None else (fit.entries[self.name] or []).index(self.entry)
        return self._scaled((fit.prior_draws if prior else fit.draws)[self.name][:, column].astype(float))

    def median(self, fit: Fit) -> float:
        """Of its finite draws, which are read only if the summary does not say."""
        stated = finite(self._scaled(fit.summary["median"][fit.summary["parameter"] == self.plain]))
        if len(stated):
            return float(stated[0])
        return float(np.median(x)) if len(x := finite(self.of(fit))) else np.nan

    def _scaled(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.log(x) if self.log else x


@dataclass(frozen=True)
class Series:
    """Fits that are drawn as one."""

    label: str
    fits: Sequence[Fit]
    colour: str
    _having: dict[tuple[Quantity, bool], Array] = field(default_factory=dict, init=False)
    _pools: dict[tuple[Quantity, bool, bytes], Array] = field(default_factory=dict, init=False)

    def having(self, quantity: Quantity, prior: bool = False) -> Array:
        """Whether each fit has it."""
        if (quantity, prior) not in self._having:
            self._having[quantity, prior] = np.array([quantity.is_in(fit, prior) for fit in self.fits], bool)
        return self._having[quantity, prior]

    def pooled(self, quantity: Quantity, prior: bool = False, beside: Quantity | None = None) -> Array:
        """Equally many draws from each fit. They line up, draw by draw, with those that are `beside` them."""
        having = self.having(quantity, prior) & self.having(beside or quantity, prior)
        if not having.any():
            return np.empty(0)
        if (key := (quantity, prior, having.tobytes())) not in self._pools:
            fits = list(compress(self.fits, having))
            longest = len(quantity.of(fits[0], prior)) if prior else max(fit.count for fit in fits)
            each = min(longest, max(_MOST_POOLED // len(fits), 1))
            chosen = cache(lambda count: np.resize(spaced(count, each), each))
            parts = (quantity.of(fit, prior) for fit in fits)
            self._pools[key] = np.concatenate([x[chosen(len(x))] for x in parts])
        return self._pools[key]


def gathered(fits: Sequence[Fit], names: Sequence[str]) -> list[Series]:
    """A series for each combination of these labels."""
    members: dict[tuple[str, ...], list[Fit]] = {}
    for fit in fits:
        members.setdefault(tuple(fit.labels[name] for name in names), []).append(fit)
    return [Series(", ".join(key), it, f"C{at}") for at, (key, it) in enumerate(members.items())]


def heading(names: Sequence[str]) -> str:
    """What stands over the labels of `gathered`. A model's or a sampler's name explains itself."""
    keys = [key_of(name) or name.removesuffix(".name") for name in names]
    return ", ".join(keys) if any(map(key_of, names)) else ""


def varying(fits: Sequence[Fit], names: Sequence[str]) -> list[str]:
    """The labels that tell these fits apart."""
    return [name for name in names if len({fit.labels[name] for fit in fits}) > 1]


def is_permutation(x: Array) -> bool:
    return x.shape[1] > 1 and bool((np.sort(x[:50], axis=1) == np.arange(1, x.shape[1] + 1)).all())


def quantities(fits: Sequence[Fit], derived: bool = False) -> list[Quantity]:
    """The scalars, then the first entry of each free vector, then the second, and so on."""
    examples = {fit.variant: fit for fit in reversed(fits)}
    found = dict.fromkeys(it for at in sorted(examples) for it in _quantities(examples[at], derived))
    ordered = sorted(found, key=lambda it: (it.entry is not None, it.index))[: 2 * _MOST_ENTRIES]
    return [scaled(it, fits) for it in ordered]


def scaled(quantity: Quantity, fits: Sequence[Fit]) -> Quantity:
    """On a log scale if it is positive and its prior spans magnitudes."""
    return replace(quantity, log=_spans_magnitudes(quantity, fits))


def _quantities(fit: Fit, derived: bool) -> Iterator[Quantity]:
    for name in fit.draws:
        if (entries := fit.entries[name]) is None:
            if name in fit.free or (derived and not fit.people):
                yield Quantity(name)
        elif name in fit.free and name not in fit.personal and not is_permutation(fit.draws[name]):
            yield from (Quantity(name, entry, at) for at, entry in enumerate(entries[:_MOST_ENTRIES]))


def _spans_magnitudes(quantity: Quantity, fits: Sequence[Fit]) -> bool:
    having = [fit for fit in fits if quantity.is_in(fit)]
    prior = next((x for fit in having if len(x := quantity.of(fit, prior=True))), None)
    prior = quantity.of(having[0]) if prior is None else prior
    with np.errstate(invalid="ignore"):
        median, high = np.quantile(prior, [0.5, 0.95])
    return bool(
        prior.min() > 0
        and high > _SKEWED * median
        and not is_whole(np.concatenate([quantity.of(fit) for fit in having[:10]]))
        and all((quantity.of(fit) > 0).all() for fit in having)
    )


def extent(x: Array, tail: float, reach: float) -> tuple[float, float]:
    """The range of the draws, but no further than `reach` times the width of their middle."""
    low, high = np.quantile(x, [tail, 1 - tail])
    return max(x.min(), low - reach * (high - low)), min(x.max(), high + reach * (high - low))


def is_whole(x: Array) -> bool:
    return len(x) > 1 and bool((x == np.round(x)).all())


def finite(x: Array) -> Array:
    return x[np.isfinite(x)]
