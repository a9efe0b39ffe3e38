"""How well a density does on fresh simulations at the posterior's draws.

Take the draws as a prior. Each simulation then has a posterior over them, in proportion to its density at
each, and if the density is right the draw that made it has a uniform rank there. As normal scores, the ranks
have mean 0 and sd 1. A normal posterior that is out by e sds, or by a factor of 1 + e in width, moves the
mean by e / sqrt(2), or the log sd by e / 2.
"""

from typing import NamedTuple

import numpy as np

from anysampler import Array, Rng
from anysampler_neural.density import Density
from anysampler_neural.network import log_sum

_POOL = 1000
_GOOD, _TOLERABLE = 0.07, 0.25
_RARE, _FURTHEST = 0.005, 3.0


class Calibration(NamedTuple):
    error: float
    """The worst over the parameters and the log density, as e above."""
    noise: float
    """Its standard error."""
    discord: float
    """The same, for the observed summaries: how far either member's own posterior is from the draws."""
    rarer: float
    """The share of the simulations whose summaries are less likely than the observed ones."""
    beyond: float
    """How far the observed summaries' log density is below that of the least likely."""
    evidence_error: float

    @property
    def worst(self) -> float:
        return max(self.error, self.discord)

    @property
    def good(self) -> bool:
        """Whether more simulations would show no gain."""
        return self.error < _GOOD + 2 * self.noise and self.discord < _GOOD

    def fault(self) -> str:
        calibrated = self.error < _TOLERABLE + 2 * self.noise and self.discord < _TOLERABLE
        if self.beyond > _FURTHEST or (self.rarer < _RARE and not calibrated):
            return (
                "the data lie beyond the simulations: at the posterior, hardly any has summaries as unusual. "
                "Mend the model, or leave out the summaries that it is not meant to match."
            )
        return (not calibrated) * (
            f"the learnt likelihood is miscalibrated near the posterior, by about {self.worst:.2g} sd. "
            "Raise `simulations`, narrow the priors, or use fewer summaries."
        )


def calibration(
    density: Density, theta: Array, x: Array, observed: Array, sampled: Array, rng: Rng
) -> Calibration:
    """`theta` was drawn with the log likelihood `sampled`, and `x` was simulated from it."""
    from scipy.special import ndtri

    own = density.at(theta, observed)
    ranks, marginals = [], []
    for pool in np.array_split(np.arange(len(x)), -(-len(x) // _POOL)):
        finite = np.flatnonzero(np.isfinite(x[pool]).all(axis=1))
        each = density.between(theta[pool], x[pool][finite])
        ranks.append(_ranks(density.combined(each), theta[pool], finite, rng))
        marginals.append(log_sum(np, each, axis=1) - np.log(len(pool)))
    scores = ndtri(np.hstack(ranks).clip(1e-4, 1 - 1e-4))
    errors = np.maximum(np.sqrt(2) * np.abs(scores.mean(axis=1)), 2 * np.abs(np.log(scores.std(axis=1))))
    # The log density's rank also counts ripples that move no mean or sd.
    errors[-1] /= 2
    marginal = np.hstack(marginals)
    below = log_sum(np, marginal, axis=0) - (log_sum(np, own.ravel()) - np.log(len(theta)))
    return Calibration(
        error=float(errors.max()),
        noise=(2 / scores.shape[1]) ** 0.5,
        discord=_discord(own - sampled, theta),
        rarer=float(np.mean(below < 0)),
        beyond=float(below.min()),
        evidence_error=float(np.quantile(marginal.std(axis=0, ddof=1), 0.68)),
    )


def _discord(log_weights: Array, theta: Array) -> float:
    """How far each row of weights moves the draws' means and sds, at most."""
    weights, sd = np.exp(log_weights - log_sum(np, log_weights)[:, None]), theta.std(axis=0)
    white = (theta - theta.mean(axis=0))[:, sd > 0] / sd[sd > 0]
    means = weights @ white
    sds = np.sqrt(np.maximum(weights @ white**2 - means**2, 0))
    return float(np.abs([means, sds - 1]).max(initial=0))


def _ranks(logs: Array, theta: Array, makers: Array, rng: Rng) -> Array:
    """`logs` is ``(draws, simulations)``, and `makers` says which draw made each simulation."""
    weights = np.exp(logs - log_sum(np, logs, axis=0))
    ranks = []
    for values in (*theta.T[:, :, None], logs):
        truth = np.broadcast_to(values, logs.shape)[makers, np.arange(len(makers))]
        below, level = (np.einsum("mn,mn->n", weights, it) for it in (values < truth, values == truth))
        ranks.append(below + level * rng.random(len(makers)))
    return np.array(ranks)
