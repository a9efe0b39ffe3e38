"""The figures and tables of a sweep's comparison."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from pandas import DataFrame

from anysampler.core.outputs import Plot
from anysampler.core.plotting import short
from anysampler.report.listings import Listing, listing
from anysampler.report.marks import name_rows
from anysampler.results.fit_set import FitSet
from anysampler.results.formatting import for_reading

_MOST_ROWS, _MOST_ENTRIES = 30, 10


def comparisons(results: FitSet) -> Iterator[Listing]:
    if not results.manifest["sweep"]:
        return
    rule = (
        "Variants are ranked only against those scored on the same rows: by log evidence, where higher is "
        "better, or else by the RMSE of the predictive mean, where lower is."
    )
    frame = for_reading(results, "comparison")
    if len(frame) > _MOST_ENTRIES and results.manifest["by"]:
        caption = f"How many groups each variant fits best. {rule}"
        yield listing(caption, results.text_table("comparison_counts"), "comparison")
    else:
        yield listing(rule, frame, "comparison")


def comparison_plots(results: FitSet) -> dict[str, Plot | None]:
    return {"comparison": _wins_plot(results)} if results.manifest["sweep"] else {}


def _wins_plot(results: FitSet) -> Plot | None:
    counts = results.text_table("comparison_counts")
    counts = counts[counts.iloc[:, -1] > 0]
    if not 0 < len(counts) <= _MOST_ROWS or counts.iloc[:, -1].max() < 5:
        return None
    caption = (
        "The share of groups that each variant fits best, among the variants that were scored on the same "
        "rows. Tied variants all count as best."
    )
    # Rivals mostly differ in the first key of the sweep, so its values go side by side.
    others = [counts[name] for name in counts.columns[1:-2]]
    order = (
        np.argsort(counts.groupby(others, sort=False).ngroup().to_numpy(), kind="stable")
        if others
        else slice(None)
    )
    return Plot(caption, partial(_draw_comparison, counts.iloc[order]))


def _draw_comparison(counts: DataFrame, figure: Figure) -> None:
    figure.set_size_inches(5.2, 0.9 + 0.24 * len(counts))
    axes, (best, compared) = figure.subplots(), counts.iloc[:, -2:].to_numpy(int).T
    colours = [f"C{at}" for at in counts.iloc[:, 0].factorize()[0]]
    bars = axes.barh(range(len(counts)), 100 * best / compared, 0.7, color=colours)
    axes.bar_label(bars, [f"{k:,} of {n:,}" for k, n in zip(best, compared, strict=True)], padding=3, size=8)
    name_rows(axes, [", ".join(row) for row in counts.iloc[:, :-2].itertuples(index=False)])
    axes.set(xlabel="groups that it fits best (%)", xlim=(0, 100))
    axes.set_ylabel(short(", ".join(counts.columns[:-2]), int(12 * figure.get_figheight())))
