"""The exact chain for a population, against quadrature. All the data are simulated."""

import sys

import numpy as np
import pytest
from scipy.stats import norm

from anysampler import HalfNormal, InputError, LogNormal, Model, Normal, Table
from anysampler.discrepancies import Scaled
from anysampler.execution.pools import Pool
from anysampler.fitting.diagnostics import ess_and_rhat
from anysampler.fitting.fit import Fit
from anysampler.fitting.loo import with_loo
from anysampler.fitting.loop import Checkpoint, advance, sample
from anysampler.fitting.preflight import require_pairing
from anysampler.fitting.summary import by_chain
from anysampler.population.guide import Guide
from anysampler.population.model import Hierarchy
from anysampler.population.updates import SweptPopulation
from anysampler.samplers.ensemble import Emcee
from anysampler.samplers.gibbs import Gibbs
from anysampler.samplers.smc import Smc
from anysampler.storage import codec
from anysampler.user_files import send_by_value


class Level(Model):
    columns = {"y": float}

    def priors(self, data):
        return {"level": Normal(0, 1), "noise": LogNormal(0, 0.5)}

    def log_likelihood(self, p, data):
        return -(((data["y"] - p["level"]) / p["noise"]) ** 2) / 2 - np.log(p["noise"])


class LevelSingly(Level):
    batched = False


class Pair(Model):
    columns = {"y": float, "v": float}

    def priors(self, data):
        return {"a": Normal(0, 1), "b": Normal(0, 1)}

    def log_likelihood(self, p, data):
        return -((data["y"] - p["a"]) ** 2 + (data["v"] - p["b"]) ** 2) / 2 / 0.5**2


class Echo(Model):
    """`y` shows a + b, or only its size. `v` shows a - b, moved by `bias`."""

    columns = {"y": float, "v": float, "hidden": bool}

    def priors(self, data):
        return {"a": Normal(0, 1), "b": Normal(0, 1), "bias": Normal(0, 1)}

    def log_likelihood(self, p, data):
        seen = np.where(data["hidden"], abs(p["a"] + p["b"]), p["a"] + p["b"])
        return -(((data["y"] - seen) / 0.02) ** 2 + (data["v"] - p["a"] + p["b"] - p["bias"]) ** 2) / 2


def population(model, columns, priors=None, fixed=None, **settings):
    y = np.atleast_2d(columns["y"].T).T
    people = np.arange(len(y)).repeat(y.shape[1]).astype(str)
    rows = {name: np.resize(x.T, y.T.shape).T.ravel() for name, x in columns.items()}
    hierarchy = Hierarchy.of(model, {"over": "person", **settings})
    return SweptPopulation.build(
        hierarchy, Table(rows | {"person": people}), Scaled(), priors or {}, fixed or {}
    )


def levels(people, sd):
    rng = np.random.default_rng(0)
    return rng.normal(rng.normal(0.5, sd, (people, 1)), 1, (people, 5))


def midpoints(*spans):
    return np.meshgrid(
        *(low + (np.arange(n) + 0.5) * (high - low) / n for low, high, n in spans), sparse=True
    )


def assert_matches(outcome, log_density, quantities):
    """Each quantity is its draws, and its mean and variance at each point of a grid."""
    assert outcome.status == "ok", outcome.message
    weights = np.exp(log_density - log_density.max())
    weights /= weights.sum()
    for name, (draws, means, variances) in quantities.items():
        mean = np.sum(weights * means)
        variance = np.sum(weights * ((means - mean) ** 2 + variances))
        for x, expected in ((draws, mean), ((draws - mean) ** 2, variance)):
            ess = ess_and_rhat(by_chain(x.reshape(-1, 1), outcome.draws.chains))[0][0]
            assert abs(x.mean() - expected) < 4 * x.std() / np.sqrt(ess), name


def misled(learn):
    def wrongly(problem, rng):
        guide = learn(problem, rng)
        (centre, _, precision), knots = guide.factors, guide.cloud.knots
        return guide._replace(
            factors=guide.factors._replace(centre=centre + 0.2, precision=precision / 2),
            cloud=guide.cloud._replace(knots=knots + guide.cloud.widths / 2),
            mixtures=guide.mixtures._replace(means=guide.mixtures.means + 0.3),
        )

    return wrongly


@pytest.mark.parametrize(("true_sd", "wrong_guide"), [(0.0, False), (0.8, True)])
def test_an_effect_a_shared_parameter_and_overridden_priors(true_sd, wrong_guide, monkeypatch):
    if wrong_guide:
        monkeypatch.setattr(Guide, "learn", misled(Guide.learn))
    y, x = levels(6, true_sd), np.tile([-0.5, 0.5], 3)
    problem = population(
        Level(),
        {"y": y, "group": np.where(x > 0, "b", "a")},
        {"level:group[b - a]": Normal(1, 0.3), "level:sd": HalfNormal(0.5)},
        effects={"level": "group"},
        shared=["noise"],
    )
    # A share of 5% takes more draws to measure than a mean does.
    outcome = sample(problem, Gibbs(draws=400 if true_sd else 2000), 1)
    mean, effect, sd, noise = midpoints((-2, 3, 36), (-0.7, 2.3, 20), (0, 2.5, 60), (0.4, 2, 24))
    log_density = norm.logpdf(mean) + norm.logpdf(effect, 1, 0.3) + norm.logpdf(sd, 0, 0.5)
    log_density = log_density + norm.logpdf(np.log(noise), 0, 0.5) - np.log(noise)
    for own, group in zip(y, x, strict=True):
        log_density += norm.logpdf(own.mean(), mean + effect * group, np.sqrt(sd**2 + noise**2 / 5))
        log_density -= 5 * own.var() / 2 / noise**2 + 4 * np.log(noise)
    p, kept = outcome.draws.values, sd**2 / (sd**2 + noise**2 / 5)
    first = p["level"][:, 0], kept * y[0].mean() + (1 - kept) * (mean - effect / 2), (1 - kept) * sd**2
    exact = {"level:mean": mean, "level:group[b - a]": effect, "level:sd": sd, "noise": noise}
    assert_matches(outcome, log_density, {it: (p[it], exact[it], 0) for it in exact} | {"first": first})
    if not true_sd:
        weights = np.exp(log_density - log_density.max())
        near_zero = (weights * (sd < 1 / 12)).sum() / weights.sum()
        assert np.mean(p["level:sd"] < 1 / 12) == pytest.approx(near_zero, rel=0.3)


def test_correlations_with_a_fixed_sd():
    y, v = np.random.default_rng(0).multivariate_normal([0, 0], [[1.2, 0.8], [0.8, 1.2]], 8).T
    fixed = {"a:mean": 0, "b:mean": 0, "a:sd": 0.9}
    outcome = sample(population(Pair(), {"y": y, "v": v}, fixed=fixed), Gibbs(), 1)
    sd, r = midpoints((0, 4, 200), (-1, 1, 100))
    log_density, first, both = norm.logpdf(sd) + np.log(1 - r**2), 0.9**2 + 0.25, 0.9 * sd * r
    for a, b in zip(y, v, strict=True):
        log_density += norm.logpdf(b, both / first * a, np.sqrt(sd**2 + 0.25 - both**2 / first))
    p = outcome.draws.values
    assert_matches(outcome, log_density, {"sd": (p["b:sd"], sd, 0), "r": (p["correlation"], r, 0)})


def test_a_person_with_two_thin_modes_mixes_and_lets_a_shared_parameter_mix():
    y, v = np.array([[1.0, -0.3, 0.2, 0.9], [0.4, 1.5, -0.6, 1.1]])
    columns, fixed = {"y": y, "v": v, "hidden": np.arange(4) == 0}, {"b:mean": 0, "b:sd": 0.4}
    problem = population(Echo(), columns, fixed=fixed, shared=["bias"], correlated=False)
    # A chain can stick in the tail of `bias`. With seed 1 one does, and `ok` takes 20 times as long.
    outcome = sample(problem, Gibbs(max_steps=600), 2)
    mean, sd, bias = midpoints((-3, 3, 50), (0, 4, 60), (-3, 4, 40))
    total, common = sd**2 + 0.16 + 0.02**2, sd**2 - 0.16

    def seen(y, v):
        given = norm(mean + bias + common / total * (y - mean), np.sqrt(sd**2 + 1.16 - common**2 / total))
        return norm.logpdf(y, mean, np.sqrt(total)) + given.logpdf(v)

    either = np.logaddexp(seen(1, v[0]), below := seen(-1, v[0]))
    log_density = sum(map(norm.logpdf, (mean, sd, bias))) + either + sum(map(seen, y[1:], v[1:]))
    p, share = outcome.draws.values, np.exp(below - either)
    negative = 1.0 * (p["a"] + p["b"] < 0)[:, 0], share, share * (1 - share)
    quantities = {"sd": (p["a:sd"], sd, 0), "bias": (p["bias"], bias, 0), "negative": negative}
    assert_matches(outcome, log_density, quantities)


def short(model):
    return population(model, {"y": levels(2, 0.5)}, fixed={"noise": 1}), Gibbs(max_steps=40)


@pytest.fixture(scope="module")
def unbroken():
    return sample(*short(Level()), 1).draws.values


def test_an_unbatched_model_gives_the_same_draws(unbroken):
    singly = sample(*short(LevelSingly()), 1).draws.values
    assert all(np.allclose(singly[name], x) for name, x in unbroken.items())


def test_two_workers_give_the_same_draws(unbroken):
    problem, sampler = short(Level())
    send_by_value(sys.modules[__name__])
    with Pool(2) as pool:
        problem.calls.spread = lambda work, items: [
            it.result() for it in [pool.submit(work, x) for x in items]
        ]
        spread = sample(problem, sampler, 1).draws.values
    assert all(np.array_equal(spread[name], x) for name, x in unbroken.items())


def test_a_fit_resumes_from_a_stored_state(unbroken):
    paused = advance(*short(Level()), 1, seconds=0)
    stored = Checkpoint(**codec.decode(*codec.encode(vars(paused))))
    resumed = advance(*short(Level()), 1, stored).draws.values
    assert all(np.array_equal(resumed[name], x) for name, x in unbroken.items())


@pytest.mark.parametrize(
    ("edge", "status", "said"),
    [(3.5, "unconverged", "beyond the posterior"), (0.8, "failed", "posterior reaches")],
)
def test_an_undefined_likelihood_matters_only_where_the_posterior_reaches(edge, status, said, monkeypatch):
    class Undefined(Level):
        def log_likelihood(self, p, data):
            return np.where(p["level"] > edge, np.nan, super().log_likelihood(p, data))

    # The guide would meet the edge first, so it is learnt without one.
    guide = Guide.learn(short(Level())[0], np.random.default_rng(0))
    monkeypatch.setattr(Guide, "learn", lambda problem, rng: guide)
    problem, sampler = short(Undefined())
    assert (outcome := sample(problem, sampler, 1)).status == status
    assert said in (outcome.draws.note if outcome.draws else outcome.message)


def test_there_is_no_loo_from_the_conditional_terms():
    problem, sampler = short(Level())
    draws = sample(problem, sampler, 1).draws
    fit = with_loo(Fit({}, 0, "ok", ""), problem, sampler, draws, np.random.default_rng(0))
    assert fit.elpd is None
    assert "`population` sampler" in fit.loo_doubt


@pytest.mark.parametrize("sampler", [Smc(), Emcee()])
def test_a_sampler_of_the_whole_vector_takes_only_a_tiny_hierarchy(sampler):
    require_pairing(population(Level(), {"y": levels(8, 1)}), sampler)
    with pytest.raises(InputError, match=r"all 45 free scalars at once.* is 30\. Samplers that can: gibbs"):
        require_pairing(population(Level(), {"y": levels(20, 1)}), sampler)


def test_an_sd_cannot_have_a_prior_that_allows_negative_values():
    with pytest.raises(InputError, match="level:sd: an sd cannot be negative"):
        population(Level(), {"y": levels(3, 1)}, {"level:sd": Normal(0.5, 0.5)})
