"""From a pool of weighted simulations, closest first, to the draws that ABC returns."""

import numpy as np

from anysampler.core.arrays import Array, Params
from anysampler.montecarlo.weights import effective_size, normalised

# An effective size alone would allow many repeats among draws that are given as independent.
_DISTINCT_SHARE = 0.97


def fewest_adequate(pool: Params, draws: int) -> int:
    """How many of the closest it takes to be adequate; or, if none are, to come nearest."""
    count, tried = min(draws, len(pool["distance"])), {}
    while True:
        tried[count] = adequacy(pool["log_weight"][:count], draws)
        if tried[count] >= 1 or count == len(pool["distance"]):
            return max(tried, key=tried.__getitem__)
        count = min(count + count // 20 + 1, len(pool["distance"]))


def adequacy(log_weights: Array, draws: int) -> float:
    """At least 1 if resampling gives `draws` effective draws with hardly any repeats."""
    weights = normalised(log_weights)
    distinct = np.minimum(weights, 1 / draws).sum()
    return float(min((effective_size(weights) + 1e-6) / draws, distinct / _DISTINCT_SHARE))
