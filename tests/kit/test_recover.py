"""`recover`, against what theory says a design can recover."""

import numpy as np
import pandas as pd
import pytest
from kit.right import Failures, Line, X, config

from anysampler import InputError, Model, Normal
from anysampler.cli import main
from anysampler.testing import recover


class Bent(Line):
    power: int = 1
    rows: int = 20

    def curve(self, data):
        return {**data, "x": data["x"] ** self.power}

    def log_likelihood(self, p, data):
        return super().log_likelihood(p, self.curve(data))[:, : self.rows]

    def simulate(self, p, data, rng):
        return super().simulate(p, self.curve(data), rng)

    def scored(self, data):
        return np.arange(len(data["x"])) < self.rows


def test_recovery_matches_the_conjugate_answer():
    recovered = recover(config(Line, fixed={"sigma": 6}), simulations=200, workers=1)
    (slope,) = recovered.table("recovery").itertuples()
    sd = (1 / 4 + X @ X / 36) ** -0.5
    assert recovered.table("estimates")["sd"].mean() == pytest.approx(sd, rel=0.02)
    assert slope.rmse == pytest.approx(sd, rel=4 / np.sqrt(400))
    assert slope.correlation == pytest.approx(np.sqrt(1 - sd**2 / 4), abs=0.08)
    assert slope.coverage_95 == pytest.approx(0.95, abs=0.06)
    assert abs(slope.bias) < 4 * sd / np.sqrt(200)
    assert "confusion" not in recovered.tables


def test_only_models_scored_on_the_same_rows_are_rivals():
    sweep = {"model.power": [1, 2], "model.rows": [20, 15]}
    settings = config(Bent, sweep=sweep, fixed={"sigma": 0.1}, priors={"slope": Normal(3, 0.5)})
    confusion = recover(settings, simulations=10, workers=1).table("confusion")
    shares = confusion.set_index(["simulated", "chosen"])["share"]
    assert shares["1, 20"].to_dict() == {"1, 20": 1, "2, 20": 0, "undecided": 0}
    assert shares["2, 15"].to_dict() == {"1, 15": 0, "2, 15": 1, "undecided": 0}
    assert set(confusion["metric"]) == {"log_evidence"}


def test_a_design_needs_no_responses():
    class Indexing(Failures):
        def log_likelihood(self, p, data):
            return super().log_likelihood(p, data) + np.zeros(10_000)[data["failures"]]

    settings = config(Indexing, data={"path": {"failures": [None] * 30, "trial": list(range(30))}})
    assert recover(settings, simulations=20, workers=1).table("recovery")["correlation"].item() > 0.7


def test_a_model_without_a_simulator_is_refused():
    with pytest.raises(InputError, match="no `simulate` method"):
        recover(config(type("Bare", (Line,), {"simulate": Model.simulate})))


def test_the_command_writes_tables_and_plots(tmp_path, capsys):
    (tmp_path / "rates.csv").write_text("group,successes,trials\na,3,20\nb,9,30\nc,4,25\nd,1,20\n")
    (tmp_path / "config.toml").write_text(
        'seed = 2\n[data]\npath = "rates.csv"\n[model]\nname = "beta-binomial"\n'
        '[sweep]\n"fixed.kappa" = [3, 1000]'
    )
    command = ["recover", str(tmp_path / "config.toml"), "--simulations", "10", "--workers", "1", "--out"]
    assert main([*command, str(tmp_path / "out")]) == 0
    assert "40 fits to simulated data: 40 ok" in capsys.readouterr().out
    confusion = pd.read_csv(tmp_path / "out" / "confusion.csv")
    assert confusion.groupby("fixed.kappa")["count"].sum().tolist() == [10, 10]
    figures = {it.stem for it in (tmp_path / "out" / "figures").glob("*.pdf")}
    assert figures == {"confusion", "recovery_1_3", "recovery_2_1000"}

    assert main([*command, str(tmp_path / "capped"), "--set", "sampler.max_evaluations=10"]) == 1
    assert "40 unconverged" in capsys.readouterr().out
