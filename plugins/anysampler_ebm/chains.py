"""Starting the Gibbs sweep, and advancing it."""

import numpy as np

from anysampler import Params, Rng
from anysampler_ebm.cohort import HEALTHY
from anysampler_ebm.kernels.sweep import sweep
from anysampler_ebm.layout import Beliefs, Free
from anysampler_ebm.standardised import Standardised

# Sweeps between recorded draws. Fewer would spend more on storing and judging draws than on making them.
SWEEPS_A_STEP = 8

_MOST_SEARCHES, _TRIES, _SWEEPS_A_TRY = 8, 3, 40


def advance(data: Standardised, beliefs: Beliefs, p: Params, free: frozenset[str], rng: Rng) -> Params:
    draws = data.draws(p)
    sweep(data.cells, draws, beliefs, Free(*(name in free for name in Free._fields)), SWEEPS_A_STEP, rng)
    return {name: values for name, values in data.params(draws).items() if name in free}


def start(data: Standardised, beliefs: Beliefs, known: Params, weighted: bool, rng: Rng, n: int) -> Params:
    """Each search runs briefly from a few random orders and keeps the best, so that it avoids poor modes.

    The many walkers of an ensemble share searches with their neighbours, and then move apart.
    """
    searches, markers = min(n, _MOST_SEARCHES), len(data.spread)
    tries, healthy = searches * _TRIES, data.cohort.kinds == HEALTHY
    guess = {"order": rng.random((tries, markers)), "theta_sd": data.spread, "phi_sd": data.spread}
    for name, members in (("theta_mean", ~healthy), ("phi_mean", healthy)):
        z = np.nan_to_num(data.z[:, members]).clip(-4, 4)
        guess[name] = data.centre + data.spread * z.sum(axis=1) / max(members.sum(), 1)
    draws = data.draws(guess | {name: values.repeat(tries, axis=0) for name, values in known.items()})
    free = Free(*(name not in known for name in Free._fields))
    free = free._replace(stage_weights=weighted, healthy_share=weighted)
    sweep(data.cells, draws, beliefs, free, _SWEEPS_A_TRY, rng)
    best = data.log_likelihood(draws).reshape(searches, _TRIES).argmax(axis=1) + _TRIES * np.arange(searches)
    draws = draws.take(best[np.arange(n) * searches // n])
    sweep(data.cells, draws, beliefs, free, 4, rng)
    return data.params(draws)
