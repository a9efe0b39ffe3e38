"""From one visit to the next, the stage advances by a Poisson count, and stops at the last stage."""

import math

from anysampler import Array, Rng, vector_exp
from anysampler_ebm.kernels.general.state import Draw, Work, fill
from anysampler_ebm.kernels.state import gamma, inner, routine
from anysampler_ebm.layout import RATE_SHAPES, Further, Records

_EXACTLY, _AT_LEAST, _LATER, _REACHED = range(4)


@inner
def _mean(records: Records, draw: Draw, r: int) -> float:
    return draw.rates[records.pace[r]] * records.gaps[r]


@routine
def _fill_counts(mean: float, last: int, scratch: Array) -> None:
    """The chances of `_EXACTLY` and `_AT_LEAST` each count up to `last`."""
    exactly, at_least, below = scratch[_EXACTLY], scratch[_AT_LEAST], 0.0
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


@routine
def _fill_reach(logs: Array, r: int, scratch: Array) -> float:
    """The density of record r and those after it, by its own stage and by the stage of the one before.

    Returns the log of the factor that both lack.
    """
    last, later, top = len(logs) - 1, scratch[_LATER], -math.inf
    for k in range(last + 1):
        later[k] = logs[k, r]
        top = max(top, later[k])
    for k in range(last + 1):
        later[k] = vector_exp(later[k] - top)
    for k in range(last + 1):
        total, exactly, ahead = scratch[_AT_LEAST, last - k] * later[last], scratch[_EXACTLY], later[k:last]
        for count in range(len(ahead)):
            total += exactly[count] * ahead[count]
        scratch[_REACHED, k] = total + 1e-300
    return top


@inner
def _step(scratch: Array, last: int, k: int, to: int) -> float:
    """The posterior chance of going from stage k to another."""
    chance = scratch[_AT_LEAST if to == last else _EXACTLY, to - k]
    return chance * scratch[_LATER, to] / scratch[_REACHED, k]


@routine
def fold_visits(records: Records, draw: Draw, work: Work) -> None:
    """Sum later stages out, so that each record's `logs` cover its participant's later records too."""
    last = draw.sequence.shape[1]
    for r in range(len(records.gaps) - 1, records.bounds[3] - 1, -1):
        _fill_counts(_mean(records, draw, r), last, work.by_stage)
        for c in range(len(draw.sequence)):
            top = _fill_reach(work.logs[c], r, work.by_stage)
            for k in range(last + 1):
                work.logs[c, k, records.previous[r]] += top + math.log(work.by_stage[_REACHED, k])


@routine
def follow_visits(records: Records, draw: Draw, work: Work, probabilities: Array) -> None:
    """Given ``probabilities[subtype, stage, record]`` of the first visits, fill in the rest."""
    last = draw.sequence.shape[1]
    for r in range(records.bounds[3], len(records.gaps)):
        _fill_counts(_mean(records, draw, r), last, work.by_stage)
        for c in range(len(draw.sequence)):
            _fill_reach(work.logs[c], r, work.by_stage)
            for to in range(last + 1):
                total = 0.0
                for k in range(to + 1):
                    total += probabilities[c, k, records.previous[r]] * _step(work.by_stage, last, k, to)
                probabilities[c, to, r] = total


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
    """Given the first visits' stages, draw the later ones and `advance`; given those, the rates."""
    last, counted, waited = draw.sequence.shape[1], work.counts[0], work.counts[1]
    fill(counted, 0.0)
    fill(waited, 0.0)
    for r in range(records.bounds[3], len(records.gaps)):
        before, mean = records.previous[r], _mean(records, draw, r)
        _fill_counts(mean, last, work.by_stage)
        _fill_reach(work.logs[work.subtype[before]], r, work.by_stage)
        k = to = work.stage[before]
        left = rng.random() - _step(work.by_stage, last, k, to)
        while left >= 0 and to < last:
            to += 1
            left -= _step(work.by_stage, last, k, to)
        count = to - k
        if to == last:
            count = _count_from(count, mean, rng.random() * work.by_stage[_AT_LEAST, count])
        work.subtype[r], work.stage[r], work.advance[r] = (
            work.subtype[before],
            to,
            work.advance[before] + count,
        )
        counted[records.pace[r]] += count
        waited[records.pace[r]] += records.gaps[r]
    for pace in range(2):
        if further.rates[pace]:
            draw.rates[pace] = gamma(rng, RATE_SHAPES[pace] + counted[pace]) / (1 + waited[pace])
