"""The three ways to answer a test stimulus x, given the trained network m."""

from typing import Literal

import numpy as np

from anysampler import Array, Data, InputError, Params, PriorSpec, Uniform, option
from anysampler_function_learning.model.design import Design
from anysampler_function_learning.model.learner import Network
from anysampler_function_learning.report.outputs import ReportedLearner


class ALM(ReportedLearner):
    """The associative learning model, which answers m(x)."""

    def respond(self, p: Params, m: Network, x: Array, trained: Array) -> Array:
        return m(x)


class EXAM(ReportedLearner):
    """The extrapolation-association model, which answers along a line through a training stimulus.

    With T the nearest training stimulus, and its neighbours below and above (T itself at either end):

        m(T) + (x - T) (m(above) - m(below)) / (above - below)
    """

    anchor: float | None = option(None, "a stimulus to add to the trained ones; 0 if there is only one")
    retrieval: Literal["nearest", "weighted"] = option(
        "nearest", "the line through the nearest T, or all lines weighted by exp(-c (x - T)^2)"
    )

    def remembered(self, design: Design) -> Array:
        if self.anchor is None and len(design.trained) > 1:
            return design.trained
        trained = np.union1d(design.trained, [self.anchor or 0.0])
        if len(trained) == 1:
            raise InputError(
                f"the only training stimulus is {trained[0]:g}, and a slope needs two. "
                "Set the model's `anchor` to another stimulus."
            )
        return trained

    def respond(self, p: Params, m: Network, x: Array, trained: Array) -> Array:
        index = np.arange(len(trained))
        below, above = np.maximum(index - 1, 0), np.minimum(index + 1, index[-1])
        level = m(trained)
        slope = (level[:, above] - level[:, below]) / (trained[above] - trained[below])
        nearest = np.searchsorted((trained[:-1] + trained[1:]) / 2, x)
        if self.retrieval == "nearest":
            return level[:, nearest] + (x - trained[nearest]) * slope[:, nearest]
        lines, weights = np.zeros((2, len(level), len(x)))
        for t, stimulus in enumerate(trained):
            weight = np.exp(-p["c"] * ((x - stimulus) ** 2 - (x - trained[nearest]) ** 2).clip(0))
            lines += weight * (level[:, [t]] + (x - stimulus) * slope[:, [t]])
            weights += weight
        return lines / weights


class Hybrid(EXAM):
    """A mixture of the two answers: (1 - w) ALM + w EXAM."""

    def priors(self, data: Data) -> dict[str, PriorSpec]:
        return super().priors(data) | {"w": Uniform(0, 1)}

    def respond(self, p: Params, m: Network, x: Array, trained: Array) -> Array:
        return (1 - p["w"]) * m(x) + p["w"] * super().respond(p, m, x, trained)
