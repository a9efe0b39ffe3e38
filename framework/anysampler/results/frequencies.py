"""How common each rival is among groups, such as people, who need not all follow the same one.

The frequencies r have a flat Dirichlet prior, and each group follows rival k with chance r_k. Their posterior
is the variational Dirichlet of Stephan, Penny, Daunizeau, Moran and Friston (2009). Exceedance is the chance
that a rival is the most frequent. Its protected form allows for all being equally frequent, whose chance
comes from the two free energies (Rigoux, Stephan, Friston and Daunizeau 2014).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anysampler.core.arrays import Array
from anysampler.fitting.fit import Fit
from anysampler.fitting.loop import TRUSTED
from anysampler.results.compare import families, rivals
from anysampler.results.statuses import worst

_POINTS = 4000


def selectable(fits: Sequence[Fit], by: Sequence[str]) -> list[list[list[Fit]]]:
    """For each family of rivals, its fits in the groups where all have an evidence, if there are several."""
    found = (
        [
            group
            for group in family
            if all(it.status in TRUSTED and it.log_evidence is not None for it in group)
        ]
        for family in families(rivals(fits, by))
    )
    return [groups for groups in found if len(groups) > 1]


def model_selection(fits: Sequence[Fit], sweep: Sequence[str], by: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each variant."""
    rows = []
    for groups in selectable(fits, by):
        evidence = np.array([[fit.log_evidence for fit in group] for group in groups])
        columns = {"log_evidence": evidence.sum(axis=0), **frequencies(evidence)}
        for at, fit in enumerate(groups[0]):
            own = {"groups": len(groups)} | {name: float(x[at]) for name, x in columns.items()}
            status = worst(it.status for group in groups for it in group)
            rows.append({key: fit.labels[key] for key in sweep} | own | {"status": status})
    return rows


def frequencies(log_evidence: Array) -> dict[str, Array]:
    """From ``(groups, rivals)``."""
    from scipy.special import digamma, expit, gammaln

    count = log_evidence.shape[1]
    logs, alpha = (log_evidence - log_evidence.max(axis=1, keepdims=True)).T, np.ones(count)
    for _ in range(100_000):
        log_r = digamma(alpha) - digamma(alpha.sum())
        each = np.logaddexp.reduce(logs + log_r[:, None])
        before, alpha = alpha, 1 + np.exp(logs + log_r[:, None] - each).sum(axis=1)
        if np.abs(alpha - before).max() < 1e-10 * alpha.sum():
            break
    divergence = gammaln(alpha.sum()) - gammaln(alpha).sum() - gammaln(count) + (alpha - 1) @ log_r
    all_equal = expit((np.logaddexp.reduce(logs) - np.log(count)).sum() - (each.sum() - divergence))
    exceedance = _exceedance(alpha)
    return {
        "frequency": alpha / alpha.sum(),
        "exceedance": exceedance,
        "protected_exceedance": exceedance * (1 - all_equal) + all_equal / count,
    }


def _exceedance(alpha: Array) -> Array:
    """A Dirichlet's shares are independent gammas over their sum, so this is the chance that each is largest.

    Each step in the distribution of the largest is shared out by how fast the gammas' log CDFs rise there.
    """
    from scipy.special import gammainc, gammainccinv, gammaincinv

    x = np.geomspace(gammaincinv(alpha.max(), 1e-12), gammainccinv(alpha.max(), 1e-12), _POINTS)
    log_below = np.log(gammainc(alpha[:, None], x))
    rises = np.diff(log_below, axis=1).clip(1e-300)
    chances = rises / rises.sum(axis=0) @ np.diff(np.exp(log_below.sum(axis=0)))
    return chances / chances.sum()
