"""Which summaries have a joint density to learn, and how the discrete ones are given one."""

from typing import NamedTuple

import numpy as np

from anysampler import Array, Rng

_ROWS = 20_000
_MARGIN = 0.05
"""How far past the simulations a summary may lie, as a share of their range."""


class Summaries(NamedTuple):
    """What simulations from the prior show of them."""

    kept: Array
    """Those that are not constant, nor a copy of earlier ones."""
    steps: Array
    """Of each that is kept, the distance between its values; 0 if it is continuous."""
    low: Array
    high: Array

    @classmethod
    def of(cls, x: Array) -> "Summaries":
        """From finite simulations."""
        kept = _informative(x[:_ROWS])
        return cls(kept, np.array([_step(it) for it in x[:, kept].T]), x.min(axis=0), x.max(axis=0))

    def smeared(self, x: Array, rng: Rng) -> Array:
        """The kept summaries, each spread evenly over its step. The density is then probability over step."""
        return x[:, self.kept] + self.steps * rng.uniform(-0.5, 0.5, (len(x), len(self.kept)))

    def beyond(self, observed: Array) -> str:
        """The summary that lies furthest outside the simulations, in words; empty if none does."""
        span = self.high - self.low + 1e-6 * np.abs(observed) + 1e-300
        excess = np.maximum(self.low - observed, observed - self.high) / span
        if excess[at := int(excess.argmax())] <= _MARGIN:
            return ""
        return f"summary {at + 1} is {observed[at]:.4g}, and the priors give {self.low[at]:.4g} to {self.high[at]:.4g}"


def _informative(x: Array) -> Array:
    """A copy is a weighted sum of earlier summaries, or rises or falls with one, as an sd does with a variance."""
    centred = x - np.median(x, axis=0)
    varying = np.abs(centred).max(axis=0) > 1e-12 * np.abs(x).max(axis=0)
    # Each row counts alike, or one wild simulation would make all the columns look the same.
    scaled = centred / (
        np.quantile(np.abs(centred), 0.9, axis=0) + 1e-9 * np.abs(centred).max(axis=0) + 1e-300
    )
    scaled = np.column_stack([np.ones(len(x)), scaled * varying])
    scaled /= np.abs(scaled).max(axis=1, keepdims=True)
    basis, kept, orders = scaled[:, :1] / np.linalg.norm(scaled[:, 0]), [], set()
    for at in np.flatnonzero(varying):
        own = scaled[:, at + 1] - basis @ (basis.T @ scaled[:, at + 1])
        changes = np.sign(np.diff(x[:, at])).astype("i1")
        if np.linalg.norm(own) > 1e-6 * np.linalg.norm(scaled[:, at + 1]) and changes.tobytes() not in orders:
            basis = np.column_stack([basis, own / np.linalg.norm(own)])
            kept.append(at)
            orders |= {changes.tobytes(), (-changes).tobytes()}
    return np.array(kept, int)


def _step(x: Array) -> float:
    """The typical gap beside a value that recurs. One that recurs among continuous ones gets a narrow peak."""
    values, counts = np.unique(x.astype("f4"), return_counts=True)
    recurring = counts > max(2, len(x) / 2000)
    if not recurring.any():
        return 0.0
    gaps = np.diff(values.astype(float), prepend=-np.inf, append=np.inf)
    nearest = np.minimum(gaps[:-1], gaps[1:])[recurring]
    gap = np.quantile(nearest, 0.5, weights=counts[recurring], method="inverted_cdf")
    return float(max(gap, np.subtract(*np.quantile(x, [0.75, 0.25])) / 500))
