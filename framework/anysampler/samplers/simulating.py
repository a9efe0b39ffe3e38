"""What the samplers that simulate have in common."""

import math
from typing import Any

from anysampler.core.arrays import Array, Params
from anysampler.core.errors import InputError
from anysampler.core.options import option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler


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

    def drawn(self, problem: Problem, p: Params, tolerance: float, history: Array, **more: Any) -> Draws:
        """`history` has a row of simulations and tolerance for each stage."""
        region = (
            " The simulator has no noise, so the draws mark a best-fit region whose width the budget sets."
        )
        note = f"tolerance {tolerance:.4g}." + region * problem.noiseless
        columns = {"simulations": history[:, 0], "tolerance": history[:, 1]}
        return Draws(p, tolerance=tolerance, history=columns, note=note, **more)
