"""Figures of how sampling went: the chains' traces, or the history that a sampler kept."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from anysampler.core.arrays import Array, spaced
from anysampler.core.outputs import Plot
from anysampler.core.plotting import panels, short
from anysampler.fitting.fit import Fit
from anysampler.report.choices import noting, omitted, picked
from anysampler.report.marks import legend, lines
from anysampler.report.quantities import Quantity, Series, scaled

_MOST_TRACES, _MOST_STEPS, _MOST_CHAINS, _MOST_LINES, _MOST_PANELS = 5, 500, 8, 30, 6
_AXES = {"beta": "power of the likelihood"}
_CAPTIONS = {
    "tolerance": "The tolerance as simulations were spent. If it is still falling at the end, more "
    "simulations would sharpen the result.",
    "efficiency": "The effective share of the sampler's draws of the population, in each round over people.",
    "beta": "The power of the likelihood at each stage from the prior (0) to the posterior (1).",
}


def trace_plot(fit: Fit, parameters: str | Sequence[str] = ()) -> Plot | None:
    if fit.chains < 2 or not fit.free:
        return None
    free = [Quantity(name, it, at) for name in fit.free for at, it in enumerate(fit.entries[name] or [None])]
    # The summary starts with the free values, in this order.
    worst = np.argsort(-fit.summary["rhat"][: len(free)], kind="stable")[:_MOST_TRACES]
    shown = picked([fit], parameters) or [scaled(free[at], [fit]) for at in np.sort(worst)]
    traces = {it.label: it.of(fit) for it in shown}
    if "log_density" in fit.scores:
        traces["log density"] = fit.scores["log_density"]
    caption = "The draws in order, with a colour for each chain. Chains that agree overlap, with no drift."
    if len(free) > _MOST_TRACES and not parameters:
        caption += f" Of {len(free):,} free values, it shows the {_MOST_TRACES} with the highest R-hat."
    plot = Plot(caption, partial(_draw_traces, traces, fit.chains))
    return plot if parameters else noting(plot, omitted([fit], shown))


def _draw_traces(traces: dict[str, Array], chains: int, figure: Figure) -> None:
    rows = panels(figure, len(traces), 1, 1.0, sharex=True)
    figure.set_figwidth(6.5)
    for axes, (label, values) in zip(rows, traces.items(), strict=True):
        by_chain = values.reshape(chains, -1)
        steps = spaced(by_chain.shape[1], _MOST_STEPS)
        axes.plot(steps + 1, by_chain[:_MOST_CHAINS, steps].T, lw=0.5, alpha=0.75)
        axes.set_title(short(label, 60), loc="left", pad=2)
        axes.margins(x=0)
    rows[-1].set_xlabel("draw")


def history_plot(series: Sequence[Series], key: str = "") -> Plot | None:
    """Each column of the history against the first."""
    columns = (list(fit.history) for it in series for fit in it.fits)
    pairs = list(dict.fromkeys((names[0], name) for names in columns for name in names[1:]))[:_MOST_PANELS]
    pairs = [pair for pair in pairs if any(len(path) > 1 for it in series for path in _paths(it, *pair))]
    if not pairs:
        return None
    caption = " ".join(_CAPTIONS.get(y, f"The sampler's {y} against {x}.") for x, y in pairs)
    if any(len(it.fits) > _MOST_LINES for it in series):
        caption += f" It shows up to {_MOST_LINES} fits of each variant."
    return Plot(caption, partial(_draw_histories, series, pairs, key))


def _paths(series: Series, x: str, y: str) -> list[Array]:
    chosen = (series.fits[at].history for at in spaced(len(series.fits), _MOST_LINES))
    paths = [np.column_stack([it[x], it[y]]) for it in chosen if x in it and y in it]
    return [path[np.isfinite(path).all(axis=1)] for path in paths]


def _draw_histories(series: Sequence[Series], pairs: list[tuple[str, str]], key: str, figure: Figure) -> None:
    for axes, (x, y) in zip(panels(figure, len(pairs), 2, 2.2), pairs, strict=True):
        drawn = [(it, _paths(it, x, y)) for it in series]
        points = np.concatenate([path for _, paths in drawn for path in paths])
        for it, paths in drawn:
            if len(paths) == 1:
                axes.plot(*paths[0].T, color=it.colour, marker="o" if len(paths[0]) <= 40 else "", ms=3)
            else:
                axes.add_collection(LineCollection(paths, colors=it.colour, lw=0.6, alpha=0.45))
        if (points[:, 1] > 0).all() and points[:, 1].max() > 30 * points[:, 1].min():
            axes.set_yscale("log")
            axes.minorticks_off()
        axes.autoscale_view()
        axes.locator_params(axis="x", nbins=5, integer=True, steps=[1, 2, 5, 10])
        axes.set(xlabel=short(x), ylabel=_AXES.get(y, short(y)))
    if len(series) > 1:
        figure.set_figwidth(max(figure.get_figwidth(), 5))
        legend(figure, lines([it for it in series if it.fits[0].history]), key)
