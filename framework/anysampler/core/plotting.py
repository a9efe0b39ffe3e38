"""What the figures of the report and of plugins share. Importing this does not import matplotlib."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from anysampler.core.errors import InputError, unknown
from anysampler.core.limits import require_at_most

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 6.5
"""Of a page's text, in inches."""
_MOST_CHOSEN = 60


def short(label: str, most: int = 32) -> str:
    """Without its middle if it is long, since long names tend to differ at either end."""
    label = " ".join(label.split())
    return label if len(label) <= most else f"{label[: most // 2]}…{label[1 - most // 2 :]}"


def titled(labels: Mapping[str, str]) -> str:
    """A model or sampler by its name alone, and any other label with its key, as in "Dual, sigma = 2"."""
    return ", ".join(f"{key_of(key)} = {it}" if key_of(key) else it for key, it in labels.items())


def key_of(label: str) -> str:
    """What a figure calls a label: a swept key without its section, and nothing for a swept name."""
    section, _, key = label.partition(".")
    if section not in ("data", "model", "population", "priors", "fixed", "discrepancy", "sampler") or not key:
        return label
    return "" if key == "name" else key


def stands_for(asked: str, name: str) -> bool:
    """`p` stands for itself, for every `p[...]`, and for a population's every `p:...`."""
    return name == asked or name.startswith((f"{asked}[", f"{asked}:"))


def chosen(names: Sequence[str], parameters: str | Sequence[str]) -> list[str]:
    """Those of `names` that the option `parameters` asks for, in its order."""
    asked = [parameters] if isinstance(parameters, str) else parameters
    if not isinstance(asked, Iterable) or not all(isinstance(it, str) for it in asked):
        raise InputError(f"parameters = {parameters!r}: give a list of names.")
    found = []
    for one in asked:
        if not (matches := [name for name in names if stands_for(one, name)]):
            raise unknown("parameter", one, names if "[" in one else (it.partition("[")[0] for it in names))
        found += matches
    require_at_most(_MOST_CHOSEN, len(set(found)), "values in a figure", "Choose fewer `parameters`.")
    return list(dict.fromkeys(found))


def panels(
    figure: Figure, count: int, columns: int = 3, height: float = 1.9, width: float = 0, **shared: Any
) -> list[Axes]:
    """`count` axes in rows of about equal length, each row `height` inches. `shared` is for `subplots`."""
    rows = -(-count // columns)
    across = -(-count // rows)
    figure.set_size_inches(width or min(WIDTH, 1.2 + 2.6 * across), 0.5 + rows * height)
    axes = figure.subplots(rows, across, squeeze=False, **shared).ravel().tolist()
    for at in range(count, len(axes)):
        axes[at].remove()
        axes[at - across].tick_params(labelbottom=True)
    return axes[:count]
