"""Figures of the posterior: the corner plot, and each parameter against its prior."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from anysampler.core.arrays import Array, spaced
from anysampler.core.outputs import Plot
from anysampler.core.plotting import panels, short
from anysampler.report.marks import GREY, density, legend, lines, wrapped
from anysampler.report.quantities import FEWEST_DRAWS, Quantity, Series, finite, is_whole, quantities

_MOST_IN_CORNER, _CORNER_OF_MANY, _MOST_PANELS = 6, 4, 8
_MOST_BARS, _FEWEST_FOR_CONTOURS = 40, 400


def corner_plot(series: Sequence[Series], key: str = "") -> Plot | None:
    """`key` names the labels that tell the series apart."""
    fits = [fit for it in series for fit in it.fits]
    shown = [
        quantity
        for quantity in quantities(fits)
        if all(len(quantity.of(fit)) for fit in fits) and _varies(series, quantity)
    ]
    if len(shown) > _MOST_IN_CORNER:
        shown = shown[: int(np.clip(sum(it.entry is None for it in shown), _CORNER_OF_MANY, _MOST_IN_CORNER))]
    if not shown:
        return None
    caption = "The posterior of each parameter" + " and of each pair" * (len(shown) > 1)
    if len(shown) > 1 and not _sparse(series):
        held = "contour holds 80%" if len(series) > 1 else "contours hold 50%, 80% and 95%"
        caption += f". The {held} of the draws, after smoothing"
    return Plot(f"{caption}.{_left_out(series, shown)}", partial(_draw_corner, series, shown, key))


def _sparse(series: Sequence[Series]) -> bool:
    """Whether some series has too few draws for contours."""
    return min(sum(fit.count for fit in it.fits) for it in series) < _FEWEST_FOR_CONTOURS


def _varies(series: Sequence[Series], quantity: Quantity) -> bool:
    x = finite(np.concatenate([it.pooled(quantity) for it in series]))
    return len(x) >= FEWEST_DRAWS and np.ptp(x) > 1e-12 * np.abs(x).max()


def _left_out(series: Sequence[Series], shown: Sequence[Quantity]) -> str:
    total = max(sum(it.fits[0].draws[name].shape[1] for name in it.fits[0].free) for it in series)
    return f" It shows {len(shown)} of {total:,} free values." if total > len(shown) else ""


def _draw_corner(series: Sequence[Series], shown: Sequence[Quantity], key: str, figure: Figure) -> None:
    from corner import corner

    size, alone, sparse = len(shown), len(series) == 1, _sparse(series)
    samples = [np.column_stack([it.pooled(quantity) for quantity in shown]) for it in series]
    samples = [x[np.isfinite(x).all(axis=1)] for x in samples]
    if sparse:
        samples = [x[spaced(len(x), _FEWEST_FOR_CONTOURS)] for x in samples]
    ranges, bins = zip(*(_binning([x[:, at] for x in samples]) for at in range(size)), strict=True)
    side = max(1.35 * size + 0.7, 4.2)
    figure.set_size_inches(side, side if size > 1 else 2.6)
    # The corner library places its panels by hand, which a layout engine forbids.
    figure.set_layout_engine(None)
    for it, x in zip(series, samples, strict=True):
        corner(
            x,
            fig=figure,
            range=ranges,
            bins=bins,
            color=it.colour,
            smooth=1.0,
            levels=(0.5, 0.8, 0.95) if alone else (0.8,),
            plot_datapoints=alone or sparse,
            plot_contours=not sparse,
            plot_density=False,
            fill_contours=alone and not sparse,
            no_fill_contours=sparse or not alone,
            max_n_ticks=4,
            quiet=True,
            data_kwargs={"alpha": 0.6, "ms": 2.5} if sparse else {"alpha": 0.35, "ms": 1.5},
            contour_kwargs={"linewidths": 0.6 if alone else 1.1},
            hist_kwargs={"density": True}
            | ({"histtype": "stepfilled", "alpha": 0.6} if alone else {"lw": 1.1}),
        )
    figure.set_layout_engine("constrained")
    for (row, column), axes in np.ndenumerate(np.array(figure.axes).reshape(size, size)):
        if column > row:
            axes.remove()
            continue
        if row == size - 1:
            axes.set_xlabel(wrapped(shown[column].label, 18))
        if row == column:
            axes.spines["left"].set_visible(False)
            axes.set_ylim(0, 1.05 * axes.dataLim.y1)
        elif column == 0:
            axes.set_ylabel(wrapped(shown[row].label, 18))
        axes.tick_params(labelrotation=0)
    figure.align_labels()
    if not alone:
        legend(figure, lines(series), key)


def _binning(samples: Sequence[Array]) -> tuple[tuple[float, float], int]:
    """A range that shows every sample, and their bins: one for each value of a whole number."""
    x = np.concatenate(samples)
    if is_whole(x) and np.ptp(x) < _MOST_BARS:
        return (x.min() - 0.5, x.max() + 0.5), int(np.ptp(x)) + 1
    ends = np.array([_extent(it, 0.01, 0.3) for it in samples])
    ends = ends if np.ptp(ends) > 0 else x
    # Contours are smoothed over a bin, so wide bins would inflate them.
    fewest = min(map(len, samples))
    bins = np.clip(0.75 * fewest**0.5, 14 if fewest < _FEWEST_FOR_CONTOURS else 24, 40)
    return (ends.min(), ends.max()), int(bins)


def _extent(x: Array, tail: float, reach: float) -> tuple[float, float]:
    """The range of the draws, but no further than `reach` times the width of their middle."""
    low, high = np.quantile(x, [tail, 1 - tail])
    return max(x.min(), low - reach * (high - low)), min(x.max(), high + reach * (high - low))


def prior_and_posterior(series: Sequence[Series], key: str = "") -> Plot | None:
    fits = [fit for it in series for fit in it.fits]
    shown = [it for it in quantities(fits) if any(len(it.of(fit, prior=True)) for fit in fits)][:_MOST_PANELS]
    if not shown:
        return None
    caption = (
        "Each parameter's prior and posterior, both smoothed from draws and scaled to one height. "
        "Where the two are alike, the data say little about that parameter."
    )
    return Plot(caption + _left_out(series, shown), partial(_draw_priors, series, shown, key))


def _draw_priors(series: Sequence[Series], shown: Sequence[Quantity], key: str, figure: Figure) -> None:
    handles: dict[str, Artist] = {}
    for axes, quantity in zip(panels(figure, len(shown), 4, 1.5), shown, strict=True):
        having = [it for it in series if len(finite(it.pooled(quantity)))]
        priors = [(it, finite(it.pooled(quantity, prior=True))) for it in having]
        priors = [(it, x) for it, x in priors if len(x)]
        posteriors = [(it, finite(it.pooled(quantity))) for it in having]
        ends = [_extent(x, 0.1, 0.8) for _, x in priors] + [_extent(x, 0.01, 0.3) for _, x in posteriors]
        span = np.min(ends), np.max(ends)
        whole = all(is_whole(x) for _, x in priors) and span[1] - span[0] < _MOST_BARS
        if len({it.fits[0].priors[quantity.name] for it, _ in priors}) == 1:
            curve = _curve(np.concatenate([x for _, x in priors]), span, whole)
            axes.fill_between(*curve, color="0.87", lw=0)
            handles["prior"] = Patch(color="0.87")
        else:
            for it, x in priors:
                axes.plot(*_curve(x, span, whole), color=it.colour, ls=":", lw=1)
            handles["own prior"] = axes.plot([], [], color=GREY, ls=":")[0]
        for it, x in posteriors:
            axes.plot(*_curve(x, span, whole), color=it.colour)
        _tidy(axes, quantity, whole)
    named = lines(series)
    legend(figure, (named if len(series) > 1 else {"posterior": named[series[0].label]}) | handles, key)


def _curve(x: Array, span: tuple[float, float], whole: bool) -> tuple[Array, Array]:
    if not whole:
        return density(x, *span)
    counts, edges = np.histogram(x, np.arange(np.floor(span[0]) - 0.5, span[1] + 1))
    return edges.repeat(2), np.pad(counts.repeat(2), 1) / counts.max()


def _tidy(axes: Axes, quantity: Quantity, whole: bool) -> None:
    axes.set(xlabel=short(quantity.label, 24), yticks=[], ylim=(0, 1.05))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=whole, steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)
