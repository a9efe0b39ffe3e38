"""Results as a notebook displays them. Users' text is escaped, and kept from being read as a formula."""

from __future__ import annotations

from collections import Counter
from html import escape
from typing import TYPE_CHECKING

from anysampler.fitting.loop import TRUSTED
from anysampler.planning.plan import describe
from anysampler.population.tables import POPULATION
from anysampler.results.fit_set import FitSet
from anysampler.results.formatting import across_groups, as_text, estimates, for_reading

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_ROWS, _MOST_MESSAGES = 30, 5


def panel(headline: str, good: bool, remarks: list[str], tables: dict[str, DataFrame]) -> str:
    """A verdict, and tables under their captions."""
    said = "".join(f'<div style="white-space: pre-wrap">{escape(it)}</div>' for it in remarks if it)
    edge = f"border-left: 4px solid {'#008561' if good else '#c23b00'}; padding: .2em .8em"
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">'
        f'<div style="{edge}"><b>{escape(headline)}</b>{said}</div>'
        f"{''.join(_table(caption, frame) for caption, frame in tables.items() if len(frame))}</div>"
    )


def _table(caption: str, frame: DataFrame) -> str:
    shown = frame.dropna(axis=1, how="all").head(_MOST_ROWS)
    sides = ["right" if dtype.kind in "fiu" else "left" for dtype in shown.dtypes]

    def row(tag: str, cells: list[str]) -> str:
        pairs = zip(cells, sides, strict=True)
        return f"<tr>{''.join(_cell(tag, text, side) for text, side in pairs)}</tr>"

    head, body = row("th", list(map(str, shown.columns))), "".join(row("td", it) for it in as_text(shown))
    caption += f" (the first {len(shown)} of {len(frame):,} rows)" * (len(shown) < len(frame))
    return f"<p>{escape(caption)}</p><table><thead>{head}</thead><tbody>{body}</tbody></table>"


def _cell(tag: str, text: str, side: str) -> str:
    return f'<{tag} style="text-align: {side}">{escape(text)}</{tag}>'


def fits_text(results: FitSet) -> str:
    count = f"{len(results.fits):,} fits" if len(results.fits) > 1 else "1 fit"
    populations = {bool(it.people) for it in results.fits if it.summary} == {True}
    summary = results.table(POPULATION if populations else "summary")
    shown = summary.to_string(index=False, max_rows=30) if len(summary) else results.fits[0].message
    return f"<Result: {count}, {results.status}>\n{shown}"


def fits_panel(results: FitSet) -> str:
    fits, tables = results.fits, {}
    for name, frame, omitted in estimates(results, _MOST_ROWS):
        caption = name.capitalize() + ", without its correlations" * bool(omitted)
        if results.manifest["by"] and len(frame) > _MOST_ROWS:
            medians = "Posterior medians" if name == "summary" else f"{caption}: posterior medians"
            caption, frame = f"{medians}, across groups", across_groups(results, frame)
        tables[caption] = frame
    if len({fit.variant for fit in fits}) > 1:
        name = "comparison" if len(fits) <= _MOST_ROWS else "comparison_counts"
        tables["Comparison"] = for_reading(results, name)
    if len(fits) == 1:
        return panel(f"1 fit: {results.status}", results.trusted, [fits[0].message], tables)
    tally = ", ".join(f"{count:,} {it}" for it, count in Counter(fit.status for fit in fits).items())
    doubtful = [fit for fit in fits if fit.status not in TRUSTED][:_MOST_MESSAGES]
    remarks = [f"{describe(fit.labels)}: {fit.status}: {fit.message}" for fit in doubtful]
    return panel(f"{len(fits):,} fits: {tally}", results.trusted, remarks, tables)
