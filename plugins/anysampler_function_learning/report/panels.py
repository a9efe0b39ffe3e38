"""The layout that the function-learning figures share: a panel for each condition and setting, a colour for
each model."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from pandas import DataFrame

import anysampler
from anysampler import Array, short
from anysampler_function_learning.report.averages import Averages

MOST_PANELS = 27


def model_name(name: str) -> str:
    return name.upper() if name in ("alm", "exam") else short(name.rpartition(":")[2])


def _model_names(averages: Averages) -> list[str]:
    only = type(averages.study.fits[0].model).__name__
    return [model_name(value[0] if value else only) for value in averages.labels["model"].values]


def with_models(averages: Averages, table: DataFrame) -> DataFrame:
    """A table of averages with each variant's model and setting."""
    return table.merge(averages.fits[["variant", "model", "setting"]].drop_duplicates(), on="variant")


def title(averages: Averages, key: str, number: int) -> str:
    """A condition by its values, and a setting or a person with the labels' names too."""
    labels = averages.labels[key]
    parts = []
    for name, value in zip(labels.names, labels.values[number], strict=True):
        if name == "model.fit_to":
            parts.append(f"fit to {value}")
        elif name.endswith(".name") or (key == "condition" and not value[:1].isdigit()):
            parts.append(value)
        else:
            parts.append(f"{name} = {value}")
    return short(", ".join(parts))


def grid(figure: Figure, count: int, columns: int, names: tuple[str, str], **shared: Any) -> list[Axes]:
    """`names` go on the x and y axes."""
    height, width = 2.6 if count <= columns else 1.95, 4.4 if columns == 1 else 6.5
    axes = anysampler.panels(figure, count, columns, height, width, **shared)
    if count == 1:
        axes[0].set(xlabel=names[0], ylabel=names[1])
    else:
        figure.supxlabel(names[0])
        figure.supylabel(names[1])
    return axes


def panels(
    figure: Figure, averages: Averages, table: DataFrame, *names: str, **shared: Any
) -> Iterator[tuple[Axes, DataFrame]]:
    """Conditions down and settings across, where they fill such a grid."""
    parts = list(table.groupby(["condition", "setting"]))[:MOST_PANELS]
    settings = table["setting"].nunique()
    regular = 1 < settings <= 3 and len(parts) % settings == 0
    columns = settings if regular else 2 if len(parts) == 4 else min(len(parts), 3)
    axes = grid(
        figure, len(parts), columns, (names[0], names[1]), **{"sharey": True, "sharex": True} | shared
    )
    for panel, ((condition, setting), part) in zip(axes, parts, strict=True):
        words = [
            it for it in (title(averages, "condition", condition), title(averages, "setting", setting)) if it
        ]
        panel.set_title((", " if len("".join(words)) < 26 else "\n").join(words))
        yield panel, part


def models(table: DataFrame) -> Iterator[tuple[str, DataFrame]]:
    """Each model's colour and rows."""
    return ((f"C{model}", part) for model, part in table.groupby("model"))


def legend(figure: Figure, averages: Averages | None, more: Mapping[str, Any] = {}) -> None:
    """The models' colours if `averages` is given, and further entries."""
    names = _model_names(averages) if averages else []
    entries = [(name, Line2D([], [], color=f"C{at}", lw=2.5)) for at, name in enumerate(names)]
    labels, handles = zip(*entries, *more.items(), strict=True)
    across = max(1, int(figure.get_figwidth() / (0.55 + 0.06 * np.mean([len(it) for it in labels]))))
    key = figure.legend(
        handles,
        ["x"] * len(labels),
        loc="outside upper center",
        ncols=across,
        handlelength=1.4,
        columnspacing=1.4,
    )
    # Set afterwards, because matplotlib hides a label that starts with an underscore.
    for text, label in zip(key.get_texts(), labels, strict=True):
        text.set_text(label)


def dodged(count: int, spacing: float) -> Array:
    """Offsets that set `count` marks side by side within `spacing`."""
    return (np.arange(count) - (count - 1) / 2) * spacing * min(0.22, 0.7 / count)
