"""Checks of ABC's draws, from fresh simulations. A tolerance alone does not say how good they are."""

import numpy as np

from anysampler.core.arrays import Array, Rng, batch_size, spaced, take
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws

_DRAWS = 100
_STEPS = (1, 0.5, 0.25, 0.1)
SIMULATIONS = (2 + len(_STEPS)) * _DRAWS
"""The most that the checks make."""
_MUCH_CLOSER = 0.75


class Replicates:
    """Two simulations at each of some draws."""

    def __init__(self, problem: Problem, draws: Draws, weights: Array, rng: Rng) -> None:
        self.problem, self.draws, self.weights, self.rng = problem, draws, weights, rng
        chosen = np.resize(spaced(batch_size(draws.values), _DRAWS), _DRAWS)
        self.p = problem.space.complete(take(draws.values, chosen))
        self.first = problem.summaries(self.p, rng)
        self.second = self.first if problem.noiseless else problem.summaries(self.p, rng)

    def excess_width(self) -> Array:
        """Each summary's spread between draws over its spread at one draw; under 1.5 at a true posterior."""
        others = np.roll(self.second, 1, axis=0), self.second
        apart, together = (np.quantile(np.abs(self.first - it), 0.75, axis=0) for it in others)
        return np.nan_to_num(apart / np.where(together > 0, together, np.inf))

    def loose(self) -> bool:
        """Whether the selected simulations miss the data by over half as much as two at one draw differ."""
        apart = self.problem.distance(self.problem.observed + self.first - self.second, self.weights)
        return bool(np.median(apart) < 2 * np.median(np.asarray(self.draws.discrepancy)))

    def stopped_short(self) -> str:
        """Whether ordinary simulations elsewhere come closer to the data than those that were selected.

        The place to try is a Gauss-Newton step from the draws, by a linear fit of the summaries to them.
        """
        problem, space, mean = self.problem, self.problem.space, (self.first + self.second) / 2
        if (finite := np.isfinite(mean).all(axis=1)).sum() < _DRAWS / 2:
            return ""
        z, root = space.unconstrain(self.p, self.rng), np.sqrt(self.weights)
        centred, sd = z[finite] - z[finite].mean(axis=0), z.std(axis=0) + 1e-300
        slopes = np.linalg.lstsq(centred / sd, root * (mean[finite] - mean[finite].mean(axis=0)))[0]
        step = np.linalg.lstsq(slopes.T, root * (problem.observed - mean[finite].mean(axis=0)), rcond=1e-3)[0]
        # Without noise the selected have no luck on their side, and the best of them is the one to beat.
        selected = np.quantile(np.asarray(self.draws.discrepancy), 0 if problem.noiseless else 0.5)
        # Adjusted draws can come closer than the simulations that they were selected for.
        if not problem.noiseless:
            selected = min(selected, np.median(problem.distance(self.first, self.weights)))
        for share in (it for it in _STEPS if it * np.abs(step).max() > 1):
            p, log_prior = space.constrain(z + share * step * sd)
            if log_prior.min() > -np.inf:
                distances = problem.distance(problem.summaries(p, self.rng), self.weights)
                if np.median(distances) < _MUCH_CLOSER * selected:
                    return (
                        f"they come closer, to {np.median(distances):.4g}, beyond the draws, near "
                        f"{space.describe(p, int(np.argsort(distances)[_DRAWS // 2]))[:300]}. "
                        "Widen the priors to cover that, or use a likelihood sampler."
                    )
        return ""

    def out_of_reach(self) -> tuple[float, str]:
        """The share of noisy summaries that lie a whole range beyond their simulations, and the worst."""
        both, observed = np.vstack([self.first, self.second]), self.problem.observed
        both = both[np.isfinite(both).all(axis=1)]
        if self.problem.noiseless or len(both) < _DRAWS:
            return 0, ""
        low, high = both.min(axis=0), both.max(axis=0)
        # A summary that is nearly always the same, like a rare count, has no range to judge by.
        varies = np.ptp(np.quantile(both, [0.25, 0.75], axis=0), axis=0) > 1e-9 * np.abs(observed)
        beyond = np.where(varies, np.maximum(low - observed, observed - high) / (high - low), 0)
        at = int(beyond.argmax())
        worst = f"summary {at + 1} is {observed[at]:.4g}, and the draws give {low[at]:.4g} to {high[at]:.4g}."
        return np.sum(beyond > 1) / max(varies.sum(), 1), worst
