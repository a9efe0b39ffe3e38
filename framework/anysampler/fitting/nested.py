"""A whole fit inside another sampler's step, for one that makes its own likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from anysampler.core.arrays import Array, Params, Rng
from anysampler.core.errors import InputError
from anysampler.core.problem import Problem
from anysampler.core.sampler import Draws
from anysampler.fitting.loop import sample
from anysampler.registry import registry


def exact_draws(
    problem: Problem, likelihoods: Sequence[Callable[[Params], Array]], draws: int, rng: Rng
) -> Draws:
    """The posterior and evidence if `problem.parts` have these log likelihoods, by `smc` or `population`.

    Their evaluations are not counted. If that fit is not `ok`, its message is the `doubt`.
    """
    inner, budget = problem.with_likelihoods(likelihoods), problem.budget
    sampler = registry().find("sampler", "smc" if inner.lacks("people") else "population")()
    sampler = sampler.replace(draws=draws, max_seconds=budget.max_seconds - budget.seconds)
    if cause := sampler.refusal(inner):
        raise InputError(f"the learnt likelihood cannot be sampled: {cause}.")
    outcome = sample(inner, sampler, rng.integers(2**63))
    budget.spend(0)
    if outcome.draws is None:
        raise InputError(f"the learnt likelihood could not be sampled: {outcome.message}")
    return outcome.draws if outcome.status == "ok" else replace(outcome.draws, doubt=outcome.message)
