"""Every registered model under every registered sampler, against importance sampling from the prior."""

import re
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.stats import kurtosis as kurtosis_of
from support import ROOT, assert_moments, solve

from anysampler import InputError, fit
from anysampler.core.arrays import take
from anysampler.core.table_problem import TableProblem
from anysampler.fitting.preflight import require_pairing
from anysampler.registry import registry
from anysampler.testing.designs import bound

MODELS = registry().names("model")
FOR_PEOPLE = [it for it in registry().names("sampler") if registry().find("sampler", it).needs == "people"]
SAMPLERS = [it for it in registry().names("sampler") if it not in FOR_PEOPLE]


def documented(model, sampler):
    """The entry for this pairing in the manual's table."""
    rows = [
        re.split(r"\s*\|\s*", line.replace("`", ""))[1:-1]
        for line in (ROOT / "docs" / "samplers.md").read_text().splitlines()
    ]
    header = next(row for row in rows if row[:1] == ["model"])
    return next(row for row in rows if row[:1] == [model])[header.index(sampler)]


def ranks(p, problem, prior):
    """Each entry as its quantile under the prior, which tames long tails and suits discrete values too."""
    columns = []
    for it in problem.space.free:
        for draws, reference in zip(p[it.name].T, np.sort(prior[it.name].T), strict=True):
            columns.append(np.searchsorted(reference, draws) / len(reference))
    return np.array(columns)


@cache
def answer(name):
    """Data simulated on the model's example, with enough fixed for prior draws to weigh the posterior."""
    whole, fixed, rng = bound(name, None, {}, {}), {}, np.random.default_rng(0)
    guess = solve(whole, "smc").draws.values
    whole = whole.with_responses(whole.simulate(take(guess, slice(1)), rng))
    for spare in sorted(whole.space.free, key=lambda it: (it.example.discrete, not it.parents)):
        problem = TableProblem.build(whole.model, whole.table, whole.discrepancy, fixed=fixed)
        p = problem.space.sample(rng, 400_000)
        with np.errstate(all="ignore"):
            log_likelihood = problem.log_likelihood(p)
        weights = np.exp(log_likelihood - log_likelihood.max())
        if (ess := weights.sum() ** 2 / np.square(weights).sum()) > 400:
            break
        fixed[spare.name] = guess[spare.name][0].tolist()
    prior = {key: values[:5000] for key, values in p.items()}
    x = ranks(p, problem, prior)
    mean = np.average(x, axis=1, weights=weights)
    variance, fourth = (np.average((x - mean[:, None]) ** n, axis=1, weights=weights) for n in (2, 4))
    return whole, problem, prior, mean, np.sqrt(variance), fourth / variance**2, ess


def assert_same_as_plain_rejection(problem, sampler, prior):
    """At one tolerance, so that a fit is wide only because of its summaries and that tolerance."""
    rng = np.random.default_rng(0)
    p = problem.space.sample(rng, 100_000)
    summaries = problem.summaries(p, rng)
    distances = problem.distance(summaries, problem.weights(summaries))
    closest = np.argsort(distances)[:1000]
    draws = solve(problem, sampler, tolerance=distances[closest[-1]]).draws.values
    for found, plain in zip(*(ranks(it, problem, prior) for it in (draws, take(p, closest))), strict=True):
        assert_moments(found, plain.mean(), plain.std(), ess=500, kurtosis=kurtosis_of(plain, fisher=False))


@pytest.mark.parametrize("sampler", FOR_PEOPLE)
@pytest.mark.parametrize("name", MODELS)
def test_a_sampler_of_populations_refuses_one_person(name, sampler):
    with pytest.raises(InputError, match=r"the config has no \[population\]"):
        fit(name, registry().find("model", name)().example(), sampler=sampler)


SLOW = {(name, "neural"): pytest.mark.slow for name in ("alm", "hybrid", "ebm")}


@pytest.mark.parametrize(
    ("name", "sampler"), [pytest.param(*it, marks=SLOW.get(it, ())) for it in product(MODELS, SAMPLERS)]
)
def test_pairing(name, sampler):
    whole, problem, prior, mean, sd, kurtosis, ess = answer(name)
    if documented(name, sampler) == "refused":
        with pytest.raises(InputError, match=f"{sampler} cannot fit this model: .+ Samplers that can: .*smc"):
            require_pairing(whole, registry().find("sampler", sampler)())
        return
    require_pairing(whole, registry().find("sampler", sampler)())
    outcome = solve(problem, sampler)
    x = ranks(outcome.draws.values, problem, prior)
    status, _, wide = documented(name, sampler).partition(", ")
    assert outcome.status == status
    if outcome.status == "ok":
        for row in zip(x, mean, sd, kurtosis, strict=True):
            assert_moments(*row[:3], ess=1 / (1 / ess + 1 / 400), kurtosis=max(row[3], 3))
    elif x.shape[1] == 1:
        assert (abs(x[:, 0] - mean) < 4 * sd).all()
    elif outcome.status == "unconverged":
        assert re.search("points are too few|far wider than the posterior", outcome.message)
    else:
        assert (x.std(axis=1) < 3 * sd).all() == (not wide)
        if wide:
            miss, of_prior = (
                np.linalg.norm(it.mean(axis=1) - mean) for it in (x, ranks(prior, problem, prior))
            )
            assert miss < 0.75 * of_prior
            assert_same_as_plain_rejection(problem, sampler, prior)
        else:
            assert (abs(x.mean(axis=1) - mean) < 2.5 * sd).all()
        # A sample need not hold a state that the posterior gives under one draw's share.
        constant = (np.ptp(x, axis=1) < 1e-9) & ((x[:, 0] - mean) ** 2 * x.shape[1] < sd**2)
        assert (constant | (x.std(axis=1) > 0.7 * sd)).all()
        assert x.std(axis=1).min() < 0.8 * 12**-0.5  # The prior's own quantiles are uniform.
