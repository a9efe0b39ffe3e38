"""The log evidence of any exact sampler's draws, against closed forms."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from comparison.linear import Polynomial, exact_evidence, line
from scipy import special, stats
from support import LIKELIHOOD_SAMPLERS, density_model, problem_of, solve

import anysampler
from anysampler import Model, Normal, Permutation, Scipy, VonMises
from anysampler.core.sampler import Draws
from anysampler.fitting.evidence import with_evidence
from anysampler.samplers.smc import Smc
from anysampler.testing import check_sampler


def assert_evidence(outcome, exact):
    assert outcome.status == "ok"
    assert 0 < outcome.draws.log_evidence_se < 0.05
    assert abs(outcome.draws.log_evidence - exact) < 4 * outcome.draws.log_evidence_se


@pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)
def test_every_likelihood_sampler_gives_it_with_its_error(sampler):
    assert_evidence(solve(problem_of(Polynomial(), line(0)), sampler), exact_evidence(line(0), 1))


@pytest.mark.parametrize("memory", [0, 0.95])
def test_the_error_is_the_spread_between_seeds_however_sticky_the_chain(memory):
    """Exact chains on a skewed density that integrates to 1."""
    problem = problem_of(
        density_model(
            lambda p: (stats.gumbel_r.logpdf(p["x"]) - stats.norm.logpdf(p["x"], 0, 9)).sum(1),
            x=Normal(0, 9, shape=6),
        )
    )
    found = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        z = rng.standard_normal((2000, 6))
        for at in range(1, len(z)):
            z[at] = memory * z[at - 1] + np.sqrt(1 - memory**2) * z[at]
        draws = with_evidence(problem, Smc(), Draws({"x": -np.log(-special.log_ndtr(z))}), rng)
        found.append((draws.log_evidence, draws.log_evidence_se))
    missed, claimed = np.sqrt(np.square(found).mean(axis=0))
    assert 0.65 < missed / claimed < 1.5


@pytest.mark.parametrize("sampler", ["smc", "gibbs"])
def test_counts_orders_and_angles(sampler):
    def log_likelihood(p):
        count = stats.binom.logpmf(4, p["n"], 0.6)
        return (count + 5 * np.cos(p["angle"] - 3) - p["order"][:, :1])[:, 0]

    model = density_model(
        log_likelihood, n=Scipy(stats.poisson(6)), angle=VonMises(), order=Permutation(labels=list("abc"))
    )
    exact = stats.poisson.logpmf(4, 3.6) + np.log(special.i0(5)) + np.log(np.exp([-1, -2, -3]).mean())
    assert_evidence(solve(problem_of(model), sampler, draws=500), exact)


class Swapping(Model):
    """Three points in any order. Chains that start in one labelling stay there."""

    columns = {"x": float}
    centres, widths = np.array([0.0, 0.4, 3.0]), 2

    def priors(self, data):
        return {"at": Normal(0, self.widths, shape=3)}

    def log_likelihood(self, p, data):
        each = [-0.5 * np.square((p["at"] - it) / 0.2).sum(1) for it in itertools.permutations(self.centres)]
        return np.logaddexp.reduce(each)

    def initial(self, data, rng, n):
        return {"at": rng.normal(self.centres, 0.1, (n, 3))}

    def relabel(self, p, data):
        return {"at": np.sort(p["at"], axis=1)}


@pytest.mark.parametrize("sampler", ["smc", "gibbs"])
def test_relabelled_draws_count_every_labelling(sampler):
    one = (stats.norm.logpdf(Swapping.centres, 0, np.hypot(2, 0.2)) + np.log(0.2 * np.sqrt(2 * np.pi))).sum()
    assert_evidence(solve(problem_of(Swapping()), sampler, draws=500), one + np.log(6))


def test_labellings_with_other_priors_cannot_be_counted():
    uneven = problem_of(Swapping(), priors={"at": Normal(0, [1, 2, 3])})
    outcome = solve(uneven, "gibbs", draws=200)
    assert outcome.draws.log_evidence is None
    assert "the priors differ" in outcome.message


@pytest.mark.parametrize(("size", "most_evaluations"), [(150, 250), (400, 0)])
def test_in_many_dimensions_it_is_blank_and_nearly_free(size, most_evaluations):
    problem = problem_of(density_model(lambda p: -1e3 * (p["x"] < 0).sum(1), x=Normal(shape=size)))
    rng = np.random.default_rng(0)
    draws = with_evidence(problem, Smc(), Draws({"x": np.abs(rng.standard_normal((2000, size)))}), rng)
    assert draws.log_evidence is None
    assert f"{size} dimensions" in draws.note
    assert problem.budget.evaluations <= most_evaluations


def test_a_budget_that_covers_only_the_draws_leaves_it_blank():
    problem = problem_of(Polynomial(), line(0))
    cap = solve(problem, "smc").evaluations - 1
    outcome = solve(problem, "smc", max_evaluations=cap)
    assert (outcome.status, outcome.draws.log_evidence) == ("ok", None)
    assert "max_evaluations" in outcome.message
    assert outcome.evaluations <= cap


def test_smc_needs_no_more_draws_for_it_than_were_asked_for():
    assert_evidence(solve(problem_of(Polynomial(), line(0)), "smc", draws=5), exact_evidence(line(0), 1))


def test_the_kit_catches_an_error_that_is_understated():
    class Overconfident(Smc):
        def review(self, problem, state, draws, rng):
            found = with_evidence(problem, self, draws, rng)
            return replace(found, log_evidence=found.log_evidence + 0.15)

    with pytest.raises(AssertionError, match="claims a standard error"):
        check_sampler(Overconfident())


def test_with_nothing_free_it_is_exact():
    fit = anysampler.fit(Polynomial, line(0), fixed={"beta": [1, 0.5]}).fit
    exact = stats.norm.logpdf(line(0)["y"], 0.5 + line(0)["x"], 0.5).sum()
    assert (fit.log_evidence, fit.log_evidence_se) == (pytest.approx(exact), 0)
