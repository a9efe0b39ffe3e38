"""The measurements beside what the fit expects of them."""

import math
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from anysampler import Array, Posterior, panels, short
from anysampler_ebm.cohort import HEALTHY
from anysampler_ebm.figures.fits import DRAWS, data_of, groups_of
from anysampler_ebm.kernels.normal import density
from anysampler_ebm.misfit import some_draws
from anysampler_ebm.simulation import measure
from anysampler_ebm.tables import consensus, position_probabilities, staging

_MOST_PANELS = 60
_PERCENTILES = (10, 50, 90)


def _grid(fit: Posterior, figure: Figure, markers: Array) -> dict[int, Axes]:
    """A titled panel for each of these biomarkers, in the order in which the first subtype meets them."""
    design = data_of(fit).design
    shown = markers[consensus(design.positions(fit.p)[:, 0, design.first[markers]])][:_MOST_PANELS]
    columns = min(5, math.ceil(math.sqrt(len(shown))))
    grid = panels(figure, len(shown), columns, 1.45, max(6.5, 1.9 * columns))
    for position, (axes, name) in enumerate(zip(grid, design.names(shown), strict=True), 1):
        number = f"{position}. " * (design.subtypes == 1 and not design.has_levels)
        axes.set_title(textwrap.fill(number + short(name), 20), size=8)
    if len(shown) < len(markers):
        figure.supxlabel(f"the first {len(shown)} of {len(markers)} biomarkers")
    return dict(zip(shown.tolist(), grid, strict=True))


def by_diagnosis(fit: Posterior, figure: Figure) -> None:
    data, rng = data_of(fit), np.random.default_rng(0)
    cohort, groups = data.cohort, list(groups_of(fit))
    draws = some_draws(data, fit.p, DRAWS).take(np.arange(DRAWS) % min(DRAWS, len(fit.p["order"])))
    grid = _grid(fit, figure, np.arange(len(data.z)))
    cells = [
        (b, at, own)
        for b in grid
        for at, it in enumerate(groups)
        if (own := (cohort.groups == it) & data.measured[b]).any()
    ]

    def statistics(values: Array) -> list[Array]:
        return [
            values[:, b, own].mean(axis=1)[None]
            if b in data.design.ordinals
            else np.percentile(values[:, b, own], _PERCENTILES, axis=1)
            for b, _, own in cells
        ]

    step = max(1, 2**21 // (data.z.shape[1] * data.design.events * data.design.subtypes))
    parts = (draws.take(slice(at, at + step)) for at in range(0, DRAWS, step))
    pieces = [statistics(measure(data, it, *data.assign(it, rng), rng)) for it in parts]
    for (b, at, _), observed, *simulated in zip(cells, statistics(cohort.values[None]), *pieces, strict=True):
        low, high = np.percentile(np.hstack(simulated), [2.5, 97.5], axis=1)
        x, y = at + 0.22 * (np.arange(len(low)) - len(low) // 2), observed[:, 0]
        grid[b].vlines(x, low, high, color="#9cc3e0", linewidth=5)
        grid[b].scatter(x, y, 9, np.where((y < low) | (y > high), "red", "black"), zorder=3)
    for axes in grid.values():
        axes.set_xticks(range(len(groups)), [short(it, 12) or "no label" for it in groups], size=7)
        axes.tick_params("x", rotation=45 * (len(groups) > 3))
        axes.set_xlim(-0.5, len(groups) - 0.5)
        axes.locator_params("y", nbins=4)


def distributions(fit: Posterior, figure: Figure) -> None:
    data = data_of(fit)
    design, positions = data.design, data.design.positions(fit.p)
    at_least = staging(data, fit.p, DRAWS)[:, :0:-1].cumsum(axis=1)[:, ::-1]
    abnormal = np.sum([position_probabilities(positions[:, c]) @ it for c, it in enumerate(at_least)], axis=0)
    shifts = some_draws(data, fit.p, DRAWS).effects.mean(axis=0).T @ data.covariates
    for marker, axes in _grid(fit, figure, design.mixtures).items():
        count = abnormal[design.first[marker], data.measured[marker]].sum()
        _histogram(axes, fit, marker, data.z[marker] - shifts[marker], count)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)


def _histogram(axes: Axes, fit: Posterior, marker: int, z: Array, abnormal: float) -> None:
    data = data_of(fit)
    own, entry = data.design.markers[marker], np.searchsorted(data.design.mixtures, marker)
    values, healthy = own.restore(z), data.cohort.kinds == HEALTHY
    inside, measured = np.abs(z) < 6, data.measured[marker].sum()
    ends = np.append(values[inside], own.restore(np.array([-2, 2])))
    edges = np.linspace(ends.min(), ends.max(), int(np.clip(1.5 * math.sqrt(measured), 10, 40)) + 1)
    below = np.zeros(len(edges) - 1)
    for members, label, colour in (
        (healthy, "labelled healthy", "#b5d5ea"),
        (~healthy, "other participants", "0.82"),
    ):
        above = below + np.histogram(values[inside & members], edges)[0]
        axes.stairs(above, edges, baseline=below, fill=True, color=colour, label=label)
        below = above
    x = np.linspace(edges[0], edges[-1], 200)
    curves = (("phi", "normal", measured - abnormal, "C0"), ("theta", "abnormal", abnormal, "C1"))
    for name, label, count, colour in curves:
        mean, sd = (np.median(fit.p[f"{name}_{moment}"][:, entry]) for moment in ("mean", "sd"))
        height = count * (edges[1] - edges[0]) / math.sqrt(2 * math.pi)
        axes.plot(x, height * density(x, mean, sd), color=colour, label=label)
    if beyond := measured - inside.sum():
        axes.text(1, 1, f"{beyond} off the scale", transform=axes.transAxes, ha="right", va="top", size=7)
    axes.locator_params(nbins=4)
    axes.set_ylim(bottom=0)
