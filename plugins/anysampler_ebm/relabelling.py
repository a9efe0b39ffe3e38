"""Numbering the subtypes alike in all draws, by falling share."""

import numpy as np

from anysampler import Array

_MOST_ROUNDS, _STARTS, _DRAWS_TRIED = 10, 8, 400


def relabelling(positions: Array, shares: Array) -> Array:
    """(draws, subtypes): which of each draw's subtypes is to be first, second and so on.

    Subtypes that cross can be told apart by their beginnings or by their ends, and the matching keeps to
    whichever it starts from. So several starts are tried on some of the draws, and the tightest is kept.
    """
    positions, some = positions.astype(float), slice(None, None, -(-len(shares) // _DRAWS_TRIED))
    tries = (_settled(positions[some], shares[some], it) for it in positions[:: -(-len(shares) // _STARTS)])
    chosen = _settled(positions, shares, min(tries, key=lambda it: it[2])[1])[0]
    return chosen[:, np.argsort(-np.take_along_axis(shares, chosen, 1).mean(axis=0), kind="stable")]


def _settled(positions: Array, shares: Array, means: Array) -> tuple[Array, Array, float]:
    """The matching, the mean orders, and the scatter about them.

    Each draw is matched to the mean orders, which are then found again, until nothing changes. A subtype
    counts by its share, so that a nearly empty one, whose order is anything, cannot displace another.
    """
    draws, chosen = np.arange(len(shares))[:, None], np.zeros(shares.shape, np.intp)
    for _ in range(_MOST_ROUNDS):
        distances = np.square(means).sum(axis=1)[:, None] - 2 * means @ positions.swapaxes(1, 2)
        chosen, before = _match(distances * shares[:, None]), chosen
        weights = shares[draws, chosen, None] + 1e-12
        means = (weights * positions[draws, chosen]).sum(axis=0) / weights.sum(axis=0)
        if (chosen == before).mean() > 0.999:
            break
    return chosen, means, float(np.sum(weights * np.square(positions[draws, chosen] - means)))


def _match(costs: Array) -> Array:
    """For each row of each matrix, its column in the cheapest matching."""
    nearest = costs.argmin(axis=1)
    chosen = nearest.argsort(axis=1)
    for at in np.flatnonzero((np.sort(nearest, axis=1) != np.arange(costs.shape[1])).any(axis=1)):
        from scipy.optimize import linear_sum_assignment

        chosen[at] = linear_sum_assignment(costs[at])[1]
    return chosen
