import numpy as np
import pandas as pd
import pytest
from function_learning.plain import plain

import anysampler

FUNCTIONS = {
    "linear": lambda x: 2.2 * x + 30,
    "exponential": lambda x: 200 * (1 - np.exp(-x / 25)),
    "quadratic": lambda x: 210 - (x - 50) ** 2 / 12,
}


def test_exam_fits_each_of_predas_106_people(outside):
    result = anysampler.fit(
        {"name": "exam", "fit_to": "test"},
        outside / "function_learning" / "preda2017_trials.csv",
        by="participant",
        sampler={"name": "abc", "simulations": 3000, "draws": 50},
        discrepancy="rmse",
        fixed={"sigma": 0},
        seed=1,
    )
    assert [fit.status for fit in result.fits] == ["approximate"] * 106
    assert np.median([fit.scores["discrepancy"].min() for fit in result.fits]) < 36
    for fit in result.fits[::20]:
        best, table, own = fit.scores["discrepancy"].argmin(), fit.table, fit.resolved
        training = table["phase"] == "train"
        design = table["x"][training], table["target"][training], table["x"][~training]
        c, lr = fit.draws["c"][best, 0], fit.draws["lr"][best, 0]
        y, _ = plain(*design, own["input_nodes"], own["output_nodes"], c, lr, w=1, scale=own["output_scale"])
        rmse = np.sqrt(np.mean((y[training.sum() :] - table["y"][~training]) ** 2))
        assert fit.scores["discrepancy"][best] == pytest.approx(rmse, rel=1e-3)


@pytest.mark.parametrize("condition", FUNCTIONS)
def test_on_deloshs_means_exam_extrapolates_where_alm_flattens(outside, condition):
    means = pd.read_csv(outside / "function_learning" / "delosh1997_group_means.csv")
    x = np.random.default_rng(0).permutation(np.tile(np.linspace(30, 70, 20), 10))
    training = pd.DataFrame({"phase": "train", "x": x, "target": FUNCTIONS[condition](x)})
    table = pd.concat(
        [training, means.query("condition == @condition")[["phase", "x", "y"]]], ignore_index=True
    )
    result = anysampler.fit(
        {"fit_to": "test"},
        table,
        sweep={"model.name": ["alm", "exam"]},
        sampler={"name": "grid-search", "points": 60},
        discrepancy="rmse",
        fixed={"sigma": 0},
    )
    far = result.predict(best=True).query("phase == 'test' and x < 20").groupby("model.name")
    slopes = {name: np.polyfit(rows["x"], rows[["prediction", "y"]], 1)[0] for name, rows in far}
    assert slopes["exam"][0] > 0.5 * slopes["exam"][1]
    assert abs(slopes["alm"][0]) < 0.5 * slopes["exam"][0]
    assert result.table("comparison")["best"].tolist() == [False, True]
