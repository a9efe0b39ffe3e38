"""`format_1` and `format_2` hold run folders that every release must open. Never write them again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import anysampler
from anysampler.storage import shelf


@pytest.fixture(params=[shelf._HELD_BYTES, 1], ids=["held", "on disk"])
def stored(request, tmp_path, monkeypatch):
    monkeypatch.setattr(shelf, "_HELD_BYTES", request.param)
    for name in ("format_1", "format_2"):
        shutil.copytree(Path(__file__).with_name(name), tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("name", ["format_1", "format_2/sweep", "format_2/population"])
def test_it_opens_whole(stored, name):
    result = anysampler.load(folder := stored / name)
    assert sorted(result.table_names()) == sorted(file.stem for file in folder.glob("*.csv"))
    for table in result.table_names():
        numbers = pd.read_csv(folder / f"{table}.csv").select_dtypes("number").dropna(axis=1, how="all")
        assert numbers.size
        assert np.allclose(result.table(table)[numbers.columns].astype(float), numbers, equal_nan=True)
    with xr.open_datatree(folder / "posterior.nc") as tree:
        made = result.to_datatree()
        for group in ("posterior", "sample_stats"):
            xr.testing.assert_equal(made[group].to_dataset(), tree[group].to_dataset())


def test_format_1_predicts_and_reports(stored):
    result = anysampler.load(stored / "format_1")
    with xr.open_datatree(result.folder / "posterior.nc") as tree:
        assert np.array_equal(
            result.select(sampler="abc", lab="south").draws["q"], tree["posterior"]["q"][-20:]
        )
    assert result.predict()["mean"].iloc[-1] == pytest.approx(111, abs=6)
    page = result.report().read_text("utf-8")
    assert "figures/shrinkage.pdf" in page
    assert "could not be made" not in page


@pytest.mark.parametrize(("name", "figure"), [("sweep", "margins"), ("population", "shrinkage")])
def test_format_2_predicts_and_reports(stored, name, figure):
    result = anysampler.load(stored / "format_2" / name)
    predicted, residuals = result.predict(), pd.read_csv(result.folder / "residuals.csv")
    # Its 100 draws are used 2,000 times, with noise of sd 1.
    assert np.allclose(predicted["y"] - predicted["mean"], residuals["residual"], atol=0.1)
    page = result.report().read_text("utf-8")
    assert f"figures/{figure}.pdf" in page
    assert "could not be made" not in page


def test_a_stored_population_keeps_each_persons_log_likelihood(stored):
    tree = anysampler.load(stored / "format_2" / "population").to_datatree(log_likelihood=True)
    assert tree["log_likelihood"]["marginal"].shape == (1, 100, 8)
