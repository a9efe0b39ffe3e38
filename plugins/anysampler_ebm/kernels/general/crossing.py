"""A proposal that two subtypes trade their beginnings or their ends, with the participants who are there."""

import math

from anysampler import Array
from anysampler_ebm.kernels.general.state import Draw, Work, copy, fill
from anysampler_ebm.kernels.state import inner, routine
from anysampler_ebm.layout import PAST_ZERO, Free, Further, Hyperparameters, Records


@routine
def cross(records: Records, draw: Draw, work: Work, pair: tuple[int, int], cut: int, early: bool) -> bool:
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


@inner
def _leader(records: Records, draw: Draw, hyper: Hyperparameters) -> int:
    """Whose weights the commonest kind of participant past stage 0 follows."""
    leader, most = 0, 0.0
    for kind in range(3):
        people = (records.bounds[kind + 1] - records.bounds[kind]) * draw.shares[kind, PAST_ZERO]
        if people > most:
            leader, most = hyper.owners[kind], people
    return leader


@inner
def _total(values: Array) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@routine
def trade_weights(
    records: Records,
    draw: Draw,
    work: Work,
    pair: tuple[int, int],
    span: tuple[int, int],
    hyper: Hyperparameters,
    free: Free,
    further: Further,
) -> float:
    """Change the spare `weights` and the pair's shares. Returns the log of prior ratio x Jacobian.

    The pair trade the shape of their weights in the span. If the shares are free, the leader's weights there
    also grow or shrink, so that the pair trade share x weight; and other kinds' change by the same factor.
    """
    (low, high), leader, shares = span, _leader(records, draw, hyper), draw.subtype_shares
    growth, result = 1.0, 0.0
    if low == high or len(draw.weights) == 1:
        return result
    if further.subtype_shares and free.weights[leader]:
        one, other = draw.weights[pair[0], leader, low:high], draw.weights[pair[1], leader, low:high]
        growth = shares[pair[1]] * _total(other) / (shares[pair[0]] * _total(one))
    for which in range(2):
        for kind in range(3):
            owner, out = hyper.owners[kind], work.weights[which, kind]
            if not free.weights[owner]:
                continue
            theirs = draw.weights[pair[1 - which], kind, low:high]
            factor = growth * _total(out[low:high]) / _total(theirs)
            for k in range(len(theirs)):
                out[low + k] = factor * theirs[k]
            total = _total(out)
            for k in range(len(out)):
                out[k] /= total
            result -= (owner == kind) * len(out) * hyper.concentration * math.log(total)
            if kind == leader and further.subtype_shares:
                shares[pair[which]] *= total
                result += math.log(total)
        growth = 1 / growth
    return result
