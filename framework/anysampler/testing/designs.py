"""The problems that checks run on: a model on a user's design, with simulations in place of the responses."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anysampler.core import limits
from anysampler.core.arrays import Params, Rng, batch_size, spaced, take
from anysampler.core.calls import guarded
from anysampler.core.errors import InputError, ModelError
from anysampler.core.table_problem import TableProblem
from anysampler.planning.config import Config
from anysampler.planning.plan import Job, Plan
from anysampler.planning.variants import variants
from anysampler.testing.populations import peoples_own

SIMULATIONS = 100

_FEWEST_SIMULATIONS = 10
# In responses this many times the size of the observed ones, rounding swallows the noise.
_OVERFLOWING = 1e9
_ATTEMPTS = 200


@dataclass(frozen=True)
class FittedJob(Job):
    """A job whose simulations take their parameters from a fit's draws, not from the priors."""

    fitted: Params = field(default_factory=dict)


def plan_of(config: Config) -> Plan:
    """The table may be a design alone, whose response column is absent or wholly blank."""
    try:
        return Plan.of(config, tried=False)
    except InputError:
        with suppress(InputError):
            plan = Plan.of(config, simulating=True)
            if all(map(_unanswered, plan.jobs)):
                return plan
        raise


def bound(model: Any, table: Any, priors: Mapping[str, Any], fixed: Mapping[str, Any]) -> TableProblem:
    """A model, named in any way that `fit` takes, on a table or else on its own example."""
    settings = {"model": dict(model) if isinstance(model, Mapping) else {"name": model}}
    if table is None:
        instance = variants(Config(settings))[0][0].model
        if (table := guarded(instance.example)) is None:
            raise InputError(
                f"give a table to test on, or give {type(instance).__name__} an `example` method."
            )
    config = Config(settings | {"data": {"path": table}, "priors": priors, "fixed": fixed})
    return problem_of(plan_of(config).jobs[0])


def problem_of(job: Job) -> TableProblem:
    problem = job.problem()
    if not _unanswered(job) or not problem.model.defines("simulate"):
        return problem
    rng, columns = np.random.default_rng(0), problem.model.table_columns()
    y = problem.calls.responses("simulate", problem.space.sample(rng, 1), rng)
    problem.table = job.table.having({name: np.zeros(job.table.rows, columns[name].type) for name in y})
    return problem.with_responses({name: np.nan_to_num(values) for name, values in y.items()})


def _unanswered(job: Job) -> bool:
    responses = [job.table[name] for name in job.variant.model.responses()]
    return bool(responses) and all(y.dtype.kind == "f" and np.isnan(y).all() for y in responses)


def designs(plan: Plan, simulations: int) -> list[list[Job]]:
    """For each variant, the groups whose designs its simulations take in turn."""
    if simulations < _FEWEST_SIMULATIONS:
        raise InputError(f"simulations = {simulations}: it takes at least {_FEWEST_SIMULATIONS}.")
    count = simulations * len(plan.variants)
    limits.require_at_most(limits.FITS // 10, count, "simulations", "Ask for fewer, or split the sweep.")
    jobs: list[list[Job]] = [[] for _ in plan.variants]
    for job in plan.jobs:
        jobs[job.variant_index].append(job)
    return [_usable(own, simulations) or _usable(own, len(own)) for own in jobs]


def _usable(jobs: list[Job], most: int) -> list[Job]:
    """Up to `most` jobs, spread through the table, less those whose data the model refuses."""
    found = []
    for at in spaced(len(jobs), most):
        with suppress(InputError):
            jobs[at].problem()
            found.append(jobs[at])
    return found


def streams(job: Job, seed: int, index: int) -> tuple[Rng, np.random.SeedSequence]:
    """A generator for one simulation and a seed for its fit, apart from those of `fit` and `simulate`."""
    simulating, sampling = job.seed(seed, 100 + index).spawn(2)
    return np.random.default_rng(simulating), sampling


class Unusable(InputError):
    """A simulation that overflowed, or that the model refuses as data.

    Leaving one out biases nothing: a posterior is conditional on its data, so choosing among data sets by the
    data alone keeps every rank uniform.
    """


def having(problem: TableProblem, y: Params) -> TableProblem:
    """The problem with one simulation, a batch of one, as its data."""
    for name, observed in problem.responses.items():
        seen = ~np.isnan(observed)
        if not (np.abs(y[name][seen]) <= _OVERFLOWING * np.abs(observed[seen]).max(initial=1)).all():
            raise Unusable(f"the simulated {name} overflows, or is not finite")
    try:
        return problem.with_responses(y)
    except ModelError:
        raise
    except InputError as error:
        raise Unusable(f"the model refuses its own simulation: {error}") from None


def simulated_case(
    problem: TableProblem, rng: Rng, fitted: Params | None = None
) -> tuple[Params, TableProblem]:
    """One draw from the priors or the fit, and the problem whose data were simulated at it.

    A fitted population gets new people: with the same ones, a refit would seem surer of it than a new study.
    """
    kept = {name: x for name, x in (fitted or {}).items() if name not in peoples_own(problem)}
    for _ in range(_ATTEMPTS):
        given = take(kept, rng.integers(batch_size(kept), size=1)) if kept else None
        p = problem.space.sample(rng, 1, given)
        try:
            if not np.isfinite(problem.space.log_prior(p)[0]):
                raise Unusable("the draw has rounded to the edge of its prior")
            return p, having(problem, problem.simulate(p, rng))
        except Unusable as error:
            reason = f"at {problem.space.describe(p, 0)}, {error}"
    raise ModelError(f"{_ATTEMPTS} simulations in a row were unusable. For one: {reason}")


def affordable(problem: TableProblem, evaluations: int, most: int, fewest: int) -> int:
    """How many data sets to test on, at this many evaluations each. It never depends on the clock."""
    cost = evaluations * (problem.table.rows + (0 if problem.model.batched else 10_000))
    return int(np.clip(200_000_000 // cost, fewest, most))
