import shutil
import sqlite3

import numpy as np
import pandas as pd
import pytest
from support import EXAMPLES

import anysampler
from anysampler.cli import main
from anysampler.cli.init import examples


def run(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", examples())
def test_every_example_runs(name, capsys):
    quicker = ["--set", "data.where.id=[1, 100]", "--set", "sampler.abc.simulations=3000"] * (name == "htw")
    assert run("init", name, "mine") == 0
    assert run("fit", "mine/config.toml", "--out", "run", "--no-report", "--workers", 1, *quicker) == 0
    assert run("predict", "run", "--out", "predicted.csv") == 0
    summary = anysampler.load("run").summary()
    assert f" {summary['parameter'][0].replace(':', ' ')} " in " ".join(
        ["", *capsys.readouterr().out.split()]
    )
    assert len(pd.read_csv("predicted.csv").select_dtypes("number").dropna(how="all")) > 0
    assert pd.read_csv("run/summary.csv")["mean"].tolist() == pytest.approx(summary["mean"].tolist())


def test_swapping_the_sampler_needs_no_other_change(tmp_path):
    for sampler in ("smc", "grid", "smc"):
        assert run("fit", EXAMPLES / "line" / "config.toml", "--sampler", sampler, "--no-report") == 0
    first, second = (anysampler.load(folder).summary() for folder in (tmp_path / "runs").iterdir())
    assert (abs(first["mean"] - second["mean"]) < [0.006, 0.025]).all()  # A tenth of each sd.


def test_an_unconverged_fit_exits_1_and_is_still_written(capsys):
    options = ["--sampler", "abc", "--set", "sampler.tolerance=1e-9", "--no-report"]
    assert run("fit", EXAMPLES / "line" / "config.toml", "--out", "run", *options) == 1
    assert "out of reach" in capsys.readouterr().out
    assert pd.read_csv("run/fits.csv")["status"].tolist() == ["unconverged"]


def test_simulate_refuses_targets_that_are_the_responses_and_its_advice_recovers_lr(capsys):
    run("init", "htw", ".")
    few = ["--set", "data.where.id=[81, 82, 83]", "--set", "model.name=alm", "--set", "model.fit_to=both"]
    truth = ["--set", "fixed={c = 2e-5, lr = 0.2, sigma = 10}"]
    assert run("simulate", "config.toml", "--out", "simulated.csv", *few, *truth) == 2
    assert "Copy 'y' to a new column" in capsys.readouterr().err

    original = pd.read_csv("trials.csv").eval("taught = y").query("81 <= id <= 83").reset_index(drop=True)
    original.to_csv("trials.csv", index=False)
    few += ["--set", "data.columns.target=taught"]
    assert run("simulate", "config.toml", "--out", "simulated.csv", *few, *truth) == 0
    simulated = pd.read_csv("simulated.csv")
    pd.testing.assert_frame_equal(simulated.drop(columns="y"), original.drop(columns="y"))
    refit = ["--set", "data.path=simulated.csv", "--set", "fixed.sigma=10", "--sampler", "smc", "--no-report"]
    assert run("fit", "config.toml", "--out", "run", "--workers", 1, *few, *refit) == 0
    assert pd.read_csv("run/summary.csv").query("parameter == 'lr'")["median"].tolist() == pytest.approx(
        [0.2] * 3, abs=0.02
    )


def test_simulate_draws_afresh_for_each_group_and_fills_an_absent_response(tmp_path):
    shutil.copytree(EXAMPLES / "line", "line")
    (tmp_path / "line" / "line.csv").write_text("who;x\n" + "".join(f"0{n % 2};{n},5\n" for n in range(40)))
    assert (
        run(
            "simulate",
            "line/config.toml",
            "--out",
            "s.csv",
            "--set",
            "data.by=who",
            "--set",
            "fixed.sigma=0.001",
        )
        == 0
    )
    simulated, truth = (
        pd.read_csv("s.csv", sep=";", decimal=",", dtype={"who": str}),
        pd.read_csv("s_parameters.csv", dtype={"who": str}),
    )
    slopes = truth.query("parameter == 'slope'").set_index("who")["value"]
    assert slopes["00"] != slopes["01"]
    assert np.allclose(simulated["y"], simulated["x"] * simulated["who"].map(slopes), atol=0.01)


def test_no_command_overwrites_its_input(tmp_path, capsys):
    run("init", "line", "line")
    run("fit", "line/config.toml", "--out", "run", "--no-report")
    before = (tmp_path / "line" / "line.csv").read_text()
    for command, cause in {
        "simulate line/config.toml --out line/line.csv": "would overwrite the input",
        "predict run --out line/line.csv": "would overwrite the input",
        "predict run --out run/summary.csv": "a run's own files",
        "init line line": "is not empty",
        "fit line/config.toml --out line --overwrite": "not a run folder",
    }.items():
        assert run(*command.split()) == 2
        assert cause in capsys.readouterr().err
    assert (tmp_path / "line" / "line.csv").read_text() == before


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("def priors(self, data):", "def priors(self, data)", "SyntaxError"),
        ("HalfNormal(5)", "HalfNormol(5)", "model.py, line 12"),
        ("class Line(Model)", "class Lines(Model)", "Did you mean 'Lines'"),
        ("class Line(Model)", "class Line", "not a subclass"),
        ('"y": float', '"y": "number"', "columns"),
        ('response = "y"', 'response = "z"', "unknown column 'z'"),
    ],
)
def test_a_mistake_in_a_model_file(tmp_path, capsys, old, new, shown):
    run("init", "line", ".")
    (tmp_path / "model.py").write_text((tmp_path / "model.py").read_text().replace(old, new))
    assert run("fit", "config.toml") == 2
    assert shown in capsys.readouterr().err


def test_loading_runs_no_code_and_predicting_refuses_a_changed_model(tmp_path, capsys):
    run("init", "line", "line")
    run("fit", "line/config.toml", "--out", "run", "--no-report")
    with (tmp_path / "line" / "model.py").open("a") as model:
        model.write("open('ran', 'w').close()\nHalfNormal = lambda scale: Normal(1, scale)\n")
    assert len(anysampler.load("run").summary()) == 2
    assert not (tmp_path / "ran").exists()
    assert run("predict", "run", "--out", "p.csv") == 2
    assert "has changed since this run" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE records SET arrays = x'00' WHERE kind = 'fit'", "is damaged"),
        ("UPDATE records SET json = '[]' WHERE kind = 'run'", "is damaged"),
        (
            "UPDATE records SET json = json_set(json, '$.format', 99) WHERE key = 'manifest'",
            "later anysampler",
        ),
        (b"not a database" * 99, "is damaged"),
        (None, "not a run folder"),
    ],
)
def test_a_damaged_run_folder(tmp_path, capsys, damage, message):
    fit = ["fit", EXAMPLES / "worms" / "config.toml", "--out", "run", "--no-report"]
    run(*fit)
    store = tmp_path / "run" / "fits.sqlite"
    if isinstance(damage, str):
        connection = sqlite3.connect(store, isolation_level=None)
        connection.execute(damage)
        connection.close()
    else:
        store.write_bytes(damage) if damage else store.unlink()
    for command in (["predict", "run", "--out", "p.csv"], fit):
        assert run(*command) == 2
        assert message in capsys.readouterr().err


def test_list_shows_options_and_defaults(capsys):
    assert run("list", "exam") == 0
    assert 'retrieval = "nearest"' in capsys.readouterr().out
    assert run("list", "exma") == 2


def test_a_run_still_predicts_after_its_project_has_moved():
    run("init", "line", "here")
    run("fit", "here/config.toml", "--out", "here/run", "--no-report")
    shutil.move("here", "there")
    assert run("predict", "there/run", "--out", "p.csv") == 0
