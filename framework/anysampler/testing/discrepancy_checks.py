"""What every discrepancy must do."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from anysampler.core.arrays import Array
from anysampler.core.discrepancy import Discrepancy
from anysampler.core.errors import ModelError
from anysampler.fitting.preflight import same_singly, unchanging
from anysampler.testing.findings import Chance, Checks
from anysampler.testing.search import for_all
from anysampler.testing.strategies import spoilt, summaries

_BATCH = 5


class Case(NamedTuple):
    simulated: Array
    observed: Array
    weights: Array

    def __str__(self) -> str:
        shown = self._replace(simulated=np.unique(self.simulated, axis=0))
        return ", ".join(f"{name} = {values.tolist()}" for name, values in shown._asdict().items())


def discrepancy_checks(discrepancy: Discrepancy, examples: Array | None, chance: Chance) -> Checks:
    """`examples` are rows of finite summaries, for a discrepancy that does not take just any numbers."""
    rows = st.integers(1, 4).flatmap(partial(summaries, _BATCH + 1))
    if examples is not None:
        picks = st.lists(st.integers(0, len(examples) - 1), min_size=_BATCH + 1, max_size=_BATCH + 1)
        rows = picks.map(examples.__getitem__)

    @st.composite
    def cases(draw: st.DrawFn, finite: bool = True) -> Case:
        drawn = draw(rows)
        weights = np.resize(draw(st.lists(st.sampled_from([1, 0.25, 3]), min_size=1)), drawn.shape[1])
        return Case(
            drawn[1:] if finite else draw(spoilt(st.just(drawn[1:]))), drawn[0], weights.astype(float)
        )

    def holds(check: Callable[[Discrepancy, Case], None], finite: bool = True) -> Callable[[], None]:
        return partial(for_all, cases(finite), partial(check, discrepancy), str, chance, 25)

    return {
        "batches have the right shapes and values": holds(_handles_batches),
        "it is zero at the observed value": holds(_zero_at_observed),
        "it is never negative": holds(_never_negative),
        "it is infinite for input that is not finite": holds(_infinite_if_not_finite, finite=False),
        "its weights are finite and never negative": holds(_reweighs),
    }


def _handles_batches(discrepancy: Discrepancy, case: Case) -> None:
    distances = unchanging("distance", lambda it: discrepancy.distance(*it.values()), case._asdict())
    if (shape := np.shape(distances)) != (_BATCH,):
        raise ModelError(f"`distance` gave shape {shape}, not ({_BATCH},). Sum over axis=1.")

    def distance(batch: dict[str, Array]) -> Array:
        return discrepancy.distance(batch["simulated"], case.observed, case.weights)

    advice = "Look for a sum or max without axis=1. Scale by a sample in `reweigh`, not here."
    same_singly("distance", distance, {"simulated": case.simulated}, advice)


def _zero_at_observed(discrepancy: Discrepancy, case: Case) -> None:
    distance = discrepancy.distance(case.observed[None].copy(), case.observed, case.weights)[0]
    if not abs(distance) <= 1e-7 * (1 + np.abs(case.observed).max()):
        raise ModelError(f"the observed summaries are {distance:.4g} from themselves.")


def _never_negative(discrepancy: Discrepancy, case: Case) -> None:
    if not (least := np.min(discrepancy.distance(*case))) >= -1e-12:
        raise ModelError(f"a distance is {least:.4g}. Look for a missing absolute value or square.")


def _infinite_if_not_finite(discrepancy: Discrepancy, case: Case) -> None:
    if (least := np.min(discrepancy.distance(*case))) != np.inf:
        raise ModelError(
            f"a distance is {least:.4g}, but a broken simulation must be infinitely far. "
            "Use np.where(np.isfinite(simulated).all(axis=1), distances, np.inf)."
        )


def _reweighs(discrepancy: Discrepancy, case: Case) -> None:
    broken = np.vstack([case.simulated, np.full_like(case.observed, np.nan)])
    arguments = case._replace(simulated=broken)._asdict()
    weights = unchanging("reweigh", lambda it: discrepancy.reweigh(*it.values()), arguments)
    if np.shape(weights) != case.weights.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ModelError(
            f"with a row of NaN added to the simulations, `reweigh` gave {np.asarray(weights).tolist()}. "
            "Leave out such rows, and put a floor under any spread."
        )
