"""A comparison as a person reads it: the columns that decided it, and what it comes to in words."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from anysampler.fitting.fit import IN_SAMPLE
from anysampler.results.compare import COLUMNS, WEAK, Contest, contests, variant_name
from anysampler.results.fit_set import FitSet
from anysampler.results.formatting import for_reading

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_SENTENCES, _MOST_NAMES = 8, 6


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
    found, unranked = [], defaultdict(list)
    for contest in contests(results.fits, by):
        if contest.obstacle:
            unranked[*(contest.fits[0].labels[name] for name in by), contest.obstacle].extend(contest.fits)
        else:
            found.append(_outcome(contest, sweep) + _ruled_out(contest, sweep))
    for (*_, obstacle), fits in unranked.items():
        names = [variant_name(fit, sweep) for fit in sorted(fits, key=lambda it: it.variant)]
        found.append(f"{_listed(names)} {'is' if len(names) == 1 else 'are'} not ranked: {obstacle}.")
    counts = Counter(found)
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
    basis = f"by {contest.metric}" + f", of {_listed(everyone)}" * bool(contest.scope)
    if len(best) == 1:
        leader = contest.leader()
        margin = min(
            (contest.lead(leader, fit)[0] for fit in contest.fits if fit is not leader), default=WEAK
        )
        weak = margin < WEAK and contest.metric != IN_SAMPLE
        return f"{best[0]} is best {basis}{', but by under 1 nat' * weak}."
    if len(simplest) == len(best):
        return f"{_listed(best)} tie {basis}."
    verb = "is" if len(simplest) == 1 else "are"
    return f"{_listed(best)} tie {basis}. The simplest {verb} {_listed(simplest)}."


def _ruled_out(contest: Contest, sweep: list[str]) -> str:
    if not (names := [variant_name(fit, sweep) for fit in contest.ruled_out]):
        return ""
    verbs = ("has", "is") if len(names) == 1 else ("have", "are")
    return f" {_listed(names)} {verbs[0]} no reliable score, but at best {verbs[1]} well behind."


def _listed(names: list[str]) -> str:
    *others, last = (f"({it})" if ", " in it and len(names) > 1 else it for it in names)
    if len(names) > _MOST_NAMES:
        others, last = others[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1:,} more"
    return f"{', '.join(others)} and {last}" if others else last
