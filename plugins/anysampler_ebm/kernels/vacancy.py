"""One biomarker taken out of the order, and the posterior density of putting it back at any time.

Without it there are N stages, laid end to end on a time axis. An event at a time within stage q splits that
stage in two. Participant j's likelihood is then ``before[j] phi_j + after[j] theta_j``, where the two factors
come from prefix and suffix sums over stages, so that trying a time costs one pass over the participants.

The stage weights may follow the events. Each stage is then as long as its weight, the two beside the old
event merge, and the time says in what parts the new one is split. So moving one event leaves every other
event's share of abnormal participants as it was. Stage 0 takes part through a weight drawn for the purpose,
as if the Dirichlet had one more entry. If instead the weights stay where they are, every stage has length 1.
"""

import math
from typing import NamedTuple

import numpy as np

from anysampler import Array, Rng
from anysampler_ebm.kernels.conditionals import gamma
from anysampler_ebm.kernels.likelihood import FLOOR, exact_total, fill_terms, log_product
from anysampler_ebm.kernels.state import Chain, entry, inner
from anysampler_ebm.layout import PHI, THETA, Cells, Free


class Vacancy(NamedTuple):
    marker: Array
    """(1,) the biomarker that is out."""
    reorder: bool
    """Whether the event may pass others."""
    follow: bool
    """Whether the weights follow the events."""
    concentration: float
    others: Array
    """(N - 1,) the remaining sequence."""
    edges: Array
    """(N + 1,) the times at which stages begin and end."""
    weights: Array
    """(2, N) each stage's weight, if it comes before the event and if it comes after."""
    sums: Array
    """(2, N, staged) weighted terms, summed over the stages before each stage and over those after it."""
    factors: Array
    """(2, staged) `before` and `after`, at the time last tried."""


@entry
def new_vacancy(markers: int, staged: int, free: Free, concentration: float) -> Vacancy:
    return Vacancy(
        np.empty(1, np.int64),
        free.order,
        free.stage_weights,
        concentration,
        np.empty(markers - 1, np.int64),
        np.empty(markers + 1),
        np.empty((2, markers)),
        np.empty((2, markers, staged)),
        np.empty((2, staged)),
    )


@inner
def vacate(cells: Cells, chain: Chain, vacancy: Vacancy, marker: int, rng: Rng) -> float:
    """Take a biomarker out. Returns the time at which it was."""
    stages, edges, weights = len(chain.sequence), vacancy.edges, vacancy.weights
    vacancy.marker[0], place = marker, 0
    while chain.sequence[place] != marker:
        place += 1
    for k in range(stages - 1):
        vacancy.others[k] = chain.sequence[k] = chain.sequence[k + (k >= place)]
    unused = gamma(rng, vacancy.concentration) / gamma(rng, stages * vacancy.concentration)
    edges[0] = time = 0.0
    for k in range(stages):
        low, high, length = chain.weights[k] if k else unused, chain.weights[k + 1], 1.0
        if k == place:
            time = edges[k] + (low if vacancy.follow else rng.random())
        if vacancy.follow:
            low = high = length = low if k < place else high if k > place else low + high
        weights[PHI, k], weights[THETA, k], edges[k + 1] = low if k else 0.0, high, edges[k] + length
    fill_terms(cells, chain, stages - 1)
    for side in range(2):
        q, step = (stages - 1, -1) if side == THETA else (0, 1)
        for j in range(cells.staged):
            vacancy.sums[side, q, j] = 0.0
        for _ in range(stages - 1):
            out, so_far, row = vacancy.sums[side, q + step], vacancy.sums[side, q], chain.terms[q]
            weight = weights[side, q]
            for j in range(cells.staged):
                out[j] = so_far[j] + weight * row[j]
            q += step
    return time


@inner
def _split(vacancy: Vacancy, time: float) -> tuple[int, float, float, float, float]:
    """The stage that `time` splits, its two weights, the factor that normalises all, and the log prior."""
    edges, q = vacancy.edges, 0
    while q < len(edges) - 2 and time >= edges[q + 1]:
        q += 1
    if not vacancy.follow:
        return q, vacancy.weights[PHI, q], vacancy.weights[THETA, q], 1.0, 0.0
    low, high = max(time - edges[q], 1e-100), max(edges[q + 1] - time, 1e-100)
    power = vacancy.concentration - 1
    log_prior = power * math.log(low * high / (low + high)) if power else 0.0
    return q, low if q else 0.0, high, 1 / (edges[-1] - min(time, edges[1])), log_prior


@inner
def span(vacancy: Vacancy, time: float) -> tuple[float, float]:
    """The times to which the event may move from this one."""
    q = _split(vacancy, time)[0]
    return (0.0, vacancy.edges[-1]) if vacancy.reorder else (vacancy.edges[q], vacancy.edges[q + 1])


@inner
def fill_factors(cells: Cells, chain: Chain, vacancy: Vacancy, time: float) -> float:
    """Fill `factors`. Returns the log prior density of the time."""
    q, low, high, scale, log_prior = _split(vacancy, time)
    share, row, stage_0 = chain.weights[0], chain.terms[q], chain.terms[0, cells.diseased :]
    for side in range(2):
        out, sums, part = vacancy.factors[side], vacancy.sums[side, q], high if side == THETA else low
        for j in range(cells.staged):
            out[j] = scale * (sums[j] + part * row[j])
        unlabelled, healthy = out[cells.diseased :], share if side == PHI else 0.0
        for j in range(len(unlabelled)):
            unlabelled[j] = (1 - share) * unlabelled[j] + healthy * stage_0[j]
    return log_prior


@inner
def occupy(chain: Chain, vacancy: Vacancy, time: float) -> None:
    """Put the biomarker back."""
    q, low, high, scale, _ = _split(vacancy, time)
    for k in range(len(chain.sequence)):
        chain.sequence[k] = vacancy.marker[0] if k == q else vacancy.others[k - (k > q)]
        if k < q:
            chain.weights[k + 1] = scale * (low if k + 1 == q else vacancy.weights[PHI, k + 1])
        else:
            chain.weights[k + 1] = scale * (high if k == q else vacancy.weights[THETA, k])


@inner
def score(cells: Cells, chain: Chain, vacancy: Vacancy, time: float, people: int) -> float:
    """The log prior of the time, plus the logs of the first `people` totals: the staged, or everyone."""
    log_prior = fill_factors(cells, chain, vacancy, time)
    densities, totals = chain.densities[vacancy.marker[0]], chain.totals
    before, after, phi, theta = vacancy.factors[PHI], vacancy.factors[THETA], densities[PHI], densities[THETA]
    for j in range(cells.staged):
        totals[j] = before[j] * phi[j] + after[j] * theta[j]
    healthy, others, own = totals[cells.staged : people], chain.terms[0, cells.staged :], phi[cells.staged :]
    for j in range(len(healthy)):
        healthy[j] = others[j] * own[j]
    result, left_out = log_product(totals[:people])
    if left_out:
        occupy(chain, vacancy, time)
        for j in range(people):
            if not totals[j] > FLOOR:
                result += exact_total(cells, chain, j)
    return result + log_prior
