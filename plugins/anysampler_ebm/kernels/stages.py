"""Exact Gibbs draws of the stages, and given those, of the direction, the shares and the weights."""

import math

from anysampler import Array, Rng
from anysampler_ebm.kernels.likelihood import fill_densities, weigh_stages
from anysampler_ebm.kernels.state import Chain, gamma, inner
from anysampler_ebm.layout import AT_ZERO, PAST_ZERO, PHI, THETA, Cells, Free, Hyperparameters


@inner
def draw_stages(cells: Cells, chain: Chain, stages: Array, rng: Rng) -> None:
    """Fills `stages` and `counts`."""
    weigh_stages(cells, chain)
    left = chain.running
    for j in range(cells.staged):
        left[j], stages[j] = rng.random(), 0.0
    for k in range(len(chain.sequence)):
        row = chain.terms[k]
        for j in range(cells.staged):
            left[j] -= row[j]
            stages[j] += left[j] >= 0
    for kind in range(3):
        counts = chain.counts[kind]
        for k in range(len(counts)):
            counts[k] = 0.0
        for j in range(cells.bounds[kind], cells.bounds[kind + 1]):
            counts[int(stages[j])] += 1


@inner
def _followers(chain: Chain, hyper: Hyperparameters, owner: int, stage: int) -> float:
    """How many at this stage follow the owner's weights."""
    count = 0.0
    for kind in range(3):
        count += chain.counts[kind, stage] * (hyper.owners[kind] == owner)
    return count


@inner
def _log_chance(cells: Cells, chain: Chain, hyper: Hyperparameters, free: Free) -> float:
    """The log probability of the stages, less a constant, with free shares and weights integrated out."""
    result, events = 0.0, len(chain.sequence)
    for kind in range(3):
        at_zero, people = chain.counts[kind, 0], cells.bounds[kind + 1] - cells.bounds[kind]
        for side in range(2):
            count = at_zero if side == AT_ZERO else people - at_zero
            if free.shares[kind]:
                result += math.lgamma(hyper.share_counts[kind][side] + count)
            elif count:
                result += count * math.log(chain.shares[kind, side])
        total, owner = events * hyper.concentration, hyper.owners[kind]
        for k in range(events):
            if free.weights[owner]:
                count = _followers(chain, hyper, kind, k + 1)
                result, total = result + math.lgamma(hyper.concentration + count), total + count
            elif chain.counts[kind, k + 1]:
                result += chain.counts[kind, k + 1] * math.log(chain.weights[kind, k])
        result -= math.lgamma(total)
    return result


@inner
def _reverse(values: Array) -> None:
    for k in range(len(values) // 2):
        values[k], values[-1 - k] = values[-1 - k], values[k]


@inner
def try_mirror(cells: Cells, chain: Chain, hyper: Hyperparameters, free: Free, rng: Rng) -> None:
    """A Metropolis move that reverses the order and the stages, and swaps theta with phi.

    The measurements fit as well either way. Only the labels tell the two apart, and no small move leads from
    one to the other. `draw_weights` must follow.
    """
    threshold = _log_chance(cells, chain, hyper, free) + math.log(rng.random())
    for kind in range(3):
        _reverse(chain.counts[kind])
    if not _log_chance(cells, chain, hyper, free) > threshold:
        for kind in range(3):
            _reverse(chain.counts[kind])
        return
    for k in range(len(chain.sequence) // 2):
        chain.sequence[k], chain.sequence[-1 - k] = chain.sequence[-1 - k], chain.sequence[k]
    for marker in range(len(chain.sequence)):
        normal = chain.normals[marker]
        for moment in range(2):
            normal[PHI, moment], normal[THETA, moment] = normal[THETA, moment], normal[PHI, moment]
        fill_densities(cells, marker, normal, chain.densities[marker])


@inner
def draw_weights(cells: Cells, chain: Chain, hyper: Hyperparameters, free: Free, rng: Rng) -> None:
    for kind in range(3):
        if free.shares[kind]:
            at_zero, people = chain.counts[kind, 0], cells.bounds[kind + 1] - cells.bounds[kind]
            at = gamma(rng, hyper.share_counts[kind][AT_ZERO] + at_zero)
            past = gamma(rng, hyper.share_counts[kind][PAST_ZERO] + people - at_zero)
            chain.shares[kind, AT_ZERO], chain.shares[kind, PAST_ZERO] = at / (at + past), past / (at + past)
        weights, owner, total = chain.weights[kind], hyper.owners[kind], 0.0
        if not free.weights[owner]:
            continue
        for k in range(len(weights)):
            if owner == kind:
                weights[k] = gamma(rng, hyper.concentration + _followers(chain, hyper, kind, k + 1))
            else:
                weights[k] = chain.weights[owner, k]
            total += weights[k]
        for k in range(len(weights)):
            weights[k] /= total
