"""Slice sampling along a direction (Neal 2003), for all the chains at once.

The bracket has a random width and is only shrunk. Where it would shrink to after a miss does not depend on
the density there, so several successive tries can be evaluated in one batch.
"""

from collections.abc import Callable

import numpy as np

from anysampler.core.arrays import Array, Rng

_MOST_TRIES = 120


def slice_step(
    log_density: Callable[[Array], Array], z: Array, current: Array, direction: Array, tries: int, rng: Rng
) -> None:
    """Move the points `z` and their densities `current`, in place. `direction` is about one sd long."""
    level = current - rng.standard_exponential(len(z))
    width = 8 * np.exp(rng.standard_normal(len(z)))
    low = -width * rng.random(len(z))
    brackets = np.column_stack([low, low + width]).tolist()
    waiting = np.arange(len(z))
    for _ in range(_MOST_TRIES // tries):
        offsets = rng.random((len(waiting), tries)).tolist()
        for chain, shares in zip(waiting.tolist(), offsets, strict=True):
            ends = brackets[chain]
            for at, share in enumerate(shares):
                shares[at] = offset = ends[0] + share * (ends[1] - ends[0])
                ends[offset > 0] = offset
        points = z[waiting, None] + np.array(offsets)[:, :, None] * direction
        densities = log_density(points.reshape(-1, z.shape[1])).reshape(-1, tries)
        inside = densities > level[waiting, None]
        found = inside.any(axis=1)
        first = inside.argmax(axis=1)[found]
        z[waiting[found]], current[waiting[found]] = points[found, first], densities[found, first]
        waiting = waiting[~found]
        if not len(waiting):
            return
