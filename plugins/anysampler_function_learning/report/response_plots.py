"""Figures of the responses: observed against predicted, for conditions, people and blocks of training."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from pandas import DataFrame

from anysampler import Array
from anysampler_function_learning.report.averages import Averages
from anysampler_function_learning.report.panels import (
    dodged,
    grid,
    legend,
    models,
    panels,
    title,
    with_models,
)

FEW_STIMULI = 12
MOST_PEOPLE = 9

_TRAINED = "0.93"
_IN_TRAINING: dict[str, Any] = {"color": "0.55", "marker": "o", "ls": ""}
_MARKERS = "os^Dv<"


def observed_key() -> dict[str, Any]:
    return {"observed": Line2D([], [], color="k", marker="o", ls="")}


def trained_key() -> dict[str, Any]:
    return {"trained range": Patch(color=_TRAINED)}


def mark_stimuli(axes: Axes, trained: DataFrame, tested: DataFrame) -> None:
    """Shade the range of the training cells in `trained`, and put a tick at each of a few test stimuli."""
    stimuli = np.unique(tested["x"])
    margin = 0.42 * _spacing(stimuli) if len(stimuli) <= FEW_STIMULI else 0.0
    x = trained.loc[trained["phase"] == "train", "x"]
    axes.axvspan(x.min() - margin, x.max() + margin, color=_TRAINED, lw=0, zorder=0)
    if len(stimuli) <= 6 and _spacing(stimuli) > np.ptp(stimuli) / 7:
        axes.set_xticks(stimuli)
        if axes.get_gridspec().ncols > 2:  # type: ignore[union-attr]
            axes.tick_params(axis="x", labelrotation=45, pad=1)


def of_condition(averages: Averages, part: DataFrame) -> DataFrame:
    return averages.cells[averages.cells["condition"] == part["condition"].iloc[0]]


def _spacing(stimuli: Array) -> float:
    return float(np.diff(stimuli).min()) if len(stimuli) > 1 else 1.0


def observed_predicted(averages: Averages, figure: Figure) -> None:
    table, untested = with_models(averages, averages.observed_predicted), []
    for axes, part in panels(figure, averages, table, "test stimulus", "response"):
        _responses(axes, part)
        mark_stimuli(axes, of_condition(averages, part), table)
        untested.append(_untested(axes, of_condition(averages, part)))
    _finish(figure, averages, table, untested)


def people(averages: Averages, chosen: DataFrame, figure: Figure) -> None:
    """`chosen` has a row for each panel, with its `person`, `condition` and `setting`."""
    cells = averages.cells.merge(chosen[["person", "setting"]])
    tests, untested = cells[cells["phase"] == "test"], []
    names, columns = ("test stimulus", "response"), 2 if len(chosen) == 4 else min(len(chosen), 3)
    for axes, row in zip(
        grid(figure, len(chosen), columns, names, sharex=True, sharey=True), chosen.itertuples(), strict=True
    ):
        _responses(axes, tests[tests["person"] == row.person])
        mark_stimuli(axes, cells[cells["person"] == row.person], tests)
        untested.append(_untested(axes, cells[cells["person"] == row.person]))
        words = [title(averages, "person", row.person)]
        words += [title(averages, "condition", row.condition)] * bool(averages.study.keep)
        axes.set_title("\n".join(words))
    _finish(figure, averages, tests, untested)


def _responses(axes: Axes, table: DataFrame) -> None:
    """Intervals at few stimuli are bars, side by side. Otherwise predictions are lines, with any ribbons."""
    stimuli, predictions = np.unique(table["x"]), list(models(table))
    seen = predictions[0][1]
    few = len(stimuli) <= FEW_STIMULI
    if not few or table["low95"].isna().all():
        for colour, part in predictions:
            for level in ("95", "66"):
                axes.fill_between(
                    part["x"], part[f"low{level}"], part[f"high{level}"], color=colour, alpha=0.17, lw=0
                )
            axes.plot(part["x"], part["predicted"], color=colour, marker="o" if few else "", ms=2.5)
        axes.plot(seen["x"], seen["observed"], "o", color="k", ms=4 if few else 2)
        return
    marks = [
        ("k", seen, "observed", "observed_"),
        *((colour, it, "predicted", "") for colour, it in predictions),
    ]
    for offset, (colour, part, centre, prefix) in zip(
        dodged(len(marks), _spacing(stimuli)), marks, strict=True
    ):
        x = part["x"] + offset
        for level, width in (("95", 0.7), ("66", 2.2)) if f"{prefix}low95" in part else ():
            axes.vlines(
                x, part[f"{prefix}low{level}"], part[f"{prefix}high{level}"], colour, lw=width, alpha=0.75
            )
        axes.plot(x, part[centre], "o", color=colour, ms=3.8, mec="w", mew=0.3)


def _untested(axes: Axes, cells: DataFrame) -> Array:
    """Draw and return the mean training responses at stimuli that no test repeats."""
    tested = cells.loc[cells["phase"] == "test", "x"]
    means = cells[~cells["x"].isin(tested)].groupby("x")["observed"].mean().dropna()
    axes.plot(means.index, means, **_IN_TRAINING, ms=2 if len(means) > FEW_STIMULI else 4)
    return means.to_numpy()


def _finish(figure: Figure, averages: Averages, table: DataFrame, untested: list[Array]) -> None:
    """Unscored predictions can run away, and must not flatten the data to a line."""
    training = {"in training": Line2D([], [], **_IN_TRAINING)} if any(map(len, untested)) else {}
    legend(figure, averages, observed_key() | training | trained_key())
    seen = np.concatenate([table.filter(regex=r"^observed(_\w+95)?$").to_numpy().ravel(), *untested])
    seen = seen[np.isfinite(seen)]
    if len(seen) > 1 and (span := np.ptp(seen)) > 0:
        means = table["predicted"].clip(seen.min() - 2 * span, seen.max() + 2 * span)
        ends = np.concatenate([seen, means.dropna()])
        (low, high), margin = figure.axes[0].get_ylim(), 0.3 * np.ptp(ends)
        figure.axes[0].set_ylim(max(low, ends.min() - margin), min(high, ends.max() + margin))


def learning_curves(averages: Averages, figure: Figure) -> None:
    table = with_models(averages, averages.learning_curves)
    for axes, part in panels(figure, averages, table, "training block", "response"):
        _curves(axes, table, "k", next(models(part))[1], "observed")
        for colour, rows in models(part):
            _curves(axes, table, colour, rows, "predicted")
    seen = {"observed": Line2D([], [], color="k", lw=2.5)} if table["observed"].notna().any() else {}
    legend(figure, averages, seen | _stimulus_key(table))


def residuals_by_block(averages: Averages, figure: Figure) -> None:
    table = with_models(averages, averages.learning_curves)
    for axes, part in panels(figure, averages, table, "training block", "observed \N{MINUS SIGN} predicted"):
        axes.axhline(0, color="0.6", lw=0.7)
        for colour, rows in models(part):
            _curves(axes, table, colour, rows, "residual")
    legend(figure, averages, _stimulus_key(table))


def _markers(table: DataFrame) -> dict[float, str]:
    stimuli = np.unique(table["x"].dropna())
    return dict(zip(stimuli, _MARKERS, strict=False)) if 1 < len(stimuli) <= len(_MARKERS) else {}


def _stimulus_key(table: DataFrame) -> dict[str, Any]:
    return {f"x = {x:g}": Line2D([], [], color="0.4", marker=it, ls="") for x, it in _markers(table).items()}


def _curves(axes: Axes, table: DataFrame, colour: str, rows: DataFrame, column: str) -> None:
    """Models learn alike unless their parameters differ, so each is nudged sideways to stay in sight."""
    count, markers = table["model"].nunique(), _markers(table)
    offset = dodged(count + 1, 0.3)[0 if colour == "k" else min(int(colour[1:]) + 1, count)]
    for x, curve in rows.groupby("x", dropna=False):
        block, y = curve["block"] + offset, curve[column]
        axes.plot(block, y, color=colour, marker=markers.get(x, "o"), ms=3.2, lw=1)
        if f"{column}_se" in curve:
            axes.vlines(block, y - curve[f"{column}_se"], y + curve[f"{column}_se"], colour, lw=0.8)
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
