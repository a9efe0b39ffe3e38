"""Which variant of a sweep fits each group best.

Rivals are the variants that were scored on the same rows of a group. Their metric follows from the config
and the models. If some rival lacks it, none is ranked: no other metric steps in. The one exception is a
simpler rival that could not have tied, whatever its elpd is. Fits that only simulated have just their
in-sample error, which cannot weigh a parameter, so it ranks those with equally many.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from anysampler.core.arrays import Array
from anysampler.fitting.evidence import MOST_ERROR
from anysampler.fitting.fit import IN_SAMPLE, Fit
from anysampler.fitting.loop import TRUSTED

# Scores tie within this many standard errors: of the Monte Carlo, and of a sample of units.
_TIE_OF_NOISE, _TIE_OF_UNITS = 3.0, 2.0
WEAK = 1.0
"""A margin of fewer nats, which is odds of under 3 to 1, is little evidence either way."""

COLUMNS = {
    "metric": str,
    "score": float,
    "best": "boolean",
    "simplest": "boolean",
    "score_diff": float,
    "score_diff_se": float,
    "free_parameters": "Int64",
    "log_evidence": float,
    "log_evidence_se": float,
    "elpd_loo": float,
    "elpd_loo_se": float,
    "pareto_k": float,
    "loo_refits": "Int64",
    "predictive_rmse": float,
    "ranking_note": str,
}


@dataclass(frozen=True)
class Contest:
    """Rivals that one metric may rank."""

    fits: list[Fit]
    metric: str
    obstacle: str
    """Why they are not ranked; empty if they are."""
    scope: str = ""
    """Says so if they have further rivals, which they are not ranked against."""
    ruled_out: list[Fit] = field(default_factory=list)
    """Further rivals that have no trusted score, but are known to be far behind."""

    @property
    def everyone(self) -> list[Fit]:
        return self.fits + self.ruled_out

    def score(self, fit: Fit) -> float:
        return _measures(fit).get(self.metric, math.nan)

    def lead(self, fit: Fit, other: Fit) -> tuple[float, float, float]:
        """How much better a fit scores than another, the standard error of that, and the most that ties."""
        mine, theirs = self.score(fit), self.score(other)
        lead = 0.0 if mine == theirs else theirs - mine if self.metric == IN_SAMPLE else mine - theirs
        noise = 0.0 if fit is other else math.hypot(self._noise(fit), self._noise(other))
        paired = self.metric == "elpd_loo" and fit.elpd is not None and other.elpd is not None
        sampling = _error_of_sum(np.subtract(fit.elpd, other.elpd)) if paired else 0.0  # type: ignore[arg-type]
        tie = math.hypot(_TIE_OF_NOISE * noise, _TIE_OF_UNITS * sampling)
        rounding = 1e-9 * min(abs(mine), abs(theirs), 1e300)
        unmeasured = self.metric == "log_evidence" and None in (fit.log_evidence_se, other.log_evidence_se)
        error = math.nan if unmeasured else math.hypot(noise, sampling) * (tie > rounding)
        return lead, error, max(tie, rounding)

    def leader(self) -> Fit:
        return (min if self.metric == IN_SAMPLE else max)(self.fits, key=self.score)

    def best(self) -> list[Fit]:
        """The leader, and whichever tie with it."""
        if self.obstacle:
            return []
        leader = self.leader()
        return [fit for fit in self.fits if (gap := self.lead(leader, fit))[0] <= gap[2]]

    def simplest(self) -> list[Fit]:
        """Of the best, those with the fewest free numbers."""
        best = self.best()
        fewest = min((fit.free_numbers for fit in best), default=0)
        return [fit for fit in best if fit.free_numbers == fewest]

    def _noise(self, fit: Fit) -> float:
        # An evidence of unknown error is taken to be as poor as any that is reported.
        of_evidence = MOST_ERROR if fit.log_evidence_se is None else fit.log_evidence_se
        return {"log_evidence": of_evidence, "elpd_loo": fit.elpd_noise}.get(
            self.metric, fit.predictive_noise
        )


def rivals(fits: Sequence[Fit], by: Sequence[str]) -> list[list[Fit]]:
    """A fit that has no scores is alone."""
    found = defaultdict(list)
    for at, fit in enumerate(fits):
        found[*_group(fit, by), fit.scored_rows or at].append(fit)
    return list(found.values())


def contests(fits: Sequence[Fit], by: Sequence[str]) -> list[Contest]:
    """Each fit is in one."""
    # Whose rival a fit with no scores would have been is not known, so it leaves its whole group undecided.
    unscored = {_group(fit, by): fit for fit in fits if not fit.scored_rows}
    found = []
    for members in rivals(fits, by):
        metrics = {fit.metric for fit in members}
        metric = IN_SAMPLE if IN_SAMPLE in metrics else min(metrics)
        sizes = defaultdict(list)
        for fit in members:
            sizes[fit.free_numbers if metric == IN_SAMPLE else 0].append(fit)
        for size, ranked in sizes.items():
            scope = f"in-sample error ranks only rivals with equally many free parameters (here {size:,})"
            scope *= len(sizes) > 1
            absent = unscored.get(_group(ranked[0], by))
            if absent or len(ranked) > 1:
                obstacle = _obstacle([absent] if absent else ranked, metric, by)
            else:
                obstacle = scope or "no other variant was scored on the same rows and summaries"
            contest = Contest(ranked, metric, obstacle, scope)
            found.append(contest if absent else _less_the_hopeless(contest, by))
    return found


def _less_the_hopeless(contest: Contest, by: Sequence[str]) -> Contest:
    """Rule out the simpler rivals that the leader beats even at their ceilings, if that decides the contest.

    A larger model is never ruled out so, since it may only have been too hard for the sampler.
    """
    doubted = [fit for fit in contest.fits if fit.elpd_ceiling is not None]
    others = [fit for fit in contest.fits if fit.elpd_ceiling is None]
    if contest.metric != "elpd_loo" or not (doubted and others) or _obstacle(others, contest.metric, by):
        return contest
    decided = replace(contest, fits=others, obstacle="", ruled_out=doubted)
    leader = decided.leader()
    for fit in doubted:
        if fit.free_numbers >= leader.free_numbers or np.shape(fit.elpd_ceiling) != np.shape(leader.elpd):  # type: ignore[arg-type]
            return contest
        lead, _, tie = decided.lead(leader, replace(fit, elpd=fit.elpd_ceiling))
        if not lead > tie:
            return contest
    return decided


def families(sets: Iterable[list[Fit]]) -> list[list[list[Fit]]]:
    """Sets of rivals, gathered across groups. A variant goes with the rivals that it most often has."""
    members = [{fit.variant: fit for fit in it} for it in sets if len(it) > 1]
    found, taken = {}, set[int]()
    for variants, _ in Counter(map(tuple, members)).most_common():
        if taken.isdisjoint(variants):
            taken.update(variants)
            found[variants] = [[it[at] for at in variants] for it in members if it.keys() >= set(variants)]
    return [found[variants] for variants in sorted(found)]


def comparison(fits: Sequence[Fit], by: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each fit, with its labels and `COLUMNS`."""
    rows = {}
    for contest in contests(fits, by):
        best, simplest = ({id(fit) for fit in it} for it in (contest.best(), contest.simplest()))
        leader = contest.leader()
        for fit in contest.fits:
            row: dict[str, Any] = dict.fromkeys(COLUMNS) | _measures(fit)
            row |= {"metric": contest.metric, "score": contest.score(fit)}
            if contest.obstacle:
                row["ranking_note"] = f"not ranked: {contest.obstacle}"
            else:
                lead, error, _ = contest.lead(leader, fit)
                row |= {"best": id(fit) in best, "simplest": id(fit) in simplest}
                row |= {"score_diff": abs(lead), "score_diff_se": error}
                doubt = fit.loo_doubt and f"no reliable elpd_loo: {fit.loo_doubt}"
                row["ranking_note"] = "; ".join(filter(None, [contest.scope, doubt]))
            rows[id(fit)] = row
        for fit in contest.ruled_out:
            row = dict.fromkeys(COLUMNS) | {"metric": contest.metric, "free_parameters": fit.free_numbers}
            cause = fit.loo_doubt or f"it is {fit.status}"
            note = f"ruled out: at best it is well behind the leader. It has no reliable elpd_loo: {cause}"
            rows[id(fit)] = row | {"best": False, "simplest": False, "ranking_note": note}
    return [fit.labels | rows[id(fit)] for fit in fits]


def variant_name(fit: Fit, keys: Sequence[str]) -> str:
    """From these swept keys. A name speaks for itself, and another value needs its key."""
    parts = (
        fit.labels[key] if key.endswith(".name") else f"{key.rpartition('.')[2]} = {fit.labels[key]}"
        for key in keys
    )
    return ", ".join(parts)


def _group(fit: Fit, by: Sequence[str]) -> tuple[str, ...]:
    return tuple(fit.labels[name] for name in by)


def _measures(fit: Fit) -> dict[str, float]:
    found = {
        "free_parameters": fit.free_numbers if fit.count else None,
        "log_evidence": fit.log_evidence,
        "log_evidence_se": fit.log_evidence_se,
        IN_SAMPLE: fit.predictive_error,
    }
    if fit.elpd is not None:
        found |= {"elpd_loo": float(fit.elpd.sum()), "elpd_loo_se": _error_of_sum(fit.elpd)}
        found |= {"pareto_k": fit.pareto_k, "loo_refits": fit.loo_refits}
    return {name: value for name, value in found.items() if value is not None}


def _error_of_sum(values: Array) -> float:
    return math.sqrt(len(values) * values.var(ddof=1)) if len(values) > 1 else 0.0


def _obstacle(fits: Sequence[Fit], metric: str, by: Sequence[str]) -> str:
    for fit in fits:
        name = variant_name(fit, [key for key in fit.labels if "." in key and key not in by]) or "a rival"
        if fit.status not in TRUSTED or not fit.scored_rows:
            return f"the fit of {name} {'failed' if fit.status == 'failed' else f'is {fit.status}'}"
        if metric == "elpd_loo" and (fit.loo_doubt or fit.elpd is None):
            return f"{name} has no reliable elpd_loo: {fit.loo_doubt or 'it has no terms'}"
        if math.isnan(_measures(fit).get(metric, math.nan)):
            stated = "see its message in fits.csv" if fit.message else "fit it again"
            advice = "it cannot simulate" if metric == IN_SAMPLE else stated
            return f"{name} has no {metric}: {advice}"
    units = sorted({len(fit.elpd) for fit in fits if fit.elpd is not None})
    if metric == "elpd_loo" and len(units) > 1:
        return f"the rivals leave out different units ({' and '.join(f'{it:,}' for it in units)} of them)"
    return ""
