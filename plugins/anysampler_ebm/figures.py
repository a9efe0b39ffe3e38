"""The positional variance diagram, stages by group, and each biomarker's two distributions."""

import math
import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from anysampler import Array, Plot, Posterior, Study, panels, short
from anysampler_ebm.cohort import HEALTHY, KINDS
from anysampler_ebm.kernels.normal import density
from anysampler_ebm.standardised import Standardised
from anysampler_ebm.tables import averaged, consensus, position_probabilities

_MOST_FITS, _MOST_COMPARED, _MOST_PANELS, _DRAWS = 4, 60, 60, 200


def figures(study: Study) -> dict[str, Plot]:
    """Three figures for each of the first few fits, and for several fits one that compares their orders."""
    fits, plots = study.fits, {}
    if len(fits) > 1:
        caption = "Each biomarker's position in each fit's consensus order."
        first = f" The first {_MOST_COMPARED} of {len(fits):,} fits." * (len(fits) > _MOST_COMPARED)
        plots["orders"] = Plot(caption + first, partial(_orders, list(fits[:_MOST_COMPARED])))
    for number, fit in enumerate(fits[:_MOST_FITS], 1):
        suffix, which = (f"_{number}", f" For {_title(fit)}.") if len(fits) > 1 else ("", "")
        doubt = " This fit did not converge." * (fit.status == "unconverged")
        for name, (caption, draw) in _OF_ONE_FIT.items():
            plots[name + suffix] = Plot(caption + which + doubt, partial(draw, fit))
    return plots


def _order(fit: Posterior, figure: Figure) -> None:
    sequence = consensus(fit.p["order"])
    names, count = np.array(_data(fit).cohort.biomarkers)[sequence], len(sequence)
    side = np.clip(0.2 * count, 3.6, 30)
    figure.set_size_inches(side + 2.2, side + 0.6)
    axes = figure.subplots()
    probabilities = position_probabilities(fit.p["order"])[sequence]
    image = _heatmap(axes, probabilities, names, np.arange(1, count + 1), "Blues", 0, 1)
    if count <= 15:
        _annotate(axes, probabilities, probabilities > 0.55, lambda x: f"{100 * x:.0f}" * bool(x >= 0.05))
    axes.set_xlabel("position in the order")
    figure.colorbar(image, label="probability", shrink=min(1, 3 / side))


def _stages(fit: Posterior, figure: Figure) -> None:
    data = _data(fit)
    cohort, blind = data.cohort, data.without_labels()
    labelled, probabilities = (averaged(it.stage_probabilities, it, fit.p, _DRAWS) for it in (data, blind))
    stages = np.arange(len(probabilities))
    groups = sorted(set(zip((-cohort.kinds).tolist(), cohort.groups.tolist(), strict=True)))
    figure.set_size_inches(6.5, 0.9 + 1.2 * len(groups))
    rows = figure.subplots(len(groups), sharex=True, squeeze=False)[:, 0]
    for axes, (kind, label) in zip(rows, groups, strict=True):
        members = cohort.groups == label
        colour = {"healthy": "C0", "diseased": "C1", "unknown": "0.5"}[KINDS[-kind]]
        axes.bar(stages, labelled[:, members].mean(axis=1), color=colour, label="as fitted")
        axes.plot(stages, probabilities[:, members].mean(axis=1), "k.", label="without labels")
        axes.set_title(f"{short(label) or 'no label'} ({members.sum():,})", loc="left")
        axes.xaxis.set_major_locator(MaxNLocator(21, integer=True, steps=[1, 2, 5, 10]))
    rows[-1].set(xlabel="stage", xlim=(-0.6, len(probabilities) - 0.4))
    figure.supylabel("share of the group")
    figure.legend(*rows[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)


def _distributions(fit: Posterior, figure: Figure) -> None:
    data, sequence = _data(fit), consensus(fit.p["order"])
    at_least = averaged(data.stage_probabilities, data, fit.p, _DRAWS)[:0:-1].cumsum(axis=0)[::-1]
    abnormal = position_probabilities(fit.p["order"]) @ at_least
    shown = sequence[:_MOST_PANELS]
    columns = min(5, math.ceil(math.sqrt(len(shown))))
    grid = panels(figure, len(shown), columns, 1.45, max(6.5, 1.9 * columns))
    for position, marker in enumerate(shown, 1):
        axes, measured = grid[position - 1], data.measured[marker]
        _histogram(axes, fit, marker, abnormal[marker, measured].sum())
        axes.set_title(textwrap.fill(f"{position}. {short(data.cohort.biomarkers[marker])}", 20), size=8)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    if len(shown) < len(sequence):
        figure.supxlabel(f"the first {len(shown)} of {len(sequence)} biomarkers")


def _histogram(axes: Axes, fit: Posterior, marker: int, abnormal: float) -> None:
    data = _data(fit)
    values, healthy = data.cohort.values[marker], data.cohort.kinds == HEALTHY
    inside, measured = np.abs(data.z[marker]) < 6, data.measured[marker].sum()
    ends = np.append(values[inside], data.centre[marker] + np.array([-2, 2]) * data.spread[marker])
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
        mean, sd = (np.median(fit.p[f"{name}_{moment}"][:, marker]) for moment in ("mean", "sd"))
        height = count * (edges[1] - edges[0]) / math.sqrt(2 * math.pi)
        axes.plot(x, height * density(x, mean, sd), color=colour, label=label)
    if beyond := measured - inside.sum():
        axes.text(1, 1, f"{beyond} off the scale", transform=axes.transAxes, ha="right", va="top", size=7)
    axes.locator_params(nbins=4)
    axes.set_ylim(bottom=0)


def _orders(fits: list[Posterior], figure: Figure) -> None:
    own = [
        dict(zip(_data(it).cohort.biomarkers, consensus(it.p["order"]).argsort() + 1, strict=True))
        for it in fits
    ]
    names = np.array(list(dict.fromkeys(name for positions in own for name in positions)))
    positions = np.array([[it.get(name, np.nan) for it in own] for name in names], float)
    rows = np.argsort(np.nanmean(positions, axis=1), kind="stable")
    figure.set_size_inches(max(4.5, 2.8 + 0.25 * len(fits)), np.clip(1.8 + 0.2 * len(names), 4, 30))
    axes, last = figure.subplots(), np.nanmax(positions)
    titles = np.array([_title(fit) + " (unconverged)" * (fit.status == "unconverged") for fit in fits])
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


def _data(fit: Posterior) -> Standardised:
    return fit.data["standardised"]


def _title(fit: Posterior) -> str:
    return ", ".join(f"{key} = {value}" for key, value in fit.labels.items())


_OF_ONE_FIT = {
    "order": (
        "The probability of each biomarker's position, with the consensus order from top to bottom. "
        "Numbers are percentages.",
        _order,
    ),
    "stages": (
        "Each group's stages. Bars are as fitted, with the labels. Dots are judged from the measurements "
        "alone, as for a new participant without a label.",
        _stages,
    ),
    "distributions": (
        "Counts of each biomarker's measurements, under its normal and abnormal distributions at their "
        "posterior medians, each scaled to its expected number of participants.",
        _distributions,
    ),
}
