"""Pieces that several figures are built from."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from anysampler.core.arrays import Array
from anysampler.core.plotting import short
from anysampler.report.quantities import Series

GREY = "0.6"


def legend(figure: Figure, entries: Mapping[str, Any], title: str = "") -> None:
    """A key above the panels. It makes its own room, and keeps labels that start with an underscore."""
    labels = [short(label) for label in entries]
    fitting = max(1, int(figure.get_figwidth() / (0.6 + 0.065 * max(map(len, labels)))))
    rows = -(-len(labels) // fitting)
    figure.set_figheight(figure.get_figheight() + 0.18 * (rows + bool(title)))
    key = figure.legend(
        list(entries.values()),
        ["x"] * len(labels),
        loc="outside upper center",
        ncols=-(-len(labels) // rows),
        title=short(title, 60) or None,
        title_fontsize=8,
    )
    for text, label in zip(key.get_texts(), labels, strict=True):
        text.set_text(label)


def footnote(figure: Figure, text: str, colour: str = "0.35") -> None:
    below = figure.get_supxlabel()
    figure.set_figheight(figure.get_figheight() + 0.15)
    figure.supxlabel(f"{below}\n{text}".strip(), color=colour, size=9)


def lines(series: Sequence[Series]) -> dict[str, Any]:
    return {it.label: Line2D([], [], color=it.colour) for it in series}


def name_rows(axes: Axes, labels: Sequence[str]) -> None:
    """Rows 0, 1, ... from the top down."""
    axes.set_yticks(range(len(labels)), [short(label, 44) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def wrapped(label: str, width: int = 26) -> str:
    """A population's long names break before their levels."""
    name, bracket, levels = label.rpartition("[")
    if len(label) > width and ":" in name:
        return f"{short(name, width + 4)}\n{wrapped(bracket + levels, width + 4)}"
    return textwrap.fill(short(label, 2 * width), width)


def density(x: Array, low: float, high: float) -> tuple[Array, Array]:
    """A kernel estimate with its peak at 1. It is reflected at the draws' ends, which may be bounds."""
    low, high = max(low, x.min()), min(high, x.max())
    if not high - low > 1e-12 * abs(high):
        return np.full(2, np.median(x)), np.array([0.0, 1.0])
    counts, edges = np.histogram(x, 200, (low, high))
    # A typical gap between deciles is 0.3 sd in a normal and, unlike the sd, ignores the space between modes.
    spread = np.median(np.diff(np.quantile(x, np.linspace(0.1, 0.9, 9)))) / 0.3
    width = np.clip(spread * len(x) ** -0.2 / (edges[1] - edges[0]), 1, 33)
    smooth = smoothed(counts, width)
    at = np.concatenate([[low], (edges[:-1] + edges[1:]) / 2, [high]])
    return at, np.pad(smooth / (smooth.max() or 1.0), 1)


def smoothed(counts: Array, width: float) -> Array:
    """By a normal kernel of this sd in bins, reflected at the ends. The total is not kept."""
    reach = int(3 * width)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    return np.convolve(np.pad(counts, reach, "symmetric"), kernel, "valid")
