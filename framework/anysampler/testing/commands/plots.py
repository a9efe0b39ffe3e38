"""The figures of `check` and `recover`."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from pandas import DataFrame
from scipy.stats import binom

from anysampler.core.outputs import Plot
from anysampler.core.plotting import chosen, panels, titled
from anysampler.population.layout import CORRELATION
from anysampler.testing.commands.calibration import Calibration
from anysampler.testing.populations import PERSON

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS, _MOST_POINTS, _BINS = 16, 1500, 10


def _panels(figure: "Figure", count: int, height: float, labels: Mapping[str, str]) -> list["Axes"]:
    axes = panels(figure, count, 4, height)
    if title := fill(titled(labels), int(12 * figure.get_figwidth())):
        figure.suptitle(title)
        figure.set_figheight(figure.get_figheight() + 0.2 * len(title.splitlines()))
    return axes


def rank_plot(calibration: Calibration, level: float, labels: Mapping[str, str]) -> Plot:
    departures, off = calibration.departures, calibration.off(level)
    worst = sorted(departures, key=lambda name: departures[name].p)[:_MOST_PANELS]
    usual = [name for name in departures if name in worst]

    def draw(figure: "Figure", *, parameters: str | Sequence[str] = ()) -> None:
        shown = chosen(list(departures), parameters) or usual
        for axes, name in zip(_panels(figure, len(shown), 1.6, labels), shown, strict=True):
            ranks = calibration.ranks[name]
            axes.axhspan(*binom.interval(0.99, len(ranks), 1 / _BINS), color="0.9", linewidth=0, zorder=0)
            axes.axhline(len(ranks) / _BINS, color="0.3", linewidth=0.7, linestyle="--")
            axes.hist(ranks, _BINS, range=(0, 1), color="C1" if name in off else "C0", rwidth=0.85)
            title = f"{name}: {departures[name].reading}" if name in off else name
            axes.set(title=fill(title, 32), xlim=(0, 1), xticks=[0, 0.5, 1])
        figure.supxlabel("Rank of the truth among the draws")
        figure.supylabel("Simulated data sets")

    caption = (
        "Calibrated ranks are flat: each bar has a 99% chance of ending in the grey band. A U means "
        "posteriors that are too narrow, a hump too wide, and a slope biased."
    )
    caption += " A hump is expected of an approximate sampler." * calibration.approximate
    return Plot(
        caption + f" These are the worst of {len(departures)}." * (len(departures) > len(usual)), draw
    )


def recovery_plot(estimates: DataFrame, labels: Mapping[str, str]) -> Plot:
    every = list(estimates.groupby(_panel_titles(estimates), sort=False))

    most = 2 * _MOST_PANELS if PERSON in estimates else _MOST_PANELS

    def draw(figure: "Figure", *, parameters: str | Sequence[str] = ()) -> None:
        names = chosen(list(estimates["parameter"].unique()), parameters)
        shown = [(it, estimates[estimates["parameter"] == it]) for it in names] or every[:most]
        for axes, (name, rows) in zip(_panels(figure, len(shown), 2.1, labels), shown, strict=True):
            _truth_against_estimate(axes, rows.head(_MOST_POINTS))
            axes.set_title(fill(str(name), 22, break_long_words=False))
        figure.supxlabel("True value")
        figure.supylabel("Posterior median")

    caption = (
        "Estimates from simulated data against the truth, with 95% intervals. Those that miss it are orange. "
    )
    caption += (
        "The population's means, effects and sds are on the link scale. The last panels pool all the people."
        if PERSON in estimates
        else "The entries of a vector share a panel."
    )
    return Plot(caption + f" These are the first of {len(every)}." * (len(every) > most), draw)


def _panel_titles(estimates: DataFrame) -> Any:
    names = estimates["parameter"]
    if PERSON not in estimates:
        return names.str.partition("[")[0]
    titles = names.mask(names.str.startswith(f"{CORRELATION}["), "correlations")
    return titles.mask(estimates[PERSON] != "", names + ", people")


def _truth_against_estimate(axes: "Axes", rows: DataFrame) -> None:
    truth, median, low, high = (
        rows[key].to_numpy(float) for key in ("truth", "median", "hdi_low", "hdi_high")
    )
    values, missed = np.concatenate([truth, median]), (truth < low) | (truth > high)
    # A few values far above the rest would squash them into a corner.
    logarithmic = values.min() > 0 and values.max() > 20 * np.median(values)
    if logarithmic:
        axes.set(xscale="log", yscale="log")
        axes.minorticks_off()
    for part, colour in ((~missed, "C0"), (missed, "C1")):
        axes.vlines(truth[part], low[part], high[part], colour, linewidth=0.5, alpha=0.35)
        axes.plot(truth[part], median[part], "o", color=colour, markersize=2.5, markeredgewidth=0)
    ends = np.array([values.min(), values.max()])
    axes.plot(ends, ends, color="0.3", linewidth=0.7, linestyle="--")
    axes.set_xlim(axes.get_xlim())
    axes.set_ylim(axes.get_xlim())


def confusion_plot(matrix: DataFrame) -> Plot:
    def draw(figure: "Figure") -> None:
        (rows, columns), shares = matrix.shape, matrix.to_numpy(float)
        margin, cell = 1 + 0.06 * min(30, max(map(len, matrix.columns))), min(0.65, 12 / columns)
        figure.set_size_inches(margin + cell * columns, 0.7 * margin + cell * rows)
        axes = figure.add_subplot()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for row, column in np.argwhere(~np.isnan(shares)) if columns <= 30 else ():
            share = shares[row, column]
            axes.text(
                column, row, f"{share:.0%}", ha="center", va="center", color="w" if share > 0.6 else "k"
            )
        names = [fill(name, 30) for name in matrix.columns]
        axes.set_xticks(range(columns), names, rotation=35, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(rows), names[:rows])
        axes.set(xlabel="Fitted best", ylabel="Simulated from")
        axes.spines[:].set_visible(False)

    caption = "How often each model fitted best. Models that are scored on different rows are not compared."
    return Plot(caption, draw)
