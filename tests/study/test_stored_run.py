"""`format_1` is a run folder of format 1, which every release must open. Never write it again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import anysampler


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "run"))


def test_it_opens_whole(folder):
    result = anysampler.load(folder)
    assert sorted(result.table_names()) == sorted(file.stem for file in folder.glob("*.csv"))
    for name in result.table_names():
        stored = pd.read_csv(folder / f"{name}.csv").select_dtypes("number")
        assert stored.size
        assert np.allclose(result.table(name)[stored.columns].astype(float), stored, equal_nan=True)
    with xr.open_datatree(folder / "posterior.nc") as tree:
        assert np.array_equal(
            result.select(sampler="abc", lab="south").draws["q"], tree["posterior"]["q"][-20:]
        )


def test_it_predicts_and_reports(folder):
    result = anysampler.load(folder)
    assert result.predict()["mean"].iloc[-1] == pytest.approx(111, abs=6)
    page = result.report().read_text("utf-8")
    assert "figures/shrinkage.pdf" in page
    assert "could not be made" not in page
