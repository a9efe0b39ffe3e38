import numpy as np
import pytest
from scipy import stats
from support import density_model, problem_of

import anysampler as a
from anysampler import InputError

AGAINST_SCIPY = [
    (a.Normal(1, 2), stats.norm(1, 2)),
    (a.HalfNormal(2), stats.halfnorm(0, 2)),
    (a.LogNormal(-1, 2), stats.lognorm(2, scale=np.exp(-1))),
    (a.Uniform(-1, 3), stats.uniform(-1, 4)),
    (a.LogUniform(2, 50), stats.loguniform(2, 50)),
    (a.HalfCauchy(3), stats.halfcauchy(0, 3)),
    (a.StudentT(4, 1, 2), stats.t(4, 1, 2)),
    (a.Exponential(3), stats.expon(0, 1 / 3)),
    (a.Beta(2, 5), stats.beta(2, 5)),
    (a.Gamma(3, 2), stats.gamma(3, 0, 1 / 2)),
    (a.InverseGamma(3, 2), stats.invgamma(3, 0, 2)),
    (a.Scipy(stats.weibull_max(2, 1, 3)), stats.weibull_max(2, 1, 3)),
    (a.Scipy("triang", {"c": 0.3, "scale": 4}), stats.triang(0.3, 0, 4)),
]


@pytest.mark.parametrize(("prior", "known"), AGAINST_SCIPY, ids=lambda it: type(it).__name__)
def test_arguments_mean_what_they_say(prior, known):
    x = prior.sample(np.random.default_rng(0), 4000)
    assert stats.kstest(x[:, 0], known.cdf).pvalue > 1e-3
    x = np.vstack([x, [[-1e3], [1e3]]])
    assert prior.log_density(x) == pytest.approx(known.logpdf(x[:, 0]))


def test_dirichlet_density():
    x = np.random.default_rng(0).dirichlet([1, 1, 1], 5)
    assert a.Dirichlet([2, 0.5, 3]).log_density(x) == pytest.approx(stats.dirichlet([2, 0.5, 3]).logpdf(x.T))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: a.Normal(0, -1), "sigma = -1: it must be finite and above 0"),
        (lambda: a.Normal("wide"), "takes a number"),
        (lambda: a.Normal(sd=1), "unknown option 'sd'"),
        (lambda: a.Normal(0, 1, 2), "takes mu, sigma"),
        (lambda: a.Normal([0, 1], [1, 2, 3]), "1 or 3 values"),
        (lambda: a.Normal(labels=["a", "a"]), "must all differ"),
        (lambda: a.Normal(shape=10**9), "shape"),
        (lambda: a.Uniform(2, 1), "must be below"),
        (lambda: a.Beta(2), "needs a value for 'beta'"),
        (lambda: a.Ordered(a.Normal([0, 1])), "the same for every entry"),
        (lambda: a.Scipy("poison"), "not a scipy.stats distribution"),
        (lambda: a.Scipy("poisson", {"lam": 2}), "takes numbers for mu"),
    ],
)
def test_bad_arguments(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def fixed_at(prior, value):
    return problem_of(density_model(np.square, x=prior), fixed={"x": value}).space.fixed["x"][0].tolist()


def test_fixed_values_as_numbers_lists_and_tables():
    labels = ["AB", "Tau", "MMSE"]
    assert fixed_at(a.Normal(labels=labels), 2) == [2, 2, 2]
    assert fixed_at(a.Normal(labels=labels), {"mmse": 3, "AB": 1, " tau": 2}) == [1, 2, 3]
    assert fixed_at(a.Permutation(labels=labels), ["MMSE", "AB", "Tau"]) == [2, 3, 1]
    assert fixed_at(a.HalfNormal(), 0) == [0]


@pytest.mark.parametrize(
    ("prior", "value", "cause"),
    [
        (a.HalfNormal(), -1, "impossible under its prior"),
        (a.Normal(shape=3), [1, 2], "one number, or 3"),
        (a.Normal(labels=["a", "b"]), {"a": 1}, "no value for b"),
        (a.Permutation(shape=3), [1, 1, 2], "impossible"),
        (a.Scipy("poisson", {"mu": 1}), 1.5, "not a whole number"),
    ],
)
def test_bad_fixed_values(prior, value, cause):
    with pytest.raises(InputError, match=cause):
        fixed_at(prior, value)
