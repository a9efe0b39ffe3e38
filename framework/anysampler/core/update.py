"""A model's own move for the Gibbs sampler."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from anysampler.core.arrays import Params, Rng
from anysampler.core.errors import ModelError
from anysampler.core.prior import Prior, PriorSpec
from anysampler.core.space import Space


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
    """Whether `step` copes when only some of `moves` are free, by treating the others as fixed.

    Such an update gives way only for a parameter whose prior was overridden, and those that it depends on.
    """

    def movable(self, space: Space) -> frozenset[str]:
        """The parameters that this update is to move; none if it gives way."""
        for name in [*self.moves, *self.assumes]:
            if name not in space.parameters or name not in self.assumes:
                raise ModelError(
                    f"an update names {name!r}, which must be a parameter listed in its `assumes`."
                )
        free = frozenset(self.moves) - space.fixed.keys()
        if len(free) < len(self.moves) and not self.adapts:
            return frozenset()
        # From last to first, so that holding a parameter still reaches those that its prior depends on.
        for name, parameter in reversed(space.parameters.items()):
            if self.adapts and name in self.moves and name not in space.fixed:
                if name not in free or not _same(space.inspect(self.assumes[name])[0], parameter.example):
                    free -= {name, *parameter.parents}
                continue
            if name not in self.assumes:
                holds = name in space.fixed or not parameter.parents & free
            elif name in space.fixed:
                # A fixed value says nothing about its parents, which the update would condition on it.
                knows = self.adapts and name in self.moves
                holds = knows or not space.inspect(self.assumes[name])[1] & free
            else:
                holds = _same(space.inspect(self.assumes[name])[0], parameter.example)
            if not holds:
                return frozenset()
        return free


def _same(assumed: Prior, actual: Prior) -> bool:
    return assumed.replace(shape=None, labels=None) == actual.replace(shape=None, labels=None)
