"""The statistics under every check: their false-alarm rates, and their readings."""

import numpy as np
import pytest
from scipy.stats import binom, norm

from anysampler.testing.commands.calibration import Calibration, Ranked
from anysampler.testing.ranks import from_covering, from_uniform, rank


@pytest.mark.parametrize("n", [10, 100])
def test_uniform_ranks_raise_no_more_alarms_than_stated(n):
    rng = np.random.default_rng(n)
    alarms = sum(from_uniform(rng.random(n)).p < 0.05 for _ in range(600))
    assert 5 < alarms < binom.isf(1e-3, 600, 0.05)


@pytest.mark.parametrize(
    ("mean", "sd", "reading", "covers"),
    [
        (1, 1, "too high", False),
        (-1, 1, "too low", False),
        (0, 0.5, "too narrow", False),
        (0, 2, "too wide", True),
    ],
)
def test_a_wrong_posterior_is_read_rightly(mean, sd, reading, covers):
    ranks = norm(mean, sd).cdf(np.random.default_rng(0).standard_normal(300))
    assert from_uniform(ranks).p < 1e-6
    assert from_uniform(ranks).reading == reading
    assert from_covering(ranks).p == 1 if covers else from_covering(ranks).p < 1e-6
    assert covers or from_covering(ranks).reading == reading


def test_ties_are_broken_into_uniform_ranks():
    rng = np.random.default_rng(0)
    values = rng.random((3000, 20)) < 0.1
    assert from_uniform(rank(values, np.zeros(values.shape), values[:, 0], rng)).p > 0.01


@pytest.mark.parametrize(
    ("statuses", "result", "words"),
    [
        (["ok"] * 15 + ["unconverged"] * 5, "passed", "15 fits, leaving out 5 unconverged"),
        (["ok"] * 9 + ["unconverged"] * 11, "failed", "only 9 of 20 fits converged. For one, why"),
        (["ok"] * 19 + ["failed"], "failed", "1 of 20 fits failed. For one, why"),
    ],
)
def test_fits_that_are_not_trusted_are_counted(statuses, result, words):
    ranks = np.random.default_rng(0).random(len(statuses))
    fits = [Ranked(it, "why", {"a": x} if it == "ok" else {}) for it, x in zip(statuses, ranks, strict=True)]
    finding = Calibration(fits, noiseless=False).finding("smc", 1e-3)
    assert finding.result == result
    assert words in finding.detail
