"""Figures of one fit's vectors."""

from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from anysampler.core.arrays import Array, spaced
from anysampler.core.outputs import Plot
from anysampler.core.plotting import WIDTH, chosen, panels, short
from anysampler.fitting.fit import Fit
from anysampler.report.choices import noting
from anysampler.report.marks import name_rows
from anysampler.report.quantities import is_permutation

_Vector: TypeAlias = tuple[str, Sequence[str], Array]
"""A name, the entries' labels, and a row for each of `_STATISTICS`."""

_STATISTICS = ("median", "hdi_low", "hdi_high")
_MOST_VECTORS, _MOST_NAMED, _MOST_DRAWN, _MOST_POSITIONS = 6, 40, 1000, 1000


def position_plots(fit: Fit) -> dict[str, Plot]:
    return {
        f"positions_{name}": Plot(
            f"For each entry of the permutation {name!r}, the posterior probability of each position.",
            partial(_draw_positions, name, entries, fit.draws[name]),
        )
        for name, entries in fit.entries.items()
        if entries and _has_positions(fit, name)
    }


def _has_positions(fit: Fit, name: str) -> bool:
    return (
        name in fit.draws and fit.draws[name].shape[1] <= _MOST_POSITIONS and is_permutation(fit.draws[name])
    )


def entries_plot(fit: Fit, parameters: str | Sequence[str]) -> Plot | None:
    own = {name: it for name, it in fit.entries.items() if it and name not in fit.fixed and not fit.people}
    shown = chosen(list(own), parameters) or [name for name in own if not _has_positions(fit, name)]
    shown, missed = (shown, []) if parameters else (shown[:_MOST_VECTORS], shown[_MOST_VECTORS:])
    vectors: list[_Vector] = []
    for name in shown:
        rows = np.char.startswith(fit.summary["parameter"], f"{name}[")
        vectors.append((name, own[name], np.array([fit.summary[it][rows] for it in _STATISTICS])))
    if not vectors:
        return None
    caption = "Vectors: the posterior median and 95% highest-density interval of each entry."
    caption = caption if fit.count > 1 else "Vectors: the estimate of each entry."
    if any(len(entries) > _MOST_DRAWN for _, entries, _ in vectors):
        caption += f" A long one shows {_MOST_DRAWN:,} evenly spaced ranks."
    return noting(Plot(caption, partial(_draw_entries, vectors)), missed)


def _draw_entries(vectors: Sequence[_Vector], figure: Figure) -> None:
    height = max(0.6 + 0.16 * len(it) if len(it) <= _MOST_NAMED else 2.2 for _, it, _ in vectors)
    for axes, (name, entries, ends) in zip(panels(figure, len(vectors), 2, height), vectors, strict=True):
        if len(entries) > _MOST_NAMED:
            _draw_ranked(axes, name, ends)
            figure.set_figwidth(WIDTH)
            continue
        axes.hlines(range(len(entries)), ends[1], ends[2], "C0")
        axes.plot(ends[0], range(len(entries)), "o", color="C0")
        name_rows(axes, [short(it, 20) for it in entries])
        axes.set_xlabel(short(name))


def _draw_ranked(axes: Axes, name: str, ends: Array) -> None:
    ranks = spaced(ends.shape[1], _MOST_DRAWN)
    median, low, high = ends[:, np.argsort(ends[0], kind="stable")[ranks]]
    axes.vlines(ranks + 1, low, high, "C0", alpha=0.4, lw=np.clip(200 / len(ranks), 0.4, 1.5))
    axes.plot(ranks + 1, median, "o", color="C0", ms=np.clip(200 / len(ranks), 1, 3))
    axes.set(xlabel="entry, by rank", ylabel=short(name))


def _draw_positions(name: str, entries: Sequence[str], draws: Array, figure: Figure) -> None:
    size, order = len(entries), np.argsort(draws.mean(axis=0), kind="stable")
    shares = np.array([np.bincount(draws[:, at].astype(int) - 1, minlength=size) for at in order]) / len(
        draws
    )
    side = float(np.clip(0.22 * size, 2.2, 5.5))
    figure.set_size_inches(side + 2.2, side + 0.6)
    axes = figure.subplots()
    extent = (0.5, size + 0.5, size - 0.5, -0.5)
    image = axes.imshow(
        shares, "Blues", vmin=0, vmax=1, extent=extent, aspect="auto", interpolation="nearest"
    )
    if size <= _MOST_NAMED:
        name_rows(axes, [entries[at] for at in order])
    else:
        axes.set(ylabel="entry, by mean position", yticks=[])
    axes.locator_params(axis="x", integer=True)
    axes.set_xlabel(f"position in {short(name)}")
    figure.colorbar(image, label="probability", aspect=30)
