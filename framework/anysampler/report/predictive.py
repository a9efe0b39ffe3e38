"""The data beside what the fitted model predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from anysampler.core.arrays import Array, Params, Rng, join, spaced
from anysampler.core.calls import guarded
from anysampler.core.outputs import Plot
from anysampler.core.plotting import panels, short
from anysampler.core.table import Table
from anysampler.fitting.fit import Fit
from anysampler.report.marks import legend
from anysampler.report.quantities import Series, finite
from anysampler.results.fit_set import FitSet
from anysampler.results.predict import predictions

_MOST_FITS, _MOST_ROWS, _MOST_PANELS, _MOST_VALUES = 24, 6000, 12, 2_000_000
_MOST_SINGLY, _BINS = 100, 20
_ENDS = (0.025, 0.17, 0.5, 0.83, 0.975)


@dataclass(frozen=True)
class _Replicas:
    """One response: ``(rows,)`` as observed, and ``(draws, rows)`` as predicted."""

    observed: Array
    predicted: Array


def predictive_plot(results: FitSet, series: Sequence[Series], key: str) -> Plot | None:
    series = [it for it in series if _responses(results, it.fits[0])]
    if not series:
        return None
    caption = (
        "The data against the posterior predictions, with their central 66% and 95% intervals. Rows are in "
        "order of their predictions; where they are many or take only two values, each mark is the mean of a "
        "bin of rows. Data that often fall outside the intervals show a trend or noise that the model lacks."
    )
    if all(len(it.fits) == 1 and Table(it.fits[0].table).rows == 1 for it in series):
        caption = "The observed value against its posterior predictions."
    sizes = [(len(it.fits), sum(Table(fit.table).rows for fit in _some(it))) for it in series]
    if any(fits > _MOST_FITS or rows > _MOST_ROWS for fits, rows in sizes):
        caption += f" A panel uses an even sample of up to {_MOST_FITS} fits and {_MOST_ROWS:,} rows."
    if (count := sum(len(_responses(results, it.fits[0])) for it in series)) > _MOST_PANELS:
        caption += f" It shows the first {_MOST_PANELS} of {count:,} panels."
    return Plot(caption, partial(_draw, results, series, key))


def _responses(results: FitSet, fit: Fit) -> list[str]:
    """Those that the model can predict and that the data hold."""
    model = results.models.of(fit)
    if not (model.defines("simulate") or model.defines("predict")):
        return []
    present = [name for name in model.responses() if name in fit.table]
    return [name for name in present if np.isfinite(fit.table[name].astype(float)).any()]


def _some(series: Series) -> list[Fit]:
    return [series.fits[at] for at in spaced(len(series.fits), _MOST_FITS)]


def _replicas(results: FitSet, series: Series, rng: Rng) -> dict[str, _Replicas]:
    fits = _some(series)
    # A slow simulator is given few evaluations, and its report must not cost more than its fit did.
    draws = int(np.clip((fits[0].evaluations or 10**6) // 20, 100, 1000))
    draws = min(draws, max(_MOST_VALUES // sum(Table(fit.table).rows for fit in fits), 200))
    found: dict[str, list[_Replicas]] = {}
    for fit in fits:
        for name, it in _replicate(results, fit, draws, _MOST_ROWS // len(fits), rng).items():
            found.setdefault(name, []).append(it)
    return {
        name: _Replicas(np.hstack([it.observed for it in parts]), np.hstack([it.predicted for it in parts]))
        for name, parts in found.items()
    }


def _replicate(results: FitSet, fit: Fit, draws: int, most_rows: int, rng: Rng) -> dict[str, _Replicas]:
    fitted, table = results.posterior(fit), Table(fit.table)
    data = guarded(fitted.model.prepare_prediction, table, fitted.data)
    observed = {name: table[name].astype(float) for name in _responses(results, fit)}
    answered = {name: np.flatnonzero(np.isfinite(y)) for name, y in observed.items()}
    # Even spacing could fall in step with a repeating design.
    kept = {name: rng.permutation(rows)[:most_rows] for name, rows in answered.items()}
    chosen, parts = rng.permutation(np.resize(spaced(fit.count, draws), draws)), list[Params]()
    for piece in np.array_split(chosen, min(draws, -(-draws * table.rows // _MOST_VALUES))):
        y = predictions(fit, fitted, data, table.rows, piece, rng)
        parts.append({name: y[name][:, rows] for name, rows in kept.items()})
    return {name: _Replicas(observed[name][kept[name]], y) for name, y in join(parts).items()}


def _draw(results: FitSet, series: Sequence[Series], key: str, figure: Figure) -> None:
    rng = np.random.default_rng(results.manifest["seed"])
    shown = [(it, name, y) for it in series for name, y in _replicas(results, it, rng).items()][:_MOST_PANELS]
    if len(shown) == 1 and len(np.unique(shown[0][2].observed)) >= 8:
        (_, name, y), (left, right) = shown[0], panels(figure, 2, height=2.3, width_ratios=[3, 2])
        _draw_rows(left, name, y)
        _draw_distribution(right, name, y)
    else:
        one_response = len({name for _, name, _ in shown}) == 1 and all(
            len(y.observed) > 1 for *_, y in shown
        )
        grid = panels(figure, len(shown), height=2.2 if len(shown) < 4 else 1.6, sharey=one_response)
        for axes, (it, name, y) in zip(grid, shown, strict=True):
            (_draw_rows if len(y.observed) > 1 else _draw_value)(axes, name, y)
            if len(series) > 1:
                axes.set_title(short(it.label if "," in key else f"{key} = {it.label}", 28))
            if one_response and not axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
                axes.set_ylabel("")
    observed = Line2D([], [], color="k", marker="o", ls="", ms=3)
    legend(figure, {"observed": observed, "predicted": Line2D([], [], color="C0", lw=3, alpha=0.6)})


def _draw_value(axes: Axes, name: str, y: _Replicas) -> None:
    axes.hist(finite(y.predicted[:, 0]), 25, color="C0", alpha=0.6, histtype="stepfilled")
    axes.plot(y.observed, [0], "o", color="k", ms=5, clip_on=False, zorder=3)
    axes.set(xlabel=short(name), yticks=[])
    axes.spines["left"].set_visible(False)


def _draw_rows(axes: Axes, name: str, y: _Replicas) -> None:
    # Ranking by the draws that also make the intervals would turn their noise into a trend.
    ranking, predicted = np.array_split(y.predicted, [len(y.predicted) // 3])
    middle = np.clip(ranking, *np.quantile(ranking, [0.02, 0.98], axis=0))
    order = np.argsort(middle.mean(axis=0), kind="stable")
    observed, predicted, rows = y.observed[order], predicted[:, order], len(order)
    binned = rows > _MOST_SINGLY or (rows >= _BINS and len(np.unique(observed)) <= 2)
    if binned:
        bins = np.array_split(np.arange(rows), min(_BINS, rows // 10))
        observed = np.array([observed[it].mean() for it in bins])
        predicted = np.column_stack([predicted[:, it].mean(axis=1) for it in bins])
    place, ends = np.arange(len(observed)) + 1, _quantiles(predicted)
    width = float(np.clip(130 / len(place), 1.5, 4))
    axes.vlines(place, ends[0], ends[4], "C0", lw=width / 3, alpha=0.6)
    axes.vlines(place, ends[1], ends[3], "C0", lw=width, alpha=0.6)
    axes.plot(place, ends[2], "_", color="C0", ms=width + 2)
    axes.plot(place, observed, "o", color="k", ms=min(3, width + 0.5))
    axes.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=5, steps=[1, 2, 5, 10])
    axes.set_xlabel("bin of rows" if binned else "row, by prediction")
    axes.set_ylabel(f"mean {short(name)}" if binned else short(name))


def _draw_distribution(axes: Axes, name: str, y: _Replicas) -> None:
    ranks = spaced(len(y.observed), 200)
    share = (ranks + 0.5) / len(y.observed)
    ends = _quantiles(np.sort(y.predicted, axis=1)[:, ranks])
    for low, high in ((0, 4), (1, 3)):
        axes.fill_betweenx(share, ends[low], ends[high], color="C0", alpha=0.25, lw=0)
    axes.plot(
        np.sort(y.observed)[ranks], share, "o" if len(ranks) <= _MOST_SINGLY else "-", color="k", ms=2.5
    )
    axes.set(xlabel=short(name), ylabel="cumulative share of rows", ylim=(0, 1))


def _quantiles(draws: Array) -> Array:
    """Of the draws that are finite; blank where none is."""
    usable = np.isfinite(draws)
    draws = np.where(usable.any(axis=0), np.where(usable, draws, np.nan), 0)
    return np.where(usable.any(axis=0), np.nanquantile(draws, _ENDS, axis=0), np.nan)
