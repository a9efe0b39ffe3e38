"""The shrinkage plot: how far each group's rate moves from its own data towards the pooled rate."""

from functools import partial
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from pandas import DataFrame

from anysampler import Plot, Study, panels, short

_Style: TypeAlias = dict[str, Any]

_MOST_NAMED, _MOST_RANKED, _MOST_FITS = 20, 120, 6
_OWN: _Style = {"color": "0.35", "marker": "o", "mfc": "w", "mew": 0.8, "ls": ""}
_SHRUNK: _Style = {"color": "C0", "marker": "o", "mew": 0, "ls": ""}
_DIAGONAL: _Style = {"color": "0.5", "lw": 0.8}
_POOLED: _Style = {"color": "C1", "ls": "--", "lw": 1}


def figures(study: Study) -> dict[str, Plot]:
    names, table = list(study.fits[0].labels), study.table("groups")
    # A column that shares its name with a label has gained an underscore.
    own = table.drop(columns=names).rename(columns=lambda column: column.removesuffix("_"))
    parts = list(own.groupby([table[name] for name in names], sort=False)) if names else [((), own)]
    fits = [(", ".join(map(_named, names, key)), part) for key, part in parts]
    most = max(len(part) for _, part in fits[:_MOST_FITS])
    caption = (
        "Shrinkage. Each group's rate from its own data alone (independent) and under the model "
        "(hierarchical, the posterior mean), with the rate of all trials together (pooled). "
    )
    if most <= _MOST_RANKED:
        caption += "Pale bars reach 1 posterior sd to either side. Groups with few trials move most."
    else:
        caption += "A group on the diagonal keeps its own rate. Groups with the same counts share a dot."
    if len(fits) > _MOST_FITS:
        caption += f" It shows the first {_MOST_FITS} of {len(fits):,} fits."
    return {"shrinkage": Plot(caption, partial(_draw, fits[:_MOST_FITS], most))}


def _named(key: str, value: object) -> str:
    return str(value) if key.endswith(".name") else f"{key} = {value}"


def _draw(fits: list[tuple[str, DataFrame]], most: int, figure: Figure) -> None:
    columns = min(len(fits), 2)
    height = 0.8 + 0.24 * most if most <= _MOST_NAMED else 3.2 if columns == 1 else 2.3
    grid = panels(figure, len(fits), columns, height, 5.5 if columns == 1 else 6.5)
    draw = _by_name if most <= _MOST_NAMED else _by_rank if most <= _MOST_RANKED else _against_each_other
    for axes, (title, table) in zip(grid, fits, strict=True):
        draw(axes, table)
        axes.set_title(short(title, 90 // columns))
    styles = {"independent": _OWN, "hierarchical": _SHRUNK | {"ms": 5}}
    styles = (styles if most <= _MOST_RANKED else {"no shrinkage": _DIAGONAL}) | {"pooled": _POOLED}
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(handles, styles, loc="outside upper center", ncols=3)


def _by_name(axes: Axes, table: DataFrame) -> None:
    y, mean, sd = np.arange(len(table)), table["hierarchical"], table["hierarchical_sd"]
    axes.axvline(table["pooled"].iloc[0], **_POOLED)
    axes.hlines(y, mean - sd, mean + sd, "C0", lw=3.5, alpha=0.25)
    axes.hlines(y, table["independent"], mean, "0.35", lw=0.7)
    axes.plot(table["independent"], y, ms=5, **_OWN)
    axes.plot(mean, y, ms=5, **_SHRUNK)
    counts = zip(table["group"], table["successes"], table["trials"], strict=True)
    axes.set_yticks(y, [f"{short(name, 24)} ({k:,}/{n:,})" for name, k, n in counts])
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel="rate of success", ylim=(len(y) - 0.4, -0.6))


def _by_rank(axes: Axes, table: DataFrame) -> None:
    table = table.sort_values(["independent", "hierarchical"])
    x, mean, sd = np.arange(len(table)) + 1, table["hierarchical"], table["hierarchical_sd"]
    size = float(np.clip(260 / len(table) / axes.get_gridspec().ncols, 1.8, 5))  # type: ignore[union-attr]
    axes.axhline(table["pooled"].iloc[0], **_POOLED)
    axes.vlines(x, mean - sd, mean + sd, "C0", lw=0.7 * size, alpha=0.25)
    axes.vlines(x, table["independent"], mean, "0.35", lw=0.5)
    axes.plot(x, table["independent"], ms=size, **_OWN)
    axes.plot(x, mean, ms=size, **_SHRUNK)
    axes.set(xlabel="group, by its independent rate", ylabel="rate of success")


def _against_each_other(axes: Axes, table: DataFrame) -> None:
    table = table[table["trials"] > 0].drop_duplicates(["successes", "trials"]).sort_values("trials")
    own, trials = table["independent"], table["trials"]
    axes.plot([own.min(), own.max()], [own.min(), own.max()], **_DIAGONAL)
    axes.axhline(table["pooled"].iloc[0], **_POOLED)
    norm = "log" if trials.max() > 20 * trials.min() else "linear"
    size, dense = float(np.clip(4000 / len(table), 2, 12)), len(table) > 2000
    dots = axes.scatter(own, table["hierarchical"], size, trials, norm=norm, lw=0, rasterized=dense, zorder=3)
    axes.figure.colorbar(dots, label="trials in the group", aspect=30)
    axes.set(xlabel="independent rate", ylabel="hierarchical rate")
