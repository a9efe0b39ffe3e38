"""When Markov chains may stop."""

from collections.abc import Iterator

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.sampler import Draws
from anysampler.core.space import Space
from anysampler.fitting.diagnostics import agreement, ess_and_rhat
from anysampler.fitting.summary import by_chain, entry_names

RHAT = 1.01
AGREEMENT = 0.95
_AT_ONCE = 16


def shortfall(space: Space, draws: Draws, wanted: int) -> tuple[float, str]:
    """How near the chains are to done, from 0 to 1, and a quantity that holds them back, if any does."""
    for names, values, may_agree in _quantities(space, draws):
        x = by_chain(values, draws.chains)
        ess, rhat = ess_and_rhat(x)
        nearness = np.nan_to_num(np.minimum(ess / wanted, (RHAT - 1) / np.maximum(rhat - 1, 1e-9)))
        if may_agree and x[0].size >= wanted:
            nearness[agreement(x) >= AGREEMENT] = 1
        worst = int(nearness.argmin())
        if nearness[worst] < 1:
            apart = "over 10" if rhat[worst] > 10 else f"{rhat[worst]:.3f}"
            found = f"has ESS {ess[worst]:.0f} and R-hat {apart}"
            needed = f"where {wanted} and {RHAT} are needed. Raise `max_steps`, or try another sampler."
            fault = "never moved," if np.isnan(ess[worst]) else found
            return float(nearness[worst]), f"{names[worst]} {fault} {needed}"
    return (0.95, draws.doubt) if draws.doubt else (1.0, "")


def _quantities(space: Space, draws: Draws) -> Iterator[tuple[list[str], Array, bool]]:
    """A few at a time, so that chains which are far from done cost little to judge."""
    if draws.log_density is not None:
        yield ["the log density"], draws.log_density[:, None], True
    for it in (it for it in space.free if it.example.dimension):
        names = entry_names(it.name, it.example.entries)
        for at in range(0, len(names), _AT_ONCE):
            yield names[at : at + _AT_ONCE], draws.values[it.name][:, at : at + _AT_ONCE], it.example.discrete
