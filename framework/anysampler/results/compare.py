"""Which variant of a sweep fits each group best.

Only variants that were scored on the same rows are ranked together: by log evidence if all have it, and
otherwise by the RMSE of the posterior predictive mean. A tolerance depends on the budget, so it never ranks.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from anysampler.fitting.fit import Fit
from anysampler.fitting.loop import TRUSTED

# Scores within this many Monte Carlo standard errors are tied.
_TIE = 3.0
_EVIDENCE_NOISE = 0.02


def comparison(fits: Sequence[Fit], by: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each fit. Tied variants are all best. Where one is not trusted, none of its rivals is."""
    rivals = defaultdict(list)
    for at, fit in enumerate(fits):
        rivals[*(fit.labels[name] for name in by), fit.scored_rows].append(at)
    unscored = {tuple(fit.labels[name] for name in by) for fit in fits if not fit.scored_rows}
    rows: dict[int, dict[str, Any]] = {}
    for key, members in rivals.items():
        ranked = [fits[at] for at in members]
        by_evidence = all(fit.log_evidence is not None for fit in ranked)
        scores = np.array(
            [fit.log_evidence if by_evidence else fit.predictive_error for fit in ranked], float
        )
        decided = len(ranked) > 1 and key[:-1] not in unscored and not np.isnan(scores).any()
        decided = decided and all(fit.status in TRUSTED for fit in ranked)
        noise = np.array([_EVIDENCE_NOISE if by_evidence else fit.predictive_noise for fit in ranked])
        winner = int(scores.argmax() if by_evidence else scores.argmin())
        for at, score, own in zip(members, scores.tolist(), noise, strict=True):
            metric = "" if np.isnan(score) else "log_evidence" if by_evidence else "predictive_rmse"
            margin = _TIE * math.hypot(own, noise[winner])
            best = math.isclose(score, scores[winner], abs_tol=margin) if decided else None
            rows[at] = {"metric": metric, "score": score, "best": best}
    return [fit.labels | rows[at] for at, fit in enumerate(fits)]
