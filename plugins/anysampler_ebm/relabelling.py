"""Numbering the subtypes alike in all draws, by falling share."""

import numpy as np

from anysampler import Array

_MOST_ROUNDS = 10


def relabelling(positions: Array, shares: Array) -> Array:
    """(draws, subtypes): which of each draw's subtypes is to be first, second and so on.

    Each draw is matched to the mean orders, which are then found again, until nothing changes. A subtype
    counts by its share, so that a nearly empty one, whose order is anything, cannot displace another.
    """
    draws, positions = np.arange(len(shares))[:, None], positions.astype(float)
    means, chosen = positions[-1], np.zeros(shares.shape, np.intp)
    for _ in range(_MOST_ROUNDS):
        distances = np.square(means).sum(axis=1)[:, None] - 2 * means @ positions.swapaxes(1, 2)
        chosen, before = _match(distances * shares[:, None]), chosen
        weights = shares[draws, chosen, None] + 1e-12
        means = (weights * positions[draws, chosen]).sum(axis=0) / weights.sum(axis=0)
        if (chosen == before).mean() > 0.999:
            break
    return chosen[:, np.argsort(-shares[draws, chosen].mean(axis=0), kind="stable")]


def _match(costs: Array) -> Array:
    """For each row of each matrix, its column in the cheapest matching."""
    nearest = costs.argmin(axis=1)
    chosen = nearest.argsort(axis=1)
    for at in np.flatnonzero((np.sort(nearest, axis=1) != np.arange(costs.shape[1])).any(axis=1)):
        from scipy.optimize import linear_sum_assignment

        chosen[at] = linear_sum_assignment(costs[at])[1]
    return chosen
