"""Tables and statuses on the terminal. Users' text is never read as markup."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table

from anysampler.fitting.loop import TRUSTED
from anysampler.planning.plan import describe
from anysampler.population.tables import POPULATION
from anysampler.results.conclusions import conclusions, ranking
from anysampler.results.fit_set import FitSet
from anysampler.results.formatting import across_groups, as_text, estimates, evidence_text, for_reading

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_ROWS, _MOST_OF_POPULATIONS, _MOST_MESSAGES = 40, 80, 8
_STYLES = {"ok": "green", "approximate": "cyan", "unconverged": "yellow", "failed": "red"}


def say(text: str, style: str | None = None) -> None:
    Console(markup=False, highlight=False, emoji=False).print(text, style=style, soft_wrap=True)


def show_table(frame: DataFrame, whole: str = "", most: int = _MOST_ROWS) -> None:
    """`whole` says where to find the rows that there is no room for."""
    frame = frame.dropna(axis=1, how="all")
    table = Table(box=None, pad_edge=False)
    for header, dtype in frame.dtypes.items():
        table.add_column(str(header), justify="right" if dtype.kind in "fiu" else "left", no_wrap=True)
    shown = frame.head(most if len(frame) <= most or not whole else most // 3)
    for row in as_text(shown):
        table.add_row(*map(_printable, row))
    Console(markup=False, highlight=False, emoji=False, width=1000).print(table)
    if len(shown) < len(frame):
        say(f"... and {len(frame) - len(shown):,} more rows{f' in {whole}' if whole else ''}")


def show_results(results: FitSet) -> None:
    for name, frame, omitted in estimates(results, _MOST_ROWS):
        most = _MOST_OF_POPULATIONS if name == POPULATION else _MOST_ROWS
        if results.manifest["by"] and len(frame) > most:
            say(f"Posterior medians, across groups (each fit is in {name}.csv):")
            frame = across_groups(results, frame)
        show_table(frame, f"{name}.csv", most)
        if name == POPULATION:
            rest = f"Correlations are in {name}.csv. " * bool(omitted)
            say(f"{rest}Each person's own values are in individuals.csv.")
    if results.manifest["sweep"]:
        _show_comparison(results)
    say("")
    _show_statuses(results)


def _show_comparison(results: FitSet) -> None:
    if results.manifest["by"] and len(results.fits) > _MOST_ROWS:
        say("\nGroups that each variant fits best:")
        show_table(for_reading(results, "comparison_counts"), "comparison_counts.csv")
    else:
        say("\nComparison:")
        show_table(ranking(results), "comparison.csv")
    for sentence in conclusions(results):
        say(_printable(sentence))
    if "model_selection" in results.table_names():
        say("\nHow common each variant is among the groups:")
        show_table(for_reading(results, "model_selection"), "model_selection.csv")


def _printable(text: str) -> str:
    return "".join(it if it.isprintable() else " " for it in text)


def _show_statuses(results: FitSet) -> None:
    if len(results.fits) == 1:
        fit = results.fit
        evidence = "" if fit.log_evidence is None else f", log evidence {evidence_text(fit)}"
        sampler = results.manifest["variants"][0]["sampler"]["name"]
        cost = f"{sampler}, {fit.evaluations:,} evaluations, {fit.seconds:.2f} s{evidence}"
        say(f"{fit.status} ({cost}){': ' * bool(fit.message)}{fit.message}", _STYLES[fit.status])
        return
    counts = Counter(fit.status for fit in results.fits)
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    say(f"{len(results.fits):,} fits: {tally}. Each one's message is in fits.csv.", _STYLES[results.status])
    doubtful = [fit for fit in results.fits if fit.status not in TRUSTED]
    for fit in doubtful[:_MOST_MESSAGES]:
        say(f"{describe(fit.labels)}: {fit.status}: {fit.message}", _STYLES[fit.status])
