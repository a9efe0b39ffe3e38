"""Starting the Gibbs sweep, and advancing it."""

from collections.abc import Collection

import numpy as np

from anysampler import Array, Params, Rng
from anysampler_ebm.cohort import HEALTHY
from anysampler_ebm.design import effect_of
from anysampler_ebm.direction import turn_forward
from anysampler_ebm.layout import RATES, Free, Further, Hyperparameters, KernelParams
from anysampler_ebm.stage_priors import SHARES, WEIGHTS
from anysampler_ebm.standardised import Standardised

# Sweeps between recorded draws. Fewer would spend more on storing and judging draws than on making them.
SWEEPS_A_STEP = 8

_MOST_SEARCHES, _MOST_FURTHER_SEARCHES, _TRIES, _TRIES_A_SUBTYPE = 8, 6, 3, 4
# For each round: the looks at the likelihood, the sweeps before each, and the tries that a search then keeps.
_ROUNDS_OF_ONE_ORDER = ((1, 32, 1), (16, 2, 1))
_ROUNDS_OF_SUBTYPES = ((1, 24, 3), (20, 4, 1))
_ENOUGH_HEALTHY = 10
_FIRST_SHARE = 0.1


def advance(
    data: Standardised, hyper: Hyperparameters, fold: bool, p: Params, free: frozenset[str], rng: Rng
) -> Params:
    """`fold` turns any draw that runs backward into its mirror image."""
    draws = data.draws(p)
    _sweep(data, draws, hyper, free, SWEEPS_A_STEP, rng)
    if fold:
        turn_forward(data, draws)
    return {name: values for name, values in data.design.params(draws).items() if name in free}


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

    A search that ends well behind another searches again. It never copies the other, so chains that agree
    have found their mode independently. The many walkers of an ensemble share searches with their
    neighbours, and then move apart.
    """
    design, searches, free = data.design, min(n, _MOST_SEARCHES), set(names) - known.keys()
    draws, scores = _search(data, hyper, known, names, rng, searches)
    for _ in range(_MOST_FURTHER_SEARCHES):
        levels = scores.mean(axis=0)
        behind = np.flatnonzero(levels < levels.max() - scores.std(axis=0).mean())
        if not len(behind):
            break
        new, new_scores = _search(data, hyper, known, names, rng, len(behind))
        better = new_scores.mean(axis=0) > levels[behind]
        scores[:, behind[better]] = new_scores[:, better]
        for part, new_part in zip(draws, new, strict=True):
            part[behind[better]] = new_part[better]
    draws = draws.take(np.arange(n) * searches // n)
    if design.mirrors and design.subtypes > 1 and not known:
        turn_forward(data, draws)
    _sweep(data, draws, hyper, free, 4, rng)
    if fold:
        turn_forward(data, draws)
    return {name: values for name, values in data.design.params(draws).items() if name in names}


def _search(
    data: Standardised, hyper: Hyperparameters, known: Params, names: Collection[str], rng: Rng, searches: int
) -> tuple[KernelParams, Array]:
    """Each search's best draw, and its last log likelihoods as (looks, searches).

    Modes can differ by less than one draw's log likelihood varies, so the last round looks several times.
    """
    subtypes, free = data.design.subtypes, set(names) - known.keys()
    splits = _splits(data, _TRIES if subtypes == 1 else _TRIES_A_SUBTYPE * subtypes)
    guess = _guess(data, np.tile(splits, (searches, 1)), names, rng)
    draws = data.draws(guess | {name: x.repeat(searches * len(splits), axis=0) for name, x in known.items()})
    for looks, sweeps, kept in _ROUNDS_OF_ONE_ORDER if subtypes == 1 else _ROUNDS_OF_SUBTYPES:
        scores = np.empty((looks, len(draws.sequence)))
        for look in range(looks):
            _sweep(data, draws, hyper, free, sweeps, rng)
            scores[look] = data.log_likelihood(draws)
        ranked = np.argsort(-scores.sum(axis=0).reshape(searches, -1), kind="stable")
        chosen = (ranked[:, :kept] + ranked.shape[1] * np.arange(searches)[:, None]).ravel()
        draws = draws.take(chosen)
    return draws, scores[:, chosen]


def _sweep(
    data: Standardised,
    draws: KernelParams,
    hyper: Hyperparameters,
    free: Collection[str],
    sweeps: int,
    rng: Rng,
) -> None:
    design = data.design
    if design.mirrors and design.subtypes == 1:
        from anysampler_ebm.kernels.sweep import sweep

        if design.plain:
            return sweep(data.cells, draws, hyper, _flags(free), sweeps, rng)
        # Given the covariates' effects, the rest is a plain model, whose moves reach further.
        for at, shifts in enumerate(data.shifts(draws)):
            cells = data.cells._replace(z=data.cells.z - shifts)
            sweep(cells, draws.take(slice(at, at + 1)), hyper, _flags(free), sweeps // 2, rng)
        sweeps -= sweeps // 2
    from anysampler_ebm.kernels.general import state
    from anysampler_ebm.kernels.general.sweep import sweep as general_sweep

    further = Further(
        "subtype_shares" in free,
        np.array([effect_of(name) in free for name in design.covariates], bool),
        tuple(name in free for name in RATES),
        np.isin(
            range(len(design.markers)), [at for at, it in design.ordinals.items() if it.parameter in free]
        ),
        design.score_weights,
    )
    work = state.Work.sized(data.records, draws)
    general_sweep(data.records, draws, work, hyper, _flags(free), further, sweeps, rng)


def _guess(data: Standardised, splits: Array, names: Collection[str], rng: Rng) -> Params:
    """Random orders, and for each guess at who is healthy, the means on either side."""
    design, tries = data.design, len(splits)
    (centre, spread), z = design.scales[:, design.mixtures], data.clipped()[design.mixtures]
    guess = {"order": design.order_prior().sample(rng, tries), "theta_sd": spread, "phi_sd": spread}
    for name, members in (("theta_mean", ~splits), ("phi_mean", splits)):
        guess[name] = centre + spread * (members @ z.T) / np.maximum(members.sum(axis=1, keepdims=True), 1)
    guess |= {name: np.full((tries, 1), _FIRST_SHARE) for name in SHARES if name in names}
    guess |= {name: np.full((tries, 1), 0.5 / (design.gap or 1)) for name in RATES if name in names}
    guess |= {effect_of(name): np.zeros(1) for name in design.covariates}
    guess |= {
        it.parameter: it.score_weights / it.score_weights.sum(axis=1)[:, None]
        for it in design.ordinals.values()
    }
    return guess | {"subtype_shares": np.full((tries, design.subtypes), 1 / design.subtypes)}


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


def _splits(data: Standardised, tries: int) -> Array:
    """For each try, a guess at who is healthy: the labelled, or if those are few, either end of the data."""
    healthy = data.cohort.kinds == HEALTHY
    if healthy.sum() >= _ENOUGH_HEALTHY:
        return np.array([healthy] * tries)
    z = data.clipped()
    side = np.linalg.eigh(z @ z.T).eigenvectors[:, -1] @ z > 0
    return np.array([healthy, side, ~side] * tries)
