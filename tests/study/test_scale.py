"""A large study's draws stay on disk, and are the same draws whatever becomes of its folder."""

import copy
import gc
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from support import EXAMPLES

import anysampler
from anysampler import Draws, InputError, Model, Normal, Plot, Sampler
from anysampler.execution import schedule
from anysampler.results import netcdf
from anysampler.storage import shelf


class Mean(Model):
    columns, response = {"y": float}, "y"

    def priors(self, data):
        return {"mu": Normal(0, 1000)}

    def log_likelihood(self, p, data):
        return -0.5 * (data["y"] - p["mu"]) ** 2

    def simulate(self, p, data, rng):
        return rng.normal(p["mu"], 1.0, (len(p["mu"]), len(data["y"])))

    def derived(self, p, data):
        return {"shifted": p["mu"] + np.arange(2 + int(data["y"][0]) % 2)}

    def study_tables(self, study):
        return {"means": {"mean": [fit.p["mu"].mean() for fit in study.fits]}}

    def figures(self, study):
        return {"ends": Plot("", lambda it: it.subplots().plot([fit.p["mu"].max() for fit in study.fits]))}


class Exact(Sampler):
    """`Mean`'s posterior, given one row."""

    needs = "likelihood"

    def start(self, problem, rng):
        return {"mu": rng.normal(problem.data["y"], 1, (self.draws, 1))}

    def step(self, problem, state, rng):
        return state

    def progress(self, problem, state):
        return 1.0

    def finish(self, problem, state):
        return Draws(dict(state), log_density=problem.log_likelihood(state))


def fitted(out=None, fits=4, draws=50, seed=1, **more):
    table = {"id": np.arange(fits), "y": 10.0 * np.arange(fits) + np.arange(fits) % 2}
    return anysampler.fit(
        Mean, table, by="id", sampler=Exact(draws=draws), seed=seed, out=out, workers=1, **more
    )


def draws_of(result):
    return [result.select(id=at).draws["shifted"].tolist() for at in range(len(result.fits))]


@pytest.fixture(scope="module")
def held():
    return fitted()


@pytest.fixture(autouse=True)
def holding_one_fit(held, monkeypatch):
    monkeypatch.setattr(shelf, "_HELD_BYTES", 1)
    monkeypatch.setattr(netcdf, "_VALUES_AT_ONCE", 120)


@pytest.fixture(params=["fitted", "resumed", "loaded"])
def result(request, tmp_path):
    first = fitted(tmp_path / "run")
    again = {"resumed": fitted, "loaded": lambda out: anysampler.load(out, Mean)}.get(request.param)
    return again(tmp_path / "run") if again else first


@pytest.mark.parametrize("out", [None, "run"])
def test_memory_does_not_grow_with_the_draws(tmp_path, out, monkeypatch):
    monkeypatch.setattr(schedule, "_BATCH_SECONDS", 0)

    def peak(fits):
        folder = out and tmp_path / str(fits)
        gc.collect()
        tracemalloc.start()
        result = fitted(folder, fits, draws=20_000)
        result = anysampler.load(folder, Mean) if folder else result
        for name in ("corner", "prior_posterior", "estimates", "ends"):
            result.plot(name)
        assert result.summary()["mean"].iloc[-1] == pytest.approx(10 * fits - 7, abs=0.1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    fitted().plot("corner")
    # A fit's draws and densities take 720 kB.
    assert peak(40) - peak(8) < 32 * 70_000


def test_a_result_is_the_same_as_one_that_is_held_whole(held, result):
    for other in (result, fitted(), copy.deepcopy(result), pickle.loads(pickle.dumps(result))):
        assert draws_of(other) == draws_of(held)
        assert other.predict(draws=3, best=True).equals(held.predict(draws=3, best=True))
        assert other.table("means").equals(held.table("means"))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(draws_of, [result] * 8)) == [draws_of(held)] * 8
    asked = {"log_likelihood": True, "predictive": True, "draws": 10}
    xr.testing.assert_identical(result.to_datatree(**asked), held.to_datatree(**asked))


def test_posterior_nc_is_written_in_blocks_and_padded(held, tmp_path):
    fitted(tmp_path / "run")
    with xr.open_datatree(tmp_path / "run" / "posterior.nc") as tree:
        xr.testing.assert_equal(tree, held.to_datatree())
        assert tree["posterior"]["fit"].values.tolist() == np.arange(4).repeat(50).tolist()
        mu = np.concatenate([fit.draws["mu"] for fit in held.fits])
        expected = mu + np.tile([[0, 1, np.nan], [0, 1, 2]], (2, 1)).repeat(50, axis=0)
        np.testing.assert_array_equal(tree["posterior"]["shifted"], expected)


@pytest.mark.parametrize("fate", ["moved", "deleted", "replaced", "overwritten", "resumed"])
def test_a_result_outlives_its_folder(held, result, fate):
    if fate == "moved":
        result.folder.rename(result.folder.with_name("elsewhere"))
    if fate in ("deleted", "replaced"):
        shutil.rmtree(result.folder)
    if fate in ("replaced", "overwritten"):
        assert draws_of(fitted(result.folder, seed=2, overwrite=True)) != draws_of(held)
    if fate == "resumed":
        fitted(result.folder)
    assert draws_of(result) == draws_of(held)


def test_it_refuses_the_draws_of_a_run_that_another_process_put_there(held, result):
    config = EXAMPLES / "rescorla_wagner" / "config.toml"
    command = ["anysampler", "fit", config, "--out", result.folder, "--overwrite", "--no-report"]
    subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
    with pytest.raises(InputError, match="overwritten by another run"):
        draws_of(result)
    assert result.summary().equals(held.summary())


def test_a_file_copied_over_it_never_gives_its_draws(tmp_path):
    result, other = fitted(tmp_path / "run"), fitted(tmp_path / "other", seed=2)
    shutil.copyfile(other.folder / "fits.sqlite", result.folder / "fits.sqlite")
    with pytest.raises(InputError, match="overwritten by another run"):
        draws_of(result)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs a list of open files")
def test_on_windows_no_file_stays_open(held, tmp_path, monkeypatch):
    def open_files():
        return [it for it in Path("/proc/self/fd").iterdir() if it.resolve().is_relative_to(tmp_path)]

    result = fitted(tmp_path / "run")
    assert open_files()
    monkeypatch.setattr(anysampler.api, "sys", type("sys", (), {"platform": "win32"}))
    loaded = anysampler.load(tmp_path / "run")
    assert not open_files()
    assert draws_of(loaded) == draws_of(result) == draws_of(held)


def test_a_report_checks_the_model_of_each_fit_whose_draws_it_is_given(tmp_path, monkeypatch):
    result, original = fitted(fits=30), Mean.log_likelihood
    # The third fit is not among those that the predictions are made from.
    monkeypatch.setattr(
        Mean, "log_likelihood", lambda self, p, data: original(self, p, data) * (1 + (data["y"] == 20))
    )
    for attempt in (lambda: result.plot("ends"), lambda: result.report(tmp_path)):
        with pytest.raises(InputError, match="has changed since this run"):
            attempt()
    assert not (tmp_path / "report.html").exists()


def test_a_populations_terms_stay_on_disk_too(held, tmp_path):
    terms = np.arange(100.0).reshape(50, 2)
    kept = shelf.Shelf(None)
    kept.put({0: held.fits[0]})
    fit = kept.put({1: replace(held.fits[1], terms=terms)})[1]
    assert "terms" not in vars(fit)
    for it in (fit, replace(fit, message=""), pickle.loads(pickle.dumps(fit))):
        assert np.array_equal(it.terms, terms)
