"""A comparison as a person reads it: the columns that decided it, and what it comes to in words."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from anysampler.results.compare import COLUMNS, Contest, contests, variant_name
from anysampler.results.fit_set import FitSet
from anysampler.results.formatting import for_reading

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_SENTENCES, _MOST_NAMES = 6, 6


def ranking(results: FitSet) -> DataFrame:
    """comparison.csv, less the metrics that did not rank and the notes, which `conclusions` gives."""
    frame = for_reading(results, "comparison")
    shown = ["metric", "score", "score_diff", "score_diff_se", "free_parameters"]
    shown += ["pareto_k", "loo_refits"] * bool((frame["metric"] == "elpd_loo").any())
    shown += ["best", *["simplest"] * (not frame["simplest"].equals(frame["best"]))]
    status = [it for it in frame.columns[len(results.label_names) :] if it not in COLUMNS]
    return frame[[*results.label_names, *shown, *status]]


def conclusions(results: FitSet) -> list[str]:
    """A sentence for each outcome, the commonest first. In a study of groups, it says in how many."""
    sweep, by = results.manifest["sweep"], results.manifest["by"]
    groups = len({tuple(fit.labels[name] for name in by) for fit in results.fits})
    counts = Counter(_outcome(it, sweep) for it in contests(results.fits, by))
    sentences = [
        f"In {count:,} of {groups:,} groups: {text}" if groups > 1 else text
        for text, count in counts.most_common(_MOST_SENTENCES)
    ]
    return sentences + ["The other outcomes are in comparison.csv."] * (len(counts) > _MOST_SENTENCES)


def _outcome(contest: Contest, sweep: list[str]) -> str:
    everyone, best, simplest = (
        [variant_name(fit, sweep) for fit in fits]
        for fits in (contest.fits, contest.best(), contest.simplest())
    )
    if contest.obstacle:
        return f"{_listed(everyone)} {'is' if len(everyone) == 1 else 'are'} not ranked: {contest.obstacle}."
    basis = f"by {contest.metric}" + f", of {_listed(everyone)}" * bool(contest.scope)
    if len(best) == 1:
        return f"{best[0]} is best {basis}."
    if len(simplest) == len(best):
        return f"{_listed(best)} tie {basis}."
    verb = "is" if len(simplest) == 1 else "are"
    return f"{_listed(best)} tie {basis}. The simplest {verb} {_listed(simplest)}."


def _listed(names: list[str]) -> str:
    *others, last = (f"({it})" if ", " in it and len(names) > 1 else it for it in names)
    if len(names) > _MOST_NAMES:
        others, last = others[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1:,} more"
    return f"{', '.join(others)} and {last}" if others else last
