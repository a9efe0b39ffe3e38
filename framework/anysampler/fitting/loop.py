"""The one run loop. It owns the random stream, the budget, stopping and the status, for every sampler."""

import math
import time
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from anysampler.core.budget import Budget, OutOfBudget
from anysampler.core.errors import InputError, blaming
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws, Sampler, State
from anysampler.fitting.convergence import shortfall

Status: TypeAlias = Literal["ok", "approximate", "unconverged", "failed"]
TRUSTED = ("ok", "approximate")

# Chains are judged each time their evaluations have grown by this factor.
_BETWEEN_CHECKS = 1.15


@dataclass(frozen=True)
class Checkpoint:
    """A fit between two steps. Resuming from it gives the draws that an unbroken run would."""

    state: State
    random_state: Any
    evaluations: int
    seconds: float
    next_check: float
    progress: float


@dataclass(frozen=True)
class Outcome:
    status: Status
    message: str
    draws: Draws | None = None
    evaluations: int = 0
    seconds: float = 0.0


def sample(problem: Problem, sampler: Sampler, seed: Any) -> Outcome:
    """Run a fit to its end."""
    outcome = advance(problem, sampler, seed)
    assert isinstance(outcome, Outcome)
    return outcome


def advance(
    problem: Problem,
    sampler: Sampler,
    seed: Any,
    resumed: Checkpoint | None = None,
    seconds: float = math.inf,
) -> Checkpoint | Outcome:
    """Run a fit to its end, or to the first step that ends after `seconds`."""
    if not problem.space.dimension:
        return _nothing_free(problem, sampler)
    # After freeing one large block glibc keeps freed memory, so a model's temporaries stop page faulting.
    np.empty(30_000_000, np.uint8)
    pause, rng = time.monotonic() + seconds, np.random.default_rng(seed)
    state, next_check, progress, spent = None, 0.0, 0.0, (0, 0.0)
    if resumed:
        state, next_check, progress = resumed.state, resumed.next_check, resumed.progress
        rng.bit_generator.state, spent = resumed.random_state, (resumed.evaluations, resumed.seconds)
    budget = problem.budget = Budget(sampler.max_evaluations, sampler.max_seconds, *spent)
    interruption: BaseException | None = None
    with np.errstate(all="ignore"):
        try:
            with blaming(type(sampler).__name__):
                state = sampler.start(problem, rng) if state is None else state
                while progress < 1 and sampler.progress(problem, state) < 1:
                    budget.spend(0)
                    state = sampler.step(problem, state, rng)
                    if sampler.markov and budget.evaluations >= next_check:
                        draws = sampler.finish(problem, state)
                        progress = shortfall(problem.space, draws, sampler.draws)[0] if draws else 0.0
                        next_check = _BETWEEN_CHECKS * budget.evaluations * bool(draws)
                    elif not sampler.markov:
                        progress = sampler.progress(problem, state)
                    if progress < 1 and time.monotonic() >= pause:
                        stream = rng.bit_generator.state
                        return Checkpoint(
                            state, stream, budget.evaluations, budget.seconds, next_check, progress
                        )
        except (OutOfBudget, InputError) as error:
            interruption = error
        finally:
            problem.budget = Budget()
        try:
            with blaming(type(sampler).__name__):
                draws = None if state is None else sampler.finish(problem, state)
        except InputError as error:
            draws, interruption = None, interruption or error
        status, message = _verdict(problem, sampler, draws, interruption)
    return Outcome(status, message, draws, budget.evaluations, budget.seconds)


def _nothing_free(problem: Problem, sampler: Sampler) -> Outcome:
    """The posterior is one point, repeated so that the model's latents can be drawn there."""
    space, evidence = problem.space, None
    if not problem.model.lacks("likelihood", space.fixed):
        evidence = float(problem.log_likelihood(space.constants(1))[0])
    if evidence == -math.inf:
        return Outcome("failed", "the data are impossible at the fixed values.")
    return Outcome(
        "ok", "every parameter is fixed.", Draws(space.constants(sampler.draws), log_evidence=evidence)
    )


def _verdict(
    problem: Problem, sampler: Sampler, draws: Draws | None, interruption: BaseException | None
) -> tuple[Status, str]:
    if isinstance(interruption, InputError):
        return "failed", f"{interruption}" + ("\nThe draws made before this are kept." if draws else "")
    stopped = f"stopped at {interruption}; raise it to go further. " if interruption else ""
    if draws is None:
        nothing = "likelihood" if sampler.needs == "likelihood" else "simulation"
        advice = f"If no {nothing} was finite, check the model and narrow the priors."
        return "unconverged" if stopped else "failed", f"{stopped}There are no draws. {advice}"
    doubt = shortfall(problem.space, draws, sampler.draws)[1] if sampler.markov else draws.doubt
    if doubt or (stopped and not sampler.markov):
        return "unconverged", (stopped + (doubt or draws.note)).strip()
    return "ok" if sampler.needs == "likelihood" else "approximate", draws.note
