"""Exact Gibbs draws of the stages, and given those, of the direction, the shares and the weights."""

import math

from anysampler import Array, Rng
from anysampler_ebm.kernels.likelihood import fill_densities, weigh_stages
from anysampler_ebm.kernels.state import Chain, draw_dirichlet, inner, routine
from anysampler_ebm.layout import PAST_ZERO, PHI, THETA, Cells, Free, Hyperparameters


@routine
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
        counts = chain.counts[0, kind]
        for k in range(len(counts)):
            counts[k] = 0.0
        for j in range(cells.bounds[kind], cells.bounds[kind + 1]):
            counts[int(stages[j])] += 1


@inner
def _on_side(counts: Array, kind: int, side: int) -> float:
    """How many of a kind are `AT_ZERO` or `PAST_ZERO`, from ``counts[subtype, kind, stage]``."""
    count = 0.0
    for c in range(len(counts)):
        for k in range(side, counts.shape[2] if side == PAST_ZERO else 1):
            count += counts[c, kind, k]
    return count


@inner
def _followers(counts: Array, hyper: Hyperparameters, owner: int, stage: int) -> float:
    """How many at this stage follow the owner's weights."""
    count = 0.0
    for kind in range(3):
        count += counts[kind, stage] * (hyper.owners[kind] == owner)
    return count


@routine
def log_chance(counts: Array, shares: Array, weights: Array, hyper: Hyperparameters, free: Free) -> float:
    """The log probability of the stages, less a constant, with free shares and weights integrated out."""
    result, (subtypes, _, events) = 0.0, weights.shape
    for kind in range(3):
        for side in range(2):
            count = _on_side(counts, kind, side)
            if free.shares[kind]:
                result += math.lgamma(hyper.share_counts[kind][side] + count)
            elif count:
                result += count * math.log(shares[kind, side])
        for c in range(subtypes):
            total = events * hyper.concentration
            for k in range(events):
                if free.weights[hyper.owners[kind]]:
                    count = _followers(counts[c], hyper, kind, k + 1)
                    result, total = result + math.lgamma(hyper.concentration + count), total + count
                elif counts[c, kind, k + 1]:
                    result += counts[c, kind, k + 1] * math.log(weights[c, kind, k])
            result -= math.lgamma(total)
    return result


@inner
def _reverse(values: Array) -> None:
    for k in range(len(values) // 2):
        values[k], values[-1 - k] = values[-1 - k], values[k]


@routine
def try_mirror(cells: Cells, chain: Chain, hyper: Hyperparameters, free: Free, rng: Rng) -> None:
    """A Metropolis move that reverses the order and the stages, and swaps theta with phi.

    The measurements fit as well either way. Only the labels tell the two apart, and no small move leads from
    one to the other. `draw_weights` must follow.
    """
    threshold = log_chance(chain.counts, chain.shares, chain.every_weight, hyper, free) + math.log(
        rng.random()
    )
    for kind in range(3):
        _reverse(chain.counts[0, kind])
    if not log_chance(chain.counts, chain.shares, chain.every_weight, hyper, free) > threshold:
        for kind in range(3):
            _reverse(chain.counts[0, kind])
        return
    for k in range(len(chain.sequence) // 2):
        chain.sequence[k], chain.sequence[-1 - k] = chain.sequence[-1 - k], chain.sequence[k]
    for marker in range(len(chain.sequence)):
        normal = chain.normals[marker]
        for moment in range(2):
            normal[PHI, moment], normal[THETA, moment] = normal[THETA, moment], normal[PHI, moment]
        fill_densities(cells, marker, normal, chain.densities[marker])


@routine
def draw_weights(
    counts: Array, shares: Array, weights: Array, hyper: Hyperparameters, free: Free, rng: Rng
) -> None:
    for kind in range(3):
        if free.shares[kind]:
            for side in range(2):
                shares[kind, side] = hyper.share_counts[kind][side] + _on_side(counts, kind, side)
            draw_dirichlet(shares[kind], rng)
        owner = hyper.owners[kind]
        for c in range(len(weights) if free.weights[owner] else 0):
            own = weights[c, kind]
            for k in range(len(own)):
                drawn = hyper.concentration + _followers(counts[c], hyper, kind, k + 1)
                own[k] = drawn if owner == kind else weights[c, owner, k]
            if owner == kind:
                draw_dirichlet(own, rng)
