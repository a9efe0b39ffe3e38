"""Stages, order and outliers, averaged over the draws."""

from collections.abc import Callable
from functools import partial

import numpy as np

from anysampler import Array, Columns, Params, Rng
from anysampler_ebm import misfit
from anysampler_ebm.layout import KernelParams
from anysampler_ebm.standardised import Standardised

_VALUES_AT_ONCE = 2**18
_DRAWS_FOR_OUTLIERS, _DRAWS_UNLESS_PLAIN = 100, 1000


def averaged(
    each: Callable[[KernelParams], Array], data: Standardised, p: Params, most: int | None = None
) -> Array:
    """The mean of `each` over the draws, or over `most` of them, a few at a time to keep memory flat."""
    if all((values == values[0]).all() for values in p.values()) and most is None:
        most = 1
    draws, design = misfit.some_draws(data, p, most or len(p["order"])), data.design
    count = len(draws.sequence)
    step = max(1, _VALUES_AT_ONCE // (design.subtypes * design.events * data.z.shape[1]))
    pieces = (each(draws.take(slice(at, at + step))).sum(axis=0) for at in range(0, count, step))
    return sum(pieces, np.zeros(())) / count


def staging(data: Standardised, p: Params, most: int | None = None) -> Array:
    """(subtypes, stages, records): the probabilities."""
    most = most or (None if data.design.plain else _DRAWS_UNLESS_PLAIN)
    return averaged(misfit.with_the_very_ill(data, p).probabilities, data, p, most)


def _naming(data: Standardised, records: Array) -> dict[str, Array]:
    visits = {} if data.cohort.visits is None else {"visit": data.cohort.visits[records]}
    return {"participant": data.cohort.participants[records], **visits}


def stages(data: Standardised, p: Params) -> Columns:
    listed = data.cohort.as_listed
    joint = staging(data, p)[:, :, listed]
    by_stage, by_subtype = joint.sum(axis=0), joint.sum(axis=1)
    subtypes = {f"p_subtype{c}": row for c, row in enumerate(by_subtype, 1)}
    return {
        **_naming(data, listed),
        **({"subtype": by_subtype.argmax(axis=0) + 1, **subtypes} if len(subtypes) > 1 else {}),
        "stage": by_stage.argmax(axis=0),
        **{f"p{stage}": row for stage, row in enumerate(by_stage)},
        "measured": data.measured.sum(axis=0)[listed],
    }


def consensus(positions: Array) -> Array:
    """The events from first to last, by mean position.

    The likeliest order would be less stable: a biomarker that is either early or late jumps between the ends.
    """
    return np.argsort(positions.mean(axis=0), kind="stable")


def position_probabilities(positions: Array) -> Array:
    """(events, positions)."""
    draws, markers = positions.shape
    return np.array([np.bincount(own - 1, minlength=markers) for own in positions.T]) / draws


def order(data: Standardised, p: Params) -> Columns:
    design, positions = data.design, data.design.positions(p).swapaxes(0, 1)
    sequences = [consensus(it) for it in positions]
    chances = np.vstack(
        [position_probabilities(it)[own] for it, own in zip(positions, sequences, strict=True)]
    )
    events, (subtype, position) = np.concatenate(sequences), np.divmod(np.arange(len(chances)), design.events)
    levels = np.concatenate([it.reached for it in design.markers])
    return {
        **({"subtype": subtype + 1} if design.subtypes > 1 else {}),
        "biomarker": np.array(data.cohort.biomarkers)[design.owner[events]],
        **({"level": levels[events]} if design.has_levels else {}),
        "position": position + 1,
        **{f"p{at}": column for at, column in enumerate(chances.T, 1)},
    }


def outliers(data: Standardised, p: Params, rng: Rng) -> Columns:
    """The measurements that are more likely outliers than not."""
    cohort = data.cohort
    probabilities = averaged(
        partial(misfit.outlier_probabilities, data, rng=rng), data, p, _DRAWS_FOR_OUTLIERS
    )
    row, marker = np.nonzero(probabilities[:, cohort.as_listed].T > 0.5)
    record = cohort.as_listed[row]
    return {
        **_naming(data, record),
        "biomarker": np.array(cohort.biomarkers)[marker],
        "measurement": cohort.values[marker, record],
        "probability": probabilities[marker, record],
    }
