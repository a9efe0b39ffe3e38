"""The data beside what the fitted model predicts."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from anysampler.core.arrays import Array
from anysampler.core.outputs import Plot
from anysampler.core.plotting import panels, short, titled
from anysampler.core.table import Table
from anysampler.planning.figures import Predictive
from anysampler.report.marks import footnote, legend
from anysampler.report.quantities import Series, finite
from anysampler.report.replicas import LEVEL, MOST_FITS, MOST_ROWS, Panel, checked, p_value
from anysampler.results.run import Run

_ENDS = (0.025, 0.17, 0.5, 0.83, 0.975)
_MOST_IN_OVERVIEW, _FEWEST_FOR_RIBBONS = 12, 5


class Check:
    """One figure. It simulates once, for both the drawing and the verdict."""

    def __init__(self, run: Run, series: Sequence[Series], key: str, options: Predictive) -> None:
        self.run, self.series, self.key, self.options = run, series, key, options
        self.overview = not (options.columns or options.stat)

    @cached_property
    def found(self) -> list[tuple[Series, list[Panel]]]:
        with np.errstate(all="ignore"):
            return [(it, checked(self.run, it.fits, self.options)) for it in self.series]

    def misfit(self) -> str:
        """A sentence if the data lie outside some variant's predictions."""
        with np.errstate(all="ignore"):
            off = [it for it, own in self.found if own and p_value(own) <= LEVEL]
        whose = f" of {'; '.join(f'{self.key} {it.label}'.strip() for it in off)}" * (len(self.series) > 1)
        return (
            f"The data lie outside the predictions{whose}: at most {LEVEL:.0%} of simulated data sets lie as "
            "far from them."
        ) * bool(off)

    def plot(self) -> Plot:
        caption = (
            "The data against the same statistic of data sets simulated from the posterior, with their "
            "median and central 66% and 95% intervals; overlapping ribbons show the 95% alone. Many values "
            "along an axis are put in bins of about equally many rows."
        )
        sizes = [(len(it.fits), sum(Table(fit.table).rows for fit in it.fits)) for it in self.series]
        if self.overview:
            caption += " It shows the rows that were scored"
            sampled = any(fits > MOST_FITS or rows > MOST_ROWS for fits, rows in sizes)
            caption += f", from a sample of up to {MOST_FITS} fits and {MOST_ROWS:,} rows" * sampled + "."
        return Plot(caption, self._draw_with)

    def _draw_with(
        self,
        figure: Figure,
        *,
        x: str | None = None,
        by: str | Sequence[str] | None = None,
        stat: str | float | Sequence[float] | None = None,
        response: str | None = None,
        bins: int | None = None,
    ) -> None:
        named = {"x": x, "by": by, "stat": stat, "response": response, "bins": bins}
        given = {key: value for key, value in named.items() if value is not None}
        options = Predictive(**self.options.options() | given)
        (Check(self.run, self.series, self.key, options) if given else self)._draw(figure)

    def _draw(self, figure: Figure) -> None:
        # Variants share a panel if they have the same data in it.
        shared: dict[Any, list[tuple[Series, Panel]]] = {}
        for series, own in self.found:
            for it in own:
                what = (it.response, str(it.stat), it.x and it.x.name, *it.labels.values())
                shared.setdefault((*what, it.parts[0][0].tobytes()), []).append((series, it))
        shown = list(shared.values())[: _MOST_IN_OVERVIEW if self.overview else None]
        firsts = [it[0][1] for it in shown]
        alike = not self.overview and len({it.response for it in firsts}) == 1
        columns = 2 if len(shown) == 4 else 3 if len(shown) <= 12 else 5
        height = 2.4 if len(shown) == 1 else 2.0 if len(shown) <= columns else 1.7 if columns < 5 else 1.1
        grid = panels(figure, len(shown), columns, height, sharex=alike, sharey=alike)
        for axes, members in zip(grid, shown, strict=True):
            _draw_panel(axes, members)
            if alike and len(shown) > 1:
                figure.supylabel(axes.get_ylabel())
                lowest = axes.xaxis.get_major_ticks(1)[0].label1.get_visible()
                axes.set(xlabel=axes.get_xlabel() * lowest, ylabel="")
        observed = {"observed": Line2D([], [], color="k", marker="o", ls="", ms=3)}
        several = len(self.series) > 1
        named = {
            it.label if several else "predicted": Patch(color=it.colour, alpha=0.5) for it in self.series
        }
        legend(figure, observed | named, self.key * several)
        if len(shown) < len(shared):
            footnote(figure, f"It shows the first {len(shown)} of {len(shared):,} panels.")


def _draw_panel(axes: Axes, members: list[tuple[Series, Panel]]) -> None:
    first = members[0][1]
    x, observed, response = first.x, first.parts[0][0], short(first.response)
    axes.set_title(short(titled(first.labels), 60))
    name = f"{first.stat} {response}" if isinstance(first.stat, str) else f"quantiles of {response}"
    name = response if first.singly and first.stat == "mean" else name
    if x is None and observed.size == 1:
        for series, it in members:
            axes.hist(
                finite(it.values[1:].ravel()), 25, color=series.colour, alpha=0.5, histtype="stepfilled"
            )
        axes.plot(observed[0], [0], "o", color="k", ms=5, clip_on=False, zorder=3)
        axes.set(xlabel=name if isinstance(first.stat, str) else f"{first.stat[0]:g} quantile of {response}")
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        return
    histogram = first.stat == "distribution"
    kept = np.arange(1, len(observed) - 1) if histogram else np.flatnonzero(np.isfinite(observed[:, 0]))
    places = x.places[kept] if x else np.zeros(1)
    ribbons = bool(x and x.edges is not None and len(places) >= _FEWEST_FOR_RIBBONS)
    named = not ribbons and not (x and x.binned)
    # Numbers too few for a curve are set out like labels, evenly.
    places = kept if named else places
    spacing = np.diff(places).min() if len(places) > 1 else 1.0
    for at, (series, it) in enumerate(members):
        offset = (at - (len(members) - 1) / 2) * spacing * min(0.2, 0.7 / len(members))
        for ends in _quantiles(it.values[1:, kept]).transpose(2, 0, 1):
            if ribbons:
                _ribbons(axes, places, ends, series.colour, len(members))
            else:
                _bars(axes, places + offset, ends, series.colour, len(places) * len(members))
    axes.plot(places, observed[kept], "o", color="k", ms=3.2 if len(places) <= 20 else 2.2, mew=0)
    axes.set(xlabel=short(x.name) if x else "", ylabel="share of rows" if histogram else name)
    if named:
        axes.set_xticks(places, [short(x.names[at], 20) for at in kept] if x else [""])
        axes.update_datalim([(places[0] - spacing / 2, 0), (places[-1] + spacing / 2, 0)], updatey=False)
        axes.autoscale_view()
    if isinstance(first.stat, list) and len(kept):
        for level, y in zip(first.stat, observed[kept[-1]], strict=True):
            where = ("axes fraction", "data")
            axes.annotate(f"{level:g}", (1, y), xycoords=where, size=7, color="0.4", va="center")


def _ribbons(axes: Axes, places: Array, ends: Array, colour: str, count: int) -> None:
    for low, high in ((0, 4), (1, 3)) if count == 1 else ((0, 4),):
        axes.fill_between(places, ends[low], ends[high], color=colour, alpha=0.25 / count**0.5, lw=0)
    axes.plot(places, ends[2], color=colour, lw=0.9)


def _bars(axes: Axes, places: Array, ends: Array, colour: str, count: int) -> None:
    width = float(np.clip(100 / count, 1.5, 6))
    axes.vlines(places, ends[0], ends[4], colour, lw=width / 4, alpha=0.6)
    axes.vlines(places, ends[1], ends[3], colour, lw=width, alpha=0.5)
    axes.plot(places, ends[2], "_", color=colour, ms=width + 2)


def _quantiles(draws: Array) -> Array:
    """Of the draws that are finite; blank where none is."""
    usable = np.isfinite(draws)
    draws = np.where(usable.any(axis=0), np.where(usable, draws, np.nan), 0)
    return np.where(usable.any(axis=0), np.nanquantile(draws, _ENDS, axis=0), np.nan)
