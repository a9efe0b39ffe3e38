"""Figures of a population's people: under its fitted distribution, by rank, and against their lone fits."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from anysampler.core.arrays import Array, spaced, take
from anysampler.core.outputs import Plot
from anysampler.core.plotting import panels, short
from anysampler.population.layout import Coordinate
from anysampler.population.links import Link
from anysampler.population.tables import NATURAL
from anysampler.report.marks import legend, name_rows, wrapped
from anysampler.report.populations import Fitted, Grouping

_DRAWS, _PEOPLE_IN_CURVE, _POINTS = 300, 40, 120
_MOST_NAMED, _MOST_WITH_BARS, _MOST_AS_VECTORS = 20, 150, 500
_MAGNITUDES = 50
"""Positive values that span this ratio get a log axis."""


class _Colours:
    """One colour for each group, whichever panels it is in."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}

    def of(self, grouping: Grouping, group: int) -> str:
        if not grouping.key:
            return "0.3"
        label = f"{short(grouping.key, 14)} = {grouping.labels[group]}"
        return self._known.setdefault(label, f"C{len(self._known)}")

    def explain(self, figure: Figure) -> None:
        if self._known:
            legend(figure, {key: Line2D([], [], color=it, marker="o") for key, it in self._known.items()})


def _grid(figure: Figure, count: int, height: float) -> list[Axes]:
    figure.set_layout_engine("constrained", wspace=0.06, hspace=0.06)
    return panels(figure, count, 2 if count == 4 else 3, height)


def _dots(count: int) -> dict[str, Any]:
    size, alpha = np.clip(30 / count**0.5, 1.2, 3.5), np.clip(15 / count**0.5, 0.4, 0.9)
    return {
        "marker": "o",
        "ls": "",
        "ms": size,
        "alpha": alpha,
        "mew": 0,
        "rasterized": count > _MOST_AS_VECTORS,
    }


def _spans_magnitudes(link: Link, x: Array) -> bool:
    low, high = np.nanquantile(x, [0.01, 0.99])
    return link.low == 0 and link.high is None and bool(high > _MAGNITUDES * low)


# The population's distribution


class Group(NamedTuple):
    """The people of one group or condition, on the link scale."""

    means: Array
    """``(draws, some people)``: what the population expects of them, given their covariates."""
    sds: Array
    medians: Array
    """Of each person's own value."""

    def density(self, z: Array) -> Array:
        """``(draws, points)``."""
        standard = (z - self.means[:, :, None]) / self.sds[:, :, None]
        return (np.exp(-(standard**2) / 2) / self.sds[:, :, None]).mean(axis=1) / np.sqrt(2 * np.pi)


def curves_plot(fitted: Fitted, parameters: str | Sequence[str]) -> Plot | None:
    if not (shown := [it for it in fitted.chosen(parameters) if not it.within]):
        return None
    caption = (
        "The fitted distribution of each parameter among people, with a central 66% band, above a dot for "
        "each person's posterior median. The dots are shrunk, so they spread less than people do."
    )
    return Plot(caption, partial(_draw_curves, fitted, shown))


def groups_of(fitted: Fitted, base: Coordinate) -> tuple[Grouping, list[Group]]:
    fit, layout, design = fitted.fit, fitted.layout, fitted.design
    own = [it for it in layout.varying if it.entry == base.entry]
    grouping, p = fitted.grouping(own, within=True), take(fit.params(), spaced(fit.count, _DRAWS))
    root = layout.root(p)[:, [at for at, it in enumerate(layout.varying) if it.entry == base.entry]]
    of_cells = np.array([design.within[it.within] if it.within else np.ones(len(design.rows)) for it in own])
    groups = []
    for cells in (grouping.of_cell == at for at in range(len(grouping.labels))):
        people, person = np.unique(design.person_of_cell[cells], return_inverse=True)
        # How much of each coordinate is in a person's value, on average over their cells in this group.
        shares = np.array([np.bincount(person, x[cells]) for x in of_cells]) / np.bincount(person)
        values = np.array([it.link.from_units(p[it.own][:, people]) for it in own])
        means = np.array([layout.mean(p, it, people) for it in own])
        means = np.einsum("kp,kdp->dp", shares, means)
        some = np.argsort(means.mean(axis=0))[spaced(len(people), _PEOPLE_IN_CURVE)]
        sds = np.linalg.norm(shares[:, some].T @ root, axis=2)
        groups.append(Group(means[:, some], sds, np.median(np.einsum("kp,kdp->dp", shares, values), axis=0)))
    return grouping, groups


def _draw_curves(fitted: Fitted, shown: list[Coordinate], figure: Figure) -> None:
    colours, rng = _Colours(), np.random.default_rng(0)
    for axes, it in zip(_grid(figure, len(shown), 1.8), shown, strict=True):
        (grouping, groups), link = groups_of(fitted, it), it.link
        ends = np.concatenate([end for group in groups for end in _ends(group)])
        z = np.linspace(ends.min(), ends.max(), _POINTS)
        log = _spans_magnitudes(link, link.to_units(z))
        slope = 1 if log else link.slope(z)
        curves = [np.quantile(group.density(z) / slope, [0.17, 0.5, 0.83], axis=0) for group in groups]
        # An sd that may be near 0 gives the band a spike.
        top = min(max(x[2].max() for x in curves), 2 * max(x[1].max() for x in curves))
        for at, (group, (low, middle, high)) in enumerate(zip(groups, curves, strict=True)):
            colour, x = colours.of(grouping, at), link.to_units(z)
            axes.fill_between(x, low, high, color=colour, alpha=0.25 / len(groups) ** 0.5, lw=0)
            axes.plot(x, middle, color=colour)
            y = -top * 0.11 * (at + rng.uniform(0.45, 1.15, len(group.medians)))
            axes.plot(link.to_units(group.medians), y, color=colour, **_dots(len(y)))
        axes.set(xscale="log" if log else "linear", xlabel=wrapped(it.entry), yticks=[])
        axes.set_ylim(-top * 0.11 * (len(groups) + 0.6), 1.03 * top)
        axes.spines["left"].set_visible(False)
    colours.explain(figure)


def _ends(group: Group) -> Iterator[Array]:
    means, sds = np.median(group.means, axis=0), np.median(group.sds, axis=0)
    yield from (means - 2.7 * sds, means + 2.7 * sds, group.medians)


# People one by one


def _colour_of_each(fitted: Fitted, coordinate: Coordinate, colours: _Colours) -> Array:
    grouping, of_person = fitted.grouping([coordinate], within=False), np.zeros(fitted.layout.people, int)
    of_person[fitted.design.person_of_cell] = grouping.of_cell
    return np.array([colours.of(grouping, at) for at in range(len(grouping.labels))])[of_person]


def _title(coordinate: Coordinate, scale: str) -> str:
    return wrapped(coordinate.title + f" ({scale})" * (scale != NATURAL), 28)


def _scatter(axes: Axes, x: Array, y: Array, colours: Array) -> None:
    """Shuffled, so that no group hides another only by being drawn last."""
    style, order = _dots(len(x)), np.random.default_rng(0).permutation(len(x))
    more = {"alpha": style["alpha"], "rasterized": style["rasterized"], "lw": 0, "zorder": 3}
    axes.scatter(x[order], y[order], style["ms"] ** 2, colours[order].tolist(), **more)


def individuals_plot(fitted: Fitted, parameters: str | Sequence[str]) -> Plot | None:
    if not (shown := fitted.chosen(parameters)):
        return None
    caption = "Each person's posterior median and 95% highest-density interval, in order of the median."
    return Plot(caption, partial(_draw_individuals, fitted, shown))


def _draw_individuals(fitted: Fitted, shown: list[Coordinate], figure: Figure) -> None:
    count, colours = fitted.layout.people, _Colours()
    named, ranks = count <= _MOST_NAMED, np.arange(count)
    grid = _grid(figure, len(shown), 0.6 + 0.14 * count if named else 2.1)
    for axes, it in zip(grid, shown, strict=True):
        own = fitted.individuals(it)
        order = np.argsort(own["median"], kind="stable")[::-1]
        median, low, high = (own[key][order] for key in ("median", "hdi_low", "hdi_high"))
        each, many = _colour_of_each(fitted, it, colours)[order], count > _MOST_AS_VECTORS
        width = np.clip(60 / count, 0.2, 1.2)
        axes.hlines(ranks, low, high, each.tolist(), lw=width, alpha=0.15 if many else 0.55, rasterized=many)
        _scatter(axes, median, ranks, each)
        if it.within:
            axes.axvline(0, color="0.6", lw=0.7, zorder=0)
        if _spans_magnitudes(it.link, np.append(median, high)):
            axes.set_xscale("log")
        axes.set(xlabel=_title(it, own["scale"][0]), yticks=[], ylim=(1.02 * count, -0.03 * count))
        if named:
            name_rows(axes, [short(fitted.design.people[at], 12) for at in order])
        elif axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel(f"{short(fitted.over, 16)}, by rank")
    colours.explain(figure)


def shrinkage_plot(fitted: Fitted, parameters: str | Sequence[str]) -> Plot | None:
    shown = [it for it in fitted.chosen(parameters) if np.isfinite(fitted.individuals(it)["lone"]).any()]
    if not shown:
        return None
    caption = (
        "Each person's posterior median in the population, against that from their data alone under the "
        "model's own priors. On the diagonal the two agree. The flatter the dots lie, the more people's "
        "estimates rest on the others'."
    )
    caption += " Bars are 95% highest-density intervals." * (fitted.layout.people <= _MOST_WITH_BARS)
    return Plot(caption, partial(_draw_shrinkage, fitted, shown))


def _draw_shrinkage(fitted: Fitted, shown: list[Coordinate], figure: Figure) -> None:
    colours = _Colours()
    for axes, it in zip(_grid(figure, len(shown), 2.1), shown, strict=True):
        own, each = fitted.individuals(it), _colour_of_each(fitted, it, colours)
        lone, median = own["lone"], own["median"]
        if len(lone) <= _MOST_WITH_BARS:
            axes.vlines(lone, own["hdi_low"], own["hdi_high"], each.tolist(), lw=0.6, alpha=0.3)
        _scatter(axes, lone, median, each)
        if _spans_magnitudes(it.link, np.append(lone, median)):
            axes.set(xscale="log", yscale="log")
        span = np.sort([*axes.get_xlim(), *axes.get_ylim()])[[0, -1]]
        axes.plot(span, span, color="0.6", lw=0.7, zorder=0)
        axes.set(xlim=span, ylim=span, title=_title(it, own["scale"][0]), xlabel="fitted alone")
        if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel("in the population")
    colours.explain(figure)
