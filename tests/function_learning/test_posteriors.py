import runpy
import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import EXAMPLES, LIKELIHOOD_SAMPLERS, assert_moments, problem_of, quadrature, solve

from anysampler import HalfNormal, LogNormal
from anysampler_function_learning import ALM, EXAM

NODES = [100, 350, 600, 800, 1000, 1200]
# The true lr and sigma, and a box in ln c and lr that holds the posterior.
CASES = {"ridge": (0.2, 120, (-13, -9.5), (0.002, 3)), "needle": (2.3, 8, (-11, -10.6), (1.7, 2.9))}


def person(lr, sigma, fixed):
    rng = np.random.default_rng(5)
    x = np.r_[rng.permutation([800.0, 1000, 1200] * 30), np.repeat(NODES, [15, 15, 15, 6, 6, 6])]
    columns = {"phase": ["train"] * 90 + ["test"] * 63, "x": x, "y": x, "target": x + 100}
    priors = {"c": LogNormal(-6, 4), "lr": HalfNormal(4), "sigma": HalfNormal(300)}
    problem = problem_of(EXAM(NODES, NODES), columns, priors, fixed)
    truth = {"c": np.array([[2e-5]]), "lr": np.array([[lr]]), "sigma": np.array([[sigma]])}
    return problem_of(
        EXAM(NODES, NODES), columns | {"y": problem.simulate(truth, rng)["y"][0]}, priors, fixed
    )


@cache
def case(name):
    lr, sigma, log_cs, lrs = CASES[name]
    problem = person(lr, sigma, {"sigma": sigma})

    def log_density(log_c, lr):
        p = problem.space.complete({"c": np.exp(log_c)[:, None], "lr": lr[:, None]})
        return problem.log_likelihood(p) - 0.5 * ((log_c + 6) / 4) ** 2 - 0.5 * (lr / 4) ** 2

    with np.errstate(all="ignore"):
        return problem, quadrature(log_density, log_c=np.linspace(*log_cs, 900), lr=np.linspace(*lrs, 600))[0]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)
def test_exam_matches_a_fine_grid(name, sampler):
    problem, exact = case(name)
    outcome = solve(problem, sampler)
    assert outcome.status == "ok"
    assert_moments(np.log(outcome.draws.values["c"]), *exact["log_c"], kurtosis=6)
    assert_moments(outcome.draws.values["lr"], *exact["lr"], kurtosis=12)


def test_abc_learns_sigma():
    """The likelihood gives 152 ± 9. ABC is wider, and may be low by a tenth."""
    outcome = solve(person(0.5, 150, {}), "abc-smc", draws=500)
    sigma = outcome.draws.values["sigma"]
    assert outcome.status == "approximate"
    assert sigma.mean() == pytest.approx(150, abs=15)
    assert np.quantile(sigma, 0.025) < 150 < np.quantile(sigma, 0.975)
    assert 7 < sigma.std() < 18


def learner_with_a_hidden_needle(seed):
    """Beside the broad mode, at lr above 4, lies a thin one that about 1 prior draw in 100,000 lands on."""
    rng = np.random.default_rng(seed)
    x = np.r_[rng.permutation(np.resize(np.linspace(30, 70, 4), 40)), np.linspace(0, 100, 8)]
    columns = {"phase": ["train"] * 40 + ["test"] * 8, "x": x, "target": 2 * x + 30}
    return problem_of(ALM(), columns | {"y": rng.normal(2 * x + 30, 12)})


@pytest.mark.parametrize(("data", "share"), [(1, 0.78), (10, 0.93), (28, 0.7)])
def test_a_needle_beside_a_broad_mode_is_found(data, share):
    """The shares come from 2 million points spread evenly over ln c and lr, with sigma integrated out."""
    problem = learner_with_a_hidden_needle(data)
    for seed in range(3):
        outcome = solve(problem, "smc", seed)
        assert outcome.status == "ok"
        assert np.mean(outcome.draws.values["lr"] > 4.2) == pytest.approx(share, abs=0.04)
    assert solve(problem, "grid", max_points=300_000).status == "unconverged"


def test_a_thin_mode_with_a_small_share_is_found(tmp_path):
    """Person 96 of the `htw` example. Quadrature over ln c and lr gives P(lr > 1.5) of about 0.035."""
    runpy.run_path(shutil.copy(EXAMPLES / "htw" / "generate.py", tmp_path), run_name="__main__")
    table = pd.read_csv(tmp_path / "trials.csv").query("id == 96")
    columns = {"phase": table["expMode2"].tolist(), "x": table["x"] * 1.0, "y": table["y"] * 1.0}
    problem = problem_of(EXAM(NODES, NODES), columns | {"target": columns["y"]})
    for sampler, seed in [*(("smc", it) for it in range(6)), ("gibbs", 0), ("emcee", 0)]:
        outcome = solve(problem, sampler, seed)
        assert outcome.status == "ok"
        assert np.mean(outcome.draws.values["lr"] > 1.5) == pytest.approx(0.035, abs=0.02)
