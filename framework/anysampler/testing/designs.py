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

SIMULATIONS = 100

_FEWEST_SIMULATIONS = 10
# In responses this many times the size of the observed ones, rounding swallows the noise.
_OVERFLOWING = 1e9
_ATTEMPTS = 200


class _FittedProblem(TableProblem):
    fitted: Params


@dataclass(frozen=True)
class FittedJob(Job):
    """A job whose simulations take their parameters from a fit's draws, not from the priors."""

    fitted: Params = field(default_factory=dict)

    def problem(self) -> TableProblem:
        own = super().problem()
        problem = _FittedProblem(own.model, own.table, own.data, own.space, own.discrepancy)
        problem.shared, problem.fitted = own.shared, self.fitted
        return problem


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


def simulated_case(problem: TableProblem, rng: Rng) -> tuple[Params, TableProblem]:
    """One draw from the priors or the fit, and the problem whose data were simulated at it."""
    for _ in range(_ATTEMPTS):
        if isinstance(problem, _FittedProblem):
            p = take(problem.fitted, rng.integers(batch_size(problem.fitted), size=1))
        else:
            p = problem.space.sample(rng, 1)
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
