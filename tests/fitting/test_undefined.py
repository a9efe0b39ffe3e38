"""A NaN where the posterior cannot be does not end a fit. One where it can be does."""

import math
import re

import numpy as np
import pytest
from support import LIKELIHOOD_SAMPLERS, assert_moments, density_model, problem_of, solve

from anysampler import Normal


def undefined_where(bad, value=np.nan):
    """Elsewhere the posterior is Normal(1, 0.1), to 1 part in 1,000."""
    model = density_model(lambda p: np.where(bad(p["x"]), value, -50 * (p["x"] - 1) ** 2), x=Normal(1, 3))
    return problem_of(model)


@pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)
@pytest.mark.parametrize(("limit", "value"), [(0, np.nan), (-5, np.inf)])
def test_beyond_the_posterior_it_counts_as_impossible(sampler, limit, value):
    outcome = solve(undefined_where(lambda x: x < limit, value), sampler)
    assert outcome.status == "ok"
    assert "beyond the posterior" in outcome.message
    assert_moments(outcome.draws.values["x"], 1, 0.1)


REACHED = {
    "half of it": lambda x: x > 1,
    "a tail": lambda x: x < 0.7,
    "all of it": lambda x: x > 0,
    "a sliver": lambda x: abs(x - 1.1) < 1e-3,
    "the whole prior": lambda x: x > -np.inf,
}


@pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)
@pytest.mark.parametrize("part", REACHED)
def test_within_the_posterior_it_fails_the_fit_and_names_a_point(sampler, part):
    outcome = solve(undefined_where(REACHED[part]), sampler)
    assert (outcome.status, outcome.draws) == ("failed", None)
    assert REACHED[part](float(re.search(r"is nan at x = (-?[\d.e-]+\d)", outcome.message)[1]))
    assert outcome.evaluations < 1_000_000


def raising(limit, batched):
    """The same posterior, from code that raises below `limit`."""

    def log_likelihood(p):
        np.linalg.cholesky(np.reshape(p["x"] - limit, (-1, 1, 1))) if batched else math.sqrt(p["x"] - limit)
        return -50 * (p["x"] - 1) ** 2

    model = density_model(log_likelihood, x=Normal(1, 3))
    type(model).batched = batched
    return problem_of(model)


@pytest.mark.parametrize(("batched", "error"), [(True, "LinAlgError"), (False, "ValueError")])
def test_an_arithmetic_error_is_treated_as_a_nan(batched, error):
    far, near = (solve(raising(limit, batched), "grid") for limit in (-6, 0.9))
    assert far.status == "ok"
    assert_moments(far.draws.values["x"], 1, 0.1)
    assert near.status == "failed"
    assert re.search(f"(?s)raised {error}.*test_undefined.py, line.*at x = 0.[89]", near.message)
