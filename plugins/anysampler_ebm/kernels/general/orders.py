"""Metropolis moves of the orders, with each participant's subtype and first stage summed out.

They hold fixed which z-scores are outliers, and how far each later visit is past the first. A sequence lists
biomarkers, and a biomarker's nth appearance is its nth level, so every rearrangement is an order.
"""

import math

import numpy as np

from anysampler import Array, Rng, vector_exp
from anysampler_ebm.kernels.general.biomarkers import add_change, fill_progress
from anysampler_ebm.kernels.general.likelihood import stage_chance
from anysampler_ebm.kernels.general.state import Draw, Work, add, copy, fill
from anysampler_ebm.kernels.likelihood import FLOOR, log_product
from anysampler_ebm.kernels.state import inner, routine
from anysampler_ebm.layout import Records

_MOST_GAIN = -math.log(FLOOR)
_SWAPS = 0.1


@inner
def pick(count: int, rng: Rng) -> int:
    return int(rng.random() * count)


@routine
def log_total(totals: Array) -> float:
    for j in range(len(totals)):
        totals[j] = totals[j] if totals[j] > 2 * FLOOR else 2 * FLOOR
    return log_product(totals)[0]


@routine
def _fill_terms(records: Records, draw: Draw, work: Work, c: int, slot: int, low: int, high: int) -> int:
    """Fill a slot's `terms` and `sums`. Its `logs` are subtype c's, but from stage `low` to `high`.

    Returns the first stage whose terms differ from that subtype's.
    """
    people, last, reference, furthest = records.bounds[3], draw.sequence.shape[1], work.reference, 0
    for r in range(people, len(work.advance)):
        furthest = max(furthest, work.advance[r])
    start = max(low - furthest, 0)
    fill(work.sums[slot], 0.0)
    for k in range(last + 1):
        row = work.terms[slot if start <= k <= high else c, k]
        if start <= k <= high:
            logs = work.logs[slot if k >= low else c, k]
            if people < len(logs):
                copy(work.by_record[0], logs)
                logs = work.by_record[0]
                for r in range(people, len(logs)):
                    stage = min(k + work.advance[r], last)
                    logs[records.person[r]] += work.logs[slot if low <= stage <= high else c, stage, r]
            for j in range(people):
                gain = logs[j] - reference[j]
                row[j] = vector_exp(gain if gain < _MOST_GAIN else _MOST_GAIN)
        for kind in range(3):
            first, end = records.bounds[kind], records.bounds[kind + 1]
            add(work.sums[slot, first:end], stage_chance(draw, kind, k), row[first:end])
    return start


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
def _propose(records: Records, draw: Draw, work: Work, c: int, which: int) -> tuple[int, int, int]:
    """Work out a `proposed` sequence for subtype c. Returns the first terms, and the logs, that change."""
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
    return _fill_terms(records, draw, work, c, slot, low, high), low, high


@routine
def _accept(draw: Draw, work: Work, c: int, which: int, changed: tuple[int, int, int]) -> None:
    slot, (start, low, high) = len(draw.sequence) + which, changed
    copy(draw.sequence[c], work.proposed[which])
    copy(work.sums[c], work.sums[slot])
    for k in range(start, high + 1):
        copy(work.terms[c, k], work.terms[slot, k])
        if k >= low:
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
        u, step = rng.random(), 1 if rng.random() < 0.5 else -1
        to = at + step * int(math.exp(u * u * math.log(events)))
        if 0 <= to < events:
            for k in range(at, to, step):
                out[k] = sequence[k + step]
            out[to] = own
    changed = False
    for k in range(events):
        changed |= out[k] != sequence[k]
    return changed


@routine
def _cross(records: Records, draw: Draw, work: Work, pair: tuple[int, int], cut: int, early: bool) -> bool:
    """Two subtypes trade their arrangements of the events that both have on one side of a cut.

    Subtypes that pass through nearly the same state can be joined up there either way, and no move of single
    events leads from one way to the other. Returns whether each biomarker's levels still rise.
    """
    events, seen, shared = draw.sequence.shape[1], work.by_event[2], work.by_event[3]
    fill(shared, 0)
    for which in range(2):
        copy(seen[: len(records.kinds)], records.first)
        for k in range(events):
            b = draw.sequence[pair[which], k]
            work.by_event[which, k] = seen[b]
            shared[seen[b]] += (k < cut) == early
            seen[b] += 1
    for which in range(2):
        copy(seen[: len(records.kinds)], records.first)
        theirs = 0
        for k in range(events):
            event, b = work.by_event[which, k], draw.sequence[pair[which], k]
            if shared[event] == 2:
                while shared[work.by_event[1 - which, theirs]] != 2:
                    theirs += 1
                event, b = work.by_event[1 - which, theirs], draw.sequence[pair[1 - which], theirs]
                theirs += 1
            if event != seen[b]:
                return False
            work.proposed[which, k], seen[b] = b, event + 1
    return True


@routine
def move_orders(records: Records, draw: Draw, work: Work, free: bool, rng: Rng) -> None:
    """Try a move of each event, and a few crossings. Leaves `logs`, `terms` and `sums` up to date."""
    subtypes, events = draw.sequence.shape
    fill(work.reference, 0.0)
    for r in range(len(work.stage)):
        work.reference[records.person[r]] += work.logs[work.subtype[r], work.stage[r], r]
    # numba would compile each callee again for each literal.
    first, second, none = np.int64(0), np.int64(1), np.int64(-1)
    for c in range(subtypes):
        _fill_terms(records, draw, work, c, c, first, events)
    current, singles = _mixed(draw, work, none, none), subtypes * events
    for move in range(singles + 2 * (subtypes - 1) if free else 0):
        c, other = move // events, none
        if move < singles:
            usable = _rearrange(records, draw.sequence[c], move % events, work.proposed[0], rng)
        else:
            c = pick(subtypes, rng)
            other = (c + 1 + pick(subtypes - 1, rng)) % subtypes
            usable = _cross(records, draw, work, (c, other), 1 + pick(events - 1, rng), rng.random() < 0.5)
        if not usable:
            continue
        changed = _propose(records, draw, work, c, first)
        also = _propose(records, draw, work, other, second) if other >= 0 else changed
        proposed = _mixed(draw, work, c, other)
        if math.log(rng.random()) < proposed - current:
            current = proposed
            _accept(draw, work, c, first, changed)
            if other >= 0:
                _accept(draw, work, other, second, also)
