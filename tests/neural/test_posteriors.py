"""One fit at a time, against exact answers."""

import numpy as np
import pytest
from neural.models import COUNT, Mean, posterior, values
from scipy import stats
from support import example, problem_of, quadrature, solve

from anysampler import Gamma, Scipy, Uniform
from anysampler_neural import density, likelihood


def neural(problem, simulations=20_000, **options):
    return solve(problem, "neural", simulations=simulations, **options)


def assert_near(outcome, name, mean, sd):
    assert outcome.status == "approximate", outcome.message
    draws = outcome.draws.values[name]
    assert abs(draws.mean() - mean) < 0.2 * sd
    assert draws.std() == pytest.approx(sd, rel=0.12)


def summarised(summaries):
    return type("Summarised", (Mean,), {"summaries": lambda self, y, data: summaries(y)})()


def test_the_evidence_is_that_of_the_summaries():
    outcome = neural(problem_of(Mean(), values(0.7)))
    assert_near(outcome, "mu", *posterior(0.7))
    exact = stats.norm.logpdf(0.7, 0, np.sqrt(1 + 1 / COUNT))
    assert outcome.draws.log_evidence == pytest.approx(exact, abs=0.06)
    assert "calibrated to within about 0." in outcome.message


def test_constant_and_copied_summaries_are_left_out():
    def summaries(y):
        first, second = y[:, :8].mean(axis=1), y[:, 8:].mean(axis=1)
        return np.column_stack([0 * first + 0.1, first, first, second, first + second, np.exp(-second)])

    outcome = neural(problem_of(summarised(summaries), values(0.7)))
    assert_near(outcome, "mu", *posterior(0.7))
    assert outcome.draws.scored == pytest.approx([-0.1, 1.5])


def test_a_summary_that_spans_many_orders_of_magnitude():
    problem = problem_of(summarised(lambda y: np.exp(4 * y.mean(axis=1))), values(-1.2))
    assert_near(neural(problem), "mu", *posterior(-1.2))


class Counts(Mean):
    def priors(self, data):
        return {"mu": Gamma(2, 1)}

    def simulate(self, p, data, rng):
        return rng.poisson(p["mu"], (len(p["mu"]), len(data["y"])))

    def summaries(self, y, data):
        return y.sum(axis=1)


@pytest.mark.parametrize("total", [0, 3])
def test_a_small_count_and_its_probability(total):
    outcome = neural(problem_of(Counts(), {"y": [total, 0]}))
    assert_near(outcome, "mu", (2 + total) / 3, np.sqrt(2 + total) / 3)
    assert outcome.draws.log_evidence == pytest.approx(stats.nbinom.logpmf(total, 2, 1 / 3), abs=0.15)


@pytest.mark.parametrize("observed", [0.0, 0.1])
def test_a_summary_with_a_floor(observed):
    outcome = neural(problem_of(summarised(lambda y: y.mean(axis=1).clip(0)), {"y": [observed] * 4}), 100_000)
    of_data = stats.norm.logpdf if observed else stats.norm.logcdf
    moments, evidence = quadrature(
        lambda mu: stats.norm.logpdf(mu) + of_data(observed, mu, 0.5), mu=np.linspace(-6, 6, 2001)
    )
    assert_near(outcome, "mu", *moments["mu"])
    assert outcome.draws.log_evidence == pytest.approx(evidence, abs=0.25)


def test_a_simulation_that_is_sometimes_nan_counts_against_its_parameters():
    class Failing(Mean):
        def simulate(self, p, data, rng):
            fails = rng.random(p["mu"].shape) > stats.norm.cdf(2 * p["mu"])
            return np.where(fails, np.nan, super().simulate(p, data, rng))

    moments, _ = quadrature(
        lambda mu: stats.norm.logpdf(mu) + stats.norm.logpdf(0, mu) + stats.norm.logcdf(2 * mu),
        mu=np.linspace(-6, 6, 2001),
    )
    assert moments["mu"][0] > 0.4
    assert_near(neural(problem_of(Failing(), {"y": [0.0]})), "mu", *moments["mu"])


def test_a_discrete_parameter():
    outcome = neural(problem_of(Mean(), {"y": [2.4]}, priors={"mu": Scipy("poisson", {"mu": 3})}))
    moments, _ = quadrature(
        lambda mu: stats.poisson.logpmf(mu, 3) + stats.norm.logpdf(2.4, mu), mu=np.arange(20)
    )
    assert_near(outcome, "mu", *moments["mu"])


class Bent(Mean):
    """A posterior that is a thousandth of its prior's width, on a curve that no one network can follow."""

    def priors(self, data):
        return {"mu": Uniform(-100, 100)}

    def simulate(self, p, data, rng):
        return rng.normal(p["mu"] + 0.8 * np.sin(p["mu"]), 0.05)


def test_rounds_close_in_on_a_narrow_posterior():
    outcome = neural(problem_of(Bent(), {"y": [7 + 0.8 * np.sin(7)]}), 40_000)
    assert_near(outcome, "mu", 7, 0.05 / (1 + 0.8 * np.cos(7)))
    assert len(outcome.draws.history["round"]) > 1


def test_a_budget_too_small_for_a_round_is_unconverged():
    outcome = neural(problem_of(Bent(), {"y": [7 + 0.8 * np.sin(7)]}), 2000)
    assert (outcome.status, outcome.draws.log_evidence) == ("unconverged", None)
    assert "miscalibrated near the posterior" in outcome.message


@pytest.mark.parametrize("fault", ["shifted", "overconfident", "underconfident"])
def test_the_check_catches_a_planted_fault(fault, monkeypatch):
    def trained(self, *arguments):
        if fault == "shifted":
            return self._replace(intercept=self.intercept + 0.6 * COUNT**-0.5)
        return self._replace(whiten=self.whiten * (1.6 if fault == "overconfident" else 0.55))

    monkeypatch.setattr(density.Density, "trained", trained)
    monkeypatch.setattr(likelihood.Likelihood, "refined", lambda *arguments: [])
    outcome = neural(problem_of(Mean(), values(0.7)), 40_000, draws=3)
    assert len(outcome.draws.values["mu"]) == 3
    assert (outcome.status, "miscalibrated" in outcome.message) == ("unconverged", True)


def test_data_beyond_the_priors_simulations_are_unconverged():
    outcome = neural(problem_of(Mean(), values(12)))
    assert outcome.status == "unconverged"
    assert "beyond the simulations: summary 1 is 12" in outcome.message


def test_summaries_that_no_simulation_has_together_are_unconverged():
    halves = summarised(lambda y: y.reshape(len(y), 2, -1).mean(axis=2))
    outcome = neural(problem_of(halves, {"y": np.repeat([-1.7, 1.7], 8)}))
    assert outcome.status == "unconverged"
    assert "hardly any has summaries as unusual" in outcome.message


@pytest.mark.parametrize(
    ("summaries", "cause"),
    [
        (lambda y: np.ones(len(y)), "every summary is constant"),
        (lambda y: np.where(y[:, 0] == -0.8, 1, np.nan), "only 0 of 10,000 simulations had finite summaries"),
    ],
)
def test_summaries_that_say_nothing_fail_with_the_cause(summaries, cause):
    outcome = neural(problem_of(summarised(summaries), values(0.7)))
    assert (outcome.status, cause in outcome.message) == ("failed", True)


def test_exam_with_noise_agrees_with_smc():
    """The cells' summaries lose a little of what the trials say."""
    problem = example("exam_subclass")
    exact, outcome = solve(problem, "smc").draws.values, neural(problem, 50_000)
    assert outcome.status == "approximate"
    for it in problem.space.free:
        ours, theirs = np.log(outcome.draws.values[it.name]), np.log(exact[it.name])
        assert abs(ours.mean() - theirs.mean()) < 0.3 * theirs.std()
        assert ours.std() == pytest.approx(theirs.std(), rel=0.2)
