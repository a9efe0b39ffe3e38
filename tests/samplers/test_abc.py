import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import assert_moments, example, problem_of, solve

from anysampler import InputError, LogNormal, Model, Normal, Scipy, Uniform
from anysampler.discrepancies import Euclidean
from anysampler.samplers.rejection import Abc, adapt


class Identity(Model):
    """The response is the parameter, with optional noise, so that ABC's answer is known exactly."""

    columns = {"y": float}
    response = "y"
    noise: float = 0.0

    def priors(self, data):
        return {"a": Uniform(-10, 10, shape=len(data["y"])) if len(data["y"]) > 1 else Uniform(-10, 10)}

    def simulate(self, p, data, rng):
        return p["a"] + self.noise * rng.standard_normal(p["a"].shape)

    def summaries(self, y, data):
        return y


def identity(y=(1.0,), noise=0.0, **more):
    return problem_of(Identity(noise=noise), {"y": list(y)}, discrepancy=Euclidean(), **more)


def rule_one_at_a_time(distances, threshold):
    accepted = recent = 0
    for made, distance in enumerate(distances, 1):
        if distance <= threshold:
            accepted, recent = accepted + 1, recent + 1
            best = np.sort(distances[:made])[:5]
            threshold -= max(threshold - best[best < np.inf].mean(), 0) / 2
        if made % 300 == 0:
            if recent < 3:
                threshold += max(np.sort(distances[made - 300 : made])[:5].mean() - threshold, 0) / 2
            recent = 0
    return threshold, accepted


@given(st.integers(0, 1000), st.floats(0, 3))
def test_the_adaptive_rule_matches_its_description(seed, start):
    rng = np.random.default_rng(seed)
    distances = np.where(rng.random(3000) < 0.3, np.inf, rng.lognormal(size=3000))
    first = adapt(distances[:1200], start, np.empty(0), 0)
    second = adapt(distances[1200:], first["threshold"], first["best"], first["accepted"])
    assert (second["threshold"], second["accepted"]) == pytest.approx(rule_one_at_a_time(distances, start))


@pytest.mark.parametrize("options", [{}, {"simulations": 50_000}])
def test_the_draws_are_the_closest_of_all_simulations(options):
    problem, seen = identity(), []
    distance = problem.distance
    problem.distance = lambda *given: seen.append(distance(*given)) or seen[-1]
    outcome = solve(problem, "abc", draws=100, **options)
    assert np.array_equal(np.sort(outcome.draws.discrepancy), np.sort(np.concatenate(seen))[:100])
    assert outcome.draws.tolerance == outcome.draws.discrepancy.max()
    assert sum(map(len, seen)) == options.get("simulations", 30_000)
    assert outcome.evaluations == sum(map(len, seen)) + 100  # which check the draws
    assert outcome.status == "approximate"
    assert "best-fit region" in outcome.message


@pytest.mark.parametrize("sampler", ["abc", "abc-smc"])
def test_a_fixed_tolerance_gives_the_prior_within_it(sampler):
    outcome = solve(identity(priors={"a": Normal(0, 1)}), sampler, tolerance=0.5)
    assert outcome.draws.tolerance == 0.5
    assert_moments(outcome.draws.values["a"], 0.92064, 0.27738, ess=2000)  # Normal(0, 1) on [0.5, 1.5]
    assert len(np.unique(outcome.draws.values["a"])) > 1900


@pytest.mark.parametrize("sampler", ["abc", "abc-smc"])
def test_exact_matches_of_an_integer(sampler):
    outcome = solve(identity([3.0], priors={"a": Scipy("poisson", {"mu": 5})}), sampler, tolerance=0)
    assert (outcome.status, set(outcome.draws.values["a"].ravel())) == ("approximate", {3})


@pytest.mark.parametrize("sampler", ["abc", "abc-smc"])
def test_an_unreachable_tolerance_ends_early_and_says_how_close_it_came(sampler):
    outcome = solve(identity([12.0]), sampler, tolerance=0.5)
    assert outcome.status == "unconverged"
    assert "tolerance = 0.5 is out of reach" in outcome.message
    assert "closest came to 2" in outcome.message
    assert outcome.evaluations < 1_000_000


def test_adjustment_removes_the_tolerances_blur():
    problem = identity(np.ones(6), noise=0.3, priors={"a": Normal(0, 1)})
    plain, adjusted = (
        solve(problem, "abc-smc", simulations=30_000, adjust=it).draws.values["a"] for it in (False, True)
    )
    assert_moments(adjusted, 1 / 1.09, (1 + 1 / 0.09) ** -0.5, ess=6000)
    assert plain.std() > 1.1 * adjusted.std()


def width_said(outcome):
    found = re.search(r"likely (?:at least )?(about|\S+)(?: times)? as wide", outcome.message)[1]
    return 1.0 if found == "about" else float(found)


def test_by_default_the_blur_is_removed_and_otherwise_the_message_measures_it():
    problem, sd = identity(np.ones(6), noise=0.3, priors={"a": Normal(0, 1)}), (1 + 1 / 0.09) ** -0.5
    default, plain = (solve(problem, "abc-smc", simulations=30_000, **it) for it in ({}, {"adjust": False}))
    assert_moments(default.draws.values["a"], 1 / 1.09, sd, ess=6000)
    assert "adjusted" in default.message
    assert width_said(default) <= 1.1
    width = plain.draws.values["a"].std(axis=0).max() / sd
    assert width > 1.3
    assert width_said(plain) == pytest.approx(width, rel=0.2)
    assert ("adjusted" in plain.message, "neural" in plain.message) == (False, True)


def test_adjusted_draws_stay_within_their_bounds():
    problem = identity(np.full(6, 0.9), noise=0.3, priors={"a": Uniform(-1, 1)})
    outcome, exact = solve(problem, "abc-smc"), stats.truncnorm(-1.9 / 0.3, 0.1 / 0.3, 0.9, 0.3)
    assert (outcome.status, "adjusted" in outcome.message) == ("approximate", True)
    assert abs(draws := outcome.draws.values["a"]).max() < 1
    assert (draws.mean(), draws.std()) == pytest.approx((exact.mean(), exact.std()), abs=0.1 * exact.std())


@pytest.mark.parametrize(("noise", "options"), [(0.3, {"tolerance": 0.1}), (3.0, {})])
def test_a_given_or_a_slight_tolerance_is_not_adjusted_and_needs_no_other_sampler(noise, options):
    message = solve(identity(noise=noise), "abc-smc", **options).message
    assert ("adjusted" in message, "neural" in message, "about as wide" in message) == (False, False, True)


@pytest.mark.parametrize("seed", range(4))
def test_a_narrow_peak_on_a_wide_one_keeps_even_weights(seed):
    class TwoNoises(Identity):
        def simulate(self, p, data, rng):
            return rng.normal(p["a"], rng.choice([1, 0.1], (len(p["a"]), 1)))

    outcome = solve(problem_of(TwoNoises(), {"y": [1.0, -2.0]}), "abc-smc", seed, simulations=100_000)
    assert (outcome.status, outcome.draws.ess) == ("approximate", 2000)
    radii = np.linalg.norm(outcome.draws.values["a"] - [1, -2], axis=1)
    for radius in (0.2, 2):
        exact = stats.rayleigh.cdf(radius, scale=[1, 0.1]).mean()
        assert np.mean(radii < radius) == pytest.approx(exact, abs=0.04)


def test_abc_smc_needs_far_fewer_simulations_than_rejection():
    rejection, sequential = (
        solve(example("two_moons"), it, tolerance=0.034, draws=1000) for it in ("abc", "abc-smc")
    )
    assert sequential.evaluations < min(109_000, rejection.evaluations / 4)


def test_contradictory_options_are_refused():
    for options in ({"tolerance": 1, "simulations": 5000}, {"simulations": 10}, {"simulations": 10**9}):
        with pytest.raises(InputError, match="simulations"):
            Abc(**options)


def test_grid_search_includes_ends_and_reports_ties():
    at_end = solve(identity([12.0]), "grid-search")
    assert (at_end.draws.values["a"].item(), at_end.draws.tolerance) == (10, 2)
    assert "end of its axis: a" in at_end.message
    tied = solve(identity([1.5]), "grid-search", values={"a": [0, 1, 2, 3]})
    assert "2 points tie" in tied.message
    spaced = solve(
        identity([0.1]), "grid-search", values={"a": {"low": 0.01, "high": 10, "points": 4, "log": True}}
    )
    assert spaced.draws.values["a"].item() == pytest.approx(0.1)


def test_draws_far_wider_than_the_posterior_are_unconverged():
    problem = identity(np.ones(5), noise=0.1)
    rejection = solve(problem, "abc", simulations=20_000, draws=200)
    assert rejection.status == "unconverged"
    assert "far wider than the posterior" in rejection.message
    assert solve(problem, "abc-smc", draws=500, simulations=100_000).status == "approximate"


class Mean(Model):
    """Twenty values with unit noise. Under the prior, the posterior has 20 / 21 of their mean."""

    columns = {"y": float}
    response = "y"

    def priors(self, data):
        return {"mu": Normal(0, 1)}

    def simulate(self, p, data, rng):
        return rng.normal(p["mu"], 1, (len(p["mu"]), 20))

    def summaries(self, y, data):
        return y.mean(axis=1)


@pytest.mark.parametrize(
    ("sampler", "mean"), [("abc", 5), ("abc", 12), ("abc-smc", 12), ("abc-smc", 50), ("abc-smc", -50)]
)
def test_draws_that_stop_short_of_the_data_are_unconverged(sampler, mean):
    outcome = solve(problem_of(Mean(), {"y": np.full(20, mean)}), sampler)
    assert outcome.status == "unconverged"
    assert "never reached the data" in outcome.message
    assert float(re.search(r"near mu = (\S+)\.", outcome.message)[1]) == pytest.approx(mean, rel=0.25)


@pytest.mark.parametrize(("sampler", "mean"), [("abc", 1), ("abc-smc", 1), ("abc-smc", 4)])
def test_data_far_out_in_the_prior_that_are_reached_are_approximate(sampler, mean):
    outcome = solve(problem_of(Mean(), {"y": np.full(20, mean)}), sampler)
    assert outcome.status == "approximate"
    assert_moments(outcome.draws.values["mu"], mean * 20 / 21, 21**-0.5)


def test_data_beyond_a_bounded_prior_are_unconverged():
    outcome = solve(problem_of(Mean(), {"y": np.full(20, 12)}, priors={"mu": Uniform(0, 1)}), "abc-smc")
    assert outcome.status == "unconverged"
    assert "summary 1 is 12" in outcome.message


def test_a_best_fit_region_that_stops_short_is_unconverged():
    outcome = solve(identity([12.0], priors={"a": Normal(0, 1)}), "abc", simulations=20_000, draws=200)
    assert (outcome.status, "never reached the data" in outcome.message) == ("unconverged", True)


def test_one_summary_that_the_model_cannot_match_is_named():
    class Misfit(Mean):
        def summaries(self, y, data):
            return np.column_stack([y[:, :10].mean(axis=1), y[:, 10:].mean(axis=1), y[:, 0] - y[:, 1]])

    outcome = solve(problem_of(Misfit(), {"y": np.r_[10, -10, np.zeros(18)]}), "abc-smc", draws=500)
    assert outcome.status == "approximate"
    assert "The model misses the data: summary 3 is 20" in outcome.message


def test_the_tails_of_a_proposal_do_not_overflow_a_simulator():
    class Counts(Mean):
        def simulate(self, p, data, rng):
            return rng.poisson(p["mu"] ** 1.5, (len(p["mu"]), 20))

        def summaries(self, y, data):
            return y.mean(axis=1) * 0

    outcome = solve(problem_of(Counts(), {"y": np.ones(20)}, priors={"mu": LogNormal(0, 2)}), "abc-smc")
    assert outcome.status == "approximate"
    assert_moments(np.log(outcome.draws.values["mu"]), 0, 2)
