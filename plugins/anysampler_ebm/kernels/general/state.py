"""The arrays of one chain.

C counts subtypes, N events, B biomarkers, J participants and R records. Two spare subtypes hold proposals.
"""

from typing import NamedTuple

import numpy as np

from anysampler import Array
from anysampler_ebm.kernels.state import entry, inner
from anysampler_ebm.layout import KernelParams, Records


class Work(NamedTuple):
    adjusted: Array
    """(B, R) measurements, less the covariates' effects."""
    kept: Array
    """(B, R) 1 for a measurement that is neither missing nor drawn as an outlier."""
    by_level: Array
    """(N + B, R) log densities at each level of each biomarker. Those of z-scores are unused."""
    progress: Array
    """(C + 2, N + 1, B) each biomarker's level at each stage, or a z-score's mean."""
    logs: Array
    """(C + 2, N + 1, R) each record's log density at each stage."""
    terms: Array
    """(C + 2, N + 1, J) each participant's density by their first stage, over exp(`reference`)."""
    reference: Array
    sums: Array
    """(C + 2, J) the terms, summed under the stages' prior."""
    totals: Array
    """(2, J) the sums, summed under the subtypes' shares; and the same for a proposal."""
    subtype: Array
    stage: Array
    advance: Array
    """(R,) how many stages a record is past its participant's first, were there no last stage."""
    counts: Array
    """(3, N + 1) how many of each kind of participant start at each stage."""
    proposed: Array
    """(2, N) sequences."""
    by_record: Array
    """(3, R) scratch, as are the rest."""
    by_stage: Array
    by_event: Array

    @classmethod
    def sized(cls, records: Records, draws: KernelParams) -> "Work":
        (markers, count), (_, subtypes, events) = records.z.shape, draws.sequence.shape
        people, stages = records.bounds[-1], (subtypes + 2, events + 1)
        return cls(
            np.empty((markers, count)),
            np.empty((markers, count)),
            np.empty((events + markers, count)),
            np.empty((*stages, markers)),
            np.empty((*stages, count)),
            np.empty((*stages, people)),
            np.empty(people),
            np.empty((subtypes + 2, people)),
            np.empty((2, people)),
            np.zeros(count, np.int64),
            np.zeros(count, np.int64),
            np.zeros(count, np.int64),
            np.empty((3, events + 1)),
            np.empty((2, events), np.int64),
            np.empty((3, count)),
            np.empty((4, max(events + 1, subtypes))),
            np.empty((4, events), np.int64),
        )


class Draw(NamedTuple):
    """One row of `KernelParams`, which moves change in place, and the `counts` of `Work`."""

    sequence: Array
    normals: Array
    shares: Array
    weights: Array
    subtype_shares: Array
    chances: Array
    effects: Array
    rates: Array
    counts: Array


@entry
def one_draw(draws: KernelParams, i: int, work: Work) -> Draw:
    """Not `inner`, since arrays that are returned need their reference counts."""
    return Draw(
        draws.sequence[i],
        draws.normals[i],
        draws.shares[i],
        draws.weights[i],
        draws.subtype_shares[i],
        draws.chances[i],
        draws.effects[i],
        draws.rates[i],
        work.counts,
    )


@inner
def fill(out: Array, value: float) -> None:
    for j in range(len(out)):
        out[j] = value


@inner
def copy(out: Array, values: Array) -> None:
    for j in range(len(out)):
        out[j] = values[j]


@inner
def add(out: Array, factor: float, values: Array) -> None:
    for j in range(len(out)):
        out[j] += factor * values[j]
