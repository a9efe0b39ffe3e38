"""Checks before any work, so that a model that mishandles batches gets an explanation, not a posterior."""

from collections.abc import Callable

import numpy as np

from anysampler.core.arrays import Array, Params, batch_size, join, take
from anysampler.core.errors import InputError, ModelError
from anysampler.core.sampler import Sampler
from anysampler.core.table_problem import TableProblem
from anysampler.registry import registry

_BATCH_ADVICE = (
    "Look for a sum, mean or max without axis=1, or an index on the first axis. "
    "Or set `batched = False` to get one draw at a time."
)


def require_pairing(problem: TableProblem, sampler: Sampler) -> None:
    """Refuse a pairing that cannot run, naming the cause and the samplers that would."""
    if not problem.space.dimension:
        return
    with np.errstate(all="ignore"):
        cause = sampler.refusal(problem)
        if cause is None:
            return
        able = [name for name in registry().names("sampler") if _would_run(name, problem)]
    name = registry().name_of("sampler", type(sampler)) or type(sampler).__name__
    raise InputError(
        f"{name} cannot fit this model: {cause}. Samplers that can: {', '.join(able) or 'none'}."
    )


def _would_run(name: str, problem: TableProblem) -> bool:
    try:
        return registry().find("sampler", name)().refusal(problem) is None
    except InputError:
        return False


def preflight(problem: TableProblem, sampler: Sampler) -> None:
    require_pairing(problem, sampler)
    problem, need = problem.miniature(), "likelihood" if sampler.needs == "people" else sampler.needs
    with np.errstate(all="ignore"):
        p = problem.space.sample(np.random.default_rng(0), awkward_batch(problem))
        if not problem.lacks(need):
            (simulator_is_batched if need == "simulator" else likelihood_is_batched)(problem, p)
        if problem.model.defines("derived"):
            derived = problem.model.derived
            same_singly("derived", lambda q: flat(problem.calls.quantities(derived, q, problem.data)), p)


def awkward_batch(problem: TableProblem) -> int:
    """A size that matches neither the rows nor a vector's length, so that wrong broadcasting fails."""
    taken = {problem.table.rows, *(values.shape[1] for values in problem.space.probe.values())}
    return next(size for size in range(5, 10_000) if size not in taken)


def likelihood_is_batched(problem: TableProblem, p: Params) -> None:
    same_singly("log_likelihood", problem.calls.log_likelihood, p)


def simulator_is_batched(problem: TableProblem, p: Params) -> None:
    simulations_are_independent(problem, p)
    summaries_are_batched(problem, p)


def simulations_are_independent(problem: TableProblem, p: Params) -> None:
    n = batch_size(p)

    def simulated(q: Params, seed: int) -> tuple[Array, object]:
        rng = np.random.default_rng(seed)
        y = unchanging("simulate", lambda given: flat(problem.simulate(given, rng)), q)
        return y, rng.bit_generator.state

    if not close(simulated(p, 0)[0], simulated(p, 0)[0]):
        raise ModelError("`simulate` gave two results for one seed. Draw all its randomness from `rng`.")
    if problem.model.batched:
        # Other draws can shift a row's random numbers, but then the generator ends in another state.
        others = problem.space.sample(np.random.default_rng(1), n - 1)
        mixed = join([take(p, slice(1)), others])
        runs = [(simulated(p, seed), simulated(mixed, seed)) for seed in range(4)]
        if all(a[1] == b[1] for a, b in runs) and sum(not close(a[0][0], b[0][0]) for a, b in runs) > 2:
            raise ModelError(
                f"`simulate` gives one draw a result that depends on the others. {_BATCH_ADVICE}"
            )
        twins = [simulated(take(p, np.zeros(n + 16, np.intp)), seed)[0] for seed in range(3)]
        if all(close(y, y[:1]) for y in twins) and not all(close(y, twins[0]) for y in twins):
            raise ModelError(
                "`simulate` gives every draw of a batch the same noise. Draw it with shape (batch, rows)."
            )


def summaries_are_batched(problem: TableProblem, p: Params) -> None:
    same_singly("summaries", problem.calls.summaries, problem.simulate(p, np.random.default_rng(0)))
    summaries = problem.summaries(p, np.random.default_rng(0))
    if summaries.shape[1] != len(problem.observed):
        raise ModelError(
            f"the data have {len(problem.observed)} summaries, but simulations {summaries.shape[1]}."
        )
    problem.distance(summaries, problem.weights(summaries))


def same_singly(
    method: str, evaluate: Callable[[Params], Array], p: Params, advice: str = _BATCH_ADVICE
) -> None:
    together = unchanging(method, evaluate, p)
    if not close(together, evaluate(p)):
        raise ModelError(
            f"`{method}` gave two results for the same input. It must not be random, nor change `data`."
        )
    singly = np.concatenate([evaluate(take(p, slice(at, at + 1))) for at in range(batch_size(p))])
    if singly.shape != together.shape or not close(together, singly):
        raise ModelError(f"`{method}` gives a batch other results than its draws taken singly. {advice}")


def unchanging(method: str, evaluate: Callable[[Params], Array], p: Params) -> Array:
    given = {name: values.copy() for name, values in p.items()}
    result = evaluate(given)
    for name in p:
        if not np.array_equal(p[name], given[name], equal_nan=True):
            raise ModelError(f"`{method}` changed its input {name!r} in place. Work on a copy.")
    return result


def flat(batch: Params) -> Array:
    return np.hstack(list(batch.values())) if batch else np.empty((0, 0))


def close(a: Array, b: Array) -> bool:
    return bool(np.allclose(a, b, rtol=1e-6, atol=1e-9, equal_nan=True))
