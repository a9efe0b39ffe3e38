"""The likelihood, with stages summed out.

Every density is divided by a ceiling, so a product of them can only fall, and one that underflows is truly
negligible beside any total above `FLOOR`. The rare participant whose total is below it is redone in logs.
Nothing overflows or is clipped, and the usual case needs one exp for each density and almost no logs.
"""

import math

import numpy as np

from anysampler import Array, vector_exp
from anysampler_ebm.kernels.normal import exponent
from anysampler_ebm.kernels.state import Chain, entry, inner, new_chain, routine
from anysampler_ebm.layout import AT_ZERO, MEAN, PAST_ZERO, PHI, SD, THETA, Cells, KernelParams

FLOOR = 1e-250

_exponent = inner(exponent)


@inner
def ceiling(normal: Array) -> float:
    return 1 / min(normal[PHI, SD], normal[THETA, SD], 1.0)


@routine
def fill_densities(cells: Cells, marker: int, normal: Array, densities: Array) -> None:
    """One biomarker's densities. Those under theta are left out for anyone held at stage 0."""
    z, stray, scale = cells.z[marker], cells.stray[marker], 1 / ceiling(normal)
    for side in range(2):
        mean, inverse, out = normal[side, MEAN], 1 / normal[side, SD], densities[side]
        for j in range(cells.staged if side == THETA else len(z)):
            out[j] = scale * (inverse * vector_exp(_exponent(z[j], mean, inverse)) + stray[j])


@routine
def fill_terms(cells: Cells, chain: Chain, events: int) -> None:
    """Row k of `terms`: the density of the first `events` biomarkers, if the first k are abnormal."""
    terms, running, people = chain.terms, chain.running, len(chain.running)
    for j in range(people):
        terms[events, j] = running[j] = 1.0
    for k in range(events - 1, -1, -1):
        row, later, density = terms[k], terms[k + 1], chain.densities[chain.sequence[k], PHI]
        for j in range(people):
            row[j] = later[j] * density[j]
    for k in range(events):
        row, density = terms[k + 1], chain.densities[chain.sequence[k], THETA]
        for j in range(cells.staged):
            running[j] *= density[j]
            row[j] *= running[j]


@routine
def exact_total(cells: Cells, chain: Chain, j: int) -> float:
    """The log of participant j's total, worked in logs. It leaves their stage probabilities in `logs`."""
    logs, stages = chain.logs, len(chain.logs)
    kind = int(j >= cells.bounds[1]) + int(j >= cells.bounds[2])
    logs[0] = math.log(chain.shares[kind, AT_ZERO])
    for k in range(1, stages):
        logs[k] = math.log(chain.shares[kind, PAST_ZERO] * chain.weights[kind, k - 1])
    for side in range(2):
        total = 0.0
        for step in range(1, stages):
            k = step if side == THETA else stages - 1 - step
            marker = chain.sequence[k - side]
            normal = chain.normals[marker]
            mean, sd = normal[side, MEAN], normal[side, SD]
            own = _exponent(cells.z[marker, j], mean, 1 / sd) - math.log(sd)
            total += np.logaddexp(own, math.log(cells.stray[marker, j])) - math.log(ceiling(normal))
            logs[k] += total
    total = -math.inf
    for k in range(stages):
        total = np.logaddexp(total, logs[k])
    for k in range(stages):
        logs[k] = math.exp(logs[k] - total)
    return total


@routine
def log_product(totals: Array) -> tuple[float, bool]:
    """The sum of the logs of the totals above `FLOOR`, and whether that leaves any out."""
    result, left_out = 0.0, 0
    # Exponents add as integers, and 1000 mantissas below 2 multiply without overflow.
    for start in range(0, len(totals), 1000):
        block, exponents, mantissas = totals[start : start + 1000], 0, 1.0
        for j in range(len(block)):
            usable = block[j] > FLOOR
            left_out += not usable
            bits = np.float64(block[j] if usable else 1.0).view(np.int64)
            exponents += int(bits >> 52) - 1023
            mantissas *= np.int64(bits & (2**52 - 1) | (1023 << 52)).view(np.float64)
        result += exponents * math.log(2) + math.log(mantissas)
    return result, left_out > 0


@routine
def weigh_stages(cells: Cells, chain: Chain) -> float:
    """Put the staged's stage probabilities in `terms`. Returns the log of the totals' product."""
    terms, totals, events = chain.terms, chain.totals, len(chain.sequence)
    fill_terms(cells, chain, events)
    for j in range(len(totals)):
        totals[j] = 0.0 if j < cells.staged else terms[0, j]
    for kind in range(3):
        first, last, share = cells.bounds[kind], cells.bounds[kind + 1], chain.shares[kind]
        own = totals[first:last]
        for k in range(events + 1):
            row = terms[k, first:last]
            weight = share[PAST_ZERO] * chain.weights[kind, k - 1] if k else share[AT_ZERO]
            for j in range(len(own)):
                row[j] *= weight
                own[j] += row[j]
    result, left_out = log_product(totals)
    for j in range(cells.staged):
        chain.running[j] = 1 / totals[j]
    for k in range(events + 1):
        row = terms[k]
        for j in range(cells.staged):
            row[j] *= chain.running[j]
    for j in range(len(totals) if left_out else 0):
        if not totals[j] > FLOOR:
            result += exact_total(cells, chain, j)
            for k in range(events + 1):
                terms[k, j] = chain.logs[k]
    return result


@entry
def evaluate(cells: Cells, draws: KernelParams, probabilities: Array, terms: Array) -> Array:
    """Each draw's log likelihood, less a constant.

    Fills ``probabilities[draw, stage, j]`` and ``terms[draw, j]``, unless they are empty.
    """
    result = np.empty(len(draws.sequence))
    for i in range(len(result)):
        chain = new_chain(draws, i, cells.z.shape[1])
        ceilings = 0.0
        for marker in range(len(chain.sequence)):
            fill_densities(cells, marker, chain.normals[marker], chain.densities[marker])
            ceilings += math.log(ceiling(chain.normals[marker]))
        result[i] = weigh_stages(cells, chain) + len(chain.totals) * ceilings
        for k in range(probabilities.shape[1]):
            for j in range(cells.staged):
                probabilities[i, k, j] = chain.terms[k, j]
        for j in range(terms.shape[1]):
            total = chain.totals[j]
            terms[i, j] = ceilings + (math.log(total) if total > FLOOR else exact_total(cells, chain, j))
    return result
