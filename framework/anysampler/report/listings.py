"""The page's tables, cut to a length that can be read, with their cells as text."""

from collections.abc import Iterator
from dataclasses import dataclass

from pandas import DataFrame

from anysampler.fitting.loop import TRUSTED
from anysampler.fitting.summary import STATISTICS
from anysampler.population.tables import INDIVIDUALS, POPULATION
from anysampler.results.fit_set import FitSet
from anysampler.results.formatting import across_groups, as_text, estimates, for_reading

_MOST_ROWS, _MOST_ENTRIES, _MOST_DOUBTFUL, _MOST_COLUMNS = 72, 10, 25, 30
_STANDARD = ("summary", "fits", "comparison", "comparison_counts", "model_selection")


@dataclass(frozen=True)
class Listing:
    caption: str
    headers: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    omitted: int
    source: str
    """The name of the table that has every row."""


def listing(caption: str, frame: DataFrame, source: str, most: int = _MOST_ROWS, total: int = 0) -> Listing:
    shown = frame.loc[:, (frame.notna() & frame.astype(object).ne("")).any()].iloc[:most, :_MOST_COLUMNS]
    headers = [str(header) for header in shown.columns]
    cells = as_text(shown, "\N{MINUS SIGN}")
    numeric = [dtype.kind in "fiu" for dtype in shown.dtypes]
    return Listing(caption, headers, numeric, cells, max(total, len(frame)) - len(shown), source)


def summaries(results: FitSet) -> Iterator[Listing]:
    for name, frame, omitted in estimates(results, _MOST_ROWS):
        yield _population(results, frame, omitted) if name == POPULATION else _summary(results, frame)


def _population(results: FitSet, frame: DataFrame, omitted: int) -> Listing:
    if len(frame) > _MOST_ROWS and results.manifest["by"]:
        caption = "The populations' posterior medians, summarised across groups."
        return listing(caption, across_groups(results, frame), POPULATION)
    caption = (
        "The population, with 95% highest-density intervals. Means, sds between people and effects are on "
        "the scale of each parameter's link; “typical” is the mean back in its natural units."
    )
    return listing(caption, frame, POPULATION, total=len(frame) + omitted)


def individuals(results: FitSet) -> Iterator[Listing]:
    if any(fit.people for fit in results.fits):
        yield _folded(results, INDIVIDUALS)


def _summary(results: FitSet, frame: DataFrame) -> Listing:
    labels = results.label_names
    total, name = len(frame), frame.columns[len(labels)]
    if total > _MOST_ROWS:
        vector = frame[name].str.partition("[")[0]
        frame = frame.groupby([*labels, vector], sort=False).head(_MOST_ENTRIES)
    if len(frame) > _MOST_ROWS and results.manifest["by"]:
        caption = "The fits' posterior medians, summarised across groups."
        return listing(caption, across_groups(results, frame), "summary")
    if all(fit.count <= 1 for fit in results.fits):
        points = frame.drop(columns=frame.columns[len(labels) + 2 : len(labels) + 1 + len(STATISTICS)])
        points = points.rename(columns={frame.columns[len(labels) + 1]: "estimate"})
        return listing("Point estimates, which have no intervals.", points, "summary", total=total)
    caption = "Posterior summaries, with 95% highest-density intervals and effective sample sizes."
    return listing(caption, frame, "summary", total=total)


def attention(results: FitSet) -> Iterator[Listing]:
    if len(results.fits) == 1:
        return
    frame, labels = results.text_table("fits"), results.label_names
    doubtful = frame[~frame["status"].isin(TRUSTED)].sort_values("status", kind="stable")
    if len(doubtful):
        columns = doubtful[[*labels, "status", "message"]]
        yield listing("Fits that are not to be trusted.", columns, "fits", _MOST_DOUBTFUL)
    peers = frame.groupby([fit.variant for fit in results.fits])["tolerance"]
    low, median, high = (peers.transform("quantile", it) for it in (0.25, 0.5, 0.75))
    far = (frame["tolerance"] > high + 3 * (high - low)) & (peers.transform("count") >= _MOST_ENTRIES)
    if far.any():
        columns = frame[[*labels, "tolerance"]].assign(**{"median of its variant": median})[far]
        columns = columns.loc[(frame["tolerance"] / median)[far].sort_values(ascending=False).index]
        caption = (
            "Fits that finished, but came much less close to their data than others of their variant: their "
            "tolerance is over 3 interquartile ranges above the upper quartile. The model may not suit them."
        )
        yield listing(caption, columns, "fits", _MOST_ENTRIES)


def efforts(results: FitSet) -> Iterator[Listing]:
    frame = results.text_table("fits")
    if 1 < len(frame) <= _MOST_DOUBTFUL:
        frame["message"] = frame["message"].where(frame["status"].isin(TRUSTED), "see above")
        yield listing("How each fit ended.", frame, "fits")


def own_tables(results: FitSet) -> Iterator[Listing]:
    ours = _STANDARD + (POPULATION, INDIVIDUALS) * any(fit.people for fit in results.fits)
    return (_folded(results, name) for name in results.table_names() if name not in ours)


def _folded(results: FitSet, name: str) -> Listing:
    frame = for_reading(results, name)
    return listing("", frame, name, _MOST_ROWS if len(frame) <= _MOST_ROWS else _MOST_DOUBTFUL)
