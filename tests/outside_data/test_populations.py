"""Populations against Stan's and NumPyro's posteriors, and one that is too rugged for any sampler here."""

import json
from itertools import combinations

import numpy as np
import pytest
from outside_data.studies import study

import anysampler

# NumPyro's mean and sd, on the link scale.
GAMBLES = {
    "lam:mean": (0.053, 0.087),
    "rho:mean": (-0.193, 0.042),
    "tau:mean": (0.674, 0.109),
    "lam:cond[1 - 0]": (-0.175, 0.028),
    "lam:sd": (0.461, 0.067),
    "rho:sd": (0.228, 0.035),
    "tau:sd": (0.566, 0.088),
    "lam:sd(cond[1 - 0])": (0.128, 0.025),
}


def draws_of(folder, name):
    model, trials, population = study(folder, name)
    result = anysampler.fit(model, trials, population=population, seed=1, workers=1)
    assert result.status == "ok"
    return result.fits[0].draws


def assert_near(draws, mean, sd):
    assert np.abs((draws.mean(axis=0) - mean) / sd).max() < 0.25
    assert np.abs(draws.std(axis=0) / sd - 1).max() < 0.2


@pytest.mark.parametrize("name", ["reversal_typical", "reversal_weak"])
def test_reversal_learning_has_stans_posterior(outside, name):
    draws, stan = draws_of(outside, name), json.loads((outside / "population" / f"{name}.json").read_text())
    for (first, second), x in zip(combinations(stan["individuals"], 2), draws["correlation"].T, strict=True):
        draws[f"{first}:correlation[{second}]"] = x
    for row in stan["population"]:
        assert_near(draws[f"{row['parameter']}:{row['quantity']}"], row["mean"], row["sd"])
    for parameter, people in stan["individuals"].items():
        assert_near(draws[parameter], np.array(people["mean"]), np.array(people["sd"]))


def test_the_gambles_have_numpyros_posterior(outside):
    draws = draws_of(outside, "gambles")
    for name, (mean, sd) in GAMBLES.items():
        assert_near(draws[name], mean, sd)


@pytest.mark.slow
def test_exam_over_predas_people_is_not_ok_under_the_default_priors(outside):
    """Dozens of these people have most of their posterior in needles."""
    trials, model = outside / "function_learning" / "preda2017_trials.csv", {"name": "exam", "fit_to": "test"}
    with pytest.warns(anysampler.UntrustedFit):
        result = anysampler.fit(model, trials, population={"over": "participant"}, seed=1)
    assert result.status == "unconverged"
    assert "too rugged" in result.fits[0].message
