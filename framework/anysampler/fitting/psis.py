"""Pareto-smoothed importance sampling for leaving one unit out (Vehtari, Gelman and Gabry 2017).

Without unit i, draw s has the weight 1 / p(y_i | s). The largest weights are replaced by the quantiles of a
generalised Pareto distribution fitted to them (Zhang and Stephens 2009), whose shape k says whether to trust
the result. So a unit needs only its largest weights and the sum of all, which are gathered block by block.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from anysampler.core.arrays import Array

FEWEST_DRAWS = 50

_BLOCKS, _UNITS_AT_ONCE, _UNITS_IN_CACHE = 16, 2048, 16
# k ignores scale, so it can be high for a unit that every draw all but predicts. Weights that stay under
# this many times their mean have no tail to fear.
_FLAT = 5.0
_SHAKY = 0.04


@dataclass(frozen=True)
class Smoothed:
    elpd: Array
    pareto_k: Array
    """NaN for a unit whose weights have no tail."""
    high: Array
    """The units whose k is too high for this many draws."""
    blocks: Array
    """Each unit's mean weight in each block of draws, over its mean in all."""

    def noise(self, without: Array) -> float:
        """The Monte Carlo standard error of the sum of the other units' elpd."""
        return float(np.delete(self.blocks, without, axis=0).sum(axis=0).std(ddof=1) / math.sqrt(_BLOCKS))

    def shaky(self) -> Array:
        """The high units, then those with a large error and perhaps no finite variance, the worst first."""
        errors = self.blocks.std(axis=1, ddof=1) / math.sqrt(_BLOCKS)
        others = np.setdiff1d(np.flatnonzero((self.pareto_k > 0.5) & (errors > _SHAKY)), self.high)
        return np.concatenate([self.high, others[np.argsort(-errors[others])]])


def smoothed(pieces: Iterable[Array], draws: int) -> Smoothed:
    """From the log likelihoods of consecutive draws, in pieces of ``(some draws, units)``."""
    pieces = iter(pieces)
    piece = next(pieces)
    first, units = piece[0].copy(), piece.shape[1]
    kept = math.ceil(min(draws / 5, 3 * math.sqrt(draws))) + 1
    sizes = np.diff(np.arange(_BLOCKS + 1) * draws // _BLOCKS)
    # Log weights, less the first draw's so that single precision will do: a block's, then the largest so far.
    room = int(sizes.max())
    held, log_sums = np.full((units, room + kept), -np.inf, np.float32), np.empty((units, _BLOCKS))
    for block, size in enumerate(sizes.tolist()):
        count, held[:, size:room] = 0, -np.inf
        while count < size:
            part, piece = np.split(piece if len(piece) else next(pieces), [size - count])
            held[:, count : count + len(part)] = (first - part).T
            count += len(part)
        for some in _spans(units, _UNITS_AT_ONCE):
            top = held[some, :count].max(axis=1)
            log_sums[some, block] = top + np.log(np.exp(held[some, :count] - top[:, None]).sum(1, float))
        held.partition(room, axis=1)
    log_total = np.logaddexp.reduce(log_sums, axis=1)
    elpd, k = np.empty(units), np.empty(units)
    for some in _spans(units, _UNITS_AT_ONCE):
        elpd[some], k[some] = _from_tail(np.sort(held[some, room:], axis=1), log_total[some], draws)
    high = k > min(0.7, 1 - 1 / math.log10(draws))
    flat = held[:, room:].max(axis=1) - log_total < math.log(_FLAT / draws)
    k[high & flat], high = np.nan, high & ~flat
    blocks = np.exp(log_sums - log_total[:, None]) * draws / sizes
    return Smoothed(first + elpd, k, np.flatnonzero(high), blocks)


def _spans(count: int, size: int) -> list[slice]:
    return [slice(at, at + size) for at in range(0, count, size)]


def _from_tail(largest: Array, log_total: Array, draws: int) -> tuple[Array, Array]:
    """Each unit's elpd and k. Its `largest` log weights rise, from the one just below the tail."""
    top, size = largest[:, -1].astype(float), largest.shape[1] - 1
    cutoff, tail = np.hsplit(np.exp(largest - top[:, None]), [1])
    k, scale = _generalised_pareto(tail - cutoff)
    quantiles = scale * np.expm1(-k * np.log1p(-(np.arange(size) + 0.5) / size)) / k
    # Many equal weights, as a discrete parameter gives, leave nothing to fit.
    fitted = np.isfinite(quantiles).all(axis=1, keepdims=True)
    smooth = np.where(fitted, np.minimum(cutoff + quantiles, 1), tail)
    body = (np.exp(log_total - top) - tail.sum(axis=1)).clip(0, (draws - size) * cutoff[:, 0])
    # Outside the tail, a weight times its likelihood is 1.
    weighted = draws - size + np.where(fitted, smooth / tail, 1).sum(axis=1)
    return np.log(weighted / (body + smooth.sum(axis=1))) - top, np.where(fitted, k, np.inf)[:, 0]


def _generalised_pareto(x: Array) -> tuple[Array, Array]:
    """The shape and scale of each rising row, as columns. b, which is -k / scale, is averaged over a grid."""
    n = x.shape[1]
    points = 30 + int(math.sqrt(n))
    b = 1 / x[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * x[:, [int(n / 4 + 0.5) - 1]])
    minus_b, single, k = -b.astype(np.float32), x.astype(np.float32), np.empty(b.shape)
    for some in _spans(len(x), _UNITS_IN_CACHE):
        k[some] = np.log1p(minus_b[some, :, None] * single[some, None]) @ np.full(n, 1 / n, np.float32)
    profile = n * (np.log(-b / k) - k - 1)
    weights = np.nan_to_num(np.exp(profile - np.fmax.reduce(profile, axis=1, keepdims=True)))
    b = (weights * b).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    k = np.log1p(-b * x).mean(axis=1, keepdims=True)
    # The usual weak prior, worth 10 weights, draws k towards a half.
    return (n * k + 5) / (n + 10), -k / b
