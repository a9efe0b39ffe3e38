"""Starting the Gibbs sweep, and advancing it."""

from collections.abc import Collection

import numpy as np

from anysampler import Array, Params, Rng
from anysampler_ebm.cohort import HEALTHY
from anysampler_ebm.direction import turn_forward
from anysampler_ebm.kernels.sweep import sweep
from anysampler_ebm.layout import Free, Hyperparameters
from anysampler_ebm.stage_priors import SHARES, WEIGHTS
from anysampler_ebm.standardised import Standardised

# Sweeps between recorded draws. Fewer would spend more on storing and judging draws than on making them.
SWEEPS_A_STEP = 8

_MOST_SEARCHES, _TRIES, _SWEEPS_A_TRY = 8, 3, 40
_ENOUGH_HEALTHY = 10
_FIRST_SHARE = 0.1


def advance(
    data: Standardised, hyper: Hyperparameters, fold: bool, p: Params, free: frozenset[str], rng: Rng
) -> Params:
    """`fold` turns any draw that runs backward into its mirror image."""
    draws = data.draws(p)
    sweep(data.cells, draws, hyper, _flags(free), SWEEPS_A_STEP, rng)
    if fold:
        turn_forward(data, draws)
    return {name: values for name, values in data.params(draws).items() if name in free}


def start(
    data: Standardised,
    hyper: Hyperparameters,
    fold: bool,
    known: Params,
    names: Collection[str],
    rng: Rng,
    n: int,
) -> Params:
    """Each search runs briefly from a few random orders and keeps the best, so that it avoids poor modes.

    The many walkers of an ensemble share searches with their neighbours, and then move apart.
    """
    searches, splits = min(n, _MOST_SEARCHES), _splits(data)
    tries, z = searches * len(splits), data.clipped()
    guess = {"order": rng.random((tries, len(z))), "theta_sd": data.spread, "phi_sd": data.spread}
    for name, members in (("theta_mean", ~splits), ("phi_mean", splits)):
        means = members @ z.T / np.maximum(members.sum(axis=1, keepdims=True), 1)
        guess[name] = np.tile(data.centre + data.spread * means, (searches, 1))
    guess |= {name: np.full((tries, 1), _FIRST_SHARE) for name in SHARES if name in names}
    draws = data.draws(guess | {name: values.repeat(tries, axis=0) for name, values in known.items()})
    free = _flags(set(names) - known.keys())
    sweep(data.cells, draws, hyper, free, _SWEEPS_A_TRY, rng)
    best = data.log_likelihood(draws).reshape(searches, -1).argmax(axis=1) + len(splits) * np.arange(searches)
    draws = draws.take(best[np.arange(n) * searches // n])
    sweep(data.cells, draws, hyper, free, 4, rng)
    if fold:
        turn_forward(data, draws)
    return {name: values for name, values in data.params(draws).items() if name in names}


def _flags(free: Collection[str]) -> Free:
    shares, weights = (tuple(name in free for name in names) for names in (SHARES, WEIGHTS))
    return Free(
        "order" in free,
        "phi_mean" in free,
        "phi_sd" in free,
        "theta_mean" in free,
        "theta_sd" in free,
        shares,
        weights,
    )


def _splits(data: Standardised) -> Array:
    """For each try, a guess at who is healthy: the labelled, or if those are few, either end of the data."""
    healthy = data.cohort.kinds == HEALTHY
    if healthy.sum() >= _ENOUGH_HEALTHY:
        return np.array([healthy] * _TRIES)
    z = data.clipped()
    side = np.linalg.eigh(z @ z.T).eigenvectors[:, -1] @ z > 0
    return np.array([healthy, side, ~side] * _TRIES)
