"""Writes report.html, which needs no other file and no network, and the figures beside it."""

import base64
import re
import struct
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from anysampler.core.errors import InputError, blaming
from anysampler.core.outputs import Plot
from anysampler.report import canvas, listings
from anysampler.report.catalogue import Catalogue, Section
from anysampler.report.listings import Listing
from anysampler.report.opening import facts, verdict
from anysampler.study.folder import explained, replace_file
from anysampler.study.results import Results

_TITLES: dict[Section, str] = {
    "attention": "Needs attention",
    "summary": "Summary",
    "comparison": "Comparison",
    "posterior": "Posterior",
    "sampling": "Sampling",
    "priors": "Prior and posterior",
    "predictions": "Predictions",
    "model": "The model's own outputs",
}
_PIXELS_AN_INCH = 115
_NO_GLYPH = "Glyph .* missing from"
_BOXES = (
    " Characters that its fonts lack show as boxes. For Chinese, Japanese or Korean, install Noto Sans CJK."
)


@dataclass(frozen=True)
class _Picture:
    name: str
    caption: str
    png: str
    width: int


@dataclass(frozen=True)
class _Part:
    title: str
    tables: list[Listing] = field(default_factory=list)
    pictures: list[_Picture] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def write_report(results: Results, folder: Path) -> Path:
    """Returns the page's path. A figure that cannot be drawn leaves its cause in its place."""
    if (
        len(results.fits) < results.manifest["fits"]
        and results.folder
        and folder.resolve() == results.folder.resolve()
    ):
        raise InputError(f"this would replace the whole study's report in {folder}. Give another folder.")
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
    parts, catalogue = {section: _Part(title) for section, title in _TITLES.items()}, Catalogue(results)
    parts["attention"].tables.extend(listings.attention(results))
    parts["summary"].tables.extend(listings.summaries(results))
    parts["comparison"].tables.extend(listings.comparisons(results))
    parts["sampling"].tables.extend(listings.efforts(results))
    parts["model"].tables.extend(listings.own_tables(results))
    for section, fault in catalogue.faults:
        parts[section].faults.append(fault)
    for name, plot in catalogue.plots.items():
        _illustrate(parts[catalogue.sections[name]], plot, folder / "figures" / name)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    text = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        manifest=results.manifest,
        verdict=verdict(results),
        facts=facts(results),
        parts={key: it for key, it in parts.items() if it.tables or it.pictures or it.faults},
        example=results.fits[0].labels if len(results.fits) > 1 else None,
    )
    replace_file(folder / "report.html", text.encode(errors="replace"))
    return folder / "report.html"


def _illustrate(part: _Part, plot: Plot, stem: Path) -> None:
    try:
        with blaming("drawing it"), warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", _NO_GLYPH)
            content = canvas.encode(plot)
    except InputError as error:
        part.faults.append(f"The figure {stem.name} could not be made: {error}")
        # An earlier report's files would pass for this one's.
        for extension in ("png", "pdf"):
            with suppress(OSError):
                stem.with_suffix(f".{extension}").unlink()
        return
    canvas.write(content, stem)
    (pixels,) = struct.unpack_from(">I", content["png"], 16)
    png = base64.b64encode(content["png"]).decode()
    # Matplotlib warns once for each character and each pass, so the caption says it instead.
    others = [it for it in caught if not re.match(_NO_GLYPH, str(it.message))]
    for it in others:
        warnings.warn_explicit(it.message, it.category, it.filename, it.lineno)
    caption = plot.caption + _BOXES * (len(others) < len(caught))
    part.pictures.append(_Picture(stem.name, caption, png, pixels * _PIXELS_AN_INCH // canvas.DPI))
