"""q(summaries | parameters), learnt from simulations.

The summaries are warped, a linear fit to the parameters is taken out, and the rest is whitened. Two networks
learn that rest. The density is their mean, and their disagreement is a measure of its error.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from anysampler import Array, Rng
from anysampler_neural.network import Layers, Mixtures, initial, log_densities, log_density, log_sum, mixtures
from anysampler_neural.warps import Warp, normalising, regularising

_MEMBERS = 2
_FURTHEST = 8.0
"""Inputs are cut at this many sds, so that a few wild ones do not rule the fit."""


class Pace(NamedTuple):
    epochs: int
    rate: float


AFRESH, ONWARDS = Pace(50, 6e-3), Pace(15, 6e-4)
"""The first pace would undo more of a trained network than a few new simulations could restore."""


class Inputs(NamedTuple):
    """Each parameter as it is and warped, standardised."""

    warp: Array
    centre: Array
    scale: Array

    @classmethod
    def of(cls, theta: Array) -> "Inputs":
        warp = normalising(theta)
        low, centre, high = np.quantile(np.hstack([theta, warp(theta)]), [0.02, 0.5, 0.98], axis=0)
        return cls(np.array(warp), centre, np.where(high > low, (high - low) / 4, 1))

    def __call__(self, theta: Array) -> Array:
        both = np.hstack([theta, Warp(*self.warp)(theta)])
        return ((both - self.centre) / self.scale).clip(-_FURTHEST, _FURTHEST)


class Density(NamedTuple):
    """Plain data."""

    inputs: tuple[Any, ...]
    warp: Array
    intercept: Array
    slopes: Array
    whiten: Array
    members: list[Layers]
    local: bool = False
    """A broad density must keep a mode that only one member sees. A local one must not keep a stray peak."""

    @classmethod
    def untrained(cls, theta: Array, x: Array, rng: Rng) -> "Density":
        """The linear fit alone, with normal errors."""
        encode, finite = Inputs.of(theta), np.isfinite(x).all(axis=1)
        inputs = encode(theta)
        warp = regularising(x[finite], inputs[finite], rng)
        y, centre = warp(x[finite]), inputs[finite].mean(axis=0)
        slopes = np.linalg.lstsq(inputs[finite] - centre, y - y.mean(axis=0), rcond=1e-4)[0]
        intercept = y.mean(axis=0) - centre @ slopes
        rest = y - intercept - inputs[finite] @ slopes
        sd = rest.std(axis=0) + 1e-9 * y.std(axis=0) + 1e-100
        correlation = (rest / sd).T @ (rest / sd) / len(rest) + 1e-9 * np.eye(len(sd))
        whiten = np.linalg.inv(np.linalg.cholesky(correlation)).T / sd[:, None]
        validity = np.log(finite.sum() / ((~finite).sum() + 1e-3))
        members = [initial(inputs.shape[1], len(sd), validity, rng) for _ in range(_MEMBERS)]
        return cls(tuple(encode), np.array(warp), intercept, slopes, whiten, members)

    def trained(self, theta: Array, x: Array, held: int, pace: Pace, rng: Rng) -> "Density":
        """Onwards from its present weights. The first `held` simulations are held out."""
        inputs = Inputs(*self.inputs)(theta)
        rest = self._white(x)[0] - inputs @ (self.slopes @ self.whiten)
        return self._replace(members=[_trainer()(it, inputs, rest, held, *pace, rng) for it in self.members])

    def log(self, theta: Array, x: Array) -> Array:
        """At one row of summaries, or at one for each draw."""
        return self.combined(self.at(theta, x))

    def combined(self, each: Array) -> Array:
        """The mean of the members' densities, or if `local` their geometric mean."""
        return each.mean(axis=0) if self.local else log_sum(np, each, axis=0) - np.log(len(each))

    def at(self, theta: Array, x: Array) -> Array:
        """Each member's `log`, as ``(members, draws)``."""
        (y, log_slope), (trend, found) = self._white(np.atleast_2d(x)), self._mixtures(theta)
        rest = (y - trend).astype("f4")
        return np.array([_log_chance(it) + log_density(np, it, rest) for it in found]) + log_slope

    def between(self, theta: Array, x: Array) -> Array:
        """Of every row of summaries, as ``(members, draws, rows)``."""
        (y, log_slope), (trend, found) = self._white(x), self._mixtures(theta)
        y, trend = ((it - trend.mean(axis=0)).astype("f4") for it in (y, trend))
        moved = (it._replace(means=it.means + trend[:, None]) for it in found)
        return np.array([_log_chance(it)[:, None] + log_densities(it, y) for it in moved]) + log_slope

    def _white(self, x: Array) -> tuple[Array, Array]:
        warp = Warp(*self.warp)
        log_slope = warp.log_slope(x).sum(axis=1) + np.log(self.whiten.diagonal()).sum()
        return (warp(x) - self.intercept) @ self.whiten, log_slope

    def _mixtures(self, theta: Array) -> tuple[Array, list[Mixtures]]:
        inputs = Inputs(*self.inputs)(theta)
        found = [mixtures(np, it, inputs.astype("f4"), len(self.intercept)) for it in self.members]
        return inputs @ (self.slopes @ self.whiten), found


@cache
def _trainer() -> Callable[..., Layers]:
    # Importing JAX draws from numpy's global generator, which is the user's.
    state = np.random.get_state()  # noqa: NPY002
    from anysampler_neural.training import train

    np.random.set_state(state)  # noqa: NPY002
    return train


def _log_chance(of: Mixtures) -> Array:
    return -np.logaddexp(0, -of.validity)
