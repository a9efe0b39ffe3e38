"""What the samplers that simulate have in common."""

import math
from dataclasses import replace

import numpy as np

from anysampler.core.arrays import Array, Params, batch_size, spaced, take
from anysampler.core.errors import InputError
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler

_PAIRS = 100
_MOST_EXCESS = 2.5


class Approximate(Sampler):
    needs = "simulator"

    tolerance: float | None = option(None, "accept only discrepancies up to this", ge=0)
    simulations: int | None = option(None, "make this many simulations, and keep the closest", ge=1)

    def validate(self) -> None:
        if self.simulations is None:
            return
        if self.tolerance is not None:
            raise InputError("give `tolerance` or `simulations`, not both: each decides the other.")
        if self.simulations < self.draws:
            raise InputError(f"simulations = {self.simulations:,} cannot give draws = {self.draws:,}.")
        if self.simulations > self.max_evaluations:
            raise InputError(
                f"simulations = {self.simulations:,} is past max_evaluations = {self.max_evaluations:,}. "
                "Raise that too."
            )

    def hopeless(self, accepted: int, simulated: int) -> bool:
        """Whether the tolerance is out of the budget's reach, even allowing for bad luck so far."""
        return (accepted + 4 * math.sqrt(accepted) + 10) * self.max_evaluations < self.draws * simulated

    def unreachable(self, accepted: int, simulated: int, closest: float) -> str:
        return (
            f"tolerance = {self.tolerance:g} is out of reach: {accepted:,} of {simulated:,} simulations met "
            f"it, and the closest came to {closest:.4g}. These draws are the closest found. Raise "
            "`tolerance` or `max_evaluations`, or leave `tolerance` out."
        )

    def drawn(self, problem: Problem, history: Array, draws: Draws) -> Draws:
        """Add the message, and the history, which has a row of simulations and tolerance for each stage."""
        note, doubt = f"tolerance {draws.tolerance:.4g}.", draws.doubt
        judged = not doubt and history[-1, 0] + 2 * _PAIRS <= self.max_evaluations
        if problem.noiseless:
            note += " The simulator has no noise, so the draws mark a best-fit region"
            note += " whose width the budget sets."
        elif judged and (excess := _excess_width(problem, draws.values)).max() > _MOST_EXCESS:
            note += (
                " The draws are far wider than the posterior: across them a summary varies "
                f"{excess.max():.0f} times as much as by the model's own noise. "
                "Try abc-smc with more `simulations`, or a likelihood sampler."
            )
            # With the user's own tolerance, or with nearly every summary matched, it finished as asked.
            if self.tolerance is None and np.sum(excess > _MOST_EXCESS) > max(1, len(excess) / 5):
                doubt = note
        columns = {"simulations": history[:, 0], "tolerance": history[:, 1]}
        return replace(draws, history=columns, note=note, doubt=doubt)


def _excess_width(problem: Problem, p: Params) -> Array:
    """Each summary's spread between draws over its spread at one draw; under 1.5 at a true posterior."""
    p, rng = take(p, np.resize(spaced(batch_size(p), _PAIRS), _PAIRS)), np.random.default_rng(0)
    pieces = list(problem.calls.pieces(problem.space.complete(p)))
    first, second = (
        np.concatenate([problem.calls.summaries(problem.simulate(piece, rng)) for piece in pieces])
        for _ in range(2)
    )
    apart, together = (
        np.quantile(np.abs(first - it), 0.75, axis=0) for it in (np.roll(second, 1, axis=0), second)
    )
    return np.nan_to_num(apart / np.where(together > 0, together, np.inf))
