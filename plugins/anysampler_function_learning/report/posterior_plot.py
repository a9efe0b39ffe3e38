"""The posteriors of ln c and lr, with all the people of a condition together."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from anysampler import Array, InputError
from anysampler_function_learning.report.averages import Averages
from anysampler_function_learning.report.cells import QUANTILES
from anysampler_function_learning.report.panels import legend, title

MOST_CONDITIONS, MOST_SETTINGS = 12, 4


def pooled_posteriors(
    averages: Averages, figure: Figure, *, parameters: str | Sequence[str] = ("c", "lr")
) -> None:
    asked = [parameters] if isinstance(parameters, str) else list(parameters)
    if not asked or not set(asked) <= {"c", "lr"}:
        raise InputError(f"parameters = {parameters!r}: it shows c, lr or both. `corner` shows the others.")
    variants = averages.fits.drop_duplicates("variant").set_index("variant")
    parts = [
        (variants.at[variant, "model"], variants.at[variant, "setting"], condition, name, x)
        for variant, condition, name, x in averages.combined_draws()
        if name.removeprefix("ln ") in asked
        and condition < MOST_CONDITIONS
        and variants.at[variant, "setting"] < MOST_SETTINGS
    ]
    together = {name: np.concatenate([it[4] for it in parts if it[3] == name]) for *_, name, _ in parts}
    ranges = {name: _range(x) for name, x in together.items() if np.ptp(x) > 0}
    conditions = min(len(averages.labels["condition"]), MOST_CONDITIONS)
    settings, count = min(len(averages.labels["setting"]), MOST_SETTINGS), len(averages.labels["model"])
    figure.set_size_inches(6.5, 0.9 + settings * (0.3 + max(0.6 * conditions, 1.1)))
    grid = figure.subplots(settings, len(ranges), squeeze=False, sharex="col", sharey=True)
    for model, setting, condition, name, x in parts:
        if name in ranges:
            axes = grid[setting, list(ranges).index(name)]
            _half_eye(axes, x, ranges[name], -condition, 0.3 * (model + 0.8) / (count + 0.3), f"C{model}")
    for (setting, column), axes in np.ndenumerate(grid):
        name = list(ranges)[column]
        axes.set(xlim=ranges[name], ylim=(0.62 - conditions, 0.66), title=title(averages, "setting", setting))
        axes.set_xlabel(name if setting == settings - 1 else "")
        axes.set_yticks(
            -np.arange(conditions), [title(averages, "condition", it) for it in range(conditions)]
        )
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    legend(figure, averages)


def _range(x: Array) -> tuple[float, float]:
    low, high = np.quantile(x, [0.005, 0.995]) if len(x) > 1000 else (x.min(), x.max())
    margin = 0.1 * (high - low) or np.ptp(x)
    return max(low - margin, x.min() - margin / 3), min(high + margin, x.max() + margin / 3)


def _half_eye(axes: Axes, x: Array, span: tuple[float, float], base: float, drop: float, colour: str) -> None:
    """A histogram above `base`, and the median with its intervals below."""
    if len(np.unique(x)) >= 10 and x.max() > span[0]:
        inside = max(span[0], x.min()), max(min(span[1], x.max()), x.min())
        counts, edges = np.histogram(x, int(np.clip(len(x) ** 0.5, 15, 50)), inside)
        heights = base + 0.58 * counts / max(counts.max(), 1)
        axes.stairs(heights, edges, baseline=base, fill=True, color=colour, alpha=0.15, lw=0)
        axes.stairs(heights, edges, baseline=base, color=colour, lw=0.8)
    ends = dict(zip(QUANTILES, np.quantile(x, list(QUANTILES.values())), strict=True))
    for level, width in (("95", 0.7), ("66", 2.2)):
        axes.hlines(base - drop, ends[f"low{level}"], ends[f"high{level}"], colour, lw=width)
    axes.plot(np.median(x), base - drop, "o", color=colour, ms=4.5, mec="w", mew=0.4)
