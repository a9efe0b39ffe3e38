"""What the figures of the report and of plugins share. Importing this does not import matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 6.5
"""Of a page's text, in inches."""


def short(label: str, most: int = 32) -> str:
    """Without its middle if it is long, since long names tend to differ at either end."""
    label = " ".join(label.split())
    return label if len(label) <= most else f"{label[: most // 2]}…{label[1 - most // 2 :]}"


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
