"""Fits from a simulator alone, against sbibm's reference posteriors, with 2,000 draws a side."""

import numpy as np
import pytest
from outside_data.sbibm import TASKS, c2st, cases
from support import problem_of, solve

from anysampler_neural.sampler import Neural

slow = pytest.mark.slow


def draws_and_references(outside, task, sampler, simulations=100_000):
    shared = {}
    for seed, (x, reference) in enumerate(cases(outside, task), 1):
        problem = problem_of(TASKS[task](), {"x": x})
        if sampler == "neural" and not shared:
            neural = Neural(simulations=simulations)
            shared = {neural.sharing(problem): neural.share(problem, np.random.default_rng(0))}
        problem.shared = shared
        outcome = solve(problem, sampler, seed, simulations=simulations)
        assert outcome.status == "approximate"
        if sampler == "neural":
            assert outcome.evaluations <= simulations / 2
        else:
            assert outcome.draws.history["simulations"][-1] == simulations
        yield outcome.draws.values["t"], reference


@pytest.mark.parametrize(
    ("sampler", "task", "simulations", "most"),
    [
        ("abc-smc", "two_moons", 100_000, 0.55),
        ("abc-smc", "gaussian_mixture", 100_000, 0.62),
        pytest.param("abc-smc", "gaussian_linear", 100_000, 0.55, marks=slow),
        ("neural", "two_moons", 10_000, 0.55),
        ("neural", "gaussian_mixture", 100_000, 0.53),
        pytest.param("neural", "two_moons", 100_000, 0.53, marks=slow),
        pytest.param("neural", "gaussian_linear", 100_000, 0.53, marks=slow),
        pytest.param("neural", "slcp", 100_000, 0.56, marks=slow),
    ],
)
def test_c2st(outside, sampler, task, simulations, most):
    assert np.mean([c2st(*it) for it in draws_and_references(outside, task, sampler, simulations)]) <= most


@pytest.mark.parametrize("sampler", ["abc-smc", "neural"])
def test_gaussian_linear_has_the_reference_means_and_covariances(outside, sampler):
    for draws, reference in draws_and_references(outside, "gaussian_linear", sampler):
        error = np.sqrt(2 / 1500)
        assert draws.mean(axis=0) == pytest.approx(reference.mean(axis=0), abs=4 * error * 0.05**0.5)
        assert np.cov(draws.T) == pytest.approx(np.cov(reference.T), abs=5 * error * 0.05)
