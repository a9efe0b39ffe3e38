"""Metropolis moves of the orders, with each participant's subtype and stages summed out.

They hold fixed which z-scores are outliers. A sequence lists biomarkers, and a biomarker's nth appearance is
its nth level, so every rearrangement is an order.
"""

import math

import numpy as np

from anysampler import Array, Rng, vector_exp
from anysampler_ebm.kernels.general.biomarkers import add_change, fill_progress
from anysampler_ebm.kernels.general.crossing import cross, trade_weights
from anysampler_ebm.kernels.general.likelihood import stage_chance
from anysampler_ebm.kernels.general.state import Draw, Work, add, copy, fill, move_event, pick, row_of
from anysampler_ebm.kernels.general.visits import multiply_visits, step
from anysampler_ebm.kernels.likelihood import FLOOR, log_product
from anysampler_ebm.kernels.state import inner, routine
from anysampler_ebm.layout import Free, Further, Hyperparameters, Records

_MOST_GAIN = -math.log(FLOOR)
_SWAPS = 0.1


@routine
def log_total(totals: Array) -> float:
    for j in range(len(totals)):
        totals[j] = totals[j] if totals[j] > 2 * FLOOR else 2 * FLOOR
    return log_product(totals)[0]


@routine
def _fill_terms(
    records: Records, draw: Draw, work: Work, c: int, slot: int, low: int, high: int
) -> tuple[int, int]:
    """Fill a slot's `terms` and `sums`. Its `logs` are subtype c's, but from stage `low` to `high`.

    Returns the first and last stages whose terms it has of its own.
    """
    last, reference = draw.sequence.shape[1], work.reference
    start, end = (0, last) if len(records.later) else (low, high)
    for k in range(start, end + 1):
        row, logs = work.terms[slot, k], work.logs[slot if low <= k <= high else c, k]
        for r in range(len(row)):
            gain = logs[r] - reference[r]
            row[r] = vector_exp(gain if gain < _MOST_GAIN else _MOST_GAIN)
    multiply_visits(records, work, work.terms[slot])
    weights = draw.weights[row_of(draw, c)] if slot == c else work.weights[slot - len(draw.sequence)]
    fill(work.sums[slot], 0.0)
    for k in range(last + 1):
        row = work.terms[slot if start <= k <= end else c, k]
        for kind in range(3):
            first, stop = records.bounds[kind], records.bounds[kind + 1]
            add(work.sums[slot, first:stop], stage_chance(draw, weights, kind, k), row[first:stop])
    return start, end


@routine
def _mixed(draw: Draw, work: Work, one: int, other: int) -> float:
    """The log likelihood, less a constant, with the proposals in place of these subtypes."""
    subtypes, totals = len(draw.sequence), work.totals[0]
    fill(totals, 0.0)
    for c in range(subtypes):
        add(
            totals,
            draw.subtype_shares[c],
            work.sums[subtypes if c == one else subtypes + 1 if c == other else c],
        )
    return log_total(totals)


@routine
def _propose(records: Records, draw: Draw, work: Work, c: int, which: int) -> tuple[int, int, int, int]:
    """Work out a `proposed` sequence for subtype c. Returns the spans of terms and logs that change."""
    slot, low, high = len(draw.sequence) + which, work.logs.shape[1], -1
    old, new = work.progress[c], work.progress[slot]
    fill_progress(records, work.proposed[which], new, work.by_event)
    for k in range(len(new)):
        for b in range(new.shape[1]):
            if new[k, b] != old[k, b]:
                for stage in range(high + 1 if high >= 0 else k, k + 1):
                    copy(work.logs[slot, stage], work.logs[c, stage])
                low, high = min(low, k), k
                add_change(records, work, b, old[k, b], new[k, b], work.logs[slot, k])
    start, end = _fill_terms(records, draw, work, c, slot, low, high)
    return start, end, low, high


@inner
def _copy_weights(out: Array, weights: Array) -> None:
    for kind in range(3):
        copy(out[kind], weights[kind])


@routine
def _accept(draw: Draw, work: Work, c: int, which: int, changed: tuple[int, int, int, int]) -> None:
    slot, (start, end, low, high) = len(draw.sequence) + which, changed
    copy(draw.sequence[c], work.proposed[which])
    copy(work.sums[c], work.sums[slot])
    _copy_weights(draw.weights[row_of(draw, c)], work.weights[which])
    for k in range(start, end + 1):
        copy(work.terms[c, k], work.terms[slot, k])
        if low <= k <= high:
            copy(work.logs[c, k], work.logs[slot, k])
            copy(work.progress[c, k], work.progress[slot, k])


@inner
def _rearrange(records: Records, sequence: Array, at: int, out: Array, rng: Rng) -> bool:
    """Move one event, mostly not far; or swap two biomarkers. Returns whether anything changed."""
    events, own = len(sequence), sequence[at]
    copy(out, sequence)
    if rng.random() < _SWAPS:
        other = sequence[pick(events, rng)]
        if records.first[own + 1] - records.first[own] == records.first[other + 1] - records.first[other]:
            for k in range(events):
                out[k] = other if sequence[k] == own else own if sequence[k] == other else sequence[k]
    else:
        u, sign = rng.random(), 1 if rng.random() < 0.5 else -1
        to = at + sign * int(math.exp(u * u * math.log(events)))
        if 0 <= to < events:
            move_event(out, at, to)
    changed = False
    for k in range(events):
        changed |= out[k] != sequence[k]
    return changed


@routine
def move_orders(
    records: Records, draw: Draw, work: Work, hyper: Hyperparameters, free: Free, further: Further, rng: Rng
) -> None:
    """Try a move of each event, and a few crossings. Leaves `logs`, `terms` and `sums` up to date."""
    subtypes, events = draw.sequence.shape
    for r in range(len(work.stage)):
        work.reference[r] = work.logs[work.subtype[r], work.stage[r], r]
    for i, r in enumerate(records.later):
        work.reference[r] += math.log(step(work, work.stage[records.previous[r]], work.stage[r], i) + FLOOR)
    # numba would compile each callee again for each literal.
    first, second, none = np.int64(0), np.int64(1), np.int64(-1)
    for c in range(subtypes):
        _fill_terms(records, draw, work, c, c, first, events)
    current, singles = _mixed(draw, work, none, none), subtypes * events
    for move in range(singles + 2 * (subtypes - 1) if free.order else 0):
        c, other, cut, early = move // events, none, 1 + pick(events - 1, rng), rng.random() < 0.5
        if move < singles:
            usable = _rearrange(records, draw.sequence[c], move % events, work.proposed[0], rng)
        else:
            c = pick(subtypes, rng)
            other = (c + 1 + pick(subtypes - 1, rng)) % subtypes
            usable = cross(records, draw, work, (c, other), cut, early)
        if not usable:
            continue
        shares, gain = (draw.subtype_shares[c], draw.subtype_shares[other]), 0.0
        _copy_weights(work.weights[0], draw.weights[row_of(draw, c)])
        if other >= 0:
            _copy_weights(work.weights[1], draw.weights[row_of(draw, other)])
            span = (first, cut - 1) if early else (cut, events)
            gain = trade_weights(records, draw, work, (c, other), span, hyper, free, further)
        changed = _propose(records, draw, work, c, first)
        also = _propose(records, draw, work, other, second) if other >= 0 else changed
        proposed = _mixed(draw, work, c, other)
        if math.log(rng.random()) < proposed - current + gain:
            current = proposed
            _accept(draw, work, c, first, changed)
            if other >= 0:
                _accept(draw, work, other, second, also)
        else:
            draw.subtype_shares[c], draw.subtype_shares[other] = shares
