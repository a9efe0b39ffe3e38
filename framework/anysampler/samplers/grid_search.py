"""The point of least discrepancy on a grid."""

import math
from typing import Any

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Array, Params, Rng
from anysampler.core.errors import InputError
from anysampler.core.options import Options, option
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State

_DEFAULT_POINTS = 250_000
# Discrepancies that differ by less than this share are tied.
_TIE = 1e-9


class Range(Options):
    low: float
    high: float
    points: int = option(50, ge=2, le=limits.GRID_POINTS // 100)
    log: bool = False

    def validate(self) -> None:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise InputError("a range needs low < high, and a log range needs low > 0.")


class GridSearch(Sampler):
    """The point of least discrepancy on a grid, with no intervals."""

    needs = "simulator"
    by_parameter = ("values",)

    max_evaluations: int = limits.GRID_POINTS
    values: dict[str, list[float] | dict[str, Any]] = option(
        {}, "axes by parameter: a list, or {low, high, points, log}; the others span their priors"
    )
    points: int | None = option(
        None, "points on an axis that spans a prior", ge=2, le=limits.GRID_POINTS // 100
    )

    def validate(self) -> None:
        for name, axis in self.values.items():
            if not len(_values(axis)):
                raise InputError(f"values.{name} is empty.")

    def refusal(self, problem: Problem) -> str | None:
        if cause := super().refusal(problem):
            return cause
        for it in problem.space.free:
            if it.example.size > 1:
                return f"{it.name} is a vector, and a grid has axes for scalars only"
            if it.parents & {other.name for other in problem.space.free} and it.name not in self.values:
                return f"the prior of {it.name} depends on other parameters, so give its axis in `values`"
        size = math.prod(len(axis) for axis in self._axes(problem).values())
        if size > (most := min(limits.GRID_POINTS, self.max_evaluations)):
            return f"the grid has {size:,} points, past the limit of {most:,}"
        return None

    def _axes(self, problem: Problem) -> Params:
        free, rng = problem.space.free, np.random.default_rng(0)
        points = self.points or int(np.clip(_DEFAULT_POINTS ** (1 / len(free)), 5, 201))
        return {
            it.name: _values(self.values[it.name]).astype(problem.space.probe[it.name].dtype)
            if it.name in self.values
            else it.prior(problem.space.constants(1)).axis(points, rng)
            for it in free
        }

    def start(self, problem: Problem, rng: Rng) -> State:
        state: State = {"axes": self._axes(problem), "done": 0, "best": 0, "least": np.inf, "ties": 0}
        size = _size(state)
        # The weights come from all over the grid, not from its first corner.
        pilot = _points(problem, state, rng.integers(size, size=min(size, 1000, problem.summary_batch)))
        return state | {"weights": problem.weights(problem.summaries(pilot, rng))}

    def step(self, problem: Problem, state: State, rng: Rng) -> State:
        n = problem.budget.afford(min(problem.summary_batch, _size(state) - state["done"]))
        index = state["done"] + np.arange(n)
        distance = problem.distance(problem.summaries(_points(problem, state, index), rng), state["weights"])
        state = state | {"done": state["done"] + n}
        if distance.min() < state["least"] * (1 - _TIE):
            state |= {"least": float(distance.min()), "best": int(index[distance.argmin()]), "ties": 0}
        return state | {
            "ties": state["ties"] + int(np.count_nonzero(distance <= state["least"] * (1 + _TIE)))
        }

    def progress(self, problem: Problem, state: State) -> float:
        return state["done"] / _size(state)

    def finish(self, problem: Problem, state: State) -> Draws | None:
        if state["least"] == np.inf:
            return None
        p = _points(problem, state, np.array([state["best"]]))
        note = f"least discrepancy {state['least']:.4g} among {state['done']:,} points; no intervals."
        if state["ties"] > 1:
            note += f" {state['ties']:,} points tie for it."
        axes = state["axes"].items()
        if ends := [name for name, axis in axes if len(axis) > 2 and p[name].item() in (axis[0], axis[-1])]:
            note += f" At the end of its axis: {', '.join(ends)}."
        if not problem.noiseless:
            note += " The simulator is noisy, so the best point is partly luck."
        least = np.array([state["least"]])
        return Draws(p, discrepancy=least, ess=float("nan"), tolerance=state["least"], note=note)


def _values(axis: list[float] | dict[str, Any]) -> Array:
    if isinstance(axis, list):
        return np.unique(axis)
    span = Range(**axis)
    return (
        np.geomspace(span.low, span.high, span.points)
        if span.log
        else np.linspace(span.low, span.high, span.points)
    )


def _size(state: State) -> int:
    return math.prod(len(axis) for axis in state["axes"].values())


def _points(problem: Problem, state: State, index: Array) -> Params:
    axes = state["axes"]
    places = np.unravel_index(index, [len(axis) for axis in axes.values()])
    return problem.space.complete({name: axes[name][at, None] for name, at in zip(axes, places, strict=True)})
