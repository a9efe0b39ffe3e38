"""Figures of a population's effects and correlations. Their numbers are those of population.csv."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from anysampler.core.arrays import Array
from anysampler.core.outputs import Plot
from anysampler.core.plotting import WIDTH, short
from anysampler.population.layout import CORRELATION
from anysampler.report.marks import density, legend, name_rows, wrapped
from anysampler.report.populations import Fitted

_Rows: TypeAlias = dict[tuple[str, str], dict[int, tuple[Array, Array]]]
"""By parameter and effect, and then by fit: the median and interval, and the draws."""

_MOST_ROWS, _MOST_WITH_INTERVALS = 60, 7
_LEVELS = re.compile(r"\[.*? - .*?\](?=:|$)")


def effects_plot(fitted: Sequence[Fitted], key: str, parameters: str | Sequence[str]) -> Plot | None:
    """A panel for each term of the formulas, since one term's effects are for a like step."""
    found: _Rows = {}
    for at, one in enumerate(fitted):
        for it in one.chosen(parameters):
            for effect in (effect.name for effect in it.effects if effect.name != "mean"):
                if (ends := one.interval(it.entry, effect)) is not None:
                    draws = one.fit.draws[it.name(effect)][:, 0]
                    found.setdefault((one.linked_name(it), effect), {})[at] = ends, draws
    terms: dict[str, _Rows] = {}
    for row in list(found)[:_MOST_ROWS]:
        terms.setdefault(_LEVELS.sub("", row[1]), {})[row] = found[row]
    if not terms:
        return None
    caption = (
        "Each effect's posterior, with its median and 95% highest-density interval, on the scale of its "
        "parameter's link. A dot is filled if its interval leaves out 0. A number's effect is for one unit."
    )
    caption += f" It shows the first {_MOST_ROWS}. Choose others with `parameters`." * (
        len(found) > _MOST_ROWS
    )
    return Plot(caption, partial(_draw_effects, terms, [it.label for it in fitted], key))


def _draw_effects(terms: dict[str, _Rows], labels: list[str], key: str, figure: Figure) -> None:
    present = sorted({at for rows in terms.values() for row in rows.values() for at in row})
    heights = [len(rows) * (0.2 + 0.14 * len(present)) + 0.1 for rows in terms.values()]
    figure.set_size_inches(WIDTH, sum(heights) + 0.55 * len(terms) + 0.05)
    grid = figure.subplots(len(terms), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (term, rows) in zip(grid, terms.items(), strict=True):
        effects = list(dict.fromkeys(effect for _, effect in rows))
        axes.axvline(0, color="0.6", lw=0.7)
        step = 0.9 / len(present)
        for place, row in enumerate(rows.values()):
            if len(present) > 1 and place % 2:
                axes.axhspan(place - 0.55, place + 0.45, color="0.96", lw=0, zorder=0)
            for at, ((median, low, high), draws) in row.items():
                y, colour = place + step * (present.index(at) - (len(present) - 1) / 2), f"C{at}"
                x, height = density(draws, *np.quantile(draws, [0.002, 0.998]))
                axes.fill_between(x, y, y - 0.6 * step * height, color=colour, alpha=0.2, lw=0)
                axes.plot([low, high], [y, y], color=colour)
                axes.plot(median, y, "o", color=colour, mfc="w" if low <= 0 <= high else colour, ms=4.5)
                where = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
                text = _numbers(median, low, high)
                axes.annotate(text, (1, y), (6, 0), va="center", size=8, color="0.15", **where)
        name_rows(axes, [name if len(effects) == 1 else f"{name}: {_step(term, it)}" for name, it in rows])
        axes.spines["left"].set_visible(False)
        axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
        axes.set_xlabel(short(f"effect of {effects[0] if len(effects) == 1 else term}", 90))
    if len(labels) > 1:
        legend(figure, {labels[at]: Line2D([], [], color=f"C{at}") for at in present}, key)


def _step(term: str, effect: str) -> str:
    """The levels alone, where the term is one factor."""
    return effect[len(term) + 1 : -1] if effect.startswith(f"{term}[") else effect


def _numbers(median: float, low: float, high: float) -> str:
    """To the second digit of the interval's width."""
    digits = int(np.clip(1 - np.floor(np.log10((high - low) / 2 or 1)), 0, 12))
    return f"{median:z.{digits}f} [{low:z.{digits}f}, {high:z.{digits}f}]".replace("-", "\N{MINUS SIGN}")


def correlations_plot(fitted: Fitted, parameters: str | Sequence[str]) -> Plot | None:
    names = [it.title for it in fitted.chosen(parameters)]
    ends = np.full((len(names), len(names), 3), np.nan)
    for first, second in combinations(range(len(names)), 2):
        if (found := fitted.interval(names[first], f"{CORRELATION}[{names[second]}]")) is not None:
            ends[second, first] = found
    if np.isnan(ends).all():
        return None
    caption = (
        "How people's values correlate, on their link scales and beyond any effects: posterior medians, in "
        "bold where the 95% highest-density interval leaves out 0."
    )
    return Plot(caption, partial(_draw_correlations, names, ends[1:, :-1]))


def _draw_correlations(names: list[str], ends: Array, figure: Figure) -> None:
    size, roomy = len(ends), len(names) <= _MOST_WITH_INTERVALS
    width, height = (0.85, 0.55) if roomy else (0.42, 0.36)
    labels = [wrapped(it, 16) if roomy else short(it) for it in names]
    margin = 0.065 * max(len(line) for it in labels for line in it.splitlines())
    figure.set_size_inches(1.2 + margin + width * size, max(0.9 + height * size, 1.8) + margin * (not roomy))
    axes = figure.subplots()
    edges = np.arange(size + 1) - 0.5
    image = axes.pcolormesh(edges, edges, ends[:, :, 0], cmap="RdBu_r", vmin=-1, vmax=1, ec="w")
    for row, column in zip(*np.nonzero(np.isfinite(ends[:, :, 0])), strict=True):
        median, low, high = (f"{it:z.2f}".replace("-", "\N{MINUS SIGN}") for it in ends[row, column])
        style: dict[str, Any] = {
            "ha": "center",
            "va": "center",
            "color": "w" if abs(ends[row, column, 0]) > 0.6 else "k",
        }
        weight = "bold" if ends[row, column, 1:].prod() > 0 else "normal"
        axes.text(column, row - 0.14 * roomy, median, size=9 if roomy else 7, weight=weight, **style)
        if roomy:
            axes.text(column, row + 0.2, f"[{low}, {high}]", size=7, **style)
    axes.set_yticks(range(size), labels[1:])
    axes.invert_yaxis()
    axes.set_xticks(range(size), labels[:-1])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="correlation", ticks=[-1, 0, 1], aspect=8 + 3 * size).outline.set_linewidth(
        0
    )
