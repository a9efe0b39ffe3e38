"""One fit's predictions beside its data, cell by cell, and the errors that they add up to.

A cell is a test stimulus, or a training stimulus within one block. Its residual is the mean observed response
less the posterior mean prediction.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anysampler import Array, Columns, Data, Params, Rng
from anysampler_function_learning.model.design import Design
from anysampler_function_learning.model.learner import Learner

QUANTILES = {"low95": 0.025, "low66": 0.17, "high66": 0.83, "high95": 0.975}
REGIONS = ("trained", "interpolation", "extrapolation")

_BLOCKS_IF_NONE = 10
_MOST_DRAWS, _FEWEST_DRAWS, _MOST_VALUES = 1000, 20, 4_000_000


@dataclass(frozen=True)
class Layout:
    """Every row in a cell. A cell stands for its rows that have a response, or for all if none has."""

    rows: Array
    """The rows that count, cell by cell."""
    counts: Array
    block: Array
    """From 1 for training cells, and 0 for test cells."""
    x: Array

    @classmethod
    def of(cls, design: Design) -> Layout:
        block = np.zeros(len(design.x), int)
        block[design.trials] = design.block_of_trial(design.blocks or _BLOCKS_IF_NONE) + 1
        stimuli, stimulus_of = np.unique(design.x, return_inverse=True)
        keys = np.where(block, block, block.max() + 1) * len(stimuli) + stimulus_of
        _, first, cell = np.unique(keys, return_index=True, return_inverse=True)
        answered = np.isfinite(design.y)
        rows = np.flatnonzero(answered | (np.bincount(cell, answered) == 0)[cell])
        rows = rows[np.argsort(cell[rows], kind="stable")]
        return cls(rows, np.bincount(cell[rows]), block[first], design.x[first])

    def means(self, y: Array) -> Array:
        """``(..., rows)`` averaged to ``(..., cells)``."""
        return np.add.reduceat(y[..., self.rows], np.cumsum(self.counts) - self.counts, axis=-1) / self.counts


def tables(model: Learner, p: Params, data: Data, rng: Rng) -> dict[str, Columns]:
    design = data["design"]
    layout = Layout.of(design)
    most, count = affordable(_MOST_DRAWS, len(design.x)), len(next(iter(p.values())))
    # Repeating a draw gives it fresh noise, which is all the spread that a point estimate has.
    repeats = max(most // count, 1) if "sigma" not in p or p["sigma"].any() else 1
    p = evenly(p, min(most, count) * repeats)
    responses = model.predict(p, data, rng)
    expected = model.expected(p, data) if _only_adds_noise(model) else responses
    observed, predicted = layout.means(design.y), layout.means(expected.mean(axis=0))
    inside = (design.trained[0] <= layout.x) & (layout.x <= design.trained[-1])
    cells = {
        "phase": np.where(layout.block, "train", "test"),
        "block": np.where(layout.block, layout.block, np.nan),
        "x": layout.x,
        "region": np.take(REGIONS, np.select([np.isin(layout.x, design.trained), inside], [0, 1], 2)),
        "responses": np.where(np.isnan(observed), 0, layout.counts),
        "observed": observed,
        "predicted": predicted,
        "residual": observed - predicted,
        **intervals(layout.means(responses).T),
    }
    if model.band_width is not None:
        outside = [_outside(y, design.x, model.band_width) for y in (design.y, responses)]
        cells["observed_distance"] = layout.means(outside[0])
        cells["predicted_distance"] = layout.means(outside[1].mean(axis=0))
    return {"cells": cells, "errors": _errors(cells)}


def _only_adds_noise(model: Learner) -> bool:
    """A subclass that simulates in its own way may move the mean too."""
    return type(model).simulate is Learner.simulate and not model.defines("predict")


def affordable(draws: int, rows: int) -> int:
    return min(draws, max(_MOST_VALUES // rows, _FEWEST_DRAWS))


def evenly(p: Params, n: int) -> Params:
    """`n` draws, evenly spaced, and repeated if there are fewer."""
    return {name: x[np.arange(n) * len(x) // n] for name, x in p.items()}


def intervals(values: Array) -> Params:
    """The central 66% and 95% intervals of each row; blank where a row is a single value."""
    ends = np.quantile(values, list(QUANTILES.values()), axis=1)
    return dict(zip(QUANTILES, np.where(np.ptp(values, axis=1) == 0, np.nan, ends), strict=True))


def _outside(y: Array, x: Array, width: float) -> Array:
    return np.maximum(np.maximum(x - y, y - x - width), 0)


def _errors(cells: Params) -> Columns:
    """Cells count alike, as they do in the ABC summaries."""
    answered, test = cells["responses"] > 0, cells["phase"] == "test"
    parts = {("train", "all"): ~test, ("test", "all"): test}
    parts |= {("test", region): test & (cells["region"] == region) for region in REGIONS}
    residuals = {key: x for key, part in parts.items() if len(x := cells["residual"][part & answered])}
    return {
        "phase": [phase for phase, _ in residuals],
        "region": [region for _, region in residuals],
        "mean_error": [x.mean() for x in residuals.values()],
        "mae": [np.abs(x).mean() for x in residuals.values()],
        "rmse": [np.sqrt(np.square(x).mean()) for x in residuals.values()],
    }
