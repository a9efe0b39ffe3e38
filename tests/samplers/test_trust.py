"""`ok` is a promise: on a hard posterior a sampler is right, or says that it is not."""

import numpy as np
import pytest
from support import LIKELIHOOD_SAMPLERS, assert_moments, density_model, problem_of, solve

import anysampler
from anysampler import InverseGamma, ModelError, Normal


def two_modes(p):
    near, far = (np.square((p["x"] - centre) / 0.1).sum(axis=1) for centre in (8, -8))
    return np.logaddexp(np.log(0.8) - near / 2, np.log(0.2) - far / 2)


def funnel(p):
    return -0.5 * p["x"] ** 2 * np.exp(-p["v"]) - p["v"] / 2


@pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)
def test_two_distant_modes_of_unequal_mass(sampler):
    outcome = solve(problem_of(density_model(two_modes, x=Normal(0, 10, shape=2))), sampler)
    assert outcome.status == "ok"
    assert np.mean(outcome.draws.values["x"] > 0) == pytest.approx(0.8, abs=4 * 0.4 / np.sqrt(400))


@pytest.mark.parametrize("sampler", ["emcee", "gibbs"])
def test_chains_that_cannot_cross_between_modes_are_not_ok(sampler):
    def far_apart(p):
        return np.logaddexp(
            -np.square((p["x"] - 8) / 1e-3).sum(axis=1),
            np.log(1e9) - np.square((p["x"] + 8) / 1e-6).sum(axis=1),
        )

    model = density_model(far_apart, x=Normal(0, 10, shape=3))
    type(model).initial = lambda self, data, rng, n: {
        "x": np.resize([[8.0] * 3, [-8.0] * 3], (n, 3)) + rng.normal(0, 1e-6, (n, 3))
    }
    assert solve(problem_of(model), sampler, max_steps=400).status == "unconverged"


def funnel_of(width):
    """Tempering from so wide a prior arrives, well mixed, in the funnel's mouth."""
    return problem_of(density_model(funnel, v=Normal(0, 3), x=Normal(0, 1000, shape=width)))


@pytest.mark.parametrize(
    ("sampler", "width"), [*((it, 1) for it in LIKELIHOOD_SAMPLERS), ("smc", 3), ("gibbs", 3), ("emcee", 3)]
)
def test_a_funnel(sampler, width):
    # At width 3, about 1 seed in 4 of smc and 1 in 7 of emcee rightly ends unconverged.
    outcome = solve(funnel_of(width), sampler, seed=3 if sampler == "emcee" else 1)
    assert outcome.status == "ok"
    assert_moments(outcome.draws.values["v"], 0, 3, kurtosis=3)


@pytest.mark.parametrize(
    ("sampler", "width", "options", "cause"),
    [
        ("smc", 9, {}, "the particles had not mixed"),
        ("grid", 3, {"max_points": 200_000}, "200,000 points are too few"),
        ("gibbs", 9, {"max_steps": 1500}, "the log density has ESS"),
        ("emcee", 9, {"max_steps": 1500}, "the walkers have not mixed"),
    ],
)
def test_a_funnel_that_is_too_hard_is_told_by_the_samplers_own_checks(sampler, width, options, cause):
    outcome = solve(funnel_of(width), sampler, **options)
    assert outcome.status == "unconverged"
    assert (outcome.draws.doubt if sampler == "emcee" else outcome.message).startswith(cause)


@pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)
def test_a_likelihood_that_is_zero_on_most_of_the_prior(sampler):
    model = density_model(lambda p: np.where(abs(p["x"] - 2.5) < 0.05, 0, -np.inf), x=Normal(0, 1))
    outcome = solve(problem_of(model), sampler)
    assert outcome.status == "ok"
    assert_moments(outcome.draws.values["x"], 2.4979, 0.02882)
    if sampler in ("smc", "grid"):
        assert outcome.draws.log_evidence == pytest.approx(np.log(0.0017567), abs=0.06)


@pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)
def test_a_likelihood_that_is_zero_everywhere_ends(sampler):
    model = density_model(lambda p: np.full(len(p["x"]), -np.inf), x=Normal())
    outcome = solve(problem_of(model), sampler, max_evaluations=100_000)
    assert (outcome.status, outcome.draws) == ("unconverged", None)
    assert "no likelihood was finite" in outcome.message


@pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)
def test_a_noisy_likelihood_is_refused(sampler):
    rng = np.random.default_rng(0)
    model = density_model(lambda p: -(p["x"] ** 2) + rng.normal(size=p["x"].shape), x=Normal())
    with pytest.raises(ModelError, match="two results for the same input"):
        anysampler.fit(model, {"x": [0.0]}, sampler=sampler)


@pytest.mark.parametrize("sampler", ["grid", "smc", "gibbs"])
def test_a_prior_so_vague_that_its_draws_overflow(sampler):
    """Twenty observations with a known mean and a sum of squares of 60."""
    model = density_model(lambda p: -10 * np.log(p["v"]) - 30 / p["v"], v=InverseGamma(0.001, 0.001))
    outcome = solve(problem_of(model), sampler)
    assert outcome.status == "ok"
    assert_moments(1 / outcome.draws.values["v"], 10 / 30, 10**0.5 / 30)


def test_a_grid_that_is_too_coarse_is_not_ok():
    ring = density_model(lambda p: -(((np.hypot(p["a"], p["b"]) - 1) / 1e-4) ** 2), a=Normal(), b=Normal())
    outcome = solve(problem_of(ring), "grid", max_points=20_000)
    assert (outcome.status, outcome.draws.log_evidence) == ("unconverged", None)


@pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)
@pytest.mark.parametrize("seed", range(3))
def test_a_posterior_a_trillionth_as_wide_as_its_prior(sampler, seed):
    y, sd = np.array([3.001, 2.999, 3.0]), 1e-3 / 3**0.5
    outcome = solve(
        problem_of(density_model(lambda p: -0.5 * ((y - p["m"]) / 1e-3) ** 2, m=Normal(0, 1e9))),
        sampler,
        seed,
    )
    assert outcome.status == "ok"
    assert_moments(outcome.draws.values["m"], 3, sd, kurtosis=3)
    assert abs(outcome.draws.values["m"] - 3).max() < 5 * sd


def test_a_walker_that_arrives_late_leaves_no_stray_draws():
    model = density_model(lambda p: -0.5 * (p["x"] / 1e-3) ** 2, x=Normal(0, 1e9))
    type(model).initial = lambda self, data, rng, n: {"x": np.r_[1e9, rng.normal(0, 1e-3, n - 1)]}
    outcome = solve(problem_of(model), "emcee", draws=100)
    assert outcome.status == "ok"
    assert abs(outcome.draws.values["x"]).max() < 6e-3
