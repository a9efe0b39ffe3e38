"""A NaN where the posterior cannot be does not end a fit. One where it can be does."""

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
