"""Figures of one fit's vectors."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from anysampler.core.arrays import Array, spaced
from anysampler.core.outputs import Plot
from anysampler.fitting.fit import Fit
from anysampler.report.marks import name_rows, short
from anysampler.report.quantities import is_permutation

_MOST_VECTORS, _MOST_NAMED, _MOST_DRAWN, _MOST_POSITIONS = 6, 40, 1000, 1000


def vector_plots(fit: Fit) -> dict[str, Plot]:
    plots, names = {}, fit.summary.get("parameter", np.empty(0, str))
    vectors = ((name, it) for name, it in fit.entries.items() if it and name not in fit.fixed)
    for name, entries in islice(vectors, _MOST_VECTORS):
        if name in fit.draws and len(entries) <= _MOST_POSITIONS and is_permutation(fit.draws[name]):
            caption = f"The posterior probability of each position in {name}, in order of mean position."
            plots[f"positions_{name}"] = Plot(
                caption, partial(_draw_positions, name, entries, fit.draws[name])
            )
            continue
        rows = np.char.startswith(names, f"{name}[")
        ends = np.array([fit.summary[it][rows] for it in ("median", "hdi_low", "hdi_high")])
        caption = f"Each entry of {name}: its posterior median and 95% highest-density interval"
        caption = caption if fit.count > 1 else f"The estimate of each entry of {name}"
        if len(entries) > _MOST_NAMED:
            caption += ", in rank order"
        if len(entries) > _MOST_DRAWN:
            caption += f", for {_MOST_DRAWN:,} evenly spaced ranks of {len(entries):,}"
        plots[f"entries_{name}"] = Plot(f"{caption}.", partial(_draw_entries, name, entries, ends))
    return plots


def _draw_entries(name: str, entries: Sequence[str], ends: Array, figure: Figure) -> None:
    axes = figure.subplots()
    if len(entries) <= _MOST_NAMED:
        figure.set_size_inches(4.6, 0.9 + 0.2 * len(entries))
        axes.hlines(range(len(entries)), ends[1], ends[2], "C0")
        axes.plot(ends[0], range(len(entries)), "o", color="C0")
        name_rows(axes, entries)
        axes.set_xlabel(short(name))
        return
    figure.set_size_inches(6.5, 2.8)
    ranks = spaced(len(entries), _MOST_DRAWN)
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
