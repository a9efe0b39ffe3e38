"""A run folder written by version 0.1.0, on a simulated cohort, with each of its two stage priors."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import problem_of

import anysampler

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def run(tmp_path):
    return anysampler.load(shutil.copytree(RELEASED / "run", tmp_path / "run"))


def test_it_predicts_what_that_version_did(run):
    found, expected = run.predict(RELEASED / "new.csv"), pd.read_csv(RELEASED / "predicted.csv")
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False, rtol=1e-9, atol=1e-14)


def test_its_draws_have_the_log_density_that_was_stored(run):
    for fit in run.fits:
        fitted = run.posterior(fit)
        problem = problem_of(fitted.model, fit.table)
        assert problem.space.parameters.keys() == fitted.p.keys()
        found = problem.space.log_prior(fitted.p) + problem.log_likelihood(fitted.p)
        np.testing.assert_allclose(found, fit.scores["log_density"], rtol=1e-10)


def test_it_reports_with_the_healthy_at_stage_0(run):
    assert [bar.get_height() for bar in run.plot("stages_1").axes[0].patches] == [1, 0, 0, 0]
    assert run.report().exists()
    assert any((run.folder / "figures").glob("*distributions_2*"))
