"""A Metropolis jump of one mixture's event in every subtype at once.

A biomarker that hardly changes fits anywhere with theta like phi, or last with any theta. Small moves seldom
get from one to the other, nor past a crowded stage. So the jump integrates out its two distributions, the
shares and the weights. Participants keep their subtype and their stage among the other events. Those whom
the new position catches are divided by a Polya urn.
"""

import math

from anysampler import Array, Rng
from anysampler_ebm.kernels.conditionals import conjugate
from anysampler_ebm.kernels.general.state import Draw, Work, fill, move_event, pick
from anysampler_ebm.kernels.stages import log_chance
from anysampler_ebm.kernels.state import gamma, inner, routine
from anysampler_ebm.layout import AT_ZERO, ZSCORE, Free, Hyperparameters, Records

_ALL_LAST = 0.3
_OLD, _NEW = range(2)


@inner
def may_jump(records: Records, free: Free) -> bool:
    """An event's position bears on every z-score, and on the advance between visits."""
    usable = free.order and free.phi_mean and free.phi_sd and free.theta_mean and free.theta_sd
    for kind in records.kinds:
        usable &= kind != ZSCORE
    return usable and not len(records.later)


@routine
def count_stages(records: Records, work: Work, counts: Array) -> None:
    for kind in range(3):
        for c in range(len(counts)):
            fill(counts[c, kind], 0.0)
        for j in range(records.bounds[kind], records.bounds[kind + 1]):
            counts[work.subtype[j] if len(counts) > 1 else 0, kind, work.stage[j]] += 1


@inner
def _urn(hyper: Hyperparameters, kind: int, place: int) -> tuple[float, float]:
    """Its first weights, before the event and after it."""
    return hyper.concentration if place else hyper.share_counts[kind][AT_ZERO], hyper.concentration


@routine
def _log_proposal(counts: Array, places: Array, hyper: Hyperparameters) -> float:
    """Of these places and the division at them."""
    anywhere, all_last, result, events = 1 - _ALL_LAST, _ALL_LAST, 0.0, counts.shape[2] - 1
    for c in range(len(counts)):
        place = int(places[c])
        anywhere, all_last = anywhere / events, all_last * (place == events - 1)
        for kind in range(3):
            (a, b), before, after = (
                _urn(hyper, kind, place),
                counts[c, kind, place],
                counts[c, kind, place + 1],
            )
            result += math.lgamma(a + before) + math.lgamma(b + after) - math.lgamma(a + b + before + after)
            result -= math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return result + math.log(anywhere + all_last)


@routine
def _log_marginal(z: Array, kept: Array, abnormal: Array, hyper: Hyperparameters) -> float:
    """Of the kept measurements, less a constant."""
    result = 0.0
    for side in range(2):
        n = total = squares = 0.0
        for j in range(len(z)):
            own = kept[j] * (abnormal[j] == side)
            n, total, squares = n + own, total + own * z[j], squares + own * z[j] * z[j]
        _, n1, scatter, v1 = conjugate(hyper, n, total, squares)
        result += math.lgamma(v1 / 2) - (math.log(n1) + v1 * math.log(scatter)) / 2
    return result


@routine
def try_jump(
    records: Records, draw: Draw, work: Work, b: int, hyper: Hyperparameters, free: Free, rng: Rng
) -> bool:
    """Biomarker b's `progress` is in `by_record[0]`. Returns whether the orders and stages changed."""
    (subtypes, events), last = draw.sequence.shape, rng.random() < _ALL_LAST
    places, chances, abnormal, stages = (
        work.by_stage[:2],
        work.by_stage[2],
        work.by_record[:2],
        work.by_record[2],
    )
    for c in range(subtypes):
        places[_NEW, c] = events - 1 if last else pick(events, rng)
        for k in range(events):
            places[_OLD, c] = k if draw.sequence[c, k] == b else places[_OLD, c]
    count_stages(records, work, work.counts[:subtypes])
    for kind in range(3):
        for c in range(subtypes):
            fill(work.counts[subtypes + c, kind], 0.0)
            urn = _urn(hyper, kind, int(places[_NEW, c]))
            before, after = gamma(rng, urn[0]), gamma(rng, urn[1])
            chances[c] = after / (before + after)
        for j in range(records.bounds[kind], records.bounds[kind + 1]):
            c, among_others = work.subtype[j], work.stage[j] - abnormal[_OLD, j]
            caught = among_others == places[_NEW, c]
            abnormal[_NEW, j] = rng.random() < chances[c] if caught else among_others > places[_NEW, c]
            stages[j] = among_others + abnormal[_NEW, j]
            work.counts[subtypes + c, kind, int(stages[j])] += 1
    gain = 0.0
    for which in range(2):
        counts = work.counts[which * subtypes : (which + 1) * subtypes]
        gain = _log_marginal(work.adjusted[b], work.kept[b], abnormal[which], hyper) - gain
        gain += log_chance(counts, draw.shares, draw.weights, hyper, free)
        gain -= _log_proposal(counts, places[which], hyper)
    if not math.log(rng.random()) < gain:
        return False
    for j in range(len(stages)):
        work.stage[j] = int(stages[j])
    for c in range(subtypes):
        move_event(draw.sequence[c], int(places[_OLD, c]), int(places[_NEW, c]))
    return True
