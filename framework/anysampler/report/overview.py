"""Figures of a study as a whole."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from anysampler.core.outputs import Plot
from anysampler.core.plotting import WIDTH, panels, short
from anysampler.fitting.fit import Fit
from anysampler.report.choices import noting, omitted, picked
from anysampler.report.marks import name_rows, wrapped
from anysampler.report.quantities import Quantity, Series, finite, gathered, heading, quantities, varying
from anysampler.results.fit_set import FitSet

_MOST_ROWS, _MOST_COLUMNS, _MOST_PANELS, _MOST_DOTS = 30, 4, 12, 1000


def estimates_plot(results: FitSet, fits: Sequence[Fit], parameters: str | Sequence[str]) -> Plot | None:
    every = picked(fits, parameters) or quantities(fits, derived=True)
    if not every:
        return None
    sweep, keep = results.manifest["sweep"], results.manifest["keep"]
    if len(fits) <= _MOST_ROWS or not results.manifest["by"]:
        names = varying(fits, results.label_names) or results.label_names
        caption = "Each fit's posterior median, with its central 95% interval"
        caption = caption if any(fit.count > 1 for fit in fits) else "Each fit's point estimate"
    else:
        names = [*sweep, *keep] if len(gathered(fits, [*sweep, *keep])) <= _MOST_ROWS else sweep
        caption = "Each fit's posterior median as a dot, under the median and quartiles of those dots"
    rows = gathered(fits, names)
    if len(rows) > _MOST_ROWS:
        caption += f", for the first {_MOST_ROWS} of {len(rows):,} variants"
    most = int(np.clip(sum(it.entry is None for it in every), _MOST_COLUMNS, _MOST_PANELS))
    shown = every if parameters else every[:most]
    plot = Plot(f"{caption}.", partial(_draw_estimates, rows[:_MOST_ROWS], shown, names))
    return plot if parameters else noting(plot, omitted(fits, shown))


def _draw_estimates(rows: list[Series], shown: list[Quantity], names: list[str], figure: Figure) -> None:
    pitch = 0.2 if all(len(it.fits) == 1 for it in rows) else 0.28
    height, width = max(1.2, 0.4 + pitch * len(rows)), min(WIDTH, 2.2 + 2.2 * len(shown))
    for axes, quantity in zip(panels(figure, len(shown), _MOST_COLUMNS, height, width), shown, strict=True):
        for at, series in enumerate(rows):
            _draw_row(axes, at, quantity, [fit for fit in series.fits if quantity.is_in(fit)])
        axes.set(xlabel=wrapped(quantity.label, 20), yticks=[], ylim=(len(rows) - 0.4, -0.6))
        axes.locator_params(axis="x", nbins=4)
        if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            name_rows(axes, [it.label for it in rows])
            axes.set_ylabel(short(heading(names), 40))


def _draw_row(axes: Axes, at: int, quantity: Quantity, fits: list[Fit]) -> None:
    every = np.array([quantity.median(fit) for fit in fits])
    if len(medians := finite(every)) > 1:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(medians))
        axes.plot(
            medians,
            at + jitter,
            "o",
            color="C0",
            ms=2.5,
            mew=0,
            alpha=0.5,
            rasterized=len(medians) > _MOST_DOTS,
        )
        (low, middle, high), colour = np.quantile(medians, [0.25, 0.5, 0.75]), "k"
    elif len(medians):
        draws = finite(quantity.of(fits[np.isfinite(every).argmax()]))
        (low, middle, high), colour = np.quantile(draws, [0.025, 0.5, 0.975]), "C0"
    else:
        return
    axes.plot([low, middle, high], [at] * 3, "o-", markevery=[1], color=colour)
