"""The rows of summary.csv."""

from collections.abc import Mapping, Sequence

import numpy as np

from anysampler.core.arrays import Array, Params, join
from anysampler.fitting.diagnostics import ess_and_rhat

INTERVAL = 0.95
STATISTICS = ("mean", "sd", "median", "hdi_low", "hdi_high", "ess", "rhat")
_VALUES_AT_ONCE = 2**20


def entry_names(name: str, entries: Sequence[str] | None) -> list[str]:
    return [name] if entries is None else [f"{name}[{entry}]" for entry in entries]


def by_chain(values: Array, chains: int) -> Array:
    """``(draws, size)`` as ``(size, chains, draws)``."""
    return np.ascontiguousarray(values.T).reshape(values.shape[1], chains, -1)


def summarise(
    values: Params, entries: Mapping[str, Sequence[str] | None], chains: int, ess: float | None
) -> Params:
    """A column for each statistic. `ess` is that of independent draws, or None to measure Markov chains."""
    blocks = []
    for x in values.values():
        step = max(1, _VALUES_AT_ONCE // len(x))
        blocks += [_statistics(x[:, at : at + step], chains, ess) for at in range(0, x.shape[1], step)]
    names = [entry for name in values for entry in entry_names(name, entries[name])]
    return {"parameter": np.array(names, str), **join([dict.fromkeys(STATISTICS, np.empty(0)), *blocks])}


def _statistics(values: Array, chains: int, ess: float | None) -> Params:
    n, size = values.shape
    x = by_chain(values, chains).astype(float, copy=False)
    ranked = np.sort(x.reshape(size, n), axis=1)
    blank = np.full(size, np.nan)
    inside = int(INTERVAL * n)
    start = (ranked[:, inside:] - ranked[:, : n - inside]).argmin(axis=1)
    low, high = (ranked[np.arange(size), at] if n > 1 else blank for at in (start, start + inside))
    mixing = ess_and_rhat(x) if ess is None else (np.full(size, min(ess, float(n))), blank)
    sd = ranked.std(axis=1, ddof=1) if n > 1 else blank
    median = (ranked[:, (n - 1) // 2] + ranked[:, n // 2]) / 2
    return dict(zip(STATISTICS, (ranked.mean(axis=1), sd, median, low, high, *mixing), strict=True))
