"""Writes report.html, which needs no other file and no network, and the figures beside it."""

import base64
import gc
import re
import struct
import warnings
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from anysampler.core.errors import InputError, blaming
from anysampler.core.outputs import Plot
from anysampler.planning.paths import unrooted
from anysampler.report import canvas, listings
from anysampler.report.catalogue import Catalogue, Section
from anysampler.report.comparison import comparisons
from anysampler.report.listings import Listing
from anysampler.report.opening import facts, verdict
from anysampler.results.recognition import ChangedModel
from anysampler.results.run import Run
from anysampler.storage.folder import files_of
from anysampler.storage.written import PAGE, RECORDS, Written, figures_on, of_report

_TITLES: dict[Section, str] = {
    "attention": "Needs attention",
    "summary": "Summary",
    "comparison": "Comparison",
    "individuals": "Individuals",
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
    misfits: dict[str, str] = field(default_factory=dict)
    """By the name of the figure that shows each."""


def write_report(results: Run, folder: Path) -> Path:
    """Returns the page's path. A figure that cannot be drawn leaves its cause in its place."""
    own = results.folder is not None and folder.resolve() == results.folder.resolve()
    if own and len(results.fits) < results.manifest["fits"]:
        raise InputError(f"this would replace the whole study's report in {folder}. Give another folder.")
    if not own and any((folder / record).exists() for record in RECORDS):
        raise InputError(f"{folder} holds another run. Give another folder.")
    written, catalogue = files_of(folder), Catalogue(results)
    if isinstance(catalogue.refusal, ChangedModel):
        raise catalogue.refusal
    written.require_free([PAGE])
    with written.replacing(of_report) as stage:
        parts = _parts(results, catalogue, written, stage)
        _require_no_worse(list(parts.values()), folder / PAGE)
        (stage / PAGE).write_bytes(_page(results, parts).encode(errors="replace"))
    return folder / PAGE


def _require_no_worse(parts: list[_Part], page: Path) -> None:
    faults = [fault for part in parts for fault in part.faults]
    if faults and page.exists():
        earlier = page.read_text("utf-8")
        lost = set(figures_on(earlier)) - {it.name for part in parts for it in part.pictures}
        if lost or 'class="fault"' not in earlier:
            raise InputError("\n".join([f"{page} is kept, since a new one would show errors:", *faults]))


def _parts(results: Run, catalogue: Catalogue, written: Written, stage: Path) -> dict[Section, _Part]:
    parts = {section: _Part(title) for section, title in _TITLES.items()}
    parts["attention"].tables.extend(listings.attention(results))
    parts["summary"].tables.extend(listings.summaries(results))
    parts["comparison"].tables.extend(comparisons(results))
    parts["individuals"].tables.extend(listings.individuals(results))
    parts["sampling"].tables.extend(listings.efforts(results))
    parts["model"].tables.extend(listings.own_tables(results))
    for section, fault in catalogue.faults:
        parts[section].faults.append(fault)
    for name, plot in catalogue.plots.items():
        _illustrate(parts[catalogue.sections[name]], plot, stage / "figures" / name, written)
        gc.collect(1)  # A figure holds its pixels in cycles, and only young objects need searching.
    predictions = parts["predictions"]
    for picture in predictions.pictures:
        if misfit := catalogue.checks[picture.name].misfit():
            predictions.misfits[picture.name] = misfit
    return parts


def _page(results: Run, parts: dict[Section, _Part]) -> str:
    parts = {key: replace(it, faults=list(map(unrooted, it.faults))) for key, it in parts.items()}
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        manifest=results.manifest,
        verdict=verdict(results),
        facts={heading: list(map(unrooted, lines)) for heading, lines in facts(results).items()},
        parts={key: it for key, it in parts.items() if it.tables or it.pictures or it.faults},
        example=results.fits[0].labels if len(results.fits) > 1 else None,
    )


def _illustrate(part: _Part, plot: Plot, stem: Path, written: Written) -> None:
    try:
        with blaming("drawing it"), warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", _NO_GLYPH)
            content = canvas.encode(plot)
    except ChangedModel:
        raise
    except InputError as error:
        part.faults.append(f"The figure {stem.name} could not be made: {error}")
        return
    users = [kind for kind in content if written.is_users(f"figures/{stem.name}.{kind}")]
    canvas.write({kind: it for kind, it in content.items() if kind not in users}, stem)
    (pixels,) = struct.unpack_from(">I", content["png"], 16)
    png = base64.b64encode(content["png"]).decode()
    # Matplotlib warns once for each character and each pass, so the caption says it instead.
    others = [it for it in caught if not re.match(_NO_GLYPH, str(it.message))]
    for it in others:
        warnings.warn_explicit(it.message, it.category, it.filename, it.lineno)
    caption = plot.caption + _BOXES * (len(others) < len(caught))
    caption += "".join(f" It is not saved as {stem.name}.{it}, which is your own file." for it in users)
    part.pictures.append(_Picture(stem.name, caption, png, pixels * _PIXELS_AN_INCH // canvas.DPI))
