"""The default sampler of a population, against quadrature and calibration."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp
from support import assert_moments, quadrature, solve

import anysampler
from anysampler import LogNormal, Model, Normal, Table
from anysampler.discrepancies import Scaled
from anysampler.fitting.loop import Checkpoint, advance
from anysampler.population.factors import Factors
from anysampler.population.model import Hierarchy
from anysampler.population.problem import PopulationProblem
from anysampler.population.sampler import PopulationSampler
from anysampler.population.surrogate import Surrogate
from anysampler.storage.codec import decode, encode

THETA = np.linspace(-12, 12, 2401)


class Measured(Model):
    """y ~ Normal(shape(theta), noise)."""

    columns = {"y": float, "noise": float}
    response = "y"

    def priors(self, data):
        return {"theta": Normal(0, 2)}

    def shape(self, theta):
        return theta

    def log_likelihood(self, p, data):
        standard = (data["y"] - self.shape(p["theta"])) / data["noise"]
        return -(standard**2) / 2 - np.log(data["noise"] * np.sqrt(2 * np.pi))

    def simulate(self, p, data, rng):
        return rng.normal(self.shape(p["theta"]), data["noise"])


class Folded(Measured):
    def shape(self, theta):
        return np.abs(theta)


class Choices(Model):
    columns = {"y": int}

    def priors(self, data):
        return {"theta": Normal(0, 2)}

    def log_likelihood(self, p, data):
        return -np.logaddexp(0, (1 - 2 * data["y"]) * p["theta"])


def problem(model, columns, priors={}, fixed={}, **settings):  # noqa: B006
    table = Table({**columns, "person": np.asarray(columns["person"]).astype(str)})
    return PopulationProblem.build(
        Hierarchy.of(model, {"over": "person", **settings}), table, Scaled(), priors, fixed
    )


def measured(people, sd, seed=0, noise=0.7):
    rng = np.random.default_rng(seed)
    group, noise = np.arange(people) % 2, noise * rng.uniform(0.5, 1.5, people)
    y = rng.normal(rng.normal(1 + 0.8 * (group - 0.5), sd), noise)
    return {"person": np.arange(people), "group": np.array(["a", "b"])[group], "y": y, "noise": noise}


def closed_form(columns):
    """The moments and the evidence, with each person's own value integrated out exactly."""
    y, noise, x = columns["y"], columns["noise"], (columns["group"] == "b") - 0.5

    def log_density(mean, effect, sd):
        total = stats.norm(0, 2).logpdf([mean, effect]).sum(axis=0) + stats.halfnorm(0, 2).logpdf(sd)
        for j in range(len(y)):
            variance = sd**2 + noise[j] ** 2
            total -= (y[j] - mean - effect * x[j]) ** 2 / variance / 2 + np.log(2 * np.pi * variance) / 2
        return total

    axes = {
        "mean": np.linspace(-2, 4, 70),
        "effect": np.linspace(-4, 5, 60),
        "sd": (np.arange(90) + 0.5) / 25,
    }
    return quadrature(log_density, **axes)


@pytest.mark.parametrize(("people", "sd"), [(8, 1.0), (30, 0.8), (30, 0.0)])
def test_a_normal_hierarchy_has_its_closed_form_and_evidence(people, sd):
    columns = measured(people, sd)
    outcome = solve(problem(Measured(), columns, effects={"theta": "group"}), "population")
    (moments, evidence), draws = closed_form(columns), outcome.draws
    assert outcome.status == "ok"
    for name, key in (("mean", "mean"), ("group[b - a]", "effect"), ("sd", "sd")):
        assert_moments(draws.values[f"theta:{name}"], *moments[key], draws.ess)
    assert draws.log_evidence_se < 0.1
    assert draws.log_evidence == pytest.approx(evidence, abs=3 * draws.log_evidence_se)


def test_leaving_a_person_out_matches_the_ratio_of_two_evidences():
    columns, population = measured(16, 0.8), {"over": "person", "effects": {"theta": "group"}}
    sweep = {"population.correlated": [True, False]}
    fit = anysampler.fit(Measured, columns, population=population, sweep=sweep, seed=1, workers=1).fits[0]
    whole = closed_form(columns)[1]
    # The last person lies far out, so their importance weights have a heavy tail.
    for j, tolerance in ((0, 0.02), (5, 0.02), (11, 0.2)):
        without = closed_form({name: np.delete(x, j) for name, x in columns.items()})[1]
        assert fit.elpd[j] == pytest.approx(whole - without, abs=tolerance)


def by_quadrature(model, columns):
    """For any likelihood of one parameter: the population's moments, and each person's posterior on THETA."""
    people, table = np.asarray(columns["person"]), Table(columns)
    logs = [
        model.log_likelihood({"theta": THETA[:, None]}, table.subset(people == it)).sum(axis=1)
        for it in np.unique(people)
    ]
    likelihoods = np.exp(np.array(logs) - np.max(logs, axis=1, keepdims=True))
    mean, sd = (x.ravel() for x in np.meshgrid(np.linspace(-4, 4, 81), (np.arange(60) + 0.5) / 12))
    densities = stats.norm(mean[:, None], sd[:, None]).pdf(THETA)
    marginals = densities @ likelihoods.T + 1e-300
    logs = np.log(marginals).sum(axis=1) + stats.norm(0, 2).logpdf(mean) + stats.halfnorm(0, 2).logpdf(sd)
    weights = np.exp(logs - logsumexp(logs))
    moments = {name: moments_of(x, weights) for name, x in (("theta:mean", mean), ("theta:sd", sd))}
    return moments, (weights[:, None] / marginals).T @ densities * likelihoods


def moments_of(x, weights):
    mean = np.average(x, weights=weights)
    return mean, np.sqrt(np.average((x - mean) ** 2, weights=weights))


class FoldedForOne(Measured):
    """The sign is lost for whoever was measured precisely, which gives them two narrow modes."""

    def log_likelihood(self, p, data):
        return super().log_likelihood(
            {"theta": np.abs(p["theta"]) if data["noise"][0] < 0.1 else p["theta"]}, data
        )


def two_modes():
    columns = measured(12, 1.0, noise=0.5)
    columns["y"][0], columns["noise"][0] = 0.8, 0.03
    return FoldedForOne(), columns


def everyone_with_two_modes():
    columns = measured(10, 0.5, noise=0.2)
    return Folded(), columns | {"y": np.abs(columns["y"])}


def three_trials():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(12), [3, 3, 1] + [40] * 9)
    y = 1 * (rng.random(len(person)) < expit(rng.normal(0.5, 1, 12))[person])
    y[:3] = 1
    return Choices(), {"person": person, "y": y}


def outlier():
    columns = measured(25, 0.3, noise=0.2)
    columns["y"][0], columns["noise"][0] = 9.0, 0.5
    return Measured(), columns


def precise():
    return Measured(), measured(8, 1.0, noise=0.7) | {"noise": np.full(8, 0.002)}


def test_a_person_measured_precisely_keeps_their_value():
    model, columns = precise()
    draws = solve(problem(model, columns), "population").draws
    for x, y in zip(draws.values["theta"].T, columns["y"], strict=True):
        assert_moments(x, y, 0.002, draws.ess)


@pytest.mark.parametrize(
    ("case", "seed"),
    [(two_modes, 1), (three_trials, 1), (outlier, 1), *((everyone_with_two_modes, it) for it in range(4))],
)
def test_awkward_people_are_right_and_ok(case, seed):
    model, columns = case()
    outcome = solve(problem(model, columns), "population", seed)
    assert outcome.status == "ok", outcome.message
    (moments, people), draws = by_quadrature(model, columns), outcome.draws
    for name, expected in moments.items():
        assert_moments(draws.values[name], *expected, draws.ess, kurtosis=6)
    for x, weights in zip(draws.values["theta"].T, people, strict=True):
        assert_moments(x, *moments_of(THETA, weights), min(draws.ess, 400), kurtosis=12)
        assert np.mean(x < 0) == pytest.approx(weights[THETA < 0].sum() / weights.sum(), abs=0.06)


class Spread(Model):
    columns = {"y": float}
    response = "y"

    def priors(self, data):
        return {"centre": Normal(0, 1), "spread": LogNormal(0, 0.5)}

    def log_likelihood(self, p, data):
        return -np.log(p["spread"]) - ((data["y"] - p["centre"]) / p["spread"]) ** 2 / 2

    def simulate(self, p, data, rng):
        return p["centre"] + p["spread"] * rng.standard_normal((len(p["centre"]), len(data["y"])))


@pytest.mark.parametrize("fits", [30, pytest.param(300, marks=pytest.mark.slow)])
def test_calibration_with_sds_near_zero_among_the_draws(fits):
    design, rng = (
        problem(Spread(), {"person": np.arange(6).repeat(5), "y": np.zeros(30)}),
        np.random.default_rng(1),
    )
    ranks, least = [], []
    for seed in range(fits):
        truth = design.space.sample(rng, 1)
        outcome = solve(design.with_responses(design.simulate(truth, rng)), "population", seed)
        assert outcome.status == "ok", outcome.message
        ranks.append([np.mean(x[:, 0] < truth[name][0, 0]) for name, x in outcome.draws.values.items()])
        least.append(min(truth["centre:sd"].item(), truth["spread:sd"].item()))
    assert min(least) < 0.03
    assert min(stats.kstest(it, "uniform").pvalue for it in np.transpose(ranks)) > 0.002


def test_an_sd_far_beyond_its_prior_has_no_density():
    """There the factors' algebra is all rounding, which a search for modes would climb."""
    whole = problem(Measured(), measured(4, 1.0))
    factors = Factors(np.zeros((4, 1)), np.zeros((4, 1)), np.ones((4, 1, 1)))
    p = {"theta:mean": np.zeros((2, 1)), "theta:sd": np.array([[5.0], [1e9]])}
    z = whole.hyper.unconstrain(p, np.random.default_rng(0))
    assert np.isfinite(Surrogate(whole, factors).log_density(z)).tolist() == [True, False]


def test_an_unbatched_model_gets_the_same_draws():
    class Singly(Measured):
        batched = False

    columns = measured(4, 1.0)
    first, second = (solve(problem(it(), columns), "population").draws for it in (Measured, Singly))
    assert first.values["theta:sd"] == pytest.approx(second.values["theta:sd"])


def test_the_draws_are_the_same_on_two_workers(tmp_path):
    given = {"population": {"over": "person"}, "seed": 3}
    one, two = (anysampler.fit(Measured, measured(80, 1.0), **given, workers=it).fits[0] for it in (1, 2))
    assert one.status == "ok"
    assert all(np.array_equal(x, two.draws[name]) for name, x in one.draws.items())


def test_a_fit_that_is_stored_after_every_round_ends_as_an_unbroken_one():
    model, columns = two_modes()
    whole, outcome, rounds = solve(problem(model, columns), "population"), None, 0
    while isinstance(
        outcome := advance(problem(model, columns), PopulationSampler(), 1, outcome, 0), Checkpoint
    ):
        outcome, rounds = replace(outcome, state=decode(*encode(outcome.state))), rounds + 1
    assert rounds and outcome.draws.log_evidence == whole.draws.log_evidence
    assert np.array_equal(outcome.draws.values["theta"], whole.draws.values["theta"])


def test_one_round_is_not_enough_for_a_person_with_two_modes():
    outcome = solve(problem(*everyone_with_two_modes()), "population", rounds=1)
    assert outcome.status == "unconverged"
    assert "Raise `rounds`" in outcome.message


@pytest.mark.parametrize(("limit", "status"), [(1.0, "failed"), (9.0, "ok")])
def test_nan_ends_a_fit_only_where_the_posterior_can_be(limit, status):
    class Patchy(Measured):
        def log_likelihood(self, p, data):
            return np.where(p["theta"] > limit, np.nan, super().log_likelihood(p, data))

    outcome = solve(problem(Patchy(), measured(10, 0.5)), "population")
    assert outcome.status == status
    assert ("`log_likelihood` is nan" in outcome.message) == (status == "failed")
