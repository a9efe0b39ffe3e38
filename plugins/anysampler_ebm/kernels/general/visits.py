"""From one visit to the next, the stage advances by a Poisson count, and stops at the last stage."""

import math

import numpy as np

from anysampler import Array, Rng, vector_exp
from anysampler_ebm.kernels.general.state import Draw, Work, fill
from anysampler_ebm.kernels.likelihood import FLOOR
from anysampler_ebm.kernels.state import gamma, inner, routine
from anysampler_ebm.layout import RATE_SHAPES, Further, Records

_EXACTLY, _AT_LEAST = range(2)
_OWN, _BEFORE = range(2)


@inner
def _mean(records: Records, draw: Draw, r: int) -> float:
    return draw.rates[records.pace[r]] * records.gaps[r]


@routine
def fill_steps(records: Records, draw: Draw, work: Work) -> None:
    last = draw.sequence.shape[1]
    for i in range(len(records.later)):
        exactly, at_least = work.steps[_EXACTLY, :, i], work.steps[_AT_LEAST, :, i]
        mean, below = _mean(records, draw, records.later[i]), 0.0
        exactly[0] = math.exp(-mean)
        for count in range(last):
            exactly[count + 1], below = exactly[count] * mean / (count + 1), below + exactly[count]
        at_least[last] = 1 - below
        if below > 0.999:  # The difference has lost its digits, so sum the tail.
            at_least[last], term, count = 0.0, exactly[last], last
            while term > 1e-16 * at_least[last]:
                at_least[last], count = at_least[last] + term, count + 1
                term *= mean / count
        for count in range(last - 1, -1, -1):
            at_least[count] = at_least[count + 1] + exactly[count]


@inner
def step(work: Work, k: int, to: int, i: int) -> float:
    """A later visit's chance of going from stage k to another."""
    return work.steps[_AT_LEAST if to == work.steps.shape[1] - 1 else _EXACTLY, to - k, i]


@routine
def _reach(work: Work, low: int, high: int) -> None:
    """For a round of visits, from the densities by their `_OWN` stage, those by the stage `_BEFORE`."""
    stages = work.steps.shape[1]
    for k in range(stages):
        out = work.reach[_BEFORE, k, low:high]
        fill(out, 1e-300)
        for to in range(k, stages):
            steps = work.steps[_AT_LEAST if to == stages - 1 else _EXACTLY, to - k, low:high]
            own = work.reach[_OWN, to, low:high]
            for i in range(len(out)):
                out[i] += steps[i] * own[i]


@inner
def _gather(records: Records, work: Work, values: Array, low: int, high: int) -> None:
    later = records.later[low:high]
    for k in range(len(values)):
        own, row = work.reach[_OWN, k, low:high], values[k]
        for i in range(len(own)):
            own[i] = row[np.uint64(later[i])]


@routine
def multiply_visits(records: Records, work: Work, terms: Array) -> None:
    """Sum later stages out, so that each record's `terms` cover its participant's later records too."""
    for at in range(len(records.rounds) - 1):
        low, high = records.rounds[at], records.rounds[at + 1]
        _gather(records, work, terms, low, high)
        _reach(work, low, high)
        later = records.later[low:high]
        for k in range(len(terms)):
            reached, row = work.reach[_BEFORE, k, low:high], terms[k]
            for i in range(len(reached)):
                before = np.uint64(records.previous[np.uint64(later[i])])
                row[before] = min(row[before] * reached[i], 1 / FLOOR)


@routine
def _reach_from_logs(records: Records, work: Work, logs: Array, low: int, high: int) -> None:
    """Leaves in `by_record[0]` the logs of the factors that `reach` lacks."""
    top = work.by_record[0, low:high]
    _gather(records, work, logs, low, high)
    fill(top, -math.inf)
    for k in range(len(logs)):
        own = work.reach[_OWN, k, low:high]
        for i in range(len(top)):
            top[i] = own[i] if own[i] > top[i] else top[i]
    for k in range(len(logs)):
        own = work.reach[_OWN, k, low:high]
        for i in range(len(top)):
            own[i] = vector_exp(own[i] - top[i])
    _reach(work, low, high)


@routine
def fold_visits(records: Records, draw: Draw, work: Work) -> None:
    """As `multiply_visits`, but in `logs`, which need no stages to be scaled by."""
    for c in range(len(draw.sequence)):
        for at in range(len(records.rounds) - 1):
            low, high = records.rounds[at], records.rounds[at + 1]
            _reach_from_logs(records, work, work.logs[c], low, high)
            for k in range(work.logs.shape[1]):
                for i in range(low, high):
                    reached = work.by_record[0, i] + math.log(work.reach[_BEFORE, k, i])
                    work.logs[c, k, records.previous[records.later[i]]] += reached


@routine
def follow_visits(records: Records, draw: Draw, work: Work, probabilities: Array) -> None:
    """Given ``probabilities[subtype, stage, record]`` of the first visits, fill in the rest."""
    for c in range(len(draw.sequence)):
        _reach_from_logs(records, work, work.logs[c], np.int64(0), len(records.later))
        for i in range(len(records.later) - 1, -1, -1):
            r = records.later[i]
            for k in range(work.logs.shape[1]):
                work.by_stage[0, k] = probabilities[c, k, records.previous[r]] / work.reach[_BEFORE, k, i]
            for to in range(work.logs.shape[1]):
                total = 0.0
                for k in range(to + 1):
                    total += work.by_stage[0, k] * step(work, k, to, i)
                probabilities[c, to, r] = total * work.reach[_OWN, to, i]


@inner
def _count_from(least: int, mean: float, left: float) -> int:
    """The count by which the Poisson's chances, summed from `least`, pass `left`."""
    count = least
    while mean > 0 and count < least + 2 * mean + 50:
        left -= math.exp(count * math.log(mean) - mean - math.lgamma(count + 1.0))
        if left < 0:
            break
        count += 1
    return count


@routine
def draw_visits(records: Records, draw: Draw, work: Work, further: Further, rng: Rng) -> None:
    """Given the first visits' stages, draw the later ones; given those, the rates."""
    last, counted, waited = draw.sequence.shape[1], work.counts[0, 0], work.counts[0, 1]
    chances = work.by_stage[0]
    fill(counted, 0.0)
    fill(waited, 0.0)
    for i in range(len(records.later) - 1, -1, -1):
        r, top, left = records.later[i], -math.inf, 0.0
        c, k = work.subtype[records.previous[r]], work.stage[records.previous[r]]
        for to in range(k, last + 1):
            top = max(top, work.logs[c, to, r]) if step(work, k, to, i) else top
        for to in range(k, last + 1):
            chances[to] = step(work, k, to, i) * vector_exp(min(work.logs[c, to, r] - top, 0.0))
            left += chances[to]
        to, left = k, left * rng.random() - chances[k]
        while left >= 0 and to < last:
            to += 1
            left -= chances[to]
        count = to - k
        if to == last:
            count = _count_from(count, _mean(records, draw, r), rng.random() * step(work, k, to, i))
        work.subtype[r], work.stage[r] = c, to
        counted[records.pace[r]] += count
        waited[records.pace[r]] += records.gaps[r]
    for pace in range(2):
        if further.rates[pace]:
            draw.rates[pace] = gamma(rng, RATE_SHAPES[pace] + counted[pace]) / (1 + waited[pace])
