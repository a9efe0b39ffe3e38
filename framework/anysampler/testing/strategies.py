"""Hypothesis strategies for parameters, simulated data sets, priors and summaries.

`model` and `table` are as for `check_model`. Parameters shrink towards the medians of their priors.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from anysampler.core.arrays import Array, Params
from anysampler.core.errors import InputError
from anysampler.core.options import REQUIRED
from anysampler.core.prior import Prior
from anysampler.core.space import Space
from anysampler.core.table import Table
from anysampler.core.table_problem import TableProblem
from anysampler.registry import registry
from anysampler.testing.designs import Unusable, bound, having

__all__ = ["Simulated", "datasets", "parameters", "priors", "summaries"]

_LEVELS = 49
"""Typical values run from the 1st to the 99th percentile."""
_EDGE = 12.0
"""At an edge the log prior has fallen by this much. A long fit gets that far out a few times."""
_ARGUMENTS = (1, 2, 0.5, 0, -1, 3, 0.3, 0.8, 7, -12, 25, 100)
_BOUNDS = {"gt": np.greater, "ge": np.greater_equal, "lt": np.less, "le": np.less_equal}


class Simulated(NamedTuple):
    p: Params
    """The true parameters, as a batch of one."""
    table: Table
    data: Any
    """What the model's `prepare` made of the table."""


def parameters(
    model: Any,
    table: Any = None,
    *,
    batch: int = 1,
    edges: bool = False,
    priors: Mapping[str, Any] = {},
    fixed: Mapping[str, Any] = {},
) -> st.SearchStrategy[Params]:
    """Batches of typical parameters. With `edges`, one number in each draw is at an edge of its prior."""
    return points(bound(model, table, priors, fixed).space, batch, edges)


def points(space: Space, batch: int, edges: bool = False) -> st.SearchStrategy[Params]:
    if not space.dimension:
        return st.builds(space.constants, st.just(batch))
    rng, axes = np.random.default_rng(0), np.arange(space.dimension)
    with np.errstate(all="ignore"):
        pilot = space.unconstrain(space.sample(rng, 1000), rng)
    percentiles = np.quantile(pilot, np.linspace(0.01, 0.99, 2 * _LEVELS + 1), axis=0)

    @st.composite
    def batches(draw: st.DrawFn) -> Params:
        levels = draw(arrays(np.intp, (batch, space.dimension), elements=st.integers(-_LEVELS, _LEVELS)))
        z = percentiles[levels + _LEVELS, axes]
        with np.errstate(all="ignore"):
            for row in z if edges else ():
                axis, side = draw(st.integers(0, space.dimension - 1)), draw(st.sampled_from([-1, 1]))
                row[axis] = _edge(space, row, axis, side * np.ptp(percentiles[:, axis]))
            p, log_prior = space.constrain(z)
        assume(np.isfinite(log_prior).all())
        return p

    return batches()


def _edge(space: Space, z: Array, axis: int, stride: float) -> float:
    line = np.tile(z, (41, 1))
    line[1:, axis] += stride * np.geomspace(0.05, 10, 40)
    log_prior = space.constrain(line)[1]
    return line[np.flatnonzero(log_prior >= log_prior.max() - _EDGE)[-1], axis]


def datasets(
    model: Any, table: Any = None, *, priors: Mapping[str, Any] = {}, fixed: Mapping[str, Any] = {}
) -> st.SearchStrategy[Simulated]:
    """Typical parameters, each with the table simulated at them."""
    problem = bound(model, table, priors, fixed)
    simulations = st.builds(_simulated, st.just(problem), points(problem.space, 1), st.integers(0, 2**32))
    return simulations.filter(lambda it: it is not None)  # type: ignore[return-value]


def _simulated(problem: TableProblem, p: Params, seed: int) -> Simulated | None:
    try:
        with np.errstate(all="ignore"):
            simulated = having(problem, problem.simulate(p, np.random.default_rng(seed)))
    except Unusable:
        return None
    return Simulated(p, simulated.table, simulated.data)


def priors(kind: str | type[Prior] | None = None) -> st.SearchStrategy[Prior]:
    """Scalar and vector priors of one kind, or of any that is registered."""
    if kind is None:
        return st.one_of(*map(priors, registry().names("prior")))
    cls = registry().find("prior", kind) if isinstance(kind, str) else kind
    if examples := cls.examples():
        return st.sampled_from(examples)
    return _instances(cls, st.sampled_from([None, 3]))


def _instances(cls: type[Prior], shapes: st.SearchStrategy[int | None]) -> st.SearchStrategy[Any]:
    hints, arguments = get_type_hints(cls), {"shape": shapes}
    for name, spec in cls.declared.items():
        if spec.keyword_only:
            continue
        if (strategy := _argument(hints[name], spec.bounds)) is not None:
            arguments[name] = strategy
        elif spec.default is REQUIRED:
            raise InputError(
                f"no value can be made up for {name!r}. Give {cls.__name__} an `examples` method."
            )

    def build(options: dict[str, Any]) -> Prior | None:
        try:
            return cls(**options)
        except InputError:
            return None

    return st.fixed_dictionaries(arguments).map(build).filter(lambda it: it is not None)


def _argument(hint: Any, bounds: dict[str, float]) -> st.SearchStrategy[Any] | None:
    if hint in (Any, float, int):
        allowed = [x for x in _ARGUMENTS if all(_BOUNDS[key](x, limit) for key, limit in bounds.items())]
        allowed = [x for x in allowed if hint is not int or x == int(x)]
        return st.sampled_from(allowed) if allowed else None
    if isinstance(hint, type) and issubclass(hint, Prior):
        kinds = [registry().find("prior", name) for name in registry().names("prior")]
        plain = [it for it in kinds if issubclass(it, hint) and not it.examples()]
        return st.deferred(lambda: st.one_of(*(_instances(it, st.none()) for it in plain)))
    return st.booleans() if hint is bool else None


def summaries(batch: int = 1, size: int = 3, *, finite: bool = True) -> st.SearchStrategy[Array]:
    """``(batch, size)`` summaries. Unless `finite`, every row has one that is infinite or NaN."""
    numbers = st.integers(-100, 100).map(float) | st.floats(-1e6, 1e6)
    values = arrays(float, (batch, size), elements=numbers)
    return values if finite else spoilt(values)


def spoilt(batches: st.SearchStrategy[Array]) -> st.SearchStrategy[Array]:
    """Each row with one entry made infinite or NaN."""

    @st.composite
    def spoil(draw: st.DrawFn) -> Array:
        values = draw(batches).astype(float)
        for row in values:
            row[draw(st.integers(0, len(row) - 1))] = draw(st.sampled_from([np.nan, np.inf, -np.inf]))
        return values

    return spoil()
