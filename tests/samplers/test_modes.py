"""Modes that tempering, or a coarse grid, passes by. `benchmarks/modes.py` runs harder cases."""

import numpy as np
import pytest
from scipy import special, stats
from support import LIKELIHOOD_SAMPLERS, density_model, problem_of, solve

from anysampler import Normal, Uniform
from anysampler.montecarlo.modes import search


def assert_share(problem, sampler, seeds, happens, exact):
    for seed in seeds:
        outcome = solve(problem, sampler, seed)
        assert outcome.status == "ok"
        assert np.mean(happens(outcome.draws.values["x"])) == pytest.approx(exact, abs=0.08)


@pytest.mark.parametrize(("sampler", "seeds"), [("smc", 8), ("gibbs", 4), ("emcee", 3)])
def test_a_narrow_bump_far_from_a_broad_one_in_5_dimensions(sampler, seeds):
    def bumps(p):
        return np.logaddexp(
            *(-0.5 * np.square((p["x"] - at) / sd).sum(axis=1) - 5 * np.log(sd) for at, sd in BUMPS)
        )

    exact = special.softmax([5 * stats.norm.logpdf(at, 0, np.hypot(5, sd)) for at, sd in BUMPS])[1]
    problem = problem_of(density_model(bumps, x=Normal(0, 5, shape=5)))
    assert_share(problem, sampler, range(seeds), lambda x: x.mean(axis=1) > 0.8, exact)


BUMPS = [(-2, 1), (2, 0.3)]


@pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)
def test_a_spike_beside_a_broad_mode(sampler):
    def spike(p):
        return np.logaddexp(-0.5 * (p["x"] - 3) ** 2, np.log(1e3) - 0.5 * ((p["x"] + 3) / 1e-3) ** 2)

    exact = special.softmax([stats.norm.logpdf(3, 0, 10**0.5), stats.norm.logpdf(3, 0, 3)])[1]
    assert_share(problem_of(density_model(spike, x=Normal(0, 3))), sampler, range(2), lambda x: x < -2, exact)


@pytest.mark.parametrize(("size", "sd"), [(2, 0.1), (3, 0.5)])
def test_the_grid_finds_a_narrow_mode_whose_slopes_a_broad_one_overshadows(size, sd):
    modes = [(0.8, 8, sd), (0.2, -8, sd / 5)]

    def bumps(p):
        return np.logaddexp(
            *(np.log(mass / sd**size) - np.square((p["x"] - at) / sd).sum(1) / 2 for mass, at, sd in modes)
        )

    masses = [mass * stats.norm.pdf(at, 0, np.hypot(5, sd)) ** size for mass, at, sd in modes]
    problem = problem_of(density_model(bumps, x=Normal(0, 5, shape=size)))
    assert_share(problem, "grid", range(12), lambda x: x[:, 0] < 0, masses[1] / sum(masses))


def test_the_grid_finds_the_frequency_of_a_sinusoid():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 1000, 40)
    y = rng.normal(np.sin(2 * np.pi * 0.1235 * t), 0.3)

    def log_likelihood(p):
        return -0.5 * ((y - p["amplitude"] * np.sin(2 * np.pi * p["x"] * t)) / 0.3) ** 2

    problem = problem_of(density_model(log_likelihood, x=Uniform(0, 0.5), amplitude=Uniform(0, 2)))
    assert_share(problem, "grid", range(10), lambda x: abs(x - 0.1235) < 1e-3, 1)


@pytest.mark.parametrize("sampler", ["smc", "gibbs"])
def test_a_posterior_with_more_modes_than_searches_is_not_ok(sampler):
    centres = np.random.default_rng(0).normal(size=(300, 2))

    def needles(p):
        squared = (p["x"] ** 2).sum(axis=1)[:, None] - 2 * p["x"] @ centres.T + (centres**2).sum(axis=1)
        return np.logaddexp(-squared.min(axis=1) / (2 * 3e-3**2), -9)

    outcome = solve(problem_of(density_model(needles, x=Normal(shape=2))), sampler, max_evaluations=1_500_000)
    assert outcome.status == "unconverged"


@pytest.mark.parametrize(
    ("size", "width", "centre", "sd", "least"),
    [
        pytest.param(1, 1, 2, 0.0007, 20, id="between the points of a random screen"),
        pytest.param(2, 1, -0.5, 0.01, 16, id="among the draws, and a hundredth as wide"),
        pytest.param(2, 1, 10, 0.1, 20, id="far out in the prior"),
        pytest.param(20, 1, 2, 0.75, 16, id="broad, in many dimensions"),
        pytest.param(12, 0.1, [2] + [-2] * 11, [0.002] + [0.1] * 11, 16, id="along one axis of many"),
    ],
)
def test_how_many_of_20_searches_find_a_mode(size, width, centre, sd, least):
    def bumps(p):
        first, other = (stats.norm.logpdf(p["x"], *it).sum(axis=1) for it in ((-2, width), (centre, sd)))
        return np.logaddexp(first, other + lift)

    lift = np.sum(np.square(centre) - 4 * np.ones(size)) / 50  # which evens the masses
    problem, found = problem_of(density_model(bumps, x=Normal(0, 5, shape=size))), 0
    known = stats.norm(-10 / (25 + width**2), width / np.hypot(5, width))
    for rng in map(np.random.default_rng, range(20)):
        z = known.rvs((1000, size), rng)
        found += bool(search(problem, z, problem.log_posterior(z), lambda x: known.logpdf(x).sum(1), rng))
    assert found >= least


@pytest.mark.parametrize(("sampler", "size", "sd"), [("smc", 5, 0.1), ("grid", 1, 0.001)])
def test_a_spike_among_the_draws(sampler, size, sd):
    def spike(p):
        return np.logaddexp(*(stats.norm.logpdf(p["x"], *it).sum(axis=1) for it in ((0, 1), (0.5, sd))))

    exact = special.softmax(size * stats.norm.logpdf([0, 0.5], 0, np.hypot(5, [1, sd])))[1]
    problem = problem_of(density_model(spike, x=Normal(0, 5, shape=size)))
    assert_share(problem, sampler, range(4), lambda x: abs(x - 0.5).max(axis=1) < 4 * sd, exact)
