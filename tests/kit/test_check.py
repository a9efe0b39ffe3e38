"""`check`, from Python and from the command line."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kit.right import ChangePoint, Conjugate, Line, Waits, X, config

from anysampler import InputError, Model, Normal
from anysampler.cli import main
from anysampler.testing import check

ABC = {"name": "abc", "simulations": 5000, "draws": 100}
LINE = Path(__file__).parents[2] / "examples" / "line"


def calibration(checked):
    return checked.findings[-1][1]


@pytest.mark.parametrize(
    ("settings", "simulations", "words"),
    [
        (config(ChangePoint), 30, "30 fits."),
        (config(Conjugate, {"name": "gibbs", "draws": 100}, fixed={"variance": 2}), 15, "15 fits."),
        (config(Line, ABC), 100, "may be too wide"),
        (config(Line, ABC, fixed={"sigma": 0}), 40, "no noise"),
    ],
    ids=["ties", "chains", "approximate", "noiseless"],
)
def test_right_models_pass(settings, simulations, words):
    checked = check(settings, simulations=simulations, workers=1)
    assert checked.passed, checked
    assert calibration(checked).result == "passed"
    assert words in calibration(checked).detail


class LikelihoodOnly(Waits):
    simulate = Model.simulate


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (config(LikelihoodOnly), "`simulate` method"),
        (config(Line, {"name": "grid-search", "points": 5}), "no intervals"),
    ],
)
def test_a_verdict_admits_that_calibration_was_skipped(settings, words):
    checked = check(settings, workers=1)
    assert "calibration was skipped" in checked.verdict
    assert words in calibration(checked).detail


def test_priors_that_come_from_the_data_stay_fixed():
    class Centred(Line):
        """Centred afresh on each simulation, so tight a prior would give posteriors that are too narrow."""

        def priors(self, data):
            return super().priors(data) | {"slope": Normal(data["y"] @ X / (X @ X), 0.05)}

    checked = check(config(Centred, fixed={"sigma": 3}), workers=1)
    assert checked.passed, checked
    assert calibration(checked).result == "passed"


def test_groups_take_turns_and_workers_change_nothing():
    table = {"who": np.repeat(["a", "b", "c"], [3, 5, 12]), "wait": X + 1.1}
    settings = config(Waits, data={"path": table, "by": "who"}, sweep={"sampler.draws": [300, 500]})
    alone, shared = (check(settings, simulations=12, workers=workers) for workers in (1, 2))
    pd.testing.assert_frame_equal(alone.table("ranks"), shared.table("ranks"))
    assert alone.table("calibration")["sampler.draws"].tolist() == [300] * 3 + [500] * 3
    assert (alone.table("checks")["behaviour"] == "simulator and likelihood agree").sum() == 1
    assert len(alone.plot("ranks_2_500").axes) == 3


@pytest.mark.parametrize(
    ("settings", "options", "words"),
    [
        (config(Waits, "abc"), {}, "abc cannot fit this model"),
        (config(Waits), {"simulations": 3}, "at least 10"),
        (config(Waits), {"simulations": 10**9}, "past the limit"),
        (config(Waits, data={"path": {"wait": [1, None], "n": [1, 2]}}), {}, "blank"),
    ],
)
def test_bad_input_is_refused(settings, options, words):
    with pytest.raises(InputError, match=words):
        check(settings, **options)


def test_the_command_gives_a_verdict_and_guards_its_folder(tmp_path, capsys):
    project, out = shutil.copytree(LINE, tmp_path / "line"), tmp_path / "out"
    command = [
        "check",
        str(project / "config.toml"),
        "--sampler",
        "grid",
        "--simulations",
        "10",
        "--workers",
        "1",
    ]
    assert main([*command, "--out", str(out)]) == 0
    assert "PASSED" in capsys.readouterr().out
    assert set(pd.read_csv(out / "checks.csv")["result"]) == {"passed"}
    assert all((out / file).stat().st_size for file in json.loads((out / "check.json").read_text())["files"])
    assert (out / "figures" / "ranks.png").exists()

    model = project / "model.py"
    model.write_text(model.read_text().replace("return norm.logpdf", "return 2 * norm.logpdf"))
    (out / "notes.csv").write_text("mine")
    assert main([*command, "--out", str(out)]) == 2
    assert "with another model: `log_likelihood` differs" in capsys.readouterr().err
    assert main([*command, "--out", str(project), "--overwrite"]) == 2
    assert "holds other files" in capsys.readouterr().err
    assert main([*command, "--out", str(out), "--overwrite"]) == 1
    assert "counted twice" in capsys.readouterr().out
    assert sorted(it.name for it in out.rglob("[!.]*.*")) == ["check.json", "checks.csv", "notes.csv"]
