"""What the samplers that simulate have in common."""

import math
from dataclasses import replace

import numpy as np

from anysampler.core.arrays import Rng
from anysampler.core.errors import InputError
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.montecarlo.abc_checks import SIMULATIONS, Replicates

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

    def cap(self) -> int:
        """The most simulations that leave room to check the draws."""
        return max(self.max_evaluations - SIMULATIONS, 1)

    def review(self, problem: Problem, state: State, draws: Draws, rng: Rng) -> Draws:
        note, doubt = f"tolerance {draws.tolerance:.4g}.", draws.doubt
        if problem.noiseless:
            note += " The simulator has no noise, so the draws mark a best-fit region"
            note += " whose width the budget sets."
        if doubt:
            return replace(draws, note=note)
        replicates = Replicates(problem, draws, state["weights"], rng)
        if (excess := replicates.excess_width()).max() <= _MOST_EXCESS:
            loose = " The tolerance is not small beside the model's noise, so neural may come closer."
            note += draws.note + loose * (not problem.noiseless and replicates.loose())
        else:
            # Across draws that are k times too wide, a summary's variance is about 1 + k^2 times its noise.
            note += (
                f" The draws are far wider than the posterior, likely {math.sqrt(excess.max() ** 2 - 1):.1f} "
                f"times as wide in what summary {excess.argmax() + 1} measures. "
                "Try neural, or more `simulations`."
            )
            # With the user's own tolerance, or with nearly every summary matched, it finished as asked.
            if self.tolerance is None and np.sum(excess > _MOST_EXCESS) > max(1, len(excess) / 5):
                doubt = note
        # A few summaries out of reach are a model's misfit, which a comparison of models is there to show.
        share, worst = replicates.out_of_reach()
        note += f" The model misses the data: {worst}" * bool(share)
        if cause := replicates.stopped_short() or f"{worst} Widen the priors, or mend the model." * bool(
            share > 0.5
        ):
            doubt = f"the simulations never reached the data, at tolerance {draws.tolerance:.4g}: {cause}"
        return replace(draws, note=note, doubt=doubt)
