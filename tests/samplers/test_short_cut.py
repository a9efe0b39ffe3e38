"""Nearly normal posteriors skip the tempering, and others must not."""

import numpy as np
import pytest
from scipy import special, stats
from support import assert_moments, density_model, problem_of, solve

from anysampler import InverseGamma, Normal


def tempered(outcome):
    return outcome.draws.history["beta"][0] < 1


def regression(rows, size, calls=None):
    """Collinear predictors with a conjugate prior; the posterior of the slopes; and the log evidence."""
    rng = np.random.default_rng(0)
    x = rng.normal(rng.normal(size=(rows, 1)), 0.2, (rows, size))
    y = rng.normal(x @ rng.normal(size=size))
    square, cross = x.T @ x, x.T @ y

    def log_likelihood(p):
        if calls is not None:
            calls.append(len(p["b"]))
        residual = y @ y + ((p["b"] @ square - 2 * cross) * p["b"]).sum(axis=1, keepdims=True)
        return -residual / (2 * p["v"]) - rows / 2 * np.log(2 * np.pi * p["v"])

    model = density_model(
        log_likelihood, v=InverseGamma(2, 2), b=lambda p: Normal(0, 10 * p["v"] ** 0.5, shape=size)
    )
    precision = square + np.eye(size) / 100
    mean, shape = np.linalg.solve(precision, cross), 2 + rows / 2
    scale = 2 + (y @ y - mean @ cross) / 2
    evidence = special.gammaln(shape) - shape * np.log(scale) + 2 * np.log(2) - rows / 2 * np.log(2 * np.pi)
    sd = np.sqrt(np.diag(np.linalg.inv(precision)) * scale / (shape - 1))
    return problem_of(model), mean, sd, evidence - np.linalg.slogdet(100 * precision)[1] / 2


@pytest.mark.parametrize(("rows", "size"), [(5000, 24), (60, 12)])
def test_a_collinear_regression_is_exact_without_tempering(rows, size):
    problem, mean, sd, evidence = regression(rows, size)
    outcome = solve(problem, "smc")
    assert (outcome.status, tempered(outcome)) == ("ok", False)
    for at in range(size):
        assert_moments(outcome.draws.values["b"][:, at], mean[at], sd[at], ess=2000, kurtosis=3)
    assert outcome.draws.log_evidence == pytest.approx(evidence, abs=4 * outcome.draws.log_evidence_se)


@pytest.mark.parametrize("sampler", ["gibbs", "emcee"])
@pytest.mark.parametrize("rows", [500, 40])
def test_chains_call_a_plain_model_a_few_hundred_times(sampler, rows):
    problem, mean, sd, _ = regression(rows, 7, calls := [])
    outcome = solve(problem, sampler)
    assert outcome.status == "ok"
    assert len(calls) < 800
    for at in range(7):
        assert_moments(outcome.draws.values["b"][:, at], mean[at], sd[at], kurtosis=3)


def test_a_slab_under_the_summit_is_left_to_tempering_and_the_summit_is_not_lost():
    def spike_and_slab(p):
        return np.logaddexp(*(stats.norm.logpdf(p["x"], 0, sd).sum(axis=1) for sd in (1, 0.1)))

    exact = special.softmax(8 * stats.norm.logpdf(0, 0, np.hypot(5, [1, 0.1])))[1]
    for seed in range(3):
        outcome = solve(problem_of(density_model(spike_and_slab, x=Normal(0, 5, shape=8))), "smc", seed)
        assert (outcome.status, tempered(outcome)) == ("ok", True)
        assert np.mean(abs(outcome.draws.values["x"]).max(axis=1) < 0.45) == pytest.approx(exact, abs=0.05)


def test_a_surface_of_many_low_summits_is_left_to_tempering():
    def ripples(p):
        return 100 * np.cos(2 * np.pi * p["x"]) - 30 * p["x"] ** 2

    outcome = solve(problem_of(density_model(ripples, x=Normal(0, 1.5, shape=4))), "smc")
    assert (outcome.status, tempered(outcome)) == ("ok", True)
    assert abs(outcome.draws.values["x"]).max() < 0.1


def test_newtons_steps_keep_near_the_prior():
    def log_likelihood(p):
        furthest.append(abs(p["x"]).max())
        return -1e4 * np.hypot(1e-3, p["x"] - 1)

    furthest = []
    assert solve(problem_of(density_model(log_likelihood, x=Normal(shape=3))), "smc").status == "ok"
    assert max(furthest) < 60


def test_a_long_tail_is_left_to_tempering():
    problem = problem_of(density_model(lambda p: p["x"] / 2 - np.exp(p["x"]), x=Normal(0, 20, shape=2)))
    assert all(tempered(solve(problem, "smc", seed)) for seed in range(3))


@pytest.mark.parametrize("skipped", [True, False])
def test_the_spread_between_seeds_is_that_of_as_many_independent_draws(skipped):
    def log_likelihood(p):
        return -(p["x"] ** 2) / 2 if skipped else p["x"] - np.exp(p["x"])

    problem = problem_of(density_model(log_likelihood, x=Normal(0, 1000 if skipped else 10, shape=3)))
    outcomes = [solve(problem, "smc", seed) for seed in range(24)]
    assert {tempered(it) for it in outcomes} == {not skipped}
    x = np.array([it.draws.values["x"] for it in outcomes])
    for quantity in (x, x < np.quantile(x, 0.05)):
        excess = quantity.mean(axis=1).var(axis=0, ddof=1).mean() / (quantity.var() / 2000)
        assert excess < 1 + 3 * np.sqrt(2 / (3 * 23))
