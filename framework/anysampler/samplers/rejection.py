"""Rejection ABC: draw from the prior, simulate, and keep the draws whose summaries come closest.

Without `tolerance` or `simulations`, an adaptive rule decides how many simulations to make. Its threshold
starts at the sd of the observed responses. Each acceptance moves it halfway down to the mean of the 5 best
discrepancies so far. After each 300 simulations of which under 1% were accepted, it moves halfway up to the
mean of the 5 best of those 300. The rule stops at `draws` acceptances. Those were made under different
thresholds, so the result is instead the `draws` closest of all the simulations.
"""

from bisect import insort

import numpy as np

from anysampler.core.arrays import Array, Rng, join, take
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, State
from anysampler.montecarlo.approximate import Approximate

_WINDOW = 300
_BEST = 5
_DISTANCE = "_distance"


class Abc(Approximate):
    """Rejection ABC, with an adaptive tolerance, a fixed one, or a fixed number of simulations."""

    def start(self, problem: Problem, rng: Rng) -> State:
        observed = np.hstack(list(problem.responses.values()))
        threshold = float(np.nanstd(observed, ddof=int(observed.size > 1)))
        rule = {"accepted": 0, "threshold": threshold, "best": np.empty(0)}
        return rule | {"simulated": 0, "kept": {}, "history": np.empty((0, 2))}

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        n = problem.summary_batch if self.simulations else min(problem.summary_batch, 6000)
        n = min(max(n // _WINDOW, 1) * _WINDOW, self._most() - state["simulated"])
        p = problem.space.sample(rng, problem.budget.afford(n))
        summaries = problem.summaries(p, rng)
        weights = state["weights"] if "weights" in state else problem.weights(summaries)
        distance = problem.distance(summaries, weights)
        state = state | {"weights": weights, "simulated": state["simulated"] + len(distance)}
        if self.tolerance is not None:
            state["accepted"] += int(np.count_nonzero(distance <= self.tolerance))
        elif self.simulations is None:
            state |= adapt(distance, state["threshold"], state["best"], state["accepted"])
        kept = self._closest(state["kept"], p | {_DISTANCE: distance})
        reached = [state["simulated"], kept[_DISTANCE].max(initial=0)]
        return state | {"kept": kept, "history": np.vstack([state["history"], reached])}

    def _most(self) -> int:
        return min(self.simulations, self.cap()) if self.simulations else self.max_evaluations + 1

    def _closest(self, kept: State, new: State) -> State:
        full = kept and len(kept[_DISTANCE]) == self.draws
        new = take(new, np.flatnonzero(new[_DISTANCE] < (kept[_DISTANCE].max() if full else np.inf)))
        both = join([kept, new]) if kept else new
        if len(both[_DISTANCE]) <= self.draws:
            return both
        # Everything within a fixed tolerance ties, so those that are kept are not the closest of them.
        ranked = np.argpartition(np.maximum(both[_DISTANCE], self.tolerance or 0), self.draws)
        return take(both, np.sort(ranked[: self.draws]))

    def progress(self, problem: Problem, state: State) -> float:
        if self.simulations:
            return state["simulated"] / self._most()
        if self.tolerance is not None and self.hopeless(state["accepted"], state["simulated"]):
            return 1.0
        return state["accepted"] / self.draws

    def finish(self, problem: Problem, state: State) -> Draws | None:
        p = dict(state["kept"])
        distance = p.pop(_DISTANCE, np.empty(0))
        if not len(distance):
            return None
        tolerance, doubt = float(max(distance.max(), self.tolerance or 0)), ""
        if self.tolerance is not None and state["accepted"] < self.draws:
            doubt = self.unreachable(state["accepted"], state["simulated"], distance.min())
        elif len(distance) < self.draws:
            doubt = f"only {len(distance)} simulations were finite. Narrow the priors, or simulate more."
        history = dict(zip(("simulations", "tolerance"), state["history"].T, strict=True))
        return Draws(p, discrepancy=distance, tolerance=tolerance, history=history, doubt=doubt)


def adapt(distances: Array, threshold: float, best_so_far: Array, accepted: int) -> State:
    """The adaptive rule, run over a batch that starts at the start of a window."""
    best: list[float] = best_so_far.tolist()
    for at in range(0, len(distances), _WINDOW):
        window, before = distances[at : at + _WINDOW], accepted
        # The threshold only falls within a window, so the other simulations can change nothing.
        reach = max(threshold, best[-1]) if len(best) == _BEST else np.finfo(float).max
        for distance in window[window <= reach].tolist():
            insort(best, distance)
            del best[_BEST:]
            if distance <= threshold:
                accepted += 1
                threshold = min(threshold, (threshold + sum(best) / len(best)) / 2)
        if accepted - before < _WINDOW / 100:
            nearest = [distance for distance in np.sort(window)[:_BEST].tolist() if distance < np.inf]
            if nearest:
                threshold = max(threshold, (threshold + sum(nearest) / len(nearest)) / 2)
    return {"threshold": threshold, "best": np.array(best), "accepted": accepted}
