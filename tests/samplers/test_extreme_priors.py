"""Far tails, mass piled on a bound, angles, and scipy's several kinds of distribution."""

import numpy as np
import pytest
from scipy import special, stats
from support import LIKELIHOOD_SAMPLERS, assert_moments, density_model, problem_of, solve

import anysampler
from anysampler import Beta, Dirichlet, Gamma, InverseGamma, LogNormal, Scipy, VonMises
from anysampler.testing import check_prior, recover

every_sampler = pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)


def posterior(prior, log_likelihood, sampler, log_evidence):
    outcome = solve(problem_of(density_model(lambda p: log_likelihood(p["x"]), x=prior)), sampler)
    assert outcome.status == "ok"
    assert outcome.draws.log_evidence == pytest.approx(log_evidence, abs=0.08)
    return outcome.draws.values["x"]


def assert_share(happens, exact):
    assert np.mean(happens) == pytest.approx(exact, abs=4 * np.sqrt(exact * (1 - exact) / 400))


@every_sampler
@pytest.mark.parametrize(
    ("prior", "values", "centre"),
    [
        (stats.poisson(20), np.arange(1, 400), 150),
        (stats.binom(2000, 0.9), np.arange(1, 2001), 600),
        (stats.dlaplace(0.5), np.arange(1, 400), 150),
        (stats.poisson(3, loc=0.5), np.arange(100) + 0.5, 4),
        (stats.rv_discrete(values=([0.5, 1.5, 2.5], [0.2, 0.3, 0.5])), np.array([0.5, 1.5, 2.5]), 1.45),
    ],
    ids=["upper tail", "lower tail", "unbounded", "shifted", "listed"],
)
def test_a_discrete_prior_against_a_sum(sampler, prior, values, centre):
    def log_likelihood(x):
        return 10 * (centre * np.log(np.abs(x) / centre + 1e-9) - (np.abs(x) - centre)) - 1e3 * (x < 0)

    logs = prior.logpmf(values) + log_likelihood(values)
    weights = special.softmax(logs)
    x = posterior(Scipy(prior), log_likelihood, sampler, special.logsumexp(logs))
    assert np.isin(x, values).all()
    assert_moments(x, weights @ values, np.sqrt(weights @ (values - weights @ values) ** 2), kurtosis=8)


@every_sampler
@pytest.mark.parametrize("prior", [Beta(0.01, 0.01), Scipy(stats.beta(0.01, 0.01))], ids=repr)
def test_mass_closer_to_1_than_floats_can_show(sampler, prior):
    evidence = special.betaln(10.01, 0.01) - special.betaln(0.01, 0.01)
    x = posterior(prior, lambda x: 10 * np.log(x) + 0 * np.log1p(-x), sampler, evidence)
    assert_share(x < 0.99, 0.0185)
    assert_share(x > 1 - 1e-12, stats.beta(0.01, 10.01).cdf(1e-12))


@every_sampler
@pytest.mark.parametrize(
    ("prior", "power", "evidence", "share"),
    [
        (Gamma(0.001, 0.001), 1, -0.001 * np.log(5001), stats.gamma(0.001, scale=0.2).cdf(1e-200)),
        (InverseGamma(0.001, 0.001), -1, -0.001 * np.log(5001), stats.gamma(0.001, scale=0.2).cdf(1e-200)),
        (LogNormal(0, 1000), 1, np.log(0.4991), stats.norm.cdf(np.log(1e-200) / 1000) / 0.4991),
    ],
    ids=["gamma", "inverse gamma", "lognormal"],
)
def test_mass_that_underflows_or_overflows(sampler, prior, power, evidence, share):
    """Five Poisson counts of 0, whose rate is x or 1 / x."""
    assert_share(posterior(prior, lambda x: -5 * x**power, sampler, evidence) ** power < 1e-200, share)


@every_sampler
def test_shares_that_underflow(sampler):
    evidence = special.betaln(4.002, 0.002) - special.betaln(0.002, 0.002)
    x = posterior(Dirichlet([0.002, 0.002]), lambda x: 4 * np.log(x[:, 0]), sampler, evidence)
    assert_share(x[:, 1] < 1e-250, stats.beta(0.002, 4.002).cdf(1e-250))


@every_sampler
@pytest.mark.parametrize(
    ("prior", "kappa", "mode", "period", "seen"),
    [
        (Scipy(stats.vonmises(1)), 1, 0, 2 * np.pi, np.pi),
        (Scipy(stats.vonmises(2, 90, 180 / np.pi)), 2, 90, 360, 260),
        (VonMises(np.pi), 0, 0, 2 * np.pi, 0.02),
        (VonMises(12, period=24), 0, 0, 24, 23.9),
    ],
    ids=["scipy", "degrees", "near 0", "hours"],
)
def test_an_angle_is_summarised_across_the_seam(sampler, prior, kappa, mode, period, seen):
    unit = period / (2 * np.pi)
    pull = kappa * np.exp(1j * mode / unit) + 30 * np.exp(1j * seen / unit)
    model = density_model(lambda p: 30 * np.cos((p["x"] - seen) / unit), x=prior)
    result = anysampler.fit(model, {"x": [0.0]}, sampler=sampler, seed=1)
    summary, sd = result.summary().iloc[0], unit * stats.vonmises_line(abs(pull)).std()
    assert result.status == "ok"
    assert abs(np.angle(np.exp(1j * summary["mean"] / unit) / pull)) * unit < 4 * sd / 20
    assert summary["sd"] == pytest.approx(sd, rel=0.15)
    assert summary["hdi_high"] - summary["hdi_low"] == pytest.approx(3.92 * sd, rel=0.15)
    if sampler in ("smc", "grid"):
        exact = np.log(special.i0(abs(pull)) / special.i0(kappa))
        assert result.fit.log_evidence == pytest.approx(exact, abs=0.05)


def test_scipys_newer_classes_and_other_circles():
    mixture = stats.Mixture([stats.Normal(mu=-2), stats.Normal(mu=2)], weights=[0.3, 0.7])
    x = np.array([[1.0], [2.0]])
    for new, old in [
        (stats.Normal(), stats.norm()),
        (stats.truncate(stats.Normal(mu=1, sigma=2), 0, 5), stats.truncnorm(-0.5, 2, 1, 2)),
        (stats.exp(stats.Normal()), stats.lognorm(1)),
        (stats.Binomial(n=9, p=0.3), stats.binom(9, 0.3)),
    ]:
        known = old.logpmf if hasattr(old, "pmf") else old.logpdf
        assert Scipy(new).log_density(x) == pytest.approx(known(x[:, 0]))
        check_prior(Scipy(new))
    assert Scipy("Normal", {"mu": [0, 1]}).size == 2
    assert np.mean(Scipy(mixture).sample(np.random.default_rng(0), 400) > 0) == pytest.approx(0.69, abs=0.1)
    check_prior(Scipy(stats.wrapcauchy(0.5)))
    check_prior(Scipy(stats.rv_discrete(values=([0.5, 1.5, 7], [0.2, 0.3, 0.5]))))


def test_a_listed_value_can_be_fixed():
    prior = Scipy(stats.rv_discrete(values=([0.5, 1.5], [0.5, 0.5])))
    assert problem_of(density_model(np.square, x=prior), fixed={"x": 1.5}).space.fixed["x"].item() == 1.5
    with pytest.raises(anysampler.InputError, match="impossible"):
        problem_of(density_model(np.square, x=prior), fixed={"x": 1})


def test_two_histograms_are_different_priors():
    first, second = (stats.rv_histogram(([1, it], [0, 1, 2])) for it in (1, 3))
    assert Scipy(first) == Scipy(first) != Scipy(second)


class Heading(anysampler.Model):
    columns = {"y": float}
    response = "y"

    def priors(self, data):
        return {"heading": VonMises()}

    def log_likelihood(self, p, data):
        return np.cos(data["y"] - p["heading"])

    def simulate(self, p, data, rng):
        return rng.vonmises(p["heading"], 1, (len(p["heading"]), len(data["y"])))


def test_an_angle_is_recovered_across_the_seam():
    config = {"seed": 1, "data": {"path": {"y": np.zeros(8)}}, "model": {"name": Heading}}
    found = recover(config | {"sampler": {"name": "grid"}}, simulations=40, workers=1).table("estimates")
    assert abs(found["median"] - found["truth"]).max() < np.pi
    assert abs(found["truth"]).max() > np.pi  # Some truth was carried across the seam.
