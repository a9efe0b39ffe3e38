"""All that a user's model may use, against exact answers."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
from scipy import stats
from support import EXAMPLES, assert_moments, density_model, example, problem_of, quadrature, solve

import anysampler
from anysampler import Column, Dirichlet, HalfNormal, Model, Normal, Ordered, Permutation, Scipy, Update
from anysampler.samplers.ensemble import Emcee

CHAINS_AND_SMC = ["emcee", "gibbs", "smc"]
Y = np.array([1.2, 0.4, 2.9, 1.7, 2.2])


def normal_posterior(mu, sd, y=Y, noise=1.0):
    precision = 1 / sd**2 + len(y) / noise**2
    return (mu / sd**2 + y.sum() / noise**2) / precision, precision**-0.5


class Unbatched(Model):
    columns = {"y": Column(blanks=True)}
    response = "y"
    batched = False

    def priors(self, data):
        return {"mu": Normal(0, 2)}

    def log_likelihood(self, p, data):
        return -0.5 * sum(math.pow(y - p["mu"], 2) for y in data["y"] if not math.isnan(y))

    def simulate(self, p, data, rng):
        return rng.normal(p["mu"], 1, len(data["y"]))

    def summaries(self, y, data):
        return np.nanmean(y)

    def derived(self, p, data):
        return {"positive": 1 if p["mu"] > 0 else 0, "powers": [p["mu"], p["mu"] ** 2]}

    def latents(self, p, data, rng):
        return {"next": rng.normal(p["mu"])}


@pytest.mark.parametrize(
    "sampler", ["smc", "gibbs", {"name": "abc-smc", "draws": 400, "simulations": 15_000}]
)
def test_an_unbatched_model_with_blanks_derived_and_latents(sampler):
    result = anysampler.fit(Unbatched, {"y": [*Y, *[np.nan] * 20]}, sampler=sampler, seed=1, workers=1)
    mean, sd = normal_posterior(0, 2)
    assert_moments(result.draws["mu"], mean, sd)
    assert_moments(result.draws["next"], mean, math.hypot(sd, 1))
    assert np.array_equal(result.draws["powers"][:, 0], result.draws["mu"])
    assert result.summary()["parameter"].tolist() == ["mu", "positive", "powers[1]", "powers[2]", "next"]


@pytest.mark.parametrize("sampler", [*CHAINS_AND_SMC, "grid"])
def test_an_integer_parameter(sampler):
    model = density_model(lambda p: stats.binom.logpmf(4, p["n"], 0.4), n=Scipy(stats.poisson(9)))
    outcome = solve(problem_of(model), sampler)
    assert (outcome.status, outcome.draws.values["n"].dtype.kind) == ("ok", "i")
    assert_moments(outcome.draws.values["n"], 4 + 9 * 0.6, math.sqrt(9 * 0.6))
    if sampler in ("smc", "grid"):
        assert outcome.draws.log_evidence == pytest.approx(stats.poisson.logpmf(4, 3.6), abs=0.03)


@pytest.mark.parametrize("sampler", CHAINS_AND_SMC)
def test_ordered_simplex_and_permutation_parameters(sampler):
    counts, pull = np.array([3, 0, 6]), np.array([-1.0, 0, 0.7])
    model = density_model(
        lambda p: np.log(p["shares"]) @ counts + p["order"] @ pull,
        cuts=Ordered(Normal(1, 2), shape=2),
        shares=Dirichlet([1, 2, 1]),
        order=Permutation(labels=list("abc")),
    )
    outcome = solve(problem_of(model), sampler)
    values = outcome.draws.values
    assert outcome.status == "ok"
    assert_moments(values["cuts"][:, 1], 1 + 2 / math.sqrt(math.pi), 2 * math.sqrt(1 - 1 / math.pi))
    assert_moments(values["shares"][:, 2], stats.beta(7, 6).mean(), stats.beta(7, 6).std())
    orders = np.array(list(itertools.permutations([1, 2, 3])))
    expected = np.average(orders, axis=0, weights=np.exp(orders @ pull))
    assert values["order"].mean(axis=0) == pytest.approx(expected, abs=4 * 0.7 / math.sqrt(400))


class Conjugate(Model):
    """y ~ Normal(mu, 1), mu ~ Normal(centre, 0.5), centre ~ Normal(0, 2), with both conditionals."""

    columns = {"y": float}

    def own(self):
        return {"centre": Normal(0, 2), "mu": lambda p: Normal(p["centre"], 0.5)}

    def priors(self, data):
        return self.own()

    def log_likelihood(self, p, data):
        return -0.5 * (data["y"] - p["mu"]) ** 2

    def updates(self, data):
        def centre(p, free, rng):
            return {"centre": rng.normal(p["mu"] * 4 / 4.25, 4.25**-0.5)}

        def mu(p, free, rng):
            return {"mu": rng.normal(*normal_posterior(p["centre"], 0.5, data["y"]))}

        return [Update(["centre"], self.own(), centre), Update(["mu"], {"mu": self.own()["mu"]}, mu)]


class NewPriors(Conjugate):
    def priors(self, data):
        return self.own() | {"centre": Normal(-3, 0.3)}


def shifted(p):
    return Normal(p["centre"] - 4, 0.5)


@pytest.mark.parametrize(
    ("model", "changes", "used", "name", "exact"),
    [
        (Conjugate(), {}, ["centre", "mu"], "mu", normal_posterior(0, math.hypot(2, 0.5))),
        (
            Conjugate(),
            {"priors": {"centre": Normal(-3, 0.3)}},
            ["mu"],
            "mu",
            normal_posterior(-3, math.hypot(0.3, 0.5)),
        ),
        (NewPriors(), {}, ["mu"], "mu", normal_posterior(-3, math.hypot(0.3, 0.5))),
        (Conjugate(), {"priors": {"mu": shifted}}, [], "mu", normal_posterior(-4, math.hypot(2, 0.5))),
        (Conjugate(), {"priors": {"mu": Normal(5, 0.2)}}, [], "centre", (0, 2)),
        (Conjugate(), {"fixed": {"centre": -2}}, ["mu"], "mu", normal_posterior(-2, 0.5)),
        (Conjugate(), {"fixed": {"mu": 3}}, [], "centre", (0, 2)),
    ],
)
def test_overriding_or_fixing_changes_gibbs_as_it_changes_smc(model, changes, used, name, exact):
    problem = problem_of(model, {"y": Y}, **changes)
    assert [moved for _, free in problem.updates for moved in free] == used
    for sampler in ("gibbs", "smc"):
        outcome = solve(problem, sampler)
        assert outcome.status == "ok"
        assert_moments(outcome.draws.values[name], *exact)


@pytest.mark.parametrize("sampler", ["smc", "grid", "abc-smc"])
def test_the_line_example(sampler):
    problem = example("line")
    x, y = problem.table["x"], problem.table["y"]

    def log_density(slope, sigma):
        fit = stats.norm.logpdf(y, slope[:, None] * x, sigma[:, None]).sum(axis=1)
        return fit + stats.norm.logpdf(slope, 0, 10) + stats.halfnorm.logpdf(sigma, 0, 5)

    exact, _ = quadrature(log_density, slope=np.linspace(1.6, 2.5, 150), sigma=np.linspace(0.8, 4.5, 150))
    for name, values in solve(problem, sampler).draws.values.items():
        assert_moments(values, *exact[name], ess=400 if sampler == "abc-smc" else 2000)


def test_the_rescorla_wagner_example_recovers_its_people():
    result = anysampler.run(EXAMPLES / "rescorla_wagner" / "config.toml", workers=1)
    truth = np.array([0.2, 5, 0.4, 3, 0.6, 6])
    assert (abs(result.summary()["mean"] - truth) < 2.5 * result.summary()["sd"]).all()


def test_an_override_keeps_a_vectors_labels():
    problem = problem_of(density_model(np.square, x=Normal(labels=["a", "b"])), priors={"x": HalfNormal(2)})
    assert problem.space.parameters["x"].example == HalfNormal(2, labels=["a", "b"])


def test_a_huge_ensemble_takes_memory_in_proportion_or_is_refused():
    model = density_model(lambda p: -(p["x"] ** 2) / 2, x=Normal())
    type(model).initial = lambda self, data, rng, n: {"x": rng.normal(0, 0.5**0.5, n)}
    tracemalloc.start()
    outcome = solve(problem_of(model), "emcee", ensemble=10_000, chains=2, max_steps=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert_moments(outcome.draws.values["x"], 0, 0.5**0.5, ess=20_000, kurtosis=3)
    wide = problem_of(density_model(np.square, x=Normal(shape=3)))
    assert "400,000 walkers x 3 parameters is past the limit" in Emcee(ensemble=100_000).refusal(wide)
