"""Figures of the posterior: the corner plot, and each parameter against its prior."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from anysampler.core import limits
from anysampler.core.arrays import Array, spaced
from anysampler.core.outputs import Plot
from anysampler.core.plotting import panels
from anysampler.report.choices import noting, omitted, picked
from anysampler.report.marks import GREY, density, legend, lines, smoothed, wrapped
from anysampler.report.quantities import FEWEST_DRAWS, Quantity, Series, extent, finite, is_whole, quantities

_MOST_IN_CORNER, _MOST_OF_VECTORS, _CORNER_OF_MANY, _MOST_CHOSEN, _MOST_PANELS = 8, 6, 4, 12, 8
_MOST_BARS, _FEWEST_FOR_CONTOURS = 40, 400


def corner_plot(series: Sequence[Series], key: str = "", parameters: str | Sequence[str] = ()) -> Plot | None:
    """`key` names the labels that tell the series apart. Each is drawn for the parameters that it has."""
    fits = [fit for it in series for fit in it.fits]
    shown = [it for it in picked(fits, parameters) or quantities(fits) if _varies(series, it)]
    limits.require_at_most(
        _MOST_CHOSEN, len(shown) * bool(parameters), "values", "Choose fewer `parameters`."
    )
    if not parameters and any(fit.people for fit in fits):
        shown = sorted(shown, key=lambda it: not it.name.endswith(":mean"))[:_CORNER_OF_MANY]
    elif len(shown) > _MOST_OF_VECTORS and not parameters:
        shown = shown[: int(np.clip(sum(it.entry is None for it in shown), _CORNER_OF_MANY, _MOST_IN_CORNER))]
    if not shown:
        return None
    caption = "The posterior of each parameter" + " and of each pair" * (len(shown) > 1)
    if len(shown) > 1 and not _sparse(series):
        held = "contour holds 80%" if len(series) > 1 else "contours hold 50%, 80% and 95%"
        caption += f". The {held} of the draws, after smoothing"
    plot = Plot(f"{caption}.", partial(_draw_corner, series, shown, key))
    return plot if parameters else noting(plot, omitted(fits, shown))


def _sparse(series: Sequence[Series]) -> bool:
    """Whether some series has too few draws for contours."""
    return min(sum(fit.count for fit in it.fits) for it in series) < _FEWEST_FOR_CONTOURS


def _varies(series: Sequence[Series], quantity: Quantity) -> bool:
    x = finite(np.concatenate([it.pooled(quantity) for it in series]))
    return len(x) >= FEWEST_DRAWS and np.ptp(x) > 1e-12 * np.abs(x).max()


def _draw_corner(series: Sequence[Series], shown: Sequence[Quantity], key: str, figure: Figure) -> None:
    size, alone, sparse = len(shown), len(series) == 1, _sparse(series)
    side = max(min(1.35, 8 / size) * size + 0.7, 4.2)
    figure.set_size_inches(side, side if size > 1 else 2.6)
    binnings = [_binning([x for it in series if len(x := finite(it.pooled(one)))]) for one in shown]
    grid, drawn = figure.add_gridspec(size, size), dict[tuple[int, int], Axes]()
    for column, row in combinations_with_replacement(range(size), 2):
        pair = [shown[column], shown[row]]
        if not (samples := [(it, x) for it in series if len(x := _paired(it, pair))]):
            continue
        axes = drawn[row, column] = figure.add_subplot(grid[row, column])
        ranges, bins = [binnings[at][0] for at in (column, row)], [binnings[at][1] for at in (column, row)]
        for it, x in samples:
            if row == column:
                heights, edges = np.histogram(x[:, 0], bins[0], ranges[0])
                heights = heights / len(x)
                axes.stairs(heights, edges, color=it.colour, fill=alone, alpha=0.6 if alone else 1, lw=1.1)
            else:
                _draw_pair(axes, x, ranges, bins, it.colour, alone, sparse)
        axes.set_xlim(ranges[0])
        axes.locator_params(nbins=4, steps=[1, 2, 5, 10])
        if row == column:
            axes.spines["left"].set_visible(False)
            axes.set_yticks([])
        else:
            axes.set_ylim(ranges[1])
    for (row, column), axes in drawn.items():
        lowest = not any((below, column) in drawn for below in range(row + 1, size))
        leftmost = row > column and not any((row, left) in drawn for left in range(column))
        axes.tick_params(labelbottom=lowest, labelleft=leftmost)
        axes.set(
            xlabel=wrapped(shown[column].label, 18) * lowest, ylabel=wrapped(shown[row].label, 18) * leftmost
        )
    figure.align_labels()
    if not alone:
        legend(figure, lines(series), key)


def _paired(series: Series, pair: Sequence[Quantity]) -> Array:
    x = np.column_stack([series.pooled(one, beside=other) for one, other in (pair, pair[::-1])])
    return x[np.isfinite(x).all(axis=1)]


def _draw_pair(axes: Axes, x: Array, ranges: Any, bins: Any, colour: str, alone: bool, sparse: bool) -> None:
    if alone or sparse:
        dots = x[spaced(len(x), _FEWEST_FOR_CONTOURS)] if sparse else x
        alpha, size = (0.6, 2.5) if sparse else (0.35, 1.5)
        axes.plot(*dots.T, "o", color=colour, alpha=alpha, ms=size, mew=0, zorder=-1, rasterized=True)
    if sparse:
        return
    counts, *edges = np.histogram2d(x[:, 0], x[:, 1], bins, ranges)
    if not counts.any():
        return
    for _ in edges:
        counts = np.array([smoothed(row, 1) for row in counts]).T
    ranked = np.sort(counts, axis=None)[::-1]
    held = ranked.cumsum() / ranked.sum()
    inside = np.searchsorted(held, (0.95, 0.8, 0.5) if alone else (0.8,), "right")
    levels = np.unique(ranked[np.maximum(inside - 1, 0)])
    # A margin carries the contours to the panel's edge.
    centres = [np.append(it, 2 * it[-1] - it[-2]) - (it[1] - it[0]) / 2 for it in edges]
    surface = (*centres, np.pad(counts, 1, "edge").T)
    if alone:
        shades = [1 - it * (1 - np.array(to_rgb(colour))) for it in (0.25, 0.5, 1)[-len(levels) :]]
        axes.contourf(*surface, [*levels, 2 * ranked[0]], colors=shades)
    axes.contour(*surface, levels, colors=[colour], linewidths=0.6 if alone else 1.1)


def _binning(samples: Sequence[Array]) -> tuple[tuple[float, float], int]:
    """A range that shows every sample, and their bins: one for each value of a whole number."""
    x = np.concatenate(samples)
    if is_whole(x) and np.ptp(x) < _MOST_BARS:
        return (x.min() - 0.5, x.max() + 0.5), int(np.ptp(x)) + 1
    ends = np.array([extent(it, 0.01, 0.3) for it in samples])
    ends = ends if np.ptp(ends) > 0 else x
    # Contours are smoothed over a bin, so wide bins would inflate them.
    fewest = min(map(len, samples))
    bins = np.clip(0.75 * fewest**0.5, 14 if fewest < _FEWEST_FOR_CONTOURS else 24, 40)
    return (ends.min(), ends.max()), int(bins)


def prior_and_posterior(series: Sequence[Series], key: str, parameters: str | Sequence[str]) -> Plot | None:
    fits = [fit for it in series for fit in it.fits]
    asked = picked(fits, parameters)
    shown = [it for it in asked or quantities(fits) if any(it.is_in(fit, prior=True) for fit in fits)]
    shown = shown if asked else shown[: max(_MOST_PANELS, sum(it.entry is None for it in shown))]
    if not shown:
        return None
    caption = (
        "Each parameter's prior and posterior, both smoothed from draws and scaled to one height. "
        "Where the two are alike, the data say little about that parameter."
    )
    plot = Plot(caption, partial(_draw_priors, series, shown, key))
    return noting(plot, [it.plain for it in asked if it not in shown] if asked else omitted(fits, shown))


def _draw_priors(series: Sequence[Series], shown: Sequence[Quantity], key: str, figure: Figure) -> None:
    handles: dict[str, Artist] = {}
    for axes, quantity in zip(panels(figure, len(shown), 4, 1.5), shown, strict=True):
        having = [it for it in series if len(finite(it.pooled(quantity)))]
        priors = [(it, finite(it.pooled(quantity, prior=True))) for it in having]
        priors = [(it, x) for it, x in priors if len(x)]
        posteriors = [(it, finite(it.pooled(quantity))) for it in having]
        ends = [extent(x, 0.1, 0.8) for _, x in priors] + [extent(x, 0.01, 0.3) for _, x in posteriors]
        span = np.min(ends), np.max(ends)
        whole = all(is_whole(x) for _, x in priors) and span[1] - span[0] < _MOST_BARS
        if len({it.fits[0].priors[quantity.name] for it, _ in priors}) == 1:
            curve = _curve(np.concatenate([x for _, x in priors]), span, whole)
            axes.fill_between(*curve, color="0.87", lw=0)
            handles["prior"] = Patch(color="0.87")
        else:
            for it, x in priors:
                axes.plot(*_curve(x, span, whole), color=it.colour, ls=":", lw=1)
            handles["own prior"] = axes.plot([], [], color=GREY, ls=":")[0]
        for it, x in posteriors:
            axes.plot(*_curve(x, span, whole), color=it.colour)
        _tidy(axes, quantity, whole)
    named = lines(series)
    legend(figure, (named if len(series) > 1 else {"posterior": named[series[0].label]}) | handles, key)


def _curve(x: Array, span: tuple[float, float], whole: bool) -> tuple[Array, Array]:
    if not whole:
        return density(x, *span)
    counts, edges = np.histogram(x, np.arange(np.floor(span[0]) - 0.5, span[1] + 1))
    return edges.repeat(2), np.pad(counts.repeat(2), 1) / counts.max()


def _tidy(axes: Axes, quantity: Quantity, whole: bool) -> None:
    axes.set(xlabel=wrapped(quantity.label, 20), yticks=[], ylim=(0, 1.05))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=whole, steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)
