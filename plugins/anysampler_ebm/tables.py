"""Stages, order and outliers, averaged over the draws."""

from collections.abc import Callable

import numpy as np

from anysampler import Array, Columns, Params
from anysampler_ebm.layout import KernelParams
from anysampler_ebm.standardised import Standardised

_VALUES_AT_ONCE = 2**18
_DRAWS_FOR_OUTLIERS = 100


def averaged(
    each: Callable[[KernelParams], Array], data: Standardised, p: Params, most: int | None = None
) -> Array:
    """The mean of `each` over the draws, or over `most` of them, a few at a time to keep memory flat."""
    count = len(p["order"])
    if all((values == values[0]).all() for values in p.values()):
        most = 1
    draws = data.draws(p).take(np.linspace(0, count - 1, min(count, most or count)).astype(np.intp))
    count, step = len(draws.sequence), max(1, _VALUES_AT_ONCE // data.z.size)
    pieces = (each(draws.take(slice(at, at + step))).sum(axis=0) for at in range(0, count, step))
    return sum(pieces, np.zeros(())) / count


def stages(data: Standardised, p: Params) -> Columns:
    listed = data.cohort.as_listed
    probabilities = averaged(data.stage_probabilities, data, p)[:, listed]
    return {
        "participant": data.cohort.participants[listed],
        "stage": probabilities.argmax(axis=0),
        **{f"p{stage}": row for stage, row in enumerate(probabilities)},
        "measured": data.measured.sum(axis=0)[listed],
    }


def consensus(positions: Array) -> Array:
    """The biomarkers from first to last, by mean position.

    The likeliest order would be less stable: a biomarker that is either early or late jumps between the ends.
    """
    return np.argsort(positions.mean(axis=0), kind="stable")


def position_probabilities(positions: Array) -> Array:
    """(biomarkers, positions)."""
    draws, markers = positions.shape
    return np.array([np.bincount(own - 1, minlength=markers) for own in positions.T]) / draws


def order(data: Standardised, p: Params) -> Columns:
    sequence = consensus(p["order"])
    return {
        "biomarker": np.array(data.cohort.biomarkers)[sequence],
        "position": np.arange(1, len(sequence) + 1),
        **{f"p{at}": column for at, column in enumerate(position_probabilities(p["order"])[sequence].T, 1)},
    }


def outliers(data: Standardised, p: Params) -> Columns:
    """The measurements that are more likely outliers than not."""
    cohort = data.cohort
    probabilities = averaged(data.outlier_probabilities, data, p, _DRAWS_FOR_OUTLIERS)
    row, marker = np.nonzero(probabilities[:, cohort.as_listed].T > 0.5)
    person = cohort.as_listed[row]
    return {
        "participant": cohort.participants[person],
        "biomarker": np.array(cohort.biomarkers)[marker],
        "measurement": cohort.values[marker, person],
        "probability": probabilities[marker, person],
    }
