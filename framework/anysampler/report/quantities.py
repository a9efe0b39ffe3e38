"""What the figures show: which numbers, on what scale, and which fits as one colour."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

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

    def of(self, fit: Fit, prior: bool = False) -> Array:
        """The fit's draws on this scale; none if it lacks this quantity."""
        draws, entries = fit.prior_draws if prior else fit.draws, fit.entries.get(self.name) or []
        if self.name not in draws or (entries if self.entry is None else self.entry not in entries):
            return np.empty(0)
        x = draws[self.name][:, entries.index(self.entry) if self.entry in entries else 0].astype(float)
        with np.errstate(all="ignore"):
            return np.log(x) if self.log else x


@dataclass(frozen=True)
class Series:
    """Fits that are drawn as one."""

    label: str
    fits: Sequence[Fit]
    colour: str

    def pooled(self, quantity: Quantity, prior: bool = False) -> Array:
        """Equally many draws from each fit. Two quantities of the same fits line up, draw by draw."""
        parts = [x for fit in self.fits if len(x := quantity.of(fit, prior))]
        if not parts:
            return np.empty(0)
        each = min(max(map(len, parts)), max(_MOST_POOLED // len(parts), 1))
        return np.concatenate([np.resize(x[spaced(len(x), each)], each) for x in parts])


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
    for name, x in fit.draws.items():
        if (entries := fit.entries[name]) is None:
            if name in fit.free or (derived and not fit.people):
                yield Quantity(name)
        elif name in fit.free and name not in fit.personal and not is_permutation(x):
            yield from (Quantity(name, entry, at) for at, entry in enumerate(entries[:_MOST_ENTRIES]))


def _spans_magnitudes(quantity: Quantity, fits: Sequence[Fit]) -> bool:
    posteriors = [x for fit in fits if len(x := quantity.of(fit))]
    if not all((x > 0).all() for x in posteriors) or is_whole(np.concatenate(posteriors[:10])):
        return False
    prior = next((x for fit in fits if len(x := quantity.of(fit, prior=True))), posteriors[0])
    median, high = np.quantile(prior, [0.5, 0.95])
    return bool(prior.min() > 0 and high > _SKEWED * median)


def extent(x: Array, tail: float, reach: float) -> tuple[float, float]:
    """The range of the draws, but no further than `reach` times the width of their middle."""
    low, high = np.quantile(x, [tail, 1 - tail])
    return max(x.min(), low - reach * (high - low)), min(x.max(), high + reach * (high - low))


def is_whole(x: Array) -> bool:
    return len(x) > 1 and bool((x == np.round(x)).all())


def finite(x: Array) -> Array:
    return x[np.isfinite(x)]
