"""Figures of how far the predictions fall from the data, and the responses from the target band."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from pandas import DataFrame

from anysampler_function_learning.report.averages import Averages
from anysampler_function_learning.report.cells import REGIONS
from anysampler_function_learning.report.panels import legend, model_name, models, panels, with_models
from anysampler_function_learning.report.response_plots import (
    FEW_STIMULI,
    mark_stimuli,
    observed_key,
    of_condition,
    trained_key,
)

_PARTS = {("train", "all"): "training", ("test", "all"): "test, all"} | {
    ("test", it): f"test, {it}" for it in REGIONS
}


def error_by_phase(averages: Averages, figure: Figure) -> None:
    table = with_models(averages, averages.error_by_phase)
    table["part"] = [_PARTS[it] for it in zip(table["phase"], table["region"], strict=True)]
    parts = [it for it in _PARTS.values() if it in set(table["part"])]
    if sum(it.startswith("test") for it in parts) == 2:
        parts.remove("test, all")
    table, count = table[table["part"].isin(parts)], table["model"].nunique()
    for axes, part in panels(figure, averages, table, "mean absolute error", ""):
        for at, (colour, rows) in enumerate(models(part)):
            y = rows["part"].map(parts.index) + (at - (count - 1) / 2) * 0.76 / count
            axes.barh(y, rows["mae"], min(0.7 / count, 0.5), color=colour)
            axes.hlines(y, rows["mae"] - rows["mae_se"], rows["mae"] + rows["mae_se"], "k", lw=0.8)
            axes.plot(rows["rmse"], y, "D", color=colour, mfc="w", ms=3.2, mew=0.8)
        axes.set_yticks(range(len(parts)), parts)
        axes.set_ylim(len(parts) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
    legend(figure, averages, {"RMSE": Line2D([], [], color="0.3", marker="D", mfc="w", ls="")})


def error_by_stimulus(averages: Averages, figure: Figure) -> None:
    table = with_models(averages, averages.error_by_stimulus.query("phase == 'test'"))
    for axes, part in panels(figure, averages, table, "test stimulus", "mean absolute error"):
        for colour, rows in models(part):
            _line(axes, rows, "mae", colour)
        mark_stimuli(axes, of_condition(averages, part), table)
    figure.axes[0].set_ylim(bottom=0)
    _keep_to_tests(figure, table)
    legend(figure, averages, trained_key())


def band_distance(averages: Averages, figure: Figure) -> None:
    table = with_models(averages, averages.band_distance.query("phase == 'test'"))
    for axes, part in panels(figure, averages, table, "test stimulus", "distance from the target band"):
        _line(axes, next(models(part))[1], "observed", "k")
        for colour, rows in models(part):
            _line(axes, rows, "predicted", colour)
        mark_stimuli(axes, of_condition(averages, part), table)
    _keep_to_tests(figure, table)
    legend(figure, averages, observed_key() | trained_key())


def _keep_to_tests(figure: Figure, table: DataFrame) -> None:
    low, high = table["x"].min(), table["x"].max()
    if high > low:
        figure.axes[0].set_xlim(low - 0.08 * (high - low), high + 0.08 * (high - low))


def _line(axes: Axes, rows: DataFrame, column: str, colour: str) -> None:
    x, y, se = rows["x"], rows[column], rows[f"{column}_se"]
    axes.fill_between(x, y - se, y + se, color=colour, alpha=0.2, lw=0)
    axes.plot(x, y, color=colour, marker="o" if len(x) <= FEW_STIMULI else "", ms=3)


def model_differences(averages: Averages, table: DataFrame, figure: Figure) -> None:
    """`table` holds the differences of one pair of models."""
    order = ["".join(it) for it in averages.labels["model"].values]
    names = [table[it].iloc[0] for it in ("first", "second")]
    colours, (first, second) = [f"C{order.index(it)}" for it in names], map(model_name, names)
    y_name = f"test error, {first} \N{MINUS SIGN} {second}"
    for axes, part in panels(figure, averages, table, "people, by rank", y_name, sharex=False):
        difference, edges = part["difference"].to_numpy(), np.arange(len(part) + 1) + 0.5
        for side, colour, clip, (x, y, align) in zip(
            (-1, 1),
            colours,
            (np.minimum, np.maximum),
            ((0.97, 0.03, "right"), (0.04, 0.9, "left")),
            strict=True,
        ):
            axes.stairs(
                clip(np.nan_to_num(difference, posinf=0, neginf=0), 0), edges, fill=True, color=colour, lw=0
            )
            count = f"{(side * difference > 0).sum():,} of {len(part):,}"
            axes.text(x, y, count, color=colour, ha=align, va="bottom", size=8, transform=axes.transAxes)
        axes.axhline(0, color="0.3", lw=0.7)
        axes.locator_params(axis="x", integer=True, nbins=5)
        axes.use_sticky_edges = False
        axes.margins(y=0.12)
    legend(
        figure,
        None,
        {f"{it} is closer": Patch(color=c) for it, c in zip((first, second), colours, strict=True)},
    )
