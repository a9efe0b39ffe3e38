"""The shrinkage plot: how far each group's rate moves from its own data towards the pooled rate."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from pandas import DataFrame

from anysampler import Plot, Study

_MOST_NAMED, _MOST_JOINED, _MOST_DOTS, _MOST_FITS = 20, 150, 5000, 9
_OWN = {"color": "0.35", "marker": "o", "mfc": "w", "mew": 0.8, "ls": ""}
_SHRUNK = {"color": "C0", "marker": "o", "mew": 0, "ls": ""}
_POOLED = {"color": "C1", "ls": "--", "lw": 1}


def figures(study: Study) -> dict[str, Plot]:
    names, table = list(study.fits[0].labels), study.table("groups")
    # A column that shares its name with a label has gained an underscore.
    own = table.drop(columns=names).rename(columns=lambda column: column.removesuffix("_"))
    parts = list(own.groupby([table[name] for name in names], sort=False)) if names else [((), own)]
    fits = [(", ".join(f"{k} = {v}" for k, v in zip(names, key, strict=True)), part) for key, part in parts]
    most = max(len(part) for _, part in fits[:_MOST_FITS])
    caption = (
        "Shrinkage. Each group's rate from its own data alone (independent) and under the model (hierarchical: "
        "the posterior mean{}), with the rate of all trials together (pooled). Groups with few trials move most."
    ).format(", \N{PLUS-MINUS SIGN} 1 sd" if most <= _MOST_NAMED else "")
    if most > _MOST_NAMED:
        caption += " Groups with equally many trials are spread a little sideways."
    if most > _MOST_DOTS:
        caption += f" It shows a random {_MOST_DOTS:,} groups of a fit."
    if len(fits) > _MOST_FITS:
        caption += f" It shows the first {_MOST_FITS} of {len(fits):,} fits."
    return {"shrinkage": Plot(caption, partial(_draw, fits[:_MOST_FITS], most))}


def _draw(fits: list[tuple[str, DataFrame]], most: int, figure: Figure) -> None:
    columns = min(len(fits), 2 if most <= _MOST_NAMED or len(fits) == 4 else 3)
    rows = -(-len(fits) // columns)
    height = 0.8 + 0.24 * most if most <= _MOST_NAMED else 3.2 if columns == 1 else 2.3
    figure.set_size_inches(5.5 if columns == 1 else 6.5, 0.4 + rows * height)
    for at, (title, table) in enumerate(fits):
        axes = figure.add_subplot(rows, columns, at + 1)
        (_by_name if most <= _MOST_NAMED else _by_size)(axes, table)
        axes.set_title(_short(title, 90 // columns))
    styles = {"independent": _OWN, "hierarchical": _SHRUNK | {"ms": 5}, "pooled": _POOLED}
    handles = [Line2D([], [], **style) for style in styles.values()]  # type: ignore[arg-type]
    figure.legend(handles, styles, loc="outside upper center", ncols=3)


def _by_name(axes: Axes, table: DataFrame) -> None:
    y, mean, sd = np.arange(len(table)), table["hierarchical"], table["hierarchical_sd"]
    axes.axvline(table["pooled"].iloc[0], **_POOLED)
    axes.hlines(y, mean - sd, mean + sd, "C0", lw=3.5, alpha=0.25)
    axes.hlines(y, table["independent"], mean, "0.35", lw=0.7)
    axes.plot(table["independent"], y, ms=5, **_OWN)
    axes.plot(mean, y, ms=5, **_SHRUNK)
    counts = zip(table["group"], table["successes"], table["trials"], strict=True)
    axes.set_yticks(y, [f"{_short(name, 24)} ({k:,}/{n:,})" for name, k, n in counts])
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel="rate of success", ylim=(len(y) - 0.4, -0.6))


def _by_size(axes: Axes, table: DataFrame) -> None:
    rng, pooled = np.random.default_rng(0), table["pooled"].iloc[0]
    table = table[table["trials"] > 0]
    table = table.iloc[rng.permutation(len(table))[:_MOST_DOTS]]
    trials = table["trials"].to_numpy(float)
    logarithmic = trials.max() > 20 * trials.min()
    # Ties are spread evenly, within the gap to the next whole number, so that every group can be seen.
    ties = table.groupby("trials")["trials"]
    place = ((ties.cumcount() + 0.5) / ties.transform("size") - 0.5).to_numpy()
    x, few = trials + 0.85 * place, len(table) <= _MOST_JOINED
    size = {"ms": 3.5} if few else {"ms": 2, "alpha": 0.5, "rasterized": True}
    if few:
        axes.vlines(x, table["independent"], table["hierarchical"], "0.6", lw=0.6, zorder=1)
    axes.plot(x, table["independent"], **_OWN | size | {"mew": 0.7 if few else 0.3})
    axes.plot(x, table["hierarchical"], **_SHRUNK | size)
    axes.axhline(pooled, **_POOLED)
    axes.set(
        xlabel="trials in the group", ylabel="rate of success", xscale="log" if logarithmic else "linear"
    )


def _short(label: str, most: int) -> str:
    label = " ".join(label.split())
    return label if len(label) <= most else f"{label[: most // 2]}…{label[1 - most // 2 :]}"
