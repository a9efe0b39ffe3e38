"""Rank-normalised split R-hat and bulk ESS (Vehtari, Gelman, Simpson, Carpenter and Bürkner 2021).

Every function takes ``(quantities, chains, draws)`` and gives a value for each quantity.
"""

import numpy as np

from anysampler.core.arrays import Array

FEWEST_DRAWS = 8


def ess_and_rhat(x: Array) -> tuple[Array, Array]:
    """Both are NaN for a quantity that is constant."""
    if x.shape[2] < FEWEST_DRAWS:
        return np.full(len(x), np.nan), np.full(len(x), np.nan)
    half = x.shape[2] // 2
    split = np.concatenate([x[:, :, :half], x[:, :, -half:]], axis=1).astype(float)
    with np.errstate(all="ignore"):
        bulk = _normal_scores(split)
        folded = _normal_scores(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)))
        varies = np.where(np.ptp(split, axis=(1, 2)) > 0, 1, np.nan)
        return _ess(bulk) * varies, np.fmax(_rhat(bulk), _rhat(folded)) * varies


def agreement(x: Array) -> Array:
    """The least share of any chain's draws that take the commonest value, if that is over a half."""
    commonest = np.median(x, axis=(1, 2), keepdims=True)
    return np.isclose(x, commonest, rtol=1e-12, atol=0).mean(axis=2).min(axis=1)


def _normal_scores(x: Array) -> Array:
    from scipy.special import ndtri

    flat = x.reshape(len(x), -1)
    n, order = flat.shape[1], flat.argsort(axis=1)
    steps = np.diff(np.take_along_axis(flat, order, axis=1), axis=1) != 0
    # Tied values share the mean of their first and last places.
    edge, place = np.ones((len(x), 1), bool), np.arange(n)
    first = np.maximum.accumulate(np.where(np.hstack([edge, steps]), place, 0), axis=1)
    last = np.minimum.accumulate(np.where(np.hstack([steps, edge]), place, n)[:, ::-1], axis=1)[:, ::-1]
    scores = np.empty(flat.shape)
    np.put_along_axis(
        scores, order, ndtri((np.arange(2 * n - 1) / 2 + 5 / 8) / (n + 1 / 4))[first + last], axis=1
    )
    return scores.reshape(x.shape)


def _variances(x: Array) -> tuple[Array, Array]:
    within = x.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / x.shape[2]) + x.mean(axis=2).var(axis=1, ddof=1)


def _rhat(x: Array) -> Array:
    within, overall = _variances(x)
    return np.sqrt(overall / within)


def _ess(x: Array) -> Array:
    """Geyer's estimate: sum pairs of autocorrelations while they stay positive, never letting them rise."""
    _, chains, n = x.shape
    padded = 1 << (2 * n - 1).bit_length()
    spectrum = np.fft.rfft(x - x.mean(axis=2, keepdims=True), padded)
    autocovariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), padded)[:, :n] / n
    within, overall = _variances(x)
    rho = 1 - (within[:, None] - autocovariance) / overall[:, None]
    rho[:, 0] = 1
    pairs = rho[:, : n // 2 * 2].reshape(len(x), -1, 2).sum(axis=2)
    falling = np.minimum.accumulate(pairs, axis=1)
    stop = np.minimum((falling > 0).sum(axis=1), pairs.shape[1] - 1)
    time = 2 * falling.clip(0).sum(axis=1) - 1 + rho[np.arange(len(x)), 2 * stop].clip(0)
    return chains * n / np.maximum(time, 1 / np.log10(chains * n))
