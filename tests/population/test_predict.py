"""Predictions for fitted people and new ones. With known sds, a normal hierarchy has them in closed form."""

import numpy as np
import pandas as pd
import pytest
from population.levels import Level, Sloped, fitted, having, study

from anysampler import HalfNormal, InputError, Normal, load
from anysampler.cli import main
from anysampler_function_learning import EXAM

TABLE = study()
POPULATION = {"effects": {"a": "group + age + cond"}, "correlated": False}
SD, SLOPE_SD = 1.5, 0.8


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """As it is loaded, with a prior that is not the model's."""
    out, fixed = tmp_path_factory.mktemp("run"), {"a:sd": SD, "a:sd(cond[hard - easy])": SLOPE_SD}
    fitted(Level, TABLE, POPULATION, priors={"a": Normal(2, 3)}, fixed=fixed, out=out)
    return load(out, Level)


def exact(new):
    """The mean and covariance of new responses, by conditioning one joint normal on the old ones."""
    rows, old = pd.concat([TABLE, new]), len(TABLE)
    hard, who = (rows["cond"] == "hard").to_numpy() - 0.5, rows["person"].to_numpy()
    age = (rows["age"] - TABLE["age"].mean()) / TABLE["age"].std(ddof=0)
    x = np.column_stack([np.ones(len(rows)), (rows["group"] == "patient") - 0.5, age, hard])
    k = 9 * x @ x.T + (who[:, None] == who) * (SD**2 + SLOPE_SD**2 * np.outer(hard, hard)) + np.eye(len(rows))
    gain = k[old:, :old] @ np.linalg.inv(k[:old, :old])
    return 2 + gain @ (TABLE["y"] - 2), k[old:, old:] - gain @ k[:old, old:]


def assert_exact(predicted, new):
    mean, covariance = exact(new)
    sd = np.sqrt(covariance.diagonal())
    assert np.abs((predicted["mean"] - mean) / sd).max() < 0.12
    assert (predicted["high"] - predicted["low"]).to_numpy() == pytest.approx(3.92 * sd, rel=0.09)


def rows(*values):
    return pd.DataFrame(values, columns=["person", "group", "age", "cond"])


MIXED = rows(
    ("P2", "control", TABLE["age"][4], "hard"),
    ("new", "patient", 90, "easy"),
    ("P2", "patient", 20, "hard"),
    ("new", "patient", 90, "hard"),
    ("other", "control", 30, "easy"),
    ("new", "control", 25, "hard"),
)


def test_the_fitted_rows(result):
    assert_exact(result.predict(), TABLE)


def test_fitted_and_new_people_in_any_group(result):
    predicted = result.predict(MIXED)
    assert_exact(predicted, MIXED)
    assert predicted["new_person"].tolist() == [False, True, False, True, True, True]


def test_a_persons_rows_share_their_deviation(result):
    draws = result.predict(MIXED, draws=2000)["prediction"].to_numpy().reshape(2000, -1)
    covariance = exact(MIXED)[1]
    sd = np.sqrt(covariance.diagonal())
    assert np.corrcoef(draws.T) == pytest.approx(covariance / np.outer(sd, sd), abs=0.09)


def test_one_new_person_with_or_without_a_name(result):
    assert_exact(result.predict(MIXED[1:2]), MIXED[1:2])
    assert_exact(result.predict(MIXED[1:2].drop(columns="person")), MIXED[1:2])


def test_a_fitted_person_needs_no_covariates_and_any_case_will_do(result):
    assert_exact(result.predict({"person": ["p2"], "cond": ["HARD"]}), MIXED[:1])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (rows(("new", "sibling", 30, "easy")), r"'group' \('sibling'\): the fit knows only control, patient"),
        (rows(("P1", "patient", 30, "medium")), r"'cond' \('medium'\): the fit knows only easy, hard"),
        (rows(("P1", "patient", 30, "easy"), ("", "patient", 30, "easy")), r"'person' \(blank\)"),
        (rows(("new", "patient", "old", "easy")), r"'age' \('old'\): this is not a number"),
        (rows(("new", "patient", None, "easy")), r"'age' \(blank\)"),
        (MIXED.drop(columns="age"), "needs a column 'age', since person new was not fitted"),
        (MIXED.drop(columns="cond"), "unknown column 'cond'"),
    ],
)
def test_rows_that_cannot_be_predicted_are_refused(result, table, message):
    with pytest.raises(InputError, match=message):
        result.predict(table)


def test_new_people_follow_the_correlation():
    fixed = {"a:mean": 1, "b:mean": 2, "a:sd": 2, "b:sd": 1.5, "correlation": -0.8}
    population = {"effects": {"a": "group"}}
    result = fitted(
        Sloped, TABLE, population, fixed=fixed, priors={"a:group[patient - control]": Normal(0, 0.01)}
    )
    x = np.array([-2, 0, 2])
    predicted = result.predict({"x": x, "group": ["control"] * 3})
    sd = np.sqrt(1 + 4 + 2.25 * x**2 - 2 * 0.8 * 3 * x)
    assert (predicted["high"] - predicted["low"]).to_numpy() == pytest.approx(3.92 * sd, rel=0.09)
    assert np.abs((predicted["mean"] - 1 - 2 * x) / sd).max() < 0.1


def test_a_prior_that_gave_the_link_and_the_models_own_table_survive_loading(tmp_path):
    class Tabled(having(s=HalfNormal(), a=lambda p: Normal(0, p["s"]))):
        def prediction_table(self, p, data):
            return {"level": [p["a"].mean()], "rows": [len(data["y"])]}

    result = fitted(Tabled, TABLE[:16], {"shared": "s"}, priors={"a": Normal(0, 5)}, out=tmp_path)
    table = load(tmp_path, Tabled).predict({"person": ["P3", "P1", "P3"]})
    assert table[["person", "rows"]].to_numpy().tolist() == [["P3", 2], ["P1", 1]]
    assert table["level"].to_numpy() == pytest.approx(result.draws["a"].mean(axis=0)[[2, 0]])


def test_a_learner_is_tested_on_their_own_training():
    one = pd.DataFrame(EXAM().example())
    parts = [one.assign(person=at, y=one["y"] * k, target=one["target"] * k) for at, k in ((1, 1), (2, 0.5))]
    result = fitted(EXAM(fit_to="test"), pd.concat(parts), fixed={"c": 0.01, "lr": 0.5})
    asked = pd.DataFrame({"person": [2, 1], "phase": "test", "x": 60})
    own = result.predict().query("x == 60").groupby("person")["median"].mean()
    assert own[1] > 1.5 * own[2]
    assert result.predict(asked)["median"].to_numpy() == pytest.approx(own[[2, 1]], rel=0.03)
    new = result.predict(parts[1].assign(person=3).drop(columns="y")).query("x == 60")
    assert new["median"].mean() == pytest.approx(own[2], rel=0.05)
    with pytest.raises(InputError, match="person 3: there are no training rows"):
        result.predict(asked.assign(person=3))


def test_the_command_with_a_mapped_column_and_labels_whose_case_matters(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text("from population.levels import Level\nclass Mine(Level): pass\n")
    TABLE[:16].rename(columns={"person": "ID"}).to_csv("trials.csv", index=False)
    fitted("model.py:Mine", "trials.csv", columns={"person": "ID"}, match_case=True, out="run")
    for text, new in (("ID\nP1\np1\n", [False, True]), ("x\n1\n", [True])):
        (tmp_path / "new.csv").write_text(text)
        assert main(["predict", "run", "new.csv", "--out", "out.csv"]) == 0
        assert pd.read_csv("out.csv")["new_person"].tolist() == new
    assert capsys.readouterr().out.count("the rows are those of someone new") == 1
