import time

import numpy as np
import pytest
from support import density_model, example, problem_of, solve

from anysampler import Normal
from anysampler.fitting.loop import Checkpoint, advance
from anysampler.registry import registry
from anysampler.storage.codec import decode, encode
from anysampler.testing.known import People

SAMPLERS = registry().names("sampler")
FOR_PEOPLE = [it for it in SAMPLERS if registry().find("sampler", it).needs == "people"]


@pytest.mark.parametrize("name", FOR_PEOPLE)
def test_max_evaluations_stops_a_population_within_one_persons_work(name):
    problem = People().problem()
    outcome = solve(problem, name, max_evaluations=9000)
    assert outcome.evaluations <= 9000
    assert 0 <= sum(problem.data["calls"]) - outcome.evaluations <= 4000
    assert outcome.status == "unconverged"


@pytest.mark.parametrize("name", [it for it in SAMPLERS if it not in FOR_PEOPLE])
def test_max_evaluations_is_hard_and_counted(name):
    problem, counted = example("worms"), []
    for owner, method in ((problem.calls, "log_likelihood"), (problem.calls, "summaries")):
        original = getattr(owner, method)
        setattr(owner, method, lambda p, f=original: counted.append(len(next(iter(p.values())))) or f(p))
    outcome = solve(problem, name, max_evaluations=4321)
    assert sum(counted) - 1 <= outcome.evaluations <= 4321
    # abc-smc plans its generations to fit, and its adjustment makes up for so few simulations.
    assert outcome.status == ("approximate" if name == "abc-smc" else "unconverged")


def test_max_seconds_stops_a_slow_model():
    def slow(p):
        time.sleep(0.02)
        return -(p["x"] ** 2)

    outcome = solve(problem_of(density_model(slow, x=Normal())), "emcee", max_seconds=0.1)
    assert outcome.status == "unconverged"
    assert outcome.message == "stopped at max_seconds = 0.1; raise it to go further. There are no draws yet."


@pytest.mark.parametrize("name", SAMPLERS)
def test_saving_and_resuming_after_every_step_changes_nothing(name):
    sampler, saved, global_state = registry().find("sampler", name)(draws=50), None, np.random.get_state()[1]  # noqa: NPY002
    sampler = sampler.replace(simulations=20_000) if name == "neural" else sampler
    problem, key = (People().problem, "level") if name in FOR_PEOPLE else (lambda: example("worms"), "q")
    while isinstance(outcome := advance(problem(), sampler, 7, saved, seconds=0), Checkpoint):
        saved = Checkpoint(**decode(*encode(vars(outcome))))
    unbroken = advance(problem(), sampler, 7)
    assert saved is not None
    assert (outcome.status, outcome.evaluations) == (unbroken.status, unbroken.evaluations)
    assert np.array_equal(outcome.draws.values[key], unbroken.draws.values[key])
    assert np.array_equal(np.random.get_state()[1], global_state)  # noqa: NPY002
