"""A model's own move for the Gibbs sampler."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from anysampler.core.arrays import Params, Rng
from anysampler.core.prior import PriorSpec


@dataclass(frozen=True)
class Update:
    """A move of some parameters that leaves the posterior invariant.

    It runs only while the priors in force are those that it `assumes`. Otherwise it gives way, and whatever
    no other update moves is slice sampled.
    """

    moves: Sequence[str]
    assumes: Mapping[str, PriorSpec]
    """The priors of the moved parameters, and of any parameter whose prior depends on them."""
    step: Callable[[Params, frozenset[str], Rng], Params]
    """``step(p, free, rng)`` gives new values for `free`, the moved parameters that are not fixed.

    `p` is a batch with a row for each chain. Keys that start with ``_`` are the update's own memory: it gets
    them back in `p` at its next step.
    """
    adapts: bool = False
    """Whether `step` copes when only some of `moves` are free."""
