"""One biomarker taken out of the order, and the posterior density of putting it back at any time.

Without it there are N stages, laid end to end on a time axis. An event at a time within stage q splits that
stage in two. Participant j's likelihood is then ``before[j] phi_j + after[j] theta_j``, where the two factors
come from prefix and suffix sums over stages, so that trying a time costs one pass over the participants.

A kind of participant's weights may follow the events: the two stages beside the old event merge, and the one
that takes the new event is split. So moving one event leaves every other event's share of abnormal
participants as it was. Stage 0 takes part through a weight drawn for the purpose, as if the Dirichlet had one
more entry; the real shares at stage 0 stay put.

One kind leads. Each stage is as long as its weight, so the time says in what parts the new one is split. Any
other kind that follows keeps the proportions of its old split, reversed at each event passed, so that two
events that nearly coincide still do when they swap. If no weights follow, every stage has length 1.
"""

import math
from typing import NamedTuple

import numpy as np

from anysampler import Array, Rng
from anysampler_ebm.kernels.likelihood import FLOOR, exact_total, fill_terms, log_product
from anysampler_ebm.kernels.state import Chain, entry, gamma, inner, routine
from anysampler_ebm.layout import AT_ZERO, PAST_ZERO, PHI, THETA, Cells, Free, Hyperparameters

_STAYS, _FOLLOWS, _LEADS = range(3)
_SCALE = 2


class RemovedEvent(NamedTuple):
    marker: Array
    """(1,) the biomarker that is out."""
    reorder: bool
    """Whether the event may pass others."""
    movable: tuple[bool, ...]
    """Whose weights may follow the events."""
    owners: tuple[int, ...]
    concentration: float
    roles: Array
    """(3,) whether each kind's weights stay, follow or lead."""
    others: Array
    """(N - 1,) the remaining sequence."""
    edges: Array
    """(N + 1,) the times at which stages begin and end."""
    weights: Array
    """(3, 2, N) each kind's weight for each stage, if that comes before the event and if it comes after."""
    proportions: Array
    """(3, 2) the part of the split stage that precedes the event, if the stage is even and if it is odd."""
    past_zero: Array
    """(3,) the sum of the following weights, but for the first stage's."""
    parts: Array
    """(3, 3) at the time last tried, the split stage's two weights and the factor that normalises all."""
    sums: Array
    """(2, N, staged) weighted terms, summed over the stages before each stage and over those after it."""
    factors: Array
    """(2, staged) `before` and `after`, at the time last tried."""


@entry
def new_removed_event(markers: int, staged: int, free: Free, hyper: Hyperparameters) -> RemovedEvent:
    return RemovedEvent(
        np.empty(1, np.int64),
        free.order,
        free.weights,
        hyper.owners,
        hyper.concentration,
        np.empty(3, np.int64),
        np.empty(markers - 1, np.int64),
        np.empty(markers + 1),
        np.empty((3, 2, markers)),
        np.empty((3, 2)),
        np.empty(3),
        np.empty((3, 3)),
        np.empty((2, markers, staged)),
        np.empty((2, staged)),
    )


@inner
def _draw_roles(cells: Cells, chain: Chain, removed: RemovedEvent, rng: Rng) -> int:
    """Returns the leader, or -1. Weights that few people inform tend to stay, as following hinders a move."""
    leader, so_far = -1, 0.0
    for owner in range(3):
        people = 0.0
        for kind in range(3):
            if removed.owners[kind] == owner and removed.movable[owner]:
                people += (cells.bounds[kind + 1] - cells.bounds[kind]) * chain.shares[kind, PAST_ZERO]
        follows = rng.random() * (people + len(chain.sequence)) < people
        removed.roles[owner], so_far = _FOLLOWS if follows else _STAYS, so_far + people
        if rng.random() * so_far < people:
            leader = owner
    if leader >= 0:
        removed.roles[leader] = _LEADS
    return leader


@inner
def _merge(chain: Chain, removed: RemovedEvent, kind: int, place: int, rng: Rng) -> None:
    """One kind's weights without the event at `place`."""
    own, weights, follows = chain.weights[kind], removed.weights[kind], removed.roles[kind] != _STAYS
    alpha, stages = removed.concentration, len(own)
    unused = gamma(rng, alpha) / gamma(rng, stages * alpha) if follows else 0.0
    removed.past_zero[kind] = 0.0
    for k in range(stages):
        low, high = own[k - 1] if k else unused, own[k]
        if follows:
            if k == place:
                removed.proportions[kind, k % 2] = low / (low + high)
                removed.proportions[kind, 1 - k % 2] = high / (low + high)
            low = high = low if k < place else high if k > place else low + high
            removed.past_zero[kind] += high if k else 0.0
        weights[PHI, k], weights[THETA, k] = low if k else 0.0, high


@routine
def take_out(cells: Cells, chain: Chain, removed: RemovedEvent, marker: int, rng: Rng) -> float:
    """Take a biomarker out. Returns the time at which it was."""
    stages, edges = len(chain.sequence), removed.edges
    removed.marker[0], place = marker, 0
    while chain.sequence[place] != marker:
        place += 1
    for k in range(stages - 1):
        removed.others[k] = chain.sequence[k] = chain.sequence[k + (k >= place)]
    leader = _draw_roles(cells, chain, removed, rng)
    fill_terms(cells, chain, stages - 1)
    for kind in range(3):
        _merge(chain, removed, kind, place, rng)
        first, last = cells.bounds[kind], cells.bounds[kind + 1]
        for side in range(2 if last > first else 0):
            q, step = (stages - 1, -1) if side == THETA else (0, 1)
            so_far = removed.sums[side, q, first:last]
            for j in range(len(so_far)):
                so_far[j] = 0.0
            for _ in range(stages - 1):
                out, row = removed.sums[side, q + step, first:last], chain.terms[q, first:last]
                weight = removed.weights[removed.owners[kind], side, q]
                for j in range(len(out)):
                    out[j] = so_far[j] + weight * row[j]
                q, so_far = q + step, out
    edges[0] = 0.0
    for k in range(stages):
        edges[k + 1] = edges[k] + (1.0 if leader < 0 else removed.weights[leader, THETA, k])
    within = rng.random() if leader < 0 else removed.proportions[leader, place % 2]
    return edges[place] + within * (edges[place + 1] - edges[place])


@inner
def _stage_at(removed: RemovedEvent, time: float) -> int:
    q = 0
    while q < len(removed.edges) - 2 and time >= removed.edges[q + 1]:
        q += 1
    return q


@inner
def _split(removed: RemovedEvent, time: float) -> tuple[int, float]:
    """Fill `parts`. Returns the stage that `time` splits, and the time's log prior density."""
    edges, q, log_prior = removed.edges, _stage_at(removed, time), 0.0
    for kind in range(3):
        low, high, role = removed.weights[kind, PHI, q], removed.weights[kind, THETA, q], removed.roles[kind]
        if role == _LEADS:
            low, high = max(time - edges[q], 1e-100), max(edges[q + 1] - time, 1e-100)
            power = removed.concentration - 1
            log_prior += power * math.log(low * high / (low + high)) if power else 0.0
        elif role == _FOLLOWS:
            log_prior += removed.concentration * math.log(high)
            low, high = high * removed.proportions[kind, q % 2], high * removed.proportions[kind, 1 - q % 2]
        total = 1.0 if role == _STAYS else removed.past_zero[kind] + (0.0 if q else high)
        parts = removed.parts[kind]
        parts[PHI], parts[THETA], parts[_SCALE] = low if q else 0.0, high, 1 / total
    return q, log_prior


@inner
def span(removed: RemovedEvent, time: float) -> tuple[float, float]:
    """The times to which the event may move from this one."""
    q = _stage_at(removed, time)
    return (0.0, removed.edges[-1]) if removed.reorder else (removed.edges[q], removed.edges[q + 1])


@inner
def fill_factors(cells: Cells, chain: Chain, removed: RemovedEvent, time: float) -> float:
    """Fill `factors`. Returns the log prior density of the time."""
    q, log_prior = _split(removed, time)
    for kind in range(3):
        first, last, parts = cells.bounds[kind], cells.bounds[kind + 1], removed.parts[removed.owners[kind]]
        row, stage_0 = chain.terms[q, first:last], chain.terms[0, first:last]
        scale = parts[_SCALE] * chain.shares[kind, PAST_ZERO]
        for side in range(2 if last > first else 0):
            out, sums = removed.factors[side, first:last], removed.sums[side, q, first:last]
            part, at_zero = parts[side], chain.shares[kind, AT_ZERO] if side == PHI else 0.0
            for j in range(len(out)):
                out[j] = scale * (sums[j] + part * row[j]) + at_zero * stage_0[j]
    return log_prior


@routine
def put_back(chain: Chain, removed: RemovedEvent, time: float) -> None:
    """Put the biomarker back."""
    q, _ = _split(removed, time)
    for k in range(len(chain.sequence)):
        chain.sequence[k] = removed.marker[0] if k == q else removed.others[k - (k > q)]
    for kind in range(3):
        weights, parts = removed.weights[removed.owners[kind]], removed.parts[removed.owners[kind]]
        for k in range(len(chain.sequence)):
            side, stage = (PHI, k + 1) if k < q else (THETA, k)
            chain.weights[kind, k] = parts[_SCALE] * (parts[side] if stage == q else weights[side, stage])


@routine
def score(cells: Cells, chain: Chain, removed: RemovedEvent, time: float, people: int) -> float:
    """The log prior of the time, plus the logs of the first `people` totals: the staged, or everyone."""
    log_prior = fill_factors(cells, chain, removed, time)
    densities, totals = chain.densities[removed.marker[0]], chain.totals
    before, after, phi, theta = removed.factors[PHI], removed.factors[THETA], densities[PHI], densities[THETA]
    for j in range(cells.staged):
        totals[j] = before[j] * phi[j] + after[j] * theta[j]
    healthy, others, own = totals[cells.staged : people], chain.terms[0, cells.staged :], phi[cells.staged :]
    for j in range(len(healthy)):
        healthy[j] = others[j] * own[j]
    result, left_out = log_product(totals[:people])
    if left_out:
        put_back(chain, removed, time)
        for j in range(people):
            if not totals[j] > FLOOR:
                result += exact_total(cells, chain, j)
    return result + log_prior
