"""The report of models that the framework has never heard of."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import poisson

import anysampler
from anysampler import InputError, LogNormal, Model, Normal, Permutation, Plot, Scipy
from anysampler.report import plots
from anysampler.report.marks import density

pytestmark = pytest.mark.filterwarnings("ignore::anysampler.UntrustedFit", "error::RuntimeWarning")

Y = {"y": np.random.default_rng(0).normal(3, 2, 30)}


class Likelihood(Model):
    columns = {"y": float}
    response = "y"

    def priors(self, data):
        return {"mu": Normal(0, 10), "sigma": LogNormal(0, 3)}

    def log_likelihood(self, p, data):
        if data["y"][0] == 99:
            raise ZeroDivisionError("a bad first row")
        return -0.5 * ((data["y"] - p["mu"]) / p["sigma"]) ** 2 - np.log(p["sigma"])


class Simulator(Likelihood):
    def simulate(self, p, data, rng):
        return rng.normal(p["mu"], p["sigma"], (len(p["mu"]), len(data["y"])))

    def summaries(self, y, data):
        return np.column_stack([y.mean(axis=1), y.std(axis=1)])


def fit(model, table=Y, sampler="grid", **more):
    return anysampler.fit(model, table, sampler=sampler, seed=1, workers=1, progress=False, **more)


@pytest.fixture(scope="module")
def single():
    return fit(Simulator)


def test_the_page_opens_with_the_verdict_and_what_was_fitted(single, tmp_path, read_page):
    page = read_page(single.report(tmp_path))
    order = ["This fit is ok.", "mu ~ Normal", "Posterior summaries", "figures/corner", "figures/predictive"]
    assert [page.text.index(it) for it in order] == sorted(page.text.index(it) for it in order)
    assert page.figures == single.plot_names() == ["corner", "prior_posterior", "predictive"]
    files = {f"{name}.{extension}" for name in page.figures for extension in ("png", "pdf")}
    assert {it.name for it in (tmp_path / "figures").iterdir()} == files
    row = next(it for it in page.rows if it[0] == "mu")
    assert list(map(float, row[1:3])) == pytest.approx(
        [single.draws["mu"].mean(), single.draws["mu"].std()], 1e-3
    )


def test_a_parameter_whose_prior_spans_magnitudes_is_drawn_as_its_log(single, texts):
    figure = single.plot("corner")
    assert {"mu", "ln sigma"} <= texts(figure)
    low, high = figure.axes[-1].get_xlim()
    assert low < np.log(Y["y"].std()) < high < 2


def test_a_fit_with_nothing_free_has_only_predictions():
    assert fit(Simulator, fixed={"mu": 3, "sigma": 2}).plot_names() == ["predictive"]


def test_a_density_keeps_two_modes_apart_and_is_level_up_to_a_bound():
    rng = np.random.default_rng(0)
    x, height = density(np.concatenate([rng.normal(-5, 0.2, 1000), rng.normal(5, 0.2, 1000)]), -9, 9)
    assert np.interp([-5, -4, 4, 5], x, height) == pytest.approx([1, 0, 0, 1], abs=0.1)
    assert density(rng.random(20_000), -9, 9)[1][1:-1].min() > 0.9


def test_chains_have_traces_and_a_model_with_no_simulator_has_no_predictions(texts):
    result = fit(Likelihood, sampler="emcee", draws=100)
    assert result.plot_names() == ["corner", "prior_posterior", "trace"]
    figure = result.plot("trace")
    assert "log density" in texts(figure)
    firsts = [line.get_ydata()[0] for line in figure.axes[0].lines]
    assert firsts == result.draws["mu"].reshape(result.fit.chains, -1)[:, 0].tolist()


def test_of_many_values_the_traces_show_those_that_mixed_worst():
    class Wide(Likelihood):
        def priors(self, data):
            return super().priors(data) | {"v": Normal(0, 1, shape=8)}

    result = fit(Wide, sampler="gibbs", draws=50)
    worst = result.summary().nlargest(5, "rhat").parameter
    assert set(worst) != set(result.summary().parameter[:5])
    titles = {axes.get_title("left").removeprefix("ln ") for axes in result.plot("trace").axes}
    assert titles == {*worst, "log density"}


def test_abc_has_its_tolerance_history():
    result = fit(Simulator, sampler={"name": "abc-smc", "simulations": 6000}, draws=200)
    line = result.plot("history").axes[0].lines[0]
    assert line.get_ydata()[-1] == result.fit.tolerance
    assert "contour" not in plots(result)["corner"].caption
    assert len(result.plot("corner").axes[1].lines[0].get_xdata()) == 200


def test_a_point_estimate_shows_no_distribution(tmp_path, read_page):
    page = read_page(fit(Simulator, sampler="grid-search").report(tmp_path))
    assert page.figures == ["predictive"]
    assert ["parameter", "estimate"] in page.rows


def test_a_failed_fit_has_its_cause_and_no_figures(tmp_path, read_page):
    class Failing(Simulator):
        def tables(self, p, data, rng):
            raise InputError("the <b>cause</b>")

    result = fit(Failing)
    page = read_page(result.report(tmp_path))
    assert "This fit failed." in page.text
    assert "The <b>cause</b>" in page.text
    assert page.figures == page.rows == []


def test_a_study_shows_the_fits_that_need_attention(tmp_path, read_page):
    y = np.random.default_rng(2).normal(np.arange(40).repeat(5), 1)
    y[35] = 99
    result = fit(Simulator, {"y": y, "id": np.arange(40).repeat(5)}, by="id", draws=100)
    result.fits[3] = replace(result.fits[3], status="unconverged", message="it wandered")
    page = read_page(result.report(tmp_path))
    assert "2 of 40 fits are not to be trusted." in page.text
    assert [row[:2] for row in page.rows[1:3]] == [["7", "failed"], ["3", "unconverged"]]
    assert "a bad first row" in page.rows[1][2]
    assert page.figures == ["attention_1_corner", "estimates", "corner", "prior_posterior", "predictive"]
    assert "id = 3" in plots(result)["attention_1_corner"].caption
    assert "It includes 1 unconverged fit." in plots(result)["estimates"].caption
    medians = [np.median(it.draws["mu"]) for it in result.fits if it.draws]
    assert next(it for it in page.rows if it[0] == "mu")[1:3] == ["39", f"{np.median(medians):.4g}"]
    result.folder = tmp_path
    with pytest.raises(InputError, match="would replace the whole study's report"):
        result.select(id=30).report()
    low, high = result.select(id=30).plot("corner").axes[0].get_xlim()
    assert 20 < low < 30 < high < 40


def test_a_sweep_has_its_comparison(tmp_path, read_page):
    result = fit(Likelihood, sweep={"fixed.sigma": [2, 20]}, draws=100)
    page = read_page(result.report(tmp_path))
    assert {row[0]: row[-1] for row in page.rows if row[1] == "log_evidence"} == {"2": "yes", "20": "no"}


class Assorted(Model):
    columns = {"y": float}

    def priors(self, data):
        return {
            "order": Permutation(labels=["a", "b", "c"]),
            "count": Scipy(poisson(3)),
            "v": Normal(0, 1, shape=2),
        }

    def log_likelihood(self, p, data):
        return -8.0 * np.abs(p["order"] - [3, 1, 2])

    def derived(self, p, data):
        return {"long": p["v"][:, :1] + np.arange(3000), "last": p["count"] * 2}


def test_permutations_whole_numbers_and_long_vectors(tmp_path, read_page):
    result = fit(Assorted, sampler="smc", draws=400)
    page = read_page(result.report(tmp_path))
    assert {"positions_order", "entries", "corner", "prior_posterior"} <= set(page.figures)
    assert len(page.rows) < 40
    assert "last" in [row[0] for row in page.rows]
    assert "2,990 more rows" in page.text
    axes = result.plot("positions_order").axes[0]
    assert [it.get_text() for it in axes.get_yticklabels()] == ["b", "c", "a"]
    assert np.allclose(axes.images[0].get_array(), np.eye(3), atol=0.02)


class Illustrated(Likelihood):
    def tables(self, p, data, rng):
        return {"spread": {"what": ["range"], "value": [np.ptp(data["y"])]}}

    def figures(self, study):
        blank = Plot("A blank.", lambda figure: figure.subplots())
        return {"broken": Plot("", lambda figure: {}["missing"]), "corner": blank, "../Corner": blank}


def test_a_figure_that_raises_shows_its_cause_and_the_rest_are_kept(tmp_path, read_page):
    result = fit(Illustrated, fixed={"sigma": 2})
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/broken.png").touch()
    page = read_page(result.report(tmp_path))
    assert "The figure broken could not be made" in page.text
    assert "KeyError: 'missing'" in page.text
    assert page.figures == ["corner", "prior_posterior", "corner_2", "___Corner"]
    assert {it.stem for it in tmp_path.rglob("*.png")} == {*page.figures, "broken"}
    assert ["range", f"{np.ptp(Y['y']):.4g}"] in page.rows
    with pytest.raises(InputError, match="the figure broken raised KeyError"):
        result.plot("broken")


def test_a_figures_method_that_breaks_its_contract_is_explained():
    class Careless(Likelihood):
        def figures(self, study):
            return {"mine": lambda figure: None}

    with pytest.raises(InputError, match=r"(?s)unknown figure 'mine'.*must return a dict of Plot"):
        fit(Careless).plot("mine")


def test_a_run_whose_model_is_gone_keeps_the_figures_of_its_draws(tmp_path, read_page):
    fit(Simulator, out=tmp_path, fixed={"sigma": 2})
    page = read_page(anysampler.load(tmp_path).report())
    assert page.figures == ["corner", "prior_posterior"]
    assert "is not installed" in page.text


def test_a_misspelt_figure_gets_the_nearest_name(single):
    with pytest.raises(InputError, match="Did you mean 'corner'"):
        single.plot("coner")
