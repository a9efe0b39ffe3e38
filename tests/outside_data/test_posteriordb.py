"""Three reference posteriors from posteriordb (Magnusson, Bürkner and Vehtari)."""

import json

import numpy as np
import pytest
from support import assert_moments, density_model, example, problem_of, solve

from anysampler import HalfCauchy, Normal


def normal(y, mean, sigma):
    return -0.5 * ((y - mean) / sigma) ** 2 - np.log(sigma)


def kidiq(data):
    y, x = np.array(data["kid_score"]), np.vstack([np.ones(data["N"]), data["mom_iq"]])
    priors = {"beta": Normal(0, 1e4, shape=2), "sigma": HalfCauchy(2.5)}
    return problem_of(density_model(lambda p: normal(y, p["beta"] @ x, p["sigma"]), **priors))


def ark(data):
    y = np.array(data["y"])
    lags = np.vstack([y[5 - lag : -lag] for lag in range(1, 6)])
    priors = {"alpha": Normal(0, 10), "beta": Normal(0, 10, shape=5), "sigma": HalfCauchy(2.5)}
    return problem_of(
        density_model(lambda p: normal(y[5:], p["alpha"] + p["beta"] @ lags, p["sigma"]), **priors)
    )


POSTERIORS = {
    "eight_schools-eight_schools_noncentered": lambda data: example("eight_schools"),
    "kidiq-kidscore_momiq": kidiq,
    "arK-arK": ark,
}


@pytest.mark.parametrize("name", POSTERIORS)
@pytest.mark.parametrize("sampler", ["emcee", "gibbs", "smc"])
def test_reference_posteriors(outside, name, sampler):
    posterior = json.loads((outside / "posteriordb" / f"{name}.json").read_text())
    outcome = solve(POSTERIORS[name](posterior["data"]), sampler)
    assert outcome.status == "ok"
    for entry, reference in posterior["reference"].items():
        parameter, _, index = entry.rstrip("]").partition("[")
        draws = outcome.draws.values[parameter][:, int(index or 1) - 1]
        assert_moments(draws, reference["mean"], reference["sd"], kurtosis=8 if "schools" in name else 3)
        assert np.mean((draws > reference["q05"]) & (draws < reference["q95"])) == pytest.approx(
            0.9, abs=0.06
        )
