"""Results as a person reads them, on the terminal or on the page."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from anysampler.core.model import METRICS
from anysampler.fitting.fit import Fit
from anysampler.population.layout import CORRELATION
from anysampler.population.tables import POPULATION
from anysampler.results.fit_set import FitSet

if TYPE_CHECKING:
    from pandas import DataFrame

_LOCATIONS = ("mean", "median", "hdi_low", "hdi_high")


def as_text(frame: DataFrame, minus: str = "-") -> list[list[str]]:
    """Each row's cells, rounded for reading."""
    headers = [str(header) for header in frame.columns]
    rows = (dict(zip(headers, row, strict=True)) for row in frame.itertuples(index=False))
    return [[_cell(header, row, minus) for header in headers] for row in rows]


def _cell(header: str, row: Mapping[str, Any], minus: str) -> str:
    from pandas import isna

    value, sd, digits = row[header], row.get("sd"), 4
    if isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, int | float | np.number):
        return str(value)
    x = float(value)
    if header in ("rhat", "ess"):
        return f"{x:.3f}" if header == "rhat" else f"{x:.0f}"
    if header in ("frequency", "exceedance", "protected_exceedance") and "exceedance" in row:
        return f"{x:.3f}"
    # A difference of one nat matters, however large the totals.
    if header in METRICS or (header.startswith("score") and row.get("metric") in METRICS):
        return f"{x:.2f}".replace("-", minus)
    # A precise estimate of a large number needs more digits than its neighbours.
    if header in _LOCATIONS and isinstance(sd, float) and 0 < sd < abs(x) < math.inf:
        digits = int(np.clip(math.log10(abs(x) / sd) + 3, 4, 15))
    return (f"{x:.0f}" if 10 ** (digits - 1) <= abs(x) < 1e12 else f"{x:.{digits}g}").replace("-", minus)


def _tally(statuses: Iterable[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(f"{count:,} {it}" if len(counts) > 1 else it for it, count in counts.items())


def for_reading(results: FitSet, name: str) -> DataFrame:
    """A table without its last column, the status, where the verdict beside it covers every row."""
    frame = results.text_table(name)
    return frame if name in ("fits", "comparison_counts") else _unless_said(results, frame)


def _unless_said(results: FitSet, frame: DataFrame) -> DataFrame:
    return frame.iloc[:, :-1] if results.trusted and (frame.iloc[:, -1] == results.status).all() else frame


class Estimates(NamedTuple):
    table: str
    frame: DataFrame
    omitted: int = 0
    """How many correlations were left out."""


def estimates(results: FitSet, most: int) -> Iterator[Estimates]:
    """What to show first: `population` of the fits that have one, and `summary` of the others.

    Correlations are most of a large population's rows, so past `most` rows they give way.
    """
    kinds = {
        POPULATION: [fit for fit in results.fits if fit.people],
        "summary": [fit for fit in results.fits if not fit.people],
    }
    for name, fits in kinds.items():
        if not any(fit.summary for fit in fits):
            continue
        shown = frame = results.among(fits).text_table(name)
        if name == POPULATION and len(frame) > most:
            shown = frame[~frame.iloc[:, len(results.label_names) + 1].str.startswith(f"{CORRELATION}[")]
        if len(shown):
            yield Estimates(name, _unless_said(results, shown), len(frame) - len(shown))


def evidence_text(fit: Fit) -> str:
    """With its standard error. Empty if there is none."""
    if fit.log_evidence is None:
        return ""
    error = fit.log_evidence_se
    digits = 3 if error and error < 0.01 else 2
    return f"{fit.log_evidence:.{digits}f}" + (f" ± {max(error, 0.001):.{digits}f}" if error else "")


def across_groups(results: FitSet, summary: DataFrame) -> DataFrame:
    """The quartiles of the posterior medians, for each variant, `keep` label and parameter."""
    from pandas import DataFrame

    named = summary.columns[len(results.label_names) : list(summary).index("mean")]
    keys = [*results.manifest["sweep"], *results.manifest["keep"], *named]
    grouped = summary.groupby(keys, sort=False)
    medians = grouped["median"]
    columns = {"fits": medians.size(), "median": medians.median()}
    columns |= {"lower quartile": medians.quantile(0.25), "upper quartile": medians.quantile(0.75)}
    if "status" in summary:
        columns["status"] = grouped["status"].agg(_tally)
    return DataFrame(columns, index=columns["fits"].index).reset_index(allow_duplicates=True)
