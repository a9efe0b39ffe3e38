"""A proposal for a population's parameters: a t distribution, once each margin has been made normal.

The log of an sd that may be near 0 has a long tail to the left and a wall to the right.
"""

from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.montecarlo.mixture import Mixture, covariance_root

_SCORES = np.array([-2.5, -1.8, -1.2, -0.6, 0, 0.6, 1.2, 1.8, 2.5])


class Cloud(NamedTuple):
    knots: Array
    """``(scores, dimension)``: the quantile at which a margin has each score. Straight lines join them."""
    mean: Array
    root: Array
    """Those of the scores."""

    @classmethod
    def fit(cls, z: Array) -> "Cloud":
        from scipy.special import ndtr

        knots = np.quantile(z, ndtr(_SCORES), axis=0) + 1e-3 * np.outer(_SCORES, z.std(axis=0))
        scores, _ = _joined(z, knots, _SCORES[:, None])
        return cls(knots, *covariance_root(scores, np.full(len(z), 1 / len(z))))

    @property
    def widths(self) -> Array:
        """About one sd of each margin."""
        return np.ptp(self.knots, axis=0) / np.ptp(_SCORES)

    def around(self, z: Array, stride: Array, count: int, rng: Rng) -> tuple[Array, Array]:
        """For each point, itself and then `count` - 1 others, with their log densities. If the point is a
        draw from the cloud, they are exchangeable: each is one reversible move from a hub."""
        t = Mixture.of(np.ones(1), self.mean[None], self.root[None])
        here, _ = _joined(z, self.knots, _SCORES[:, None])
        hub, _ = t.propose(here, stride, rng)
        scores, _ = t.propose(hub.repeat(count, axis=0), stride.repeat(count), rng)
        scores[::count] = here
        tries, log_slope = _joined(scores, _SCORES[:, None], self.knots)
        return tries, t.log_density(scores) - log_slope


def _joined(x: Array, knots: Array, values: Array) -> tuple[Array, Array]:
    """Each column on straight lines through its knots and on beyond them, and each row's log Jacobian."""
    knots, values = np.broadcast_arrays(knots, values)
    at = (x[:, None] > knots[1:-1]).sum(axis=1), np.arange(x.shape[1])
    slopes = (np.diff(values, axis=0) / np.diff(knots, axis=0))[at]
    return values[at] + slopes * (x - knots[at]), np.log(slopes).sum(axis=1)
