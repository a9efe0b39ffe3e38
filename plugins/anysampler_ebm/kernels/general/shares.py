"""Metropolis moves of shares and weights, with subtypes and first stages summed out.

Where the data hardly tell two subtypes or stages apart, Gibbs draws creep. These divide their sum afresh.
"""

import math

from anysampler import Array, Rng
from anysampler_ebm.kernels.general.orders import log_total
from anysampler_ebm.kernels.general.state import Draw, Work, add, copy, fill, pick, row_of
from anysampler_ebm.kernels.state import inner, routine
from anysampler_ebm.layout import AT_ZERO, PAST_ZERO, Free, Further, Hyperparameters, Records

_TRIES = 3


@routine
def _divide(
    parts: tuple[float, float],
    prior: tuple[float, float],
    one: Array,
    other: Array,
    totals: Array,
    room: Array,
    rng: Rng,
) -> tuple[float, float]:
    """New values for two parts with the same sum. `totals` has them times `one` and `other`, and follows."""
    (a, b), tried, current = parts, room[: len(totals)], log_total(totals)
    for _ in range(_TRIES):
        odds = a / b * math.exp(rng.standard_normal() * math.exp(1.5 - 3 * rng.random()))
        new_a, new_b = (a + b) * odds / (1 + odds), (a + b) / (1 + odds)
        for j in range(len(totals)):
            tried[j] = totals[j] + (new_a - a) * one[j] + (new_b - b) * other[j]
        proposed = log_total(tried)
        gain = proposed - current + prior[0] * math.log(new_a / a) + prior[1] * math.log(new_b / b)
        if math.log(rng.random()) < gain:
            a, b, current = new_a, new_b, proposed
            copy(totals, tried)
    return a, b


@inner
def _move_subtype_shares(draw: Draw, work: Work, rng: Rng) -> None:
    shares, totals = draw.subtype_shares, work.totals[0]
    for c in range(len(shares)):
        fill(totals, 0.0)
        for each in range(len(shares)):
            add(totals, shares[each], work.sums[each])
        other = (c + 1 + pick(len(shares) - 1, rng)) % len(shares)
        shares[c], shares[other] = _divide(
            (shares[c], shares[other]),
            (1.0, 1.0),
            work.sums[c],
            work.sums[other],
            totals,
            work.totals[1],
            rng,
        )


@routine
def move_shares(
    records: Records, draw: Draw, work: Work, hyper: Hyperparameters, free: Free, further: Further, rng: Rng
) -> None:
    """`move_orders` comes first. Weights that two kinds of participant follow are left to the Gibbs draws."""
    subtypes, events = draw.sequence.shape
    if further.subtype_shares:
        _move_subtype_shares(draw, work, rng)
    shared = len(draw.weights) < subtypes
    for k in range(events + 1 if shared else 0):
        fill(work.terms[subtypes, k], 0.0)
        for c in range(subtypes):
            add(work.terms[subtypes, k], draw.subtype_shares[c], work.terms[c, k])
    room, even = work.totals[1], (hyper.concentration, hyper.concentration)
    for kind in range(3):
        first, last, followers = records.bounds[kind], records.bounds[kind + 1], 0
        shares, totals = draw.shares[kind], work.totals[0, first:last]
        at_zero, past_zero = work.by_record[0, first:last], work.by_record[1, first:last]
        fill(at_zero, 0.0)
        fill(past_zero, 0.0)
        for c in range(subtypes):
            add(at_zero, draw.subtype_shares[c], work.terms[c, 0, first:last])
            for k in range(events):
                add(
                    past_zero,
                    draw.subtype_shares[c] * draw.weights[row_of(draw, c), kind, k],
                    work.terms[c, k + 1, first:last],
                )
        fill(totals, 0.0)
        add(totals, shares[AT_ZERO], at_zero)
        add(totals, shares[PAST_ZERO], past_zero)
        if free.shares[kind] and last > first:
            parts = shares[AT_ZERO], shares[PAST_ZERO]
            parts = _divide(parts, hyper.share_counts[kind], at_zero, past_zero, totals, room, rng)
            shares[AT_ZERO], shares[PAST_ZERO] = parts
        for each in range(3):
            if hyper.owners[each] == kind:
                followers += records.bounds[each + 1] - records.bounds[each]
        for c in range(len(draw.weights) if free.weights[kind] and followers == last - first > 0 else 0):
            weights, terms = draw.weights[c, kind], work.terms[subtypes if shared else c]
            scale = (1.0 if shared else draw.subtype_shares[c]) * shares[PAST_ZERO]
            for k in range(events - 1 if scale > 1e-100 else 0):
                one, other = terms[k + 1, first:last], terms[k + 2, first:last]
                a, b = _divide(
                    (scale * weights[k], scale * weights[k + 1]), even, one, other, totals, room, rng
                )
                weights[k], weights[k + 1] = a / scale, b / scale
