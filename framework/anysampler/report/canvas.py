"""Draws a `Plot` in the one style that all figures share, and saves it.

Text is never read as mathtext, since labels come from users' files. A figure that wants a formula passes
``parse_math=True`` for that text.
"""

import io
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from fontTools import subset
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatterSciNotation

from anysampler.core.outputs import Plot
from anysampler.report.tidying import tidy
from anysampler.storage.written import explained

DPI = 150

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#882255"]
# Matplotlib's own font has no Chinese, Japanese or Korean. Naming one that is absent would log a warning.
_WIDER_FONTS = {"Arial Unicode MS", "Malgun Gothic", "Microsoft YaHei", "Noto Sans CJK JP"}
_STYLE = {
    "axes.edgecolor": "0.25",
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.offset_threshold": 5,
    "axes.linewidth": 0.7,
    "axes.prop_cycle": cycler(color=_COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "errorbar.capsize": 0,
    "figure.figsize": (6.5, 4),
    "figure.labelsize": 9,
    "figure.titlesize": 10,
    "font.family": ["DejaVu Sans", *sorted(_WIDER_FONTS & {it.name for it in fontManager.ttflist})],
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    # Journals refuse the default, Type 3 fonts.
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "xtick.labelsize": 8,
    "xtick.major.size": 3,
    "xtick.major.width": 0.7,
    "ytick.labelsize": 8,
    "ytick.major.size": 3,
    "ytick.major.width": 0.7,
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def _styled() -> AbstractContextManager[None]:
    return style.context(["default", _STYLE])


@contextmanager
def _plain_fonts() -> Iterator[None]:
    """A PDF's text is already laid out, and most of embedding a font goes on its rules for doing that."""
    load = subset.load_font

    def load_plain(file: Any, options: Any, *more: Any, **named: Any) -> Any:
        options.drop_tables = [*options.drop_tables, "GDEF", "GPOS", "GSUB", "MATH"]
        return load(file, options, *more, **named)

    subset.load_font = load_plain
    try:
        yield
    finally:
        subset.load_font = load


class _Canvas(Figure):
    """Matplotlib makes tick labels only as it draws, so the style has to apply then too."""

    def draw(self, renderer: Any) -> None:
        with _styled():
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with _styled(), _plain_fonts():
            super().savefig(*args, **kwargs)

    def show(self, warn: bool = True) -> None:
        """Borrow a window from pyplot, which has not been told of this figure."""
        from matplotlib import pyplot

        window = pyplot.figure(figsize=self.get_size_inches()).canvas
        window.figure = self
        self.set_canvas(window)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        return _encode(self, "png", dpi=110)


class _PlainLog(LogFormatterSciNotation):
    """Labels the same ticks as matplotlib's own formatter, without mathtext."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        if not super().__call__(x, pos):
            return ""
        if x == 0 or 1e-3 <= abs(x) < 1e5:
            return self.fix_minus(f"{x:g}")
        power = math.floor(math.log10(abs(x)) + 1e-9)
        factor = f"{x / 10**power:.3g}\N{MULTIPLICATION SIGN}".removeprefix("1\N{MULTIPLICATION SIGN}")
        return self.fix_minus(f"{factor}10{str(power).translate(_SUPERSCRIPTS)}")


def render(plot: Plot) -> Figure:
    with _styled():
        figure = _Canvas(layout="constrained")
        FigureCanvasAgg(figure)
        plot.draw(figure)
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if type(axis.get_major_formatter()) is LogFormatterSciNotation:
                axis.set_major_formatter(_PlainLog())
            if type(axis.get_minor_formatter()) is LogFormatterSciNotation:
                axis.set_minor_formatter(_PlainLog())
            # Ticks are made on demand, which might otherwise first come from outside the style.
            axis.get_major_ticks()
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            if tidy(figure):
                engine.execute(figure)
    return figure


def save(plot: Plot, stem: Path) -> None:
    """Write ``stem.png`` and ``stem.pdf``."""
    write(encode(plot), stem)


def encode(plot: Plot) -> dict[str, bytes]:
    """The content of the plot's files, by their extension."""
    figure = render(plot)
    # Laying out costs more than drawing, so it is done once for both formats.
    with _styled():
        figure.set_layout_engine(None)
    return {
        "png": _encode(figure, "png", dpi=DPI),
        "pdf": _encode(figure, "pdf", dpi=2 * DPI, metadata={"CreationDate": None}),
    }


def write(files: dict[str, bytes], stem: Path) -> None:
    with explained(stem.parent):
        stem.parent.mkdir(parents=True, exist_ok=True)
        for extension, content in files.items():
            stem.with_name(f"{stem.name}.{extension}").write_bytes(content)


def _encode(figure: Figure, extension: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=extension, **options)
    return buffer.getvalue()
