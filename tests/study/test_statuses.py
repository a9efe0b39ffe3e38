"""A failed fit gives no estimates, and an unconverged one none without its status."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from study.project import FIT, edit, run

import anysampler
from anysampler import Draws, InputError, Model, ModelError, Normal, Sampler, UntrustedFit
from anysampler.cli.display import show_results
from anysampler.report import plots

TABLE = {"id": [1, 2, 3, 4], "arm": ["a", "a", "b", "b"], "y": [0.0, 1.0, 2.0, 3.0]}
STATUSES = ["ok", "unconverged", "ok", "failed"]


class Pooled(Model):
    columns, response = {"y": float}, "y"

    def priors(self, data):
        return {"mu": Normal()}

    def log_likelihood(self, p, data):
        return 0 * p["mu"]

    def simulate(self, p, data, rng):
        return p["mu"]

    def tables(self, p, data, rng):
        return {"own": {"status": ["mine"], "value": [1 / (3 - int(data["y"][0]))]}}

    def study_tables(self, study):
        return {"arms": study.table("own").groupby("arm")["value"].mean().reset_index()}


class Doubting(Sampler):
    needs = "likelihood"

    def start(self, problem, rng):
        return problem.space.sample(rng, 50)

    def step(self, problem, state, rng):
        return state

    def progress(self, problem, state):
        return 1

    def finish(self, problem, state):
        return Draws(state, log_evidence=0.0, doubt="it wandered" * bool(problem.table["y"][0] == 1))


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    out, sweep = tmp_path_factory.mktemp("statuses"), {"sampler.draws": [50]}
    with pytest.warns(UntrustedFit):
        anysampler.fit(Pooled, TABLE, sampler=Doubting, by="id", keep="arm", sweep=sweep, out=out, workers=1)
    with pytest.warns(UntrustedFit, match="2 of 4 fits"):
        return anysampler.load(out, Pooled)


@pytest.mark.parametrize(
    ("name", "column", "statuses"),
    [
        ("summary", "status", STATUSES[:3]),
        ("own", "fit_status", STATUSES[:3]),
        ("comparison", "status", STATUSES),
        ("arms", "status", ["unconverged", "ok"]),
    ],
)
def test_a_table_ends_with_the_status(result, name, column, statuses):
    for table in (result.table(name), pd.read_csv(result.folder / f"{name}.csv")):
        assert (table.columns[-1], table[column].tolist()) == (column, statuses)


def test_a_fit_whose_outputs_raise_has_no_estimates(result):
    failed = result.select(id=4)
    assert failed.summary().empty
    assert failed.table("fits")["log_evidence"].isna().all()
    assert "posterior" not in failed.to_datatree()
    with pytest.raises(InputError, match="ZeroDivisionError"):
        _ = failed.draws
    assert failed.plot_names() == []


def test_the_status_goes_with_draws_predictions_and_figures(result):
    doubtful = result.select(id=2)
    with pytest.warns(UntrustedFit, match="it wandered"):
        assert len(doubtful.draws["mu"]) == 50
    assert result.predict()["status"].tolist() == STATUSES[:3]
    assert doubtful.to_datatree()["posterior"].attrs["status"] == "unconverged"
    with xr.open_datatree(result.folder / "posterior.nc") as tree:
        assert tree["fits"]["status"].values.tolist() == STATUSES
        assert set(tree["posterior"]["fit"].values) == {0, 1, 2}
    assert repr(result).splitlines()[3].endswith("unconverged")
    assert "unconverged" in doubtful.plot("corner").get_supxlabel()
    assert "1 unconverged" in result.plot("estimates").get_supxlabel()
    assert "unconverged" not in plots(result.select(id=1))["corner"].caption


def test_medians_across_groups_count_their_statuses(result, monkeypatch, capsys):
    monkeypatch.setattr("anysampler.cli.display._MOST_ROWS", 2)
    show_results(result)
    assert "1 ok, 1 unconverged" in capsys.readouterr().out.splitlines()[2]


@pytest.mark.parametrize(
    ("old", "new", "more"),
    [
        ("import sys", "import sys; sys.exit(0)", ""),
        ("Normal(0, 10)", "lambda p: sys.exit(0)", ""),
        ("2 * p[", "sys.exit(0) * p[", ""),
        ("np.ptp", "sys.exit(0) or np.ptp", ""),
        ("np.ptp", "sys.exit(0) or np.ptp", "--workers 2"),
    ],
)
def test_sys_exit_is_a_models_error(project, capsys, old, new, more):
    edit("model.py", old, new)
    assert run(f"{FIT} {more}") == (1 if old == "np.ptp" else 2)
    assert "called sys.exit(0)." in "".join(capsys.readouterr())


def test_sys_exit_does_not_end_a_python_session(project):
    edit("model.py", "return rng.normal", "return sys.exit() or rng.normal")
    with pytest.raises(ModelError, match=r"`simulate` called sys\.exit"):
        anysampler.simulate("project/config.toml")


def test_a_greek_name_survives_output_that_cannot_hold_it(project):
    edit("model.py", '"mu"', '"\N{GREEK SMALL LETTER SIGMA}"')
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    said = subprocess.check_output([sys.executable, "-m", "anysampler", *FIT.split()], env=environment)
    assert rb"\u03c3" in said


@pytest.mark.parametrize(
    ("ids", "natural"),
    [
        (["1", "20"], [1, 20]),
        (["001", "2"], ["001", "2"]),
        (["0.5", "2"], [0.5, 2.0]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1", "9" * 20], ["1", "9" * 20]),
    ],
)
def test_labels_and_ids_have_their_natural_type(tmp_path, ids, natural):
    table = {"lab": ids, "group": ids, "successes": [1, 2], "trials": [5, 5]}
    sweep = {"fixed.kappa": [3, 4.5]}
    anysampler.fit("beta-binomial", table, by="lab", sweep=sweep, draws=20, out=tmp_path, workers=1)
    result = anysampler.load(tmp_path)
    for frame in (result.summary(), result.table("groups"), result.predict()):
        assert frame["lab"].unique().tolist() == natural
        assert frame["fixed.kappa"].unique().tolist() == [3, 4.5]
    assert result.table("groups")["group"].unique().tolist() == natural
    for value in (ids[1], natural[1], np.array(natural)[1:]):
        assert result.select(lab=value, kappa=3.0).table("fits")["lab"].tolist() == natural[1:]
