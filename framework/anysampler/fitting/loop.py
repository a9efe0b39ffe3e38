"""The one run loop. It owns the random stream, the budget, stopping and the status, for every sampler."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from anysampler.core.arrays import batch_size, take
from anysampler.core.budget import Budget, OutOfBudget
from anysampler.core.errors import InputError, blaming
from anysampler.core.problem import Problem
from anysampler.core.returns import Returns
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.fitting.convergence import shortfall
from anysampler.fitting.evidence import with_evidence
from anysampler.fitting.undefined import require_defined

Status: TypeAlias = Literal["ok", "approximate", "unconverged", "failed"]
TRUSTED = ("ok", "approximate")

# Chains are judged each time their evaluations have grown by this factor.
_BETWEEN_CHECKS = 1.15
_LEAST_SPENT, _FEWEST_JUDGED = 0.05, 8


@dataclass(frozen=True)
class Checkpoint:
    """A fit between two steps. Resuming from it gives the draws that an unbroken run would."""

    state: State
    random_state: Any
    evaluations: int
    seconds: float
    next_check: float
    progress: float
    returns: dict[str, Any]
    fingerprint: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Sampled:
    """How the run loop ended. A `Fit` is made from this."""

    status: Status
    message: str
    draws: Draws | None = None
    evaluations: int = 0
    seconds: float = 0.0


def sample(problem: Problem, sampler: Sampler, seed: Any) -> Sampled:
    """Run a fit to its end."""
    outcome = advance(problem, sampler, seed)
    assert isinstance(outcome, Sampled)
    return outcome


def advance(
    problem: Problem,
    sampler: Sampler,
    seed: Any,
    resumed: Checkpoint | None = None,
    seconds: float = math.inf,
) -> Checkpoint | Sampled:
    """Run a fit to its end, or to the first step that ends after `seconds`."""
    if not problem.space.dimension:
        return _nothing_free(problem, sampler)
    pause, rng = time.monotonic() + seconds, np.random.default_rng(seed)
    state, next_check, progress, spent = None, 0.0, 0.0, (0, 0.0)
    if resumed:
        state, next_check, progress = resumed.state, resumed.next_check, resumed.progress
        rng.bit_generator.state, spent = resumed.random_state, (resumed.evaluations, resumed.seconds)
    budget = problem.budget = Budget(sampler.max_evaluations, sampler.max_seconds, *spent)
    returns = problem.returns = Returns(**resumed.returns) if resumed else Returns()
    draws, stopped, problem.fitting = None, "", True
    try:
        with np.errstate(all="ignore"), blaming(type(sampler).__name__):
            try:
                state = sampler.start(problem, rng) if state is None else state
                while progress < 1 and sampler.progress(problem, state) < 1:
                    budget.spend(0)
                    state = sampler.step(problem, state, rng)
                    if sampler.markov and budget.evaluations >= next_check:
                        draws = _finish(problem, sampler, state)
                        progress = shortfall(problem.space, draws, sampler.draws)[0] if draws else 0.0
                        next_check = _BETWEEN_CHECKS * budget.evaluations * bool(draws)
                        if draws and not problem.patient:
                            _require_hope(sampler, draws, progress, sampler.progress(problem, state))
                    elif not sampler.markov:
                        progress = sampler.progress(problem, state)
                    if progress < 1 and time.monotonic() >= pause:
                        spent = budget.evaluations, budget.seconds
                        return Checkpoint(
                            state, rng.bit_generator.state, *spent, next_check, progress, vars(returns)
                        )
                if draws := _finish(problem, sampler, state):
                    draws = sampler.review(problem, state, require_defined(problem, draws, rng), rng)
            except OutOfBudget as cap:
                stopped = f"stopped at {cap}; raise it to go further."
                draws = None if state is None else _finish(problem, sampler, state)
            status, message = _verdict(problem, sampler, draws, stopped)
            if draws and status == "ok":
                draws = with_evidence(problem, sampler, draws, rng)
                message = draws.note
    except InputError as error:
        status, message, draws = "failed", str(error), None
    finally:
        problem.budget, problem.fitting = Budget(), False
    return Sampled(status, message, draws, budget.evaluations, budget.seconds)


def _require_hope(sampler: Sampler, draws: Draws, done: float, spent: float) -> None:
    """`done` is the share of the way to convergence, and `spent` that of the most steps."""
    judged = spent > _LEAST_SPENT and batch_size(draws.values) > _FEWEST_JUDGED * sampler.draws
    if judged and done < spent / 2:
        raise OutOfBudget("a pace that would need over twice `max_steps`")


def _finish(problem: Problem, sampler: Sampler, state: State) -> Draws | None:
    budget, problem.budget = problem.budget, Budget()
    draws, problem.budget = sampler.finish(problem, state), budget
    return draws and replace(draws, values=problem.relabelled(draws.values))


def _nothing_free(problem: Problem, sampler: Sampler) -> Sampled:
    """The posterior is one point, repeated so that the model's latents can be drawn there."""
    space, evidence = problem.space, None
    if not problem.lacks("likelihood"):
        evidence = float(problem.log_likelihood(space.constants(1))[0])
    if evidence == -math.inf:
        return Sampled("failed", "the data are impossible at the fixed values.")
    error = None if evidence is None else 0.0
    draws = Draws(space.constants(sampler.draws), log_evidence=evidence, log_evidence_se=error)
    return Sampled("ok", "every parameter is fixed.", draws)


def _verdict(problem: Problem, sampler: Sampler, draws: Draws | None, stopped: str) -> tuple[Status, str]:
    if draws is None:
        message = f"{stopped} There are no draws{' yet' * bool(stopped)}.".strip()
        if problem.returns.finite is False:
            if problem.returns.undefined:
                raise problem.undefined_at(take(problem.returns.latest, [0]))
            nothing = "simulation" if sampler.needs == "simulator" else "likelihood"
            message += f" So far no {nothing} was finite: check the model, and narrow the priors."
        return "unconverged" if stopped else "failed", message
    doubt = shortfall(problem.space, draws, sampler.draws)[1] if sampler.markov else draws.doubt
    if doubt or stopped:
        return "unconverged", f"{stopped} {doubt or draws.note}".strip()
    return "ok" if sampler.exact else "approximate", draws.note
