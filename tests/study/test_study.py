import os

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from support import EXAMPLES

import anysampler
from anysampler import InputError, Model, Normal, UntrustedFit

WORMS = EXAMPLES / "worms" / "worms.csv"
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "id": np.repeat(["001", "2", "x"], 4),
        "arm": np.repeat(["a", "a", "b"], 4),
        "y": RNG.normal(np.repeat([0, 3, 3], 4)),
    }
)


class Mean(Model):
    columns = {"y": float}
    response = "y"
    width: float = 3.0

    def priors(self, data):
        return {"mu": Normal(0, self.width)}

    def log_likelihood(self, p, data):
        return stats.norm.logpdf(data["y"], p["mu"])

    def simulate(self, p, data, rng):
        return rng.normal(p["mu"], 1, (len(p["mu"]), len(data["y"])))

    def summaries(self, y, data):
        return y.mean(axis=1)


def same_draws(first, second):
    return all(
        np.array_equal(fit.draws["mu"], second.select(fit.labels).fit.draws["mu"]) for fit in first.fits
    )


def test_a_seed_gives_the_same_draws_on_any_workers_in_any_order():
    settings = {"by": "id", "seed": 5, "sweep": {"sampler.name": ["smc", "abc"]}, "draws": 100}
    serial = anysampler.fit(Mean, TABLE, workers=1, **settings)
    assert same_draws(serial, anysampler.fit(Mean, TABLE, workers=2, **settings))
    assert same_draws(serial, anysampler.fit(Mean, pd.concat([TABLE[8:], TABLE[:8]]), workers=1, **settings))
    other = anysampler.fit(Mean, TABLE, workers=1, **settings | {"seed": 6})
    assert not any(same_draws(serial.select(fit.labels), other) for fit in serial.fits)


def test_a_class_made_by_type_reaches_the_workers():
    """Its `__module__` is `abc`, which must not be sent along."""
    assert anysampler.fit(type("Made", (Mean,), {}), TABLE, by="id", workers=2).status == "ok"


def test_a_drawn_seed_is_recorded():
    first = anysampler.fit(Mean, TABLE)
    assert same_draws(first, anysampler.fit(Mean, TABLE, seed=first.manifest["seed"]))


def test_a_group_with_no_training_rows_loses_none_of_the_others():
    means = pd.read_csv(EXAMPLES / "htw_means" / "means.csv").query(
        "condition == 'varied' or phase == 'test'"
    )
    with pytest.warns(
        UntrustedFit, match="1 of 2 fits.*condition = constant: failed: there are no training rows"
    ):
        result = anysampler.fit("alm", means, by="condition", seed=1)
    assert result.table("fits")["status"].tolist() == ["failed", "ok"]
    assert set(result.summary()["condition"]) == {"varied"}


def test_a_fit_that_kills_its_worker_loses_none_of_the_others():
    parent = os.getpid()

    class Fatal(Mean):
        def log_likelihood(self, p, data):
            if os.getpid() != parent and data["y"][0] == TABLE["y"][4]:
                os._exit(9)
            return -((data["y"] - p["mu"]) ** 2)

    with pytest.warns(UntrustedFit, match="killed its worker"):
        result = anysampler.fit(Fatal, TABLE, by="id", workers=2)
    assert [fit.status for fit in result.fits] == ["ok", "failed", "ok"]


def test_comparison_by_evidence_with_counts():
    result = anysampler.fit(
        Mean, TABLE, by="id", keep="arm", sweep={"model.width": [0.1, 3]}, seed=1, workers=1
    )
    comparison = result.table("comparison")
    assert comparison.columns[:6].tolist() == ["model.width", "id", "arm", "metric", "score", "best"]
    exact = [
        stats.multivariate_normal(np.zeros(4), np.eye(4) + width**2).logpdf(rows["y"])
        for width in (0.1, 3)
        for _, rows in TABLE.groupby("id", sort=False)
    ]
    assert comparison["score"].tolist() == pytest.approx(exact, abs=0.03)
    assert comparison["best"].tolist() == [True, False, False, False, True, True]
    assert result.table("comparison_counts").values.tolist() == [
        [0.1, "a", 1, 2],
        [0.1, "b", 0, 1],
        [3, "a", 1, 2],
        [3, "b", 1, 1],
    ]


def test_only_variants_scored_on_the_same_rows_are_ranked_and_never_by_tolerance():
    trials = pd.read_csv(EXAMPLES / "exam_subclass" / "trials.csv")
    trials["y"] = trials["y"].fillna(trials["target"])
    sweep = {"model.name": ["alm", "exam"], "model.fit_to": ["test", "train"]}
    sampler = {"name": "abc", "simulations": 3000, "draws": 20}
    result = anysampler.fit({}, trials, sampler=sampler, fixed={"sigma": 0}, sweep=sweep, seed=1, workers=1)
    comparison = result.table("comparison")
    assert set(comparison["metric"]) == {"predictive_rmse"}
    assert comparison.groupby("model.fit_to")["best"].sum().tolist() == [1, 2]  # They train alike.
    rows = result.select(model="exam", fit_to="test").predict().query("phase == 'test'")
    assert comparison["score"][2] == pytest.approx(np.sqrt(np.mean((rows["mean"] - rows["y"]) ** 2)))


def test_selecting():
    result = anysampler.fit(Mean, TABLE, by="id", keep="arm", workers=1)
    assert result.select(id=2).summary()[["id", "arm", "parameter"]].values.tolist() == [["2", "a", "mu"]]
    assert len(result.select(arm="a").fits) == len(result.select(id=["001", "x"]).fits) == 2
    with pytest.raises(InputError, match="Choose one"):
        _ = result.draws
    with pytest.raises(InputError, match="unknown value of id '1'"):
        result.select(id=1)


def test_predictions_match_the_exact_predictive():
    result = anysampler.fit(Mean, TABLE, by="id", seed=1, workers=1)
    mean, sd = TABLE["y"][4:8].sum() / (4 + 1 / 9), (1 + 1 / (4 + 1 / 9)) ** 0.5
    new = result.predict({"ID": [2], "note": ["mine"]}).iloc[0]
    assert new[["mean", "median", "low", "high"]].tolist() == pytest.approx(
        mean + sd * np.array([0, 0, -1.96, 1.96]), abs=0.25
    )
    assert new["note"] == "mine"
    assert len(result.predict()) == 12
    assert len(result.predict({"y": [1.0, 2.0]}, draws=5)) == 3 * 2 * 5
    best = result.select(id="x").predict(best=True)["draw"][0] - 1
    assert result.select(id="x").draws["mu"][best] == pytest.approx(
        TABLE["y"][8:].sum() / (4 + 1 / 9), abs=0.01
    )
    with pytest.raises(InputError, match="no draws for id = 7"):
        result.predict({"id": [7]})


def test_function_learning_predicts_new_stimuli_from_the_fitted_training():
    result = anysampler.run(EXAMPLES / "htw_means" / "config.toml", changes={"model.name": "exam"}, workers=1)
    own = result.predict(best=True).query("phase == 'test' and x == 350")
    new = result.predict({"phase": ["test"], "x": [350]}, best=True)
    assert new["prediction"].tolist() == pytest.approx(own["prediction"].tolist())


@pytest.mark.parametrize("sampler", ["gibbs", "grid"])
def test_arviz_opens_a_single_fit_and_agrees(tmp_path, sampler):
    import arviz_stats

    result = anysampler.fit("beta-binomial", WORMS, sampler=sampler, seed=1, out=tmp_path)
    tree = xr.open_datatree(tmp_path / "posterior.nc")
    xr.testing.assert_equal(tree, result.to_datatree())
    theirs = arviz_stats.summary(tree, round_to="none")
    ours = pd.read_csv(tmp_path / "summary.csv", index_col="parameter").loc[theirs.index]
    theirs["sd"] /= (1 - 1 / len(result.draws["q"])) ** 0.5  # ArviZ divides by n, and we by n - 1.
    assert ours[["mean", "sd"]].values == pytest.approx(theirs[["mean", "sd"]].values, rel=1e-3)
    intervals = arviz_stats.hdi(tree, prob=0.95)
    expected = np.vstack([intervals[name].values for name in ("q", "kappa", "p")])
    assert ours[["hdi_low", "hdi_high"]].values == pytest.approx(expected)
    if sampler == "gibbs":
        assert ours[["ess", "rhat"]].values == pytest.approx(theirs[["ess_bulk", "r_hat"]].values, rel=0.02)
    assert tree["sample_stats"]["lp"].shape == tree["posterior"]["q"].shape


def test_a_studys_netcdf_holds_every_fits_draws(tmp_path):
    counts = pd.read_csv(WORMS).assign(lab=["a", "a", "b", "b", "b"])
    result = anysampler.fit("beta-binomial", counts, by="lab", draws=30, out=tmp_path, workers=1)
    tree = xr.open_datatree(tmp_path / "posterior.nc")
    posterior = tree["posterior"].to_dataset()
    assert np.array_equal(posterior["p"][posterior["fit"] == 0, :2], result.select(lab="a").draws["p"])
    assert tree["fits"]["p_label"].values.tolist() == [["1", "2", ""], ["3", "4", "5"]]


def test_latents_too_large_to_store_are_still_summarised(monkeypatch):
    monkeypatch.setattr("anysampler.fitting.fit.STORED_EXTRAS", 2500)
    result = anysampler.fit("beta-binomial", WORMS, seed=1)
    assert "p" not in result.draws
    assert "summarised from 500 draws" in result.fit.message
    assert result.summary()["mean"].iloc[-1] == pytest.approx(0.1707, abs=0.003)


def test_simulate_in_python_gives_numbers():
    table, truth = anysampler.simulate(EXAMPLES / "line" / "config.toml", {"fixed.sigma": 1e-9})
    assert (table["y"] / table["x"]).tolist() == pytest.approx([truth["value"][0]] * 30)
