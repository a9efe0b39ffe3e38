"""Predictive checks, against statistics computed by hand and predictions known exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import anysampler
from anysampler import InputError, Model, Normal
from anysampler.report.catalogue import Catalogue


class Line(Model):
    columns = {"x": float, "y": float}
    response = "y"

    def priors(self, data):
        return {"slope": Normal(0, 3)}

    def log_likelihood(self, p, data):
        return -0.5 * (data["y"] - p["slope"] * data["x"]) ** 2

    def simulate(self, p, data, rng):
        return rng.normal(p["slope"] * data["x"])


def trials(seed=0, rows=400, shift=0):
    rng = np.random.default_rng(seed)
    x, arm = rng.integers(0, 4, rows), rng.choice(["a", "b"], rows)
    return pd.DataFrame({"x": x, "arm": arm, "y": rng.normal(2 * x + shift * np.where(arm == "a", 1, -1))})


def run(table, model=Line, out=None, **more):
    config = {"data": {"path": table}, "model": {"name": model}, "sampler": {"name": "grid"}, "seed": 1}
    return anysampler.run(config | more, out, workers=1, progress=False)


@pytest.mark.parametrize("stat", ["mean", "sd", "median", 0.9])
def test_the_points_are_the_statistic_of_any_column(stat):
    table = trials()
    figure = run(table).plot("predictive", x="x", by="arm", stat=stat)
    for axes, (arm, rows) in zip(figure.axes, table.groupby("arm"), strict=True):
        y = rows.groupby("x")["y"]
        expected = y.quantile(stat) if stat == 0.9 else y.agg(stat.replace("sd", "std"))
        assert axes.get_title() == f"arm = {arm}"
        assert axes.lines[-1].get_ydata() == pytest.approx(expected.to_numpy())


def test_the_intervals_and_the_distribution_are_those_of_the_model():
    table = trials()
    result = run(table, fixed={"slope": 2})
    counts = table.groupby("x").size().to_numpy()
    for bars, share in zip(result.plot("predictive", x="x").axes[0].collections, (0.95, 0.66), strict=True):
        expected = np.transpose(norm.interval(share, 2 * np.arange(4), counts**-0.5))
        assert np.array(bars.get_segments())[:, :, 1] == pytest.approx(expected, abs=0.035)
    median, observed = result.plot("predictive", stat="distribution").axes[0].lines
    at, width = median.get_xdata(), np.diff(median.get_xdata())[0]
    assert median.get_ydata() == pytest.approx(
        norm.pdf(at[:, None], 2 * np.arange(4)) @ counts * width / 400, abs=0.004
    )
    edges = np.append(at, at[-1] + width) - width / 2
    assert observed.get_ydata() == pytest.approx(np.histogram(table["y"], edges)[0] / 400)


def test_each_simulation_is_split_by_its_own_response():
    class Race(Line):
        columns = {"x": float, "y": float, "choice": int}
        response = ["y", "choice"]

        def simulate(self, p, data, rng):
            choice = rng.random((len(p["slope"]), len(data["y"]))) < 0.5
            return {"y": 10.0 * choice, "choice": choice}

    result = run(trials().assign(choice=[0, 1] * 200), Race, fixed={"slope": 2})
    (axes,) = result.plot("predictive", x="choice").axes
    assert axes.lines[0].get_ydata().tolist() == [0, 10]


def test_the_report_says_which_check_the_data_fail(tmp_path, read_page):
    report = {"predictive": [{"x": "x"}, {"x": "arm"}], "parameters": ["slope"]}
    page = read_page(run(trials(shift=0.4), report=report).report(tmp_path))
    assert page.figures[-3:] == ["predictive", "predictive_1", "predictive_2"]
    alarms = [at for at, it in enumerate(page.pieces) if it.startswith("The data lie outside the predic")]
    assert len(alarms) == 2
    assert page.pieces[alarms[0] + 1] == "predictive_2"


def test_a_true_model_is_seldom_accused_and_skewed_noise_is():
    def accused(table, **more):
        return bool(Catalogue(run(table, **more)).checks["predictive"].misfit())

    assert sum(accused(trials(seed, 100), fixed={"slope": 2}) for seed in range(40)) <= 2
    table = trials()
    assert accused(table.assign(y=2 * table["x"] + np.random.default_rng(0).exponential(1, 400) ** 2 - 2))


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ({"predictve": {}}, "Did you mean 'predictive'"),
        ({"predictive": {"x": "armm"}}, "Did you mean 'arm'"),
        ({"predictive": {"stat": 90}}, "between 0 and 1"),
        ({"predictive": {"stat": "distribution", "x": "x"}}, "Give 'x' as `by`"),
        ({"predictive": {"response": "x"}}, "unknown response"),
        ({"parameters": ["slop"]}, "Did you mean 'slope'"),
    ],
)
def test_a_mistake_under_report_is_refused_before_any_work(tmp_path, report, cause):
    with pytest.raises(InputError, match=rf"\[report\].*{cause}"):
        run(trials(), out=tmp_path / "run", report=report)
    assert not (tmp_path / "run").exists()


def test_a_run_that_resumes_takes_the_new_report_section(tmp_path):
    run(trials(), out=tmp_path)
    run(trials(), out=tmp_path, report={"predictive": {"x": "x"}})
    assert "predictive_1" in anysampler.load(tmp_path, Line).plot_names()
