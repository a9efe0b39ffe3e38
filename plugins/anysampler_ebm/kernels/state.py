"""What the kernels share: the arrays of one chain, and how they are compiled."""

from typing import NamedTuple

import numpy as np

from anysampler import Array, Rng, kernel
from anysampler_ebm.layout import KernelParams

# Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
_ARITHMETIC = {"contract", "reassoc", "arcp", "nsz"}

entry = kernel(fastmath=_ARITHMETIC)
"""For a kernel that allocates, or that Python calls."""
inner = kernel(
    fastmath=_ARITHMETIC, forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
"""For the rest. Without reference counts and wrappers they compile, and slice arrays, much faster. They are
inlined, or passing their tuples of arrays would cost a small cohort more than its arithmetic."""
routine = kernel(fastmath=_ARITHMETIC, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""For one of the rest that does enough to be worth a call."""


class Chain(NamedTuple):
    """One row of `KernelParams`, with room to work. N counts biomarkers and J participants."""

    sequence: Array
    normals: Array
    shares: Array
    weights: Array
    every_weight: Array
    """The same, with an axis for the one subtype, as `counts` has."""
    densities: Array
    """(N, 2, J) each measurement's density, over its biomarker's `ceiling`."""
    terms: Array
    """(N + 1, J) products of densities, by stage."""
    totals: Array
    """(J,) each participant's likelihood."""
    running: Array
    """(J,) scratch."""
    logs: Array
    """(N + 1,) one participant's terms, in logs."""
    counts: Array
    """(1, 3, N + 1) how many of each kind of participant are at each stage."""


@entry
def new_chain(draws: KernelParams, i: int, people: int) -> Chain:
    """Draw i as a chain, whose moves change `draws` in place."""
    markers = draws.sequence.shape[2]
    return Chain(
        draws.sequence[i, 0],
        draws.normals[i],
        draws.shares[i],
        draws.weights[i, 0],
        draws.weights[i],
        np.empty((markers, 2, people)),
        np.empty((markers + 1, people)),
        np.empty(people),
        np.empty(people),
        np.empty(markers + 1),
        np.empty((1, 3, markers + 1)),
    )


@inner
def gamma(rng: Rng, shape: float) -> float:
    return max(rng.standard_gamma(shape), 1e-300)


@routine
def draw_dirichlet(weights: Array, rng: Rng) -> None:
    """Replace the weights by a draw."""
    total = 0.0
    for k in range(len(weights)):
        weights[k] = gamma(rng, weights[k])
        total += weights[k]
    for k in range(len(weights)):
        weights[k] /= total
