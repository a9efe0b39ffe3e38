"""Mends what only a finished layout shows: text too long for its panel, and ticks that overlap."""

import textwrap
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, MaxNLocator


def tidy(figure: Figure) -> bool:
    """Whether anything changed that needs another layout."""
    changed = [_wrap(it, 0.98 * figure.bbox.width) for it in figure.texts if not it.get_rotation()]
    for axes in figure.axes:
        # Centred text may overhang its panel a little, but not the figure.
        middle = (axes.bbox.x0 + axes.bbox.x1) / 2
        room = min(1.1 * axes.bbox.width, 2 * min(middle, figure.bbox.width - middle))
        changed += [_wrap(axes.title, room), _wrap(axes.xaxis.label, room), _part_ticks(axes)]
        changed.append(_wrap(axes.yaxis.label, 1.2 * axes.bbox.height))
    return any(changed)


def _wrap(text: Text, room: float) -> bool:
    words = text.get_text()
    if not words or text.get_parse_math():
        return False
    box = text.get_window_extent()
    length = box.height if text.get_rotation() == 90 else box.width
    if length <= room:
        return False
    width = max(int(max(map(len, words.splitlines())) * room / length * 0.95), 8)
    text.set_text("\n".join(textwrap.fill(it, width, break_long_words=False) for it in words.splitlines()))
    return text.get_text() != words


def _part_ticks(axes: Axes) -> bool:
    """Numbers are thinned out, and names turned."""
    locator = axes.xaxis.get_major_locator()
    if not axes.xaxis.get_major_ticks(1)[0].label1.get_visible():
        return False
    while len(labels := _crowded(axes)) > 2 and isinstance(locator, MaxNLocator):
        locator.set_params(nbins=len(labels) - 1, min_n_ticks=2)
        if len(_crowded(axes)) >= len(labels):
            break
    if not (labels := _crowded(axes)):
        return False
    upright = isinstance(locator, FixedLocator) and axes.bbox.width / len(labels) < 0.17 * axes.figure.dpi
    axes.tick_params(axis="x", labelrotation=90 if upright else 45)
    for it in () if upright else axes.get_xticklabels():
        it.set(ha="right", rotation_mode="anchor")
    return True


def _crowded(axes: Axes) -> list[Text]:
    """The labels along the x axis, if any two touch."""
    low, high = sorted(axes.get_xlim())
    labels = [it for it in axes.get_xticklabels() if it.get_text() and low <= it.get_position()[0] <= high]
    boxes = sorted((it.get_window_extent() for it in labels if not it.get_rotation()), key=lambda it: it.x0)
    return labels if any(a.x1 + 0.04 * axes.figure.dpi > b.x0 for a, b in pairwise(boxes)) else []
