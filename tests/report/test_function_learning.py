"""The function-learning outputs, against values worked out here row by row from the published equations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from function_learning.plain import plain
from scipy.stats import norm

import anysampler
from anysampler.report import plots
from anysampler_function_learning import EXAM

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NODES = np.array([100.0, 350, 600, 800, 1000, 1200])
MODEL = {"name": "alm", "input_nodes": list(NODES), "output_nodes": list(NODES), "band_width": 200}
TRAINED = {"constant": [800], "$x_$": [600, 1000, 1200]}
GROUP = ["model.name", "condit"]
FIGURES = {
    "observed_predicted",
    "error_by_phase",
    "error_by_stimulus",
    "band_distance",
    "learning_curves",
    "residuals_by_block",
    "pooled_posteriors",
    "model_differences",
    "people",
}


def trials(people=6):
    """Simulated, with unequal cells, some blank responses, and the rows out of order."""
    rng, rows = np.random.default_rng(0), []
    for person in range(people):
        condition = list(TRAINED)[person % 2]
        for phase, stimuli in (("train", TRAINED[condition]), ("test", NODES)):
            for trial, x in enumerate(rng.permutation(np.resize(stimuli, 18 if phase == "train" else 15))):
                y = np.nan if rng.random() < 0.15 else rng.normal(400 + 0.6 * x, 120)
                rows.append((str(person), condition, phase, trial, float(x), y, x + 100.0))
    frame = pd.DataFrame(rows, columns=["id", "condit", "phase", "trial", "x", "y", "target"])
    return frame.sample(frac=1, random_state=0, ignore_index=True)


def answers(rows, model, c, lr):
    train, test = rows[rows.phase == "train"].sort_values("trial"), rows[rows.phase == "test"]
    rule = {"w": model == "exam", "anchor": 0 if train.x.nunique() == 1 else None}
    responses, _ = plain(train.x, train.target, test.x, NODES, NODES, c, lr, **rule)
    return pd.Series(responses, [*train.index, *test.index])


def fit(table, model=MODEL, **more):
    more = {"fixed": {"sigma": 0}, "sampler": {"name": "abc", "simulations": 1000, "draws": 20}} | more
    priors = {"c": anysampler.LogNormal(-10.5, 0.6), "lr": anysampler.Uniform(0.1, 1)}
    priors = {name: it for name, it in priors.items() if name not in more["fixed"]}
    return anysampler.fit(model, table, priors=priors, seed=1, workers=1, progress=False, **more)


@pytest.fixture(scope="module")
def study():
    return fit(trials(), by="id", keep=["condit"], sweep={"model.name": ["alm", "exam"]})


@pytest.fixture(scope="module")
def draws(study):
    """A row for each fit, draw and answered cell."""
    table, parts = trials(), []
    for it in study.fits:
        rows = table[table.id == it.labels["id"]]
        for draw, (c, lr) in enumerate(zip(it.draws["c"][:, 0], it.draws["lr"][:, 0], strict=True)):
            predicted = answers(rows, it.labels["model.name"], c, lr)
            parts.append(rows.assign(predicted=predicted, draw=draw, **it.labels))
    rows = pd.concat(parts).dropna(subset="y").rename(columns={"y": "observed"})
    rows["block"] = np.where(rows.phase == "train", rows.trial // 6 + 1, 0)
    for name in ("observed", "predicted"):
        rows[f"{name}_distance"] = (rows[name] - rows[name].clip(rows.x, rows.x + 200)).abs()
    return rows.groupby([*GROUP, "id", "phase", "block", "x", "draw"]).mean(numeric_only=True)


@pytest.fixture(scope="module")
def cells(draws):
    cells = draws.groupby(draws.index.names[:-1]).mean().reset_index()
    cells["residual"] = cells.observed - cells.predicted
    cells["region"] = [
        "trained" if x in known else "interpolation" if min(known) < x < max(known) else "extrapolation"
        for x, known in zip(cells.x, cells.condit.map(TRAINED), strict=True)
    ]
    return cells.assign(mean_error=cells.residual, mae=cells.residual.abs(), square=cells.residual**2)


def agree(table, expected):
    """`expected` is indexed by the columns that identify a row of `table`."""
    table = table.astype({"id": str} if "id" in table else {})
    found = table.set_index(expected.index.names)[expected.columns].astype(float)
    assert len(found) == len(expected) > 0
    np.testing.assert_allclose(found.loc[expected.index], expected, rtol=1e-7, atol=1e-7)


def across_people(cells, keys, *columns):
    """The mean, the standard error and the number of the people's own means."""
    each = cells.groupby([*GROUP, *keys, "id"])[list(columns)].mean().groupby([*GROUP, *keys])
    return each.mean().assign(people=each.size()), each.std().div(np.sqrt(each.size()), axis=0).add_suffix(
        "_se"
    )


def with_rmse(frame):
    return frame.assign(rmse=np.sqrt(frame.square)).drop(columns="square")


def regions(cells):
    return pd.concat([cells.assign(region="all"), cells[cells.phase == "test"]])


def test_cells(study, cells):
    table = study.table("cells").fillna({"block": 0}).query("responses > 0")
    columns = ["observed", "predicted", "residual", "observed_distance", "predicted_distance"]
    agree(table, cells.set_index([*GROUP, "id", "phase", "block", "x", "region"])[columns])


def test_each_persons_errors(study, cells):
    grouped = regions(cells).groupby([*GROUP, "id", "phase", "region"])
    agree(study.table("errors"), with_rmse(grouped[["mean_error", "mae", "square"]].mean()))


def test_error_by_phase_and_by_stimulus(study, cells):
    assert set(study.table("error_by_phase").region) == {"all", "trained", "interpolation", "extrapolation"}
    for name, rows, keys in (
        ("error_by_phase", regions(cells), ["phase", "region"]),
        ("error_by_stimulus", cells, ["phase", "x", "region"]),
    ):
        means, errors = across_people(rows, keys, "mean_error", "mae", "square")
        agree(study.table(name), with_rmse(means).join(errors.mae_se))


def test_band_distance(study, cells):
    distances = cells.assign(observed=cells.observed_distance, predicted=cells.predicted_distance)
    means, errors = across_people(distances, ["phase", "x"], "observed", "predicted")
    agree(study.table("band_distance"), means.join(errors))


def test_learning_curves(study, cells):
    training = cells[cells.phase == "train"]
    means, errors = across_people(training, ["block", "x"], "observed", "predicted", "residual")
    agree(study.table("learning_curves"), means.join(errors.drop(columns="predicted_se")))


def test_observed_against_predicted(study, draws):
    tests = draws.query("phase == 'test'")
    # Each of the 20 draws is used 10 times, which moves a quantile to one of the draws.
    predicted = pd.concat([tests] * 10).groupby([*GROUP, "x"]).predicted
    observed = tests.query("draw == 0").groupby([*GROUP, "x"])["observed"]
    expected = {"observed": observed.mean(), "predicted": predicted.mean()}
    for name, level in {"low95": 0.025, "low66": 0.17, "high66": 0.83, "high95": 0.975}.items():
        expected[name] = predicted.quantile(level)
        expected[f"observed_{name}"] = observed.quantile(level).where(observed.size() > 1)
    agree(study.table("observed_predicted"), pd.DataFrame(expected))


def test_pooled_posteriors(study):
    table = study.table("pooled_posteriors").drop(columns="status").set_index([*GROUP, "parameter"])
    fits = study.select(model="exam", condit="constant").fits
    c, lr = (np.concatenate([it.draws[name][:, 0] for it in fits]) for name in ("c", "lr"))
    for name, x in (("ln c", np.log(c)), ("lr", lr)):
        expected = [3, x.mean(), *np.percentile(x, [50, 2.5, 17, 83, 97.5])]
        assert table.loc["exam", "constant", name].tolist() == pytest.approx(expected)


def test_ranked_differences(study, cells):
    mae = cells[cells.phase == "test"].groupby(["condit", "id", "model.name"]).mae.mean().unstack()
    expected = pd.DataFrame({"first_mae": mae.alm, "second_mae": mae.exam, "difference": mae.alm - mae.exam})
    agree(
        study.table("model_differences"), expected.assign(rank=expected.groupby("condit").difference.rank())
    )


def test_every_figure_is_drawn_with_its_labels_as_text(study, texts):
    assert set(study.plot_names()) >= FIGURES
    for name in FIGURES:
        assert any("$x_$" in text for text in texts(study.plot(name))), name


def test_figures_follow_a_selection(study, cells):
    axes = study.select(id=1, model="exam").plot("error_by_stimulus").axes[0]
    expected = cells[(cells.id == "1") & (cells["model.name"] == "exam") & (cells.phase == "test")]
    assert axes.lines[0].get_xydata() == pytest.approx(expected[["x", "mae"]].to_numpy())


def test_a_prediction_that_is_not_a_number_is_not_averaged_away(study):
    broken, first = study.select(), study.fits[0]
    tables = {name: dict(table) for name, table in first.tables.items()}
    tables["errors"]["mae"] = np.full_like(tables["errors"]["mae"], np.nan)
    broken.fits = [replace(first, tables=tables), *study.fits[1:]]
    model, family = next(broken.families("study_tables"))
    table = pd.DataFrame(model.study_tables(family)["error_by_phase"])
    affected = (table[GROUP] == [first.labels[it] for it in GROUP]).all(axis=1)
    assert 0 < affected.sum() < len(table)
    assert table.mae.isna().tolist() == affected.tolist()


def test_intervals_include_the_noise_of_a_cells_mean():
    table = fit(trials(1), fixed={"c": 2e-5, "lr": 0.5, "sigma": 100}).table("cells").query("responses > 0")
    for end, level in (("low95", 0.025), ("high66", 0.83)):
        z = (table[end] - table.predicted) * np.sqrt(table.responses) / 100
        assert z.mean() == pytest.approx(norm.ppf(level), abs=0.1)


def test_labels_may_share_the_names_of_columns(study):
    table = trials().rename(columns={"id": "block", "condit": "region"})
    result = fit(table, by="block", keep=["region"], fixed={"c": 2e-5, "lr": 0.5, "sigma": 0})
    found = result.table("error_by_phase")
    assert set(found.region) == set(TRAINED)
    assert set(found.region_) == set(study.table("error_by_phase").region)


class Doubled(EXAM):
    def respond(self, p, m, x, trained):
        return 2 * super().respond(p, m, x, trained)


def test_a_subclass_reports_its_own_answers():
    rows, options = trials(1), {key: it for key, it in MODEL.items() if key != "name"}
    result = fit(rows, Doubled(**options), fixed={"c": 2e-5, "lr": 0.5, "sigma": 0})
    expected = 2 * answers(rows, "exam", 2e-5, 0.5)[rows.phase == "test"].groupby(rows.x).mean()
    assert result.table("observed_predicted").predicted.tolist() == pytest.approx(expected.tolist())


class Biased(EXAM):
    def simulate(self, p, data, rng):
        return super().simulate(p, data, rng) + 50


def test_a_subclass_with_its_own_simulator_is_predicted_by_it():
    options = {key: it for key, it in MODEL.items() if key != "name"}
    biased, usual = (
        fit(trials(1), it(**options), fixed={"c": 2e-5, "lr": 0.5, "sigma": 0}) for it in (Biased, EXAM)
    )
    assert np.allclose(biased.table("cells").predicted, usual.table("cells").predicted + 50)


def test_a_subclass_that_replaces_the_tables_has_only_its_own():
    class Terse(EXAM):
        def tables(self, p, data, rng):
            return {"mine": {"rows": [len(data["x"])]}}

    result = fit(trials(1), Terse, fixed={"c": 2e-5, "lr": 0.5, "sigma": 0})
    assert result.table_names() == ["summary", "fits", "mine"]
    assert result.plot_names() == ["predictive"]


def many_stimuli():
    x = np.tile(np.arange(1.0, 81), 5)
    phase, y = np.where(x <= 40, "train", "test"), 2 * x + np.random.default_rng(0).normal(0, 5, len(x))
    return pd.DataFrame({"id": np.arange(5).repeat(80), "phase": phase, "x": x, "y": y, "target": 2 * x})


@pytest.mark.parametrize(
    ("make", "absent"),
    [
        pytest.param(lambda: fit(trials(1)), {"pooled_posteriors", "people"}, id="a single fit"),
        pytest.param(
            lambda: fit(trials(1).query("phase == 'train'")),
            FIGURES - {"error_by_phase", "learning_curves", "residuals_by_block"},
            id="no tests",
        ),
        pytest.param(
            lambda: fit(
                trials(2).assign(y=lambda it: it.y.where(it.phase == "test")), by="id", sampler="grid-search"
            ),
            {"residuals_by_block", "people"},
            id="points, and blank training responses",
        ),
        pytest.param(
            lambda: fit(many_stimuli(), "exam", by="id", fixed={"c": 0.5, "lr": 0.5, "sigma": 5}),
            {"band_distance", "pooled_posteriors"},
            id="80 stimuli, no keep and no band",
        ),
    ],
)
def test_figures_that_the_data_cannot_support_are_left_out(make, absent):
    result = make()
    found = FIGURES & plots(result).keys()
    assert found == FIGURES - absent - {"model_differences"}
    for name in found:
        assert result.plot(name).axes[0].has_data(), name
