"""What every model must do. The methods that it has choose the checks."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import TypeAlias

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, batch_size, take
from anysampler.core.errors import ModelError
from anysampler.core.model import Need
from anysampler.core.table_problem import TableProblem
from anysampler.core.update import Update
from anysampler.fitting.preflight import (
    awkward_batch,
    close,
    flat,
    same_singly,
    simulations_are_independent,
    summaries_are_batched,
    unchanging,
)
from anysampler.testing import agreement
from anysampler.testing.designs import affordable
from anysampler.testing.findings import Chance, Checks
from anysampler.testing.invariance import updates_keep_posterior
from anysampler.testing.randomness import follows_seed
from anysampler.testing.search import for_all
from anysampler.testing.strategies import points

Method: TypeAlias = Callable[[Params, Rng], Array]

_LONGEST_EXAMPLE = 600


def model_checks(problem: TableProblem, chance: Chance, need: Need | None) -> Checks:
    """`need` is that of the sampler which is to fit the model, if one has been chosen."""
    model, space = problem.model, problem.space
    methods, columns = _methods(problem), deepcopy(dict(problem.table))
    if need == "simulator" and _silenced(problem):
        methods.pop("log_likelihood", None)
    examples = affordable(problem, 2000, most=12, fewest=4)

    def holds(check: Callable[[Params], object], edges: bool = False) -> Callable[[], None]:
        def search() -> None:
            batches = points(space, awkward_batch(problem), edges)
            for_all(batches, check, partial(_show, problem), chance, examples * (1 + edges))

        return search

    checks: dict[str, Callable[[], str | None]] = {
        "results have the right shapes": holds(partial(_have_shapes, methods)),
        "inputs are left as they were": holds(partial(_keep_inputs, problem, methods, columns)),
        "the seed decides the results": holds(partial(_follow_seed, problem, methods)),
        "a batch gives what its draws give singly": holds(partial(_handle_batches, problem, methods)),
        "it copes at the edges of the priors": holds(partial(_cope, methods), edges=True),
    }
    if "summaries" in methods and model.defines("simulate_summaries"):
        checks["its two ways to the summaries agree"] = partial(agreement.summaries_agree, problem, chance)
    if "simulate" in methods and "log_likelihood" in methods and space.dimension:
        checks["simulator and likelihood agree"] = partial(agreement.distributions_agree, problem, chance)
        checks["the likelihood reads every scored row"] = partial(agreement.rows_are_read, problem, chance)
    if "log_likelihood" in methods and model.defines("updates"):
        checks["updates leave the posterior invariant"] = partial(updates_keep_posterior, problem, chance)
    return checks


def _methods(problem: TableProblem) -> dict[str, Method]:
    """Those that the model has, each as a function of a batch and a generator."""
    model, calls, data = problem.model, problem.calls, problem.data
    methods: dict[str, Method] = {
        "log_likelihood": lambda p, rng: problem.log_likelihood(p),
        "simulate": lambda p, rng: flat(problem.simulate(p, rng)),
        "summaries": problem.summaries,
        "predict": lambda p, rng: flat(calls.responses("predict", p, rng)),
        "derived": lambda p, rng: flat(calls.quantities(model.derived, p, data)),
        "latents": lambda p, rng: flat(calls.quantities(model.latents, p, data, rng=rng)),
    }
    able = {
        "log_likelihood": not problem.lacks("likelihood"),
        "summaries": not problem.lacks("simulator"),
    }
    return {name: method for name, method in methods.items() if able.get(name, model.defines(name))}


def _silenced(problem: TableProblem) -> bool:
    """Whether fixed values may have switched off the noise, which leaves the likelihood meaningless."""
    # A simulator that raises is for the checks to report.
    with suppress(ModelError), np.errstate(all="ignore"):
        return bool(problem.space.fixed) and problem.noiseless
    return False


def _show(problem: TableProblem, p: Params) -> str:
    draws = dict.fromkeys(problem.space.describe(p, row) for row in range(batch_size(p)))
    text = f"a batch of {batch_size(p)} draws, at " + "; and at ".join(draws)
    return text if len(text) <= _LONGEST_EXAMPLE else f"{text[:_LONGEST_EXAMPLE]} ..."


def _have_shapes(methods: dict[str, Method], p: Params) -> None:
    if not methods.keys() & {"log_likelihood", "summaries"}:
        raise ModelError("no sampler can fit it. It needs `log_likelihood`, or `simulate` and `summaries`.")
    for method in methods.values():
        _seeded(method, deepcopy(p))


def _keep_inputs(problem: TableProblem, methods: dict[str, Method], columns: Params, p: Params) -> None:
    for name, method in methods.items():
        unchanging(name, partial(_seeded, method), p)
    for name, values in columns.items():
        if problem.table[name].tobytes() != values.tobytes():
            raise ModelError(f"a method changed the column {name!r} of `data` in place. Work on a copy.")


def _follow_seed(problem: TableProblem, methods: dict[str, Method], p: Params) -> None:
    for name, method in methods.items():
        follows_seed(f"`{name}`", partial(method, p))
    if "simulate" in methods:
        twins = take(p, np.zeros(32, np.intp))
        runs = [methods["simulate"](twins, np.random.default_rng(seed)) for seed in range(4)]
        varied = len(np.unique(runs[0], axis=0)) > 8 and not close(runs[0], runs[0][:1])
        if varied and all(close(y, runs[0]) for y in runs):
            raise ModelError("`simulate` draws the same noise whatever the seed. Draw it from `rng`.")
    if "log_likelihood" in methods and (problem.log_likelihood(p) > -np.inf).all():
        for update, free in problem.updates:
            follows_seed(f"the update of {', '.join(sorted(free))}", partial(_step, update, free, p))


def _step(update: Update, free: frozenset[str], p: Params, rng: Rng) -> Array:
    new = update.step(deepcopy(p), free, rng)
    return flat({name: new[name] for name in sorted(free)})


def _handle_batches(problem: TableProblem, methods: dict[str, Method], p: Params) -> None:
    same_singly(
        "priors", problem.space.log_prior, p, "Look for a sum or mean in a prior that depends on others."
    )
    for name in ("log_likelihood", "derived"):
        if name in methods:
            same_singly(name, partial(_seeded, methods[name]), p)
    if "simulate" in methods:
        simulations_are_independent(problem, p)
    if "summaries" in methods:
        summaries_are_batched(problem, p)


def _seeded(method: Method, p: Params) -> Array:
    return method(p, np.random.default_rng(0))


def _cope(methods: dict[str, Method], p: Params) -> None:
    """Samplers get this far out, where a likelihood may be -inf and a simulation need not be finite."""
    for name in ("log_likelihood", "summaries"):
        if name in methods:
            _seeded(methods[name], p)
