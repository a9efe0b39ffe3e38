"""Which summaries have a joint density to learn, and how those with recurring values are given one."""

from typing import NamedTuple

import numpy as np

from anysampler import Array, Rng

_ROWS = 20_000
_MARGIN = 0.05
"""How far past the simulations a summary may lie, as a share of their range."""
_FEWEST_AT_A_SPIKE = 20


class Smear(NamedTuple):
    """Spreads a summary's recurring values evenly over intervals."""

    step: float
    """The distance between the values of a discrete summary; 0 for a continuous one."""
    spikes: Array
    """Values that recur among continuous ones, as at a floor. The axis is opened by three widths at each."""
    width: float

    @classmethod
    def of(cls, x: Array) -> "Smear":
        values, counts = np.unique(_rounded(x), return_counts=True)
        recurs = np.pad(counts > 1, 1)
        spike = (counts >= _FEWEST_AT_A_SPIKE) & ~recurs[:-2] & ~recurs[2:]
        gaps, lattice = np.diff(values, prepend=-np.inf, append=np.inf), (counts > 1) & ~spike
        nearest = np.minimum(gaps[:-1], gaps[1:])[lattice]
        step = len(nearest) and np.quantile(nearest, 0.5, weights=counts[lattice], method="inverted_cdf")
        return cls(float(step), values[spike], float(np.ptp(np.quantile(values, [0.25, 0.75])) / 2))

    def __call__(self, x: Array, shares: Array | float) -> Array:
        """`shares` says how far along its interval each value goes."""
        below, at = np.searchsorted(self.spikes, _rounded(x)), np.isin(_rounded(x), self.spikes)
        return x + self.step * (shares - 0.5) + self.width * (3 * below + at * (1 + shares))

    def log_width(self, x: Array) -> float:
        """What turns the density at a spike into its probability."""
        return float(np.log(self.width)) if np.isin(_rounded(x), self.spikes) else 0.0


class Summaries(NamedTuple):
    """What simulations from the prior show of them."""

    kept: Array
    """Those that are not constant, nor a copy of earlier ones."""
    smears: list[tuple[float, Array, float]]
    low: Array
    high: Array

    @classmethod
    def of(cls, x: Array) -> "Summaries":
        """From finite simulations."""
        kept = _informative(x[:_ROWS])
        return cls(kept, [(*Smear.of(it),) for it in x[:, kept].T], x.min(axis=0), x.max(axis=0))

    def smeared(self, x: Array, rng: Rng | None = None) -> Array:
        """The kept summaries, each at random in its interval or else in the middle."""
        return np.column_stack(
            [
                Smear(*it)(column, rng.random(len(x)) if rng else 0.5)
                for it, column in zip(self.smears, x[:, self.kept].T, strict=True)
            ]
        )

    def log_width(self, observed: Array) -> float:
        return sum(Smear(*it).log_width(x) for it, x in zip(self.smears, observed[self.kept], strict=True))

    def beyond(self, observed: Array) -> str:
        """The summary that lies furthest outside the simulations, in words; empty if none does."""
        span = self.high - self.low + 1e-6 * np.abs(observed) + 1e-300
        excess = np.maximum(self.low - observed, observed - self.high) / span
        at = int(excess.argmax())
        simulated = f"the priors give {self.low[at]:.4g} to {self.high[at]:.4g}"
        return f"summary {at + 1} is {observed[at]:.4g}, and {simulated}" * bool(excess[at] > _MARGIN)


def _informative(x: Array) -> Array:
    """A copy is a weighted sum of earlier summaries, or moves only with one, like a variance with an sd."""
    centred = x - np.median(x, axis=0)
    furthest = np.abs(centred).max(axis=0)
    varying = furthest > 1e-12 * np.abs(x).max(axis=0)
    typical = np.quantile(np.abs(centred), 0.9, axis=0)
    scaled = centred / np.where(varying, np.where(typical > 0, typical, furthest), np.inf)
    # Each row counts alike, or one wild simulation would make all the columns look the same.
    scaled = np.column_stack([np.ones(len(x)), scaled])
    scaled /= np.abs(scaled).max(axis=1, keepdims=True)
    basis, kept, orders = scaled[:, :1] / np.linalg.norm(scaled[:, 0]), [], set[bytes]()
    for at in np.flatnonzero(varying):
        own = scaled[:, at + 1] - basis @ (basis.T @ scaled[:, at + 1])
        changes = np.sign(np.diff(x[:, at])).astype("i1")
        if np.linalg.norm(own) > 1e-7 * np.linalg.norm(scaled[:, at + 1]) and changes.tobytes() not in orders:
            basis = np.column_stack([basis, own / np.linalg.norm(own)])
            kept.append(at)
            orders |= {changes.tobytes(), (-changes).tobytes()}
    return np.array(kept, int)


def _rounded(x: Array) -> Array:
    """To about 13 digits, so that sums which differ only by their order are equal."""
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.round(fraction * 2**43), exponent - 43)
