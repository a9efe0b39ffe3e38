"""The arrays of one chain.

C counts subtypes, N events, B biomarkers, J participants and R records. Two spare subtypes hold proposals.
"""

from typing import NamedTuple

import numpy as np

from anysampler import Array, Rng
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
    """(C + 2, N + 1, R) the density of a record and those after it, by its stage, over a `reference`."""
    reference: Array
    sums: Array
    """(C + 2, J) the terms, summed under the stages' prior."""
    totals: Array
    """(2, J) the sums, summed under the subtypes' shares; and the same for a proposal."""
    subtype: Array
    stage: Array
    steps: Array
    """(2, N + 1, R - J) for `Records.later`, the chances of advancing exactly and at least so many stages."""
    reach: Array
    """(2, N + 1, R - J) their densities by their own stage, and by the stage of the visit before."""
    counts: Array
    """(2 C, 3, N + 1) how many of each subtype and kind start at each stage; then the same for a proposal."""
    weights: Array
    """(2, 3, N) the weights of the spare subtypes."""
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
            np.empty((*stages, count)),
            np.empty(count),
            np.empty((subtypes + 2, people)),
            np.empty((2, people)),
            np.zeros(count, np.int64),
            np.zeros(count, np.int64),
            np.empty((2, events + 1, count - people)),
            np.empty((2, events + 1, count - people)),
            np.empty((2 * subtypes, 3, events + 1)),
            np.empty((2, 3, events)),
            np.empty((2, events), np.int64),
            np.empty((3, count)),
            np.empty((4, max(events + 1, subtypes))),
            np.empty((4, events), np.int64),
        )


class Draw(NamedTuple):
    """One row of `KernelParams`, which moves change in place."""

    sequence: Array
    normals: Array
    shares: Array
    weights: Array
    subtype_shares: Array
    chances: Array
    effects: Array
    rates: Array


@entry
def one_draw(draws: KernelParams, i: int) -> Draw:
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
    )


@inner
def pick(count: int, rng: Rng) -> int:
    return int(rng.random() * count)


@inner
def row_of(draw: Draw, c: int) -> int:
    """Which of the `weights` are a subtype's."""
    return c if len(draw.weights) > 1 else 0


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


@inner
def move_event(sequence: Array, at: int, to: int) -> None:
    own, step = sequence[at], 1 if to > at else -1
    for k in range(at, to, step):
        sequence[k] = sequence[k + step]
    sequence[to] = own
