"""Each of these fails without one heuristic. `benchmarks/hard_cases.py` weighs those that save work."""

import numpy as np
import pytest
from scipy import stats
from support import assert_moments, density_model, problem_of, solve

from anysampler import Model, Normal
from anysampler.discrepancies import Euclidean
from anysampler.montecarlo.mixing import memory
from anysampler.montecarlo.mixture import fit_mixture
from anysampler.montecarlo.slicing import slice_step
from anysampler.samplers.gibbs import _directions


def test_rounds_go_on_while_the_population_drifts_down_a_funnel():
    def funnel(p):
        return -0.5 * p["x"] ** 2 * np.exp(-p["v"]) - p["v"] / 2

    outcome = solve(problem_of(density_model(funnel, v=Normal(0, 3), x=Normal(0, 1e8, shape=2))), "smc", 1)
    assert outcome.status == "ok"
    assert_moments(outcome.draws.values["v"], 0, 3, ess=1000, kurtosis=3)


def test_a_mixture_also_proposes_between_its_clusters():
    rng = np.random.default_rng(0)
    z = rng.normal(rng.choice([-1, 1], (1000, 1)), 0.01, (1000, 2))
    proposed = fit_mixture(z, np.ones(1000), rng).sample(10_000, rng)
    assert 0.005 < np.mean(abs(proposed).max(axis=1) < 0.5) < 0.05


def test_leaps_can_be_far_shorter_and_far_longer_than_the_mixture_is_wide():
    rng = np.random.default_rng(0)
    lengths = abs(fit_mixture(rng.normal(size=(1000, 1)), np.ones(1000), rng, True).leaps(10_000, rng))
    assert min(np.mean(lengths < 0.1), np.mean(lengths > 5)) > 0.1


def test_chance_in_the_tails_of_many_parameters_is_not_taken_for_memory():
    rng = np.random.default_rng(0)
    assert max(memory(*rng.normal(size=(2, 200, 2000)), tails=True) for _ in range(8)) < 0.08


def test_chance_correlations_barely_tilt_the_slices_that_run_down_a_funnel():
    def neck(z):
        return -0.5 * (z[:, 1:] ** 2 * np.exp(-z[:, :1]) + z[:, :1]).sum(axis=1) - z[:, 0] ** 2 / 18

    rng, moves = np.random.default_rng(0), []
    for _ in range(100):
        v = rng.normal(0, 3, (1000, 1))
        direction = _directions(np.hstack([v, np.exp(v / 2) * rng.normal(size=(1000, 3))]), np.arange(4))[0]
        z = rng.normal([-8, 0, 0, 0], np.exp(-4), (20, 4))
        slice_step(neck, z, neck(z), direction, 6, rng)
        moves.append(abs(z[:, 0] + 8))
    assert np.median(moves) > 0.1


def test_chains_that_all_miss_a_mode_of_the_pilot_are_not_ok():
    def two_sheets(p):
        near, far = (np.square((p["x"][:, :1] - at) / 1e-3) / 2 for at in (1, -1))
        return np.logaddexp(np.log(0.9) - near, np.log(0.1) - far)

    problem = problem_of(density_model(two_sheets, x=Normal(shape=20)))
    outcomes = (solve(problem, "gibbs", seed, max_steps=100) for seed in range(6))
    outcome = next(it for it in outcomes if (it.draws.values["x"][:, 0] > 0).all())
    assert outcome.status == "unconverged"
    assert "no chain visited" in outcome.draws.doubt


def test_one_stray_walker_among_hundreds_is_not_ok():
    model = density_model(lambda p: np.where(abs(p["x"] - 1e3) < 1, 0, -(p["x"] ** 2) / 2), x=Normal(0, 1e6))
    type(model).initial = lambda self, data, rng, n: {"x": np.r_[1e3, rng.normal(size=n - 1)]}
    outcome = solve(problem_of(model), "emcee", ensemble=100, max_steps=400)
    assert outcome.status == "unconverged"
    assert "the walkers have not mixed" in outcome.message


def test_walkers_that_start_at_one_point_spread_out():
    model = density_model(lambda p: -(p["x"] ** 2) / 2, x=Normal(0, 1e3))
    type(model).initial = lambda self, data, rng, n: {"x": np.ones(n)}
    outcome = solve(problem_of(model), "emcee")
    assert outcome.status == "ok"
    assert_moments(outcome.draws.values["x"], 0, 1)


@pytest.mark.parametrize("seed", [6, 7])
def test_the_grid_splits_until_a_step_leaves_the_evidence_alone(seed):
    outcome = solve(
        problem_of(density_model(lambda p: 1.0 * (p["x"] > 0.1), x=Normal(shape=2))), "grid", seed
    )
    exact = 2 * np.log(stats.norm.cdf(0.1) + np.e * stats.norm.sf(0.1))
    assert outcome.draws.log_evidence == pytest.approx(exact, abs=0.03)


def test_the_grids_cells_do_not_widen_its_draws():
    problem = problem_of(density_model(lambda p: -(p["x"] ** 2) / 2, x=Normal(0, 100)))
    assert_moments(solve(problem, "grid", draws=400_000).draws.values["x"], 0, 1, ess=400_000, kurtosis=3)


def test_the_grid_finds_a_narrow_mode_far_out_in_the_prior():
    def bumps(p):
        broad, narrow = (np.square((p["x"] - at) / sd).sum(axis=1) / 2 for at, sd in ((8, 0.1), (-8, 0.02)))
        return np.logaddexp(np.log(0.8 / 0.1**2) - broad, np.log(0.2 / 0.02**2) - narrow)

    outcome = solve(problem_of(density_model(bumps, x=Normal(0, 5, shape=2))), "grid", 0)
    assert np.mean(outcome.draws.values["x"] < 0) == pytest.approx(0.2, abs=0.04)


def simulated(simulate, y, spread, **more):
    class Simulator(Model):
        columns = {"y": float}
        response = "y"

        def priors(self, data):
            return {"x": Normal(0, spread)}

        def simulate(self, p, data, rng):
            return simulate(p["x"], rng)

        def summaries(self, y, data):
            return y

    return problem_of(Simulator(), {"y": y}, **more)


def test_abc_smc_rescales_a_summary_as_its_spread_shrinks():
    problem = simulated(lambda x, rng: rng.normal(x * [1, 0], [0.01, 1]), [0.0, 0.0], 100)
    assert_moments(solve(problem, "abc-smc").draws.values["x"], 0, 0.01)


def test_abc_smc_widens_a_proposal_that_neglected_a_slab():
    problem = simulated(
        lambda x, rng: rng.normal(x, rng.choice([0.1, 3], x.shape)), [0.0], 100, discrepancy=Euclidean()
    )
    outcome = solve(problem, "abc-smc", 0, tolerance=0.05, max_evaluations=3_000_000)
    assert outcome.status == "approximate"
    assert outcome.draws.ess > 1900
    assert_moments(outcome.draws.values["x"], 0, (9.01 / 2) ** 0.5, ess=1000, kurtosis=6)


def test_abc_smc_keeps_to_the_prior_when_the_data_say_little():
    problem = simulated(lambda x, rng: rng.normal(0 * x), [0.0], 1, discrepancy=Euclidean())
    outcome = solve(problem, "abc-smc", tolerance=0.05)
    assert outcome.evaluations < 1.3 * 2000 / (2 * stats.norm.cdf(0.05) - 1)  # what rejection would take
