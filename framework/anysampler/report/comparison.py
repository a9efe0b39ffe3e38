"""The comparison of a sweep: its tables, how often each variant is best, and by what margin in each group."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator
from pandas import DataFrame

from anysampler.core.arrays import Array
from anysampler.core.outputs import Plot
from anysampler.core.plotting import WIDTH, panels, short
from anysampler.fitting.fit import IN_SAMPLE
from anysampler.report.listings import Listing, listing
from anysampler.report.marks import name_rows
from anysampler.results.compare import WEAK, contests, families, variant_name
from anysampler.results.conclusions import conclusions, ranking
from anysampler.results.fit_set import FitSet
from anysampler.results.formatting import for_reading

_MOST_LISTED, _MOST_BARS, _FEWEST_COUNTED = 10, 30, 5
_FEWEST_MARGINS, _MOST_PANELS, _MOST_NAMED, _MOST_ERROR_BARS = 3, 4, 40, 300
_MEASURES = {"log_evidence": "log evidence", "elpd_loo": "LOO elpd", IN_SAMPLE: "in-sample RMSE"}


def comparisons(results: FitSet) -> Iterator[Listing]:
    if not results.manifest["sweep"]:
        return
    said = " ".join(conclusions(results))
    if len(results.fits) > _MOST_LISTED and results.manifest["by"]:
        caption = f"{said} The table counts the groups that each variant fits best, ties included."
        yield listing(caption, results.text_table("comparison_counts"), "comparison")
    else:
        key = "score_diff is how far a variant is behind the leader, and score_diff_se its standard error."
        yield listing(f"{said} {key}", ranking(results), "comparison")
    if "model_selection" in results.table_names():
        caption = (
            "How common each variant is among the groups in which all its rivals have a log evidence. "
            "Exceedance is the chance that it is the commonest; the protected form allows for all being "
            "equally common."
        )
        yield listing(caption, for_reading(results, "model_selection"), "model_selection")


def comparison_plots(results: FitSet) -> dict[str, Plot]:
    if not results.manifest["sweep"]:
        return {}
    found = {"margins": _margins_plot(results), "comparison": _counts_plot(results)}
    return {name: plot for name, plot in found.items() if plot}


@dataclass(frozen=True)
class _Margins:
    """How far one variant leads another in each group, in rising order."""

    names: tuple[str, str]
    colours: tuple[str, str]
    metric: str
    groups: list[str]
    leads: Array
    errors: Array
    weak: Array


def _margins(results: FitSet) -> Iterator[_Margins]:
    """In each family of rivals, the one with the best total against each of the others."""
    sweep, by = results.manifest["sweep"], results.manifest["by"]
    decided = [it for it in contests(results.fits, by) if not it.obstacle]
    contest_of = {id(fit): it for it in decided for fit in it.fits}
    colours = {it: f"C{at}" for at, it in enumerate(dict.fromkeys(fit.variant for fit in results.fits))}
    for groups in (it for it in families(it.fits for it in decided) if len(it) >= _FEWEST_MARGINS):
        own = [contest_of[id(group[0])] for group in groups]
        totals = np.sum(
            [[it.lead(fit, group[0])[0] for fit in group] for it, group in zip(own, groups, strict=True)], 0
        )
        first, *others = np.argsort(-totals, kind="stable").tolist()
        for other in others:
            gaps = np.array(
                [it.lead(group[first], group[other]) for it, group in zip(own, groups, strict=True)]
            )
            order, one, two = np.argsort(gaps[:, 0]), groups[0][first], groups[0][other]
            leads, errors, ties = gaps[order].T
            yield _Margins(
                (variant_name(one, sweep), variant_name(two, sweep)),
                (colours[one.variant], colours[two.variant]),
                own[0].metric,
                [", ".join(groups[at][0].labels[name] for name in by) for at in order],
                leads,
                errors,
                np.abs(leads) <= np.maximum(ties, WEAK * (own[0].metric != IN_SAMPLE)),
            )


def _margins_plot(results: FitSet) -> Plot | None:
    if not (found := list(_margins(results))):
        return None
    shown = found[:_MOST_PANELS]
    in_nats = [it for it in shown if it.metric != IN_SAMPLE]
    # A linear axis would then hide which margins are weak.
    wide = any(np.abs(it.leads).max() > 30 * WEAK for it in in_nats)
    caption = (
        "Each ranked group's margin, of the variant with the best total over a rival. Grey bars are ties"
    )
    caption += ", or lie in the band of margins under 1 nat." if in_nats else "."
    caption += " Beyond the band, the axis is logarithmic." * wide
    caption += " Lines span 2 standard errors either side." * any(map(_has_error_bars, shown))
    caption += f" It shows {_MOST_PANELS} of {len(found):,} pairs." * (len(found) > _MOST_PANELS)
    return Plot(caption, partial(_draw_margins, shown, ", ".join(results.manifest["by"]), wide))


def _has_error_bars(margins: _Margins) -> bool:
    """Not where they would be specks, or a blur."""
    visible = margins.errors.max() > 0.02 * np.median(np.abs(margins.leads))
    return bool(visible) and len(margins.leads) <= _MOST_ERROR_BARS


def _draw_margins(shown: list[_Margins], by: str, wide: bool, figure: Figure) -> None:
    width = float(np.clip(3.5 + 0.1 * max(len(it.leads) for it in shown), 5.5, WIDTH))
    for axes, margins in zip(panels(figure, len(shown), 1, 2.4, width), shown, strict=True):
        if wide and margins.metric != IN_SAMPLE:
            _compress(axes, float(np.abs(margins.leads).max()))
        else:
            axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        _draw_bars(axes, margins)
        _explain(axes, margins)
        axes.set_xlabel(f"{short(by)}, in order of margin")
    figure.align_ylabels()


def _compress(axes: Axes, widest: float) -> None:
    axes.set_yscale("symlog", linthresh=WEAK, linscale=0.4)
    ticks = np.outer(10.0 ** np.arange(np.log10(widest + 1) + 1), [1, 3] if widest < 300 else [1]).ravel()
    axes.yaxis.set_major_locator(FixedLocator([*-ticks, 0, *ticks]))
    axes.yaxis.set_major_formatter(lambda y, _: f"{y:g}".replace("-", "\N{MINUS SIGN}"))


def _draw_bars(axes: Axes, margins: _Margins) -> None:
    leads, at = margins.leads, np.arange(len(margins.leads))
    first, second = margins.names
    if margins.metric != IN_SAMPLE:
        axes.axhspan(-WEAK, WEAK, color="0.93", lw=0, zorder=0)
    kinds = [
        (f"favours {short(first)}", ~margins.weak & (leads > 0), margins.colours[0]),
        ("too close to call", margins.weak, "0.6"),
        (f"favours {short(second)}", ~margins.weak & (leads < 0), margins.colours[1]),
    ]
    # One outline for each kind, however many groups there are.
    half = 0.4 if len(at) <= _MOST_ERROR_BARS else 0.5
    edges = np.column_stack([at - half, at + half]).ravel()
    for name, chosen, colour in kinds:
        heights = np.column_stack([np.where(chosen, leads, 0), np.zeros(len(at))]).ravel()[:-1]
        axes.stairs(heights, edges, fill=True, color=colour, lw=0, label=f"{name} ({chosen.sum():,})")
    if _has_error_bars(margins):
        axes.vlines(at, leads - 2 * margins.errors, leads + 2 * margins.errors, color="0.15", lw=0.6)
    axes.axhline(0, color="0.25", lw=0.7)


def _explain(axes: Axes, margins: _Margins) -> None:
    count, (first, second) = len(margins.leads), (short(it, 22) for it in margins.names)
    # A lower error is the better one.
    ahead, behind = (second, first) if margins.metric == IN_SAMPLE else (first, second)
    difference = f"{ahead} \N{MINUS SIGN} {behind}" if len(first + second) < 28 else "margin"
    axes.set(xlim=(-0.8, count - 0.2), ylabel=f"{_MEASURES[margins.metric]}:\n{difference}")
    named = [short(it, 14) for it in margins.groups] * (count <= _MOST_NAMED)
    upright = count * max(map(len, named), default=0) > 70
    axes.set_xticks(range(len(named)), named, rotation=90 * upright, size=7)
    axes.tick_params(axis="x", length=0)
    columns = 3 if len("".join(margins.names)) < 28 else 1
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0, handlelength=1)


def _counts_plot(results: FitSet) -> Plot | None:
    counts = results.text_table("comparison_counts")
    counts = counts[counts.iloc[:, -1] > 0]
    if not 0 < len(counts) <= _MOST_BARS or counts.iloc[:, -1].max() < _FEWEST_COUNTED:
        return None
    caption = (
        "The share of groups that each variant fits best, among the variants that it is ranked against. "
        "Tied variants all count as best."
    )
    # Rivals mostly differ in the first key of the sweep, so its values go side by side.
    if others := [counts[name] for name in counts.columns[1:-2]]:
        counts = counts.iloc[
            np.argsort(counts.groupby(others, sort=False).ngroup().to_numpy(), kind="stable")
        ]
    return Plot(caption, partial(_draw_counts, counts))


def _draw_counts(counts: DataFrame, figure: Figure) -> None:
    figure.set_size_inches(5.2, 0.9 + 0.24 * len(counts))
    axes, (best, compared) = figure.subplots(), counts.iloc[:, -2:].to_numpy(int).T
    colours = [f"C{at}" for at in counts.iloc[:, 0].factorize()[0]]
    bars = axes.barh(range(len(counts)), 100 * best / compared, 0.7, color=colours)
    axes.bar_label(bars, [f"{k:,} of {n:,}" for k, n in zip(best, compared, strict=True)], padding=3, size=8)
    name_rows(axes, [", ".join(row) for row in counts.iloc[:, :-2].itertuples(index=False)])
    axes.set(xlabel="groups that it fits best (%)", xlim=(0, 100))
    keys = (name.removesuffix(".name") for name in counts.columns[:-2])
    axes.set_ylabel(short(", ".join(keys), int(12 * figure.get_figheight())))
