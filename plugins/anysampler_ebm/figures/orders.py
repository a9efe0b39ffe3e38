"""Positional variance diagrams."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from anysampler import Array, Posterior, panels, short
from anysampler_ebm.design import Design
from anysampler_ebm.figures.fits import data_of, title_of
from anysampler_ebm.tables import consensus, position_probabilities

_LEVEL_COLOURS = ("red", "magenta", "blue", "cyan", "gold", "limegreen")
"""The first three are those of SuStaIn's papers."""


def by_subtype(fit: Posterior, figure: Figure) -> None:
    """Every panel lists the biomarkers as the first subtype meets them, so that they can be compared."""
    design = data_of(fit).design
    positions, colours = design.positions(fit.p), _level_colours(design)
    rows = np.argsort(positions[:, 0, design.first[:-1]].mean(axis=0), kind="stable")
    columns, height = 1 if design.events > 15 and len(rows) < 15 else 3, min(0.5 + 0.13 * len(rows), 20)
    width = 6.5 if columns == 1 else max(6.5, 1.6 + min(design.subtypes, 3) * min(0.075 * design.events, 6))
    grid = panels(figure, design.subtypes, columns, max(height, 1.2), width, sharex=True, sharey=True)
    ink = 1 - colours[np.arange(design.events) - design.first[design.owner]]
    for c, axes in enumerate(grid):
        inked = position_probabilities(positions[:, c])[:, :, None] * ink[:, None]
        image = 1 - np.add.reduceat(inked, design.first[:-1])[rows]
        extent = (0.5, design.events + 0.5, len(rows) - 0.5, -0.5)
        axes.imshow(image.clip(0, 1), aspect="auto", interpolation="nearest", extent=extent)
        axes.set_yticks(range(len(rows)), [short(name) for name in design.names(rows)], size=7)
        axes.set_yticks(np.arange(len(rows) - 1) + 0.5, minor=True)
        axes.grid(which="minor", axis="y", color="0.92", linewidth=0.5)
        axes.tick_params("y", which="both", length=0)
        axes.xaxis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]))
        axes.spines[:].set(visible=True, color="0.7")
        if design.subtypes > 1:
            low, share, high = 100 * np.quantile(fit.p["subtype_shares"][:, c], [0.025, 0.5, 0.975])
            axes.set_title(f"subtype {c + 1}: {share:.0f}% ({low:.0f} to {high:.0f})", loc="left", size=8)
    figure.supxlabel("position in the order")
    if design.has_levels:
        handles = [Patch(color=tuple(it), label=_level_name(design, at)) for at, it in enumerate(colours)]
        figure.legend(handles=handles, loc="outside upper center", ncols=6)


def _level_colours(design: Design) -> Array:
    most = np.diff(design.first).max()
    if most > len(_LEVEL_COLOURS):
        return colormaps["turbo_r"](np.linspace(0.05, 0.95, most))[:, :3]
    return np.array([*map(to_rgb, _LEVEL_COLOURS[:most])])


def _level_name(design: Design, at: int) -> str:
    """Its value, if that is the same for every biomarker that has so many."""
    names = {
        f"{'z =' if b in design.zscores else 'score'} {it.reached[at]:g}" if it.levels else "abnormal"
        for b, it in enumerate(design.markers)
        if at < len(it.reached)
    }
    return ", ".join(sorted(names)) if len(names) <= 3 else f"level {at + 1}"


def alone(fit: Posterior, figure: Figure) -> None:
    sequence = consensus(fit.p["order"])
    names, count = np.array(data_of(fit).cohort.biomarkers)[sequence], len(sequence)
    side = np.clip(0.2 * count, 3.6, 30)
    figure.set_size_inches(side + 2.2, side + 0.6)
    axes = figure.subplots()
    probabilities = position_probabilities(fit.p["order"])[sequence]
    image = _heatmap(axes, probabilities, names, np.arange(1, count + 1), "Blues", 0, 1)
    if count <= 15:
        _annotate(axes, probabilities, probabilities > 0.55, lambda x: f"{100 * x:.0f}" * bool(x >= 0.05))
    axes.set_xlabel("position in the order")
    figure.colorbar(image, label="probability", shrink=min(1, 3 / side))


def compared(fits: list[Posterior], figure: Figure) -> None:
    own = [
        dict(zip(data_of(it).design.event_names, consensus(it.p["order"]).argsort() + 1, strict=True))
        for it in fits
    ]
    names = np.array(list(dict.fromkeys(name for positions in own for name in positions)))
    positions = np.array([[it.get(name, np.nan) for it in own] for name in names], float)
    rows = np.argsort(np.nanmean(positions, axis=1), kind="stable")
    figure.set_size_inches(max(4.5, 2.8 + 0.25 * len(fits)), np.clip(1.8 + 0.2 * len(names), 4, 30))
    axes, last = figure.subplots(), np.nanmax(positions)
    titles = np.array([title_of(fit) + " (unconverged)" * (fit.status == "unconverged") for fit in fits])
    image = _heatmap(axes, positions[rows], names[rows], titles, "viridis", 1, last)
    if positions.size <= 600:
        _annotate(axes, positions[rows], positions[rows] < 0.6 * last, lambda x: f"{x:.0f}" * bool(x > 0))
    axes.tick_params("x", rotation=90)
    figure.colorbar(image, label="position in the order", ticks=MaxNLocator(integer=True)).ax.invert_yaxis()


def _heatmap(
    axes: Axes, values: Array, rows: Array, columns: Array, colours: str, low: float, high: float
) -> Any:
    step = 1 if len(columns) <= 60 else 5 * math.ceil(len(columns) / 150)
    axes.set_xticks(
        range(len(columns))[step - 1 :: step], [short(str(it), 48) for it in columns[step - 1 :: step]]
    )
    axes.set_yticks(range(len(rows)), [short(name) for name in rows], size=min(8, 1800 / len(rows)))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return axes.imshow(values, colours, vmin=low, vmax=high, aspect="auto", interpolation="nearest")


def _annotate(axes: Axes, values: Array, dark: Array, write: Callable[[float], str]) -> None:
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if dark[row, column] else "black"
        axes.text(column, row, write(value), ha="center", va="center", size=7, color=colour, in_layout=False)
