"""Measuring and removing the blur that a tolerance leaves (Beaumont, Zhang and Balding 2002).

Each simulation is a draw from the exact posterior of its own summaries, whatever selected it. So any of them
can be held out to judge a guess at that posterior. Draws are in real space, where no shift can leave a prior.
"""

from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.montecarlo.mixture import fit_mixture
from anysampler.montecarlo.weights import effective_size

DRAWS_A_SUMMARY = 10
_MOST_TESTED, _MOST_BENDS = 3000, 60
_LEAST_RATIO = 0.01


class Closest(NamedTuple):
    z: Array
    misses: Array
    """Their summaries, less the observed ones."""
    distances: Array
    weights: Array

    def adjusted(self) -> Array:
        """The draws, less the part that a weighted linear regression explains by their misses."""
        return self.z - self.misses @ self._slopes()

    def gains_by_adjusting(self, rng: Rng) -> bool:
        """Whether held-out draws are clearly likelier for it, and the data are among those that show so."""
        some = self._some(rng)
        fitted, held = (Closest(*(x[at::2] for x in some)) for at in (0, 1))
        slopes, scores = fitted._slopes(), []
        for shear in (slopes, 0 * slopes):
            mixture = fit_mixture(fitted.z - fitted.misses @ shear, fitted.weights, rng)
            scores.append(mixture.log_density(held.z - held.misses @ shear))
        gains, weights = np.subtract(*scores), held.weights / held.weights.sum()
        error = np.sqrt(weights**2 @ (gains - weights @ gains) ** 2)
        return bool(weights @ gains > 2 * error) and self._surround_the_data()

    def excess_width(self, draws: Array, rng: Rng) -> Array:
        """For each coordinate, these draws' sd over the posterior's.

        That is the sd that a curved regression leaves, carried to a distance of 0 where its trend is sure.
        """
        some = self._some(rng)
        weights, n = some.weights / some.weights.sum(), effective_size(some.weights)
        x = some.misses @ some._white()[1]
        count = int(min(_MOST_BENDS, n / 20))
        bends = np.tanh(
            x @ rng.normal(size=(x.shape[1], count)) / np.sqrt(x.shape[1]) + rng.normal(size=count)
        )
        rest = some._replace(misses=np.hstack([x, bends])).adjusted()
        rest = np.square(rest - weights @ rest) * n / max(n - x.shape[1] - count, 1)
        mean, squares = weights @ rest, some.distances**2
        centred = squares - weights @ squares
        influence = weights * centred / (weights @ centred**2 + 1e-300)
        trend = influence @ rest - np.sqrt(influence**2 @ (rest - mean) ** 2)
        left = np.clip(mean - trend * (weights @ squares), _LEAST_RATIO * mean, mean)
        return np.sqrt(np.fmax(self.weights @ np.square(draws - self.weights @ draws) / left, 1))

    def _some(self, rng: Rng) -> "Closest":
        chosen = rng.permutation(len(self.z))[:_MOST_TESTED]
        return Closest(*(x[chosen] for x in self))

    def _white(self) -> tuple[Array, Array]:
        """The misses' mean, and a matrix that whitens them in the directions in which they vary."""
        mean = self.weights @ self.misses / self.weights.sum()
        centred = np.sqrt(self.weights / self.weights.sum())[:, None] * (self.misses - mean)
        scale = np.linalg.norm(centred, axis=0) + 1e-12 * np.abs(self.misses).max(axis=0) + 1e-300
        variances, axes = np.linalg.eigh((centred / scale).T @ (centred / scale))
        varying = variances > 1e-6 * max(variances[-1], 1)
        return mean, axes[:, varying] / np.sqrt(variances[varying]) / scale[:, None]

    def _slopes(self) -> Array:
        (mean, whiten), weights = self._white(), self.weights / self.weights.sum()
        return whiten @ (
            whiten.T @ ((self.misses - mean).T @ (weights[:, None] * (self.z - weights @ self.z)))
        )

    def _surround_the_data(self) -> bool:
        mean, whiten = self._white()
        return bool(
            np.linalg.norm(mean @ whiten) <= np.linalg.norm((self.misses - mean) @ whiten, axis=1).max()
        )
