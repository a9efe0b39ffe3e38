"""A population's tables, figures and trees. The model is normal, so most of them have a closed form."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray
from scipy import stats

import anysampler
from anysampler import InputError, LogNormal, Model, Normal, Plot, Sampler, Uniform
from anysampler.cli.display import show_results
from anysampler.core.sampler import Draws
from anysampler.population.links import Link
from anysampler.population.tables import scale_of
from anysampler.results.formatting import estimates

PEOPLE = ["p, 1", "a/b", "x]", "é:", "<b>", "7", "$_", "last"]
GROUP, STEP = "group[b/c - a]", "step[late - early]"
STATISTICS = ["mean", "sd", "median", "hdi_low", "hdi_high", "ess", "rhat"]
QUIET = {"seed": 1, "workers": 1, "progress": False}


class Level(Model):
    """y ~ Normal(ln size, 1)."""

    columns = {"y": float}
    response = "y"

    def priors(self, data):
        return {"size": LogNormal(0, 2)}

    def log_likelihood(self, p, data):
        return -((data["y"] - np.log(p["size"])) ** 2 + np.log(2 * np.pi)) / 2

    def simulate(self, p, data, rng):
        return np.log(p["size"]) + rng.normal(size=(len(p["size"]), len(data["y"])))


class Rich(Level):
    def priors(self, data):
        return {"size": LogNormal(0, 2), "w": Normal(labels=["l", "r"]), "lapse": LogNormal(0, 1)}


class Reported(Level):
    def tables(self, p, data, rng):
        return {"sizes": {"size": [np.median(p["size"])], "total": [data["y"].sum()]}}

    def study_tables(self, study):
        return {
            "counts": study.table("sizes").groupby([*study.sweep, *study.keep]).size().reset_index(name="n")
        }

    def figures(self, study):
        return {"who": Plot(f"{study.by} {study.keep} {len(study.fits)}", lambda figure: figure.subplots())}


class FromPriors(Sampler):
    """Four chains of draws from the priors: quick, and with no lone fits or marginal terms."""

    needs = "people"

    def start(self, problem, rng):
        return {}

    def step(self, problem, state, rng):
        return problem.space.sample(rng, 400)

    def progress(self, problem, state):
        return float(bool(state))

    def finish(self, problem, state):
        values = {it.name: state[it.name] for it in problem.space.free}
        return Draws(values, chains=4, log_evidence=0.0, log_evidence_se=0.0, doubt="these are the priors.")


def trials(over="person"):
    rng, who = np.random.default_rng(0), np.arange(len(PEOPLE)).repeat(4)
    return pd.DataFrame(
        {
            over: np.take(PEOPLE, who),
            "group": np.take(["a", "b/c"], who % 2),
            "site": np.take(["north", "south"], who // 4),
            "step": np.resize(["early", "late"], len(who)),
            "y": (rng.normal(size=len(PEOPLE)) + np.arange(len(PEOPLE)) % 2)[who] + rng.normal(size=len(who)),
        }
    )


def unfitted(model=Level, over="person", population={}, **more):  # noqa: B006
    with pytest.warns(anysampler.UntrustedFit):
        return anysampler.fit(
            model,
            trials(over),
            population={"over": over, **population},
            sampler=FromPriors(),
            **QUIET,
            **more,
        )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, population = tmp_path_factory.mktemp("run"), {"over": "person", "effects": {"size": "group"}}
    anysampler.fit(Level, trials(), population=population, out=folder, **QUIET)
    return anysampler.load(folder, Level)


@pytest.fixture(scope="module")
def rich():
    population = {"effects": {"size": "group * step"}, "shared": ["lapse"]}
    return unfitted(Rich, population=population, fixed={"w[r]:sd": 0.5})


# Tables


def test_the_population_table_summarises_the_draws(fitted):
    table, draws = fitted.table("population"), fitted.draws
    assert list(table) == ["parameter", "quantity", *STATISTICS, "scale", "status"]
    assert table[["parameter", "quantity", "scale", "status"]].to_numpy().tolist() == [
        ["size", "typical", "natural", "ok"],
        *(["size", quantity, "log", "ok"] for quantity in ("mean", "sd", GROUP)),
    ]
    mean = draws["size:mean"]
    expected = [np.exp(mean), mean, draws["size:sd"], draws["size:group[b|c - a]"]]
    assert np.allclose(table["mean"], np.mean(expected, axis=1))
    assert np.allclose(table["median"], np.median(expected, axis=1))
    assert set(table["ess"]) == set(fitted.summary()["ess"])
    assert np.allclose(pd.read_csv(fitted.folder / "population.csv")["sd"], np.std(expected, 1, ddof=1))


def test_individuals_are_in_their_own_units_beside_their_lone_fits(fitted):
    table = fitted.table("individuals")
    assert list(table) == ["person", "parameter", *STATISTICS, "lone", "scale", "status"]
    assert table["person"].tolist() == PEOPLE
    assert np.allclose(table["mean"], fitted.draws["size"].mean(axis=0))
    precision = 4 + 1 / 2**2
    alone = trials().groupby("person", sort=False)["y"].sum() / precision
    assert np.abs(np.log(table["lone"].to_numpy()) - alone).max() < 0.35 / precision**0.5


def test_vectors_shared_values_and_effects_within_people_have_rows(rich):
    table, slope = rich.table("population").set_index(["parameter", "quantity"]), f"size:{STEP}"
    assert table.index.tolist() == [
        *(("size", it) for it in ("typical", "mean", "sd", GROUP, STEP, f"{GROUP}:{STEP}", f"sd({STEP})")),
        *(("w[l]", it) for it in ("typical", "mean", "sd")),
        *(("w[r]", it) for it in ("typical", "mean")),
        ("lapse", "typical"),
        *(("size", f"correlation[{it}]") for it in ("w[l]", "w[r]", slope)),
        *(("w[l]", f"correlation[{it}]") for it in ("w[r]", slope)),
        ("w[r]", f"correlation[{slope}]"),
    ]
    draws = rich.fit.draws
    assert np.allclose(table["mean"][-7:], [draws["lapse"].mean(), *draws["correlation"].mean(axis=0)])
    assert table["rhat"].between(0.9, 1.1).all()
    assert set(table["status"]) == {"unconverged"}
    people = rich.table("individuals")
    assert people["parameter"].tolist() == ["size", "w[l]", "w[r]", slope] * len(PEOPLE)
    own = people[people["parameter"] == slope]
    assert np.allclose(own["mean"], draws[f"size:own({STEP})"].mean(axis=0))
    assert set(own["scale"]) == {"log"}
    assert people["lone"].isna().all()


@pytest.mark.parametrize(
    ("bounds", "scale"),
    [
        ((None, None), "natural"),
        ((0, 1), "logit"),
        ((-1, 1), "logit from -1 to 1"),
        ((2, None), "log above 2"),
        ((None, 0), "minus log below 0"),
    ],
)
def test_a_scale_names_unusual_bounds(bounds, scale):
    assert scale_of(Link(*bounds, 0, 1)) == scale


@pytest.mark.parametrize(
    ("over", "column", "dimension"),
    [("sd", "sd_label", "sd_label"), ("status", "status_label", "status_label"), ("size", "size", "size_")],
)
def test_over_may_have_a_name_that_is_taken(over, column, dimension):
    result = unfitted(over=over)
    table = result.table("individuals")
    assert list(table) == [column, "parameter", *STATISTICS, "lone", "scale", "status"]
    assert table[column].tolist() == PEOPLE
    assert result.to_datatree()["posterior"]["size"].dims == ("chain", "draw", dimension)


def test_groups_and_variants_stack(capsys):
    result = unfitted(by="site", sweep={"population.effects": [{}, {"size": "group"}]})
    table = result.table("population")
    assert table.groupby(["population.effects", "site"], sort=False).size().tolist() == [3, 3, 4, 4]
    people = result.select(site="south").table("individuals")
    assert people["person"].tolist() == PEOPLE[4:] * 2
    assert {"effects", "population_3", "individuals_1"} <= set(result.plot_names())
    assert "site = south" in result.plot("population_2").get_supxlabel()
    tree = result.select(effects="none").to_datatree(groups=True)
    assert tree["posterior"]["size"].notnull().all(["chain", "draw"]).sum().item() == len(PEOPLE)
    show_results(result)
    assert capsys.readouterr().out.count(GROUP) == 2


def test_fits_with_and_without_a_population_each_show_their_own_table(fitted):
    pooled, both = anysampler.fit(Level, trials(), **QUIET), copy.copy(fitted)
    both.fits = [fitted.fit, replace(pooled.fit, variant=1)]
    shown = {it.table: it.frame["parameter"].tolist() for it in estimates(both, 40)}
    assert shown == {"population": ["size"] * 4, "summary": ["size"]}


def test_every_view_leads_with_the_population(fitted, capsys):
    show_results(fitted)
    page = fitted.report().read_text("utf-8")
    assert 'class="fault"' not in page
    assert "<b>" not in page
    summary = page[page.index('id="summary"') : page.index('id="individuals"')]
    for view in (capsys.readouterr().out, repr(fitted), fitted._repr_html_(), summary):
        assert GROUP in view
        assert "p, 1" not in view
    assert "p, 1" in page


def test_the_models_own_outputs_treat_each_person_as_a_fit():
    result = unfitted(Reported, sweep={"population.effects": [{}, {"size": "group"}]})
    sizes = result.select(effects="none").table("sizes")
    assert sizes["person"].tolist() == PEOPLE
    assert np.allclose(sizes["size"], np.median(result.fits[0].draws["size"], axis=0))
    assert np.allclose(sizes["total"], trials().groupby("person", sort=False)["y"].sum())
    assert result.table("counts")[["group", "n"]].to_numpy().tolist() == [["a", 4], ["b/c", 4]] * 2
    caption = anysampler.report.plots(result)["who"].caption
    assert caption == "('person',) ('group',) 16 It includes 2 unconverged fits."


# ArviZ


def test_the_tree_has_a_dimension_of_people(fitted):
    with xarray.open_datatree(fitted.folder / "posterior.nc") as tree:
        posterior = tree["posterior"]
        assert np.array_equal(posterior["size"].sel(person="a/b")[0], fitted.draws["size"][:, 1])
        assert np.allclose(posterior["size:typical"], np.exp(posterior["size:mean"]))


def test_the_log_likelihood_integrates_each_person_out(fitted):
    tree = fitted.to_datatree(log_likelihood=True, predictive=True, draws=20)
    terms, p = tree["log_likelihood"]["marginal"], tree["posterior"].isel(chain=0)
    assert terms["person"].values.tolist() == PEOPLE
    y, side = trials()["y"].to_numpy().reshape(-1, 4), np.arange(len(PEOPLE)) % 2 - 0.5
    exact = [
        stats.multivariate_normal(cov=np.eye(4) + sd**2).logpdf(y - (mean + effect * side)[:, None])
        for mean, sd, effect in zip(
            *(p[f"size:{it}"].values for it in ("mean", "sd", "group[b|c - a]")), strict=True
        )
    ]
    assert np.abs(terms[0] - exact).max() < 0.1


def test_arviz_takes_the_tree(fitted):
    arviz = pytest.importorskip("arviz_stats")
    tree = fitted.to_datatree(log_likelihood=True)
    assert arviz.summary(tree).loc["size:sd", "mean"] == pytest.approx(
        fitted.draws["size:sd"].mean(), abs=0.06
    )


def test_terms_that_condition_on_people_are_not_offered_for_loo(rich):
    with pytest.raises(InputError, match="integrated out"):
        rich.to_datatree(log_likelihood=True)


# Figures


def test_which_figures_there_are(fitted, rich):
    always = {"effects", "population", "individuals", "corner", "prior_posterior", "predictive"}
    assert set(fitted.plot_names()) == always | {"shrinkage", "history"}
    assert set(rich.plot_names()) == always | {"correlations", "trace"}


def test_effects_and_shrinkage_show_the_tables_numbers(fitted):
    row = fitted.table("population").iloc[-1]
    drawn = [list(it.get_xdata()) for it in fitted.plot("effects").axes[0].lines]
    assert drawn[1:] == [[row["hdi_low"], row["hdi_high"]], [row["median"]]]
    dots = fitted.plot("shrinkage").axes[0].collections[-1].get_offsets()
    assert sorted(dots.tolist()) == sorted(
        fitted.table("individuals")[["lone", "median"]].to_numpy().tolist()
    )


@pytest.mark.parametrize("sd", [0.2, 2.0])
def test_curves_are_the_distribution_in_each_group_and_condition(sd):
    fixed = {"size:mean": 1, "size:sd": sd, "size:group[b|c - a]": 0.4, f"size:{STEP}": -0.6}
    population = {"effects": {"size": "group + step"}, "correlated": False}
    result = unfitted(
        population=population, fixed=fixed, priors={f"size:sd({STEP})": Uniform(0.3, 0.3 + 1e-12)}
    )
    figure, draws = result.plot("population"), result.fit.draws
    axes, cells = figure.axes[0], [(0, -0.5), (0, 0.5), (1, -0.5), (1, 0.5)]
    assert figure.legends[0].get_texts()[2].get_text() == "group, step = b/c, early"
    assert axes.get_xscale() == ("log" if sd > 1 else "linear")
    for (group, late), curve, dots in zip(cells, axes.lines[::2], axes.lines[1::2], strict=True):
        x, y = curve.get_data()
        exact = stats.lognorm(np.hypot(sd, 0.3 / 2), scale=np.exp(1 + 0.4 * (group - 0.5) - 0.6 * late))
        assert np.allclose(y, exact.pdf(x) * (x if sd > 1 else 1))
        own = np.log(draws["size"]) + late * draws[f"size:own({STEP})"]
        assert np.allclose(np.log(dots.get_xdata()), np.median(own, axis=0)[group::2], atol=0.2 * sd)


def test_correlations_sit_in_their_own_cells(rich):
    axes = rich.plot("correlations", parameters=["size", "w[r]"]).axes[0]
    assert [it.get_text() for it in axes.get_xticklabels()] == ["size", "w[r]"]
    medians = np.median(rich.fit.draws["correlation"], axis=0)
    assert np.allclose(axes.collections[0].get_array().compressed(), medians[[1, 2, 5]])
    with pytest.raises(InputError, match="sise"):
        rich.plot("correlations", parameters=["sise", "w"])


@pytest.mark.parametrize(
    ("asked", "shown"),
    [
        ("size", ["size:mean", "size:group[b|c - a]", "size:sd"]),
        (["size:group", "size:typical"], ["size:group[b|c - a]", "size:typical"]),
        (["size[x]]"], ["size[x]]"]),
    ],
)
def test_parameters_takes_a_populations_names(asked, shown):
    config = {
        "data": {"path": trials()},
        "model": {"name": Level},
        "population": {"over": "person", "effects": {"size": "group"}},
        "sampler": {"name": FromPriors()},
        "report": {"parameters": asked},
    }
    with pytest.warns(anysampler.UntrustedFit):
        result = anysampler.run(config, workers=1, progress=False)
    assert [it.get_title("left").removeprefix("ln ") for it in result.plot("trace").axes] == shown
    assert "population" in result.plot_names()
    with pytest.raises(InputError, match="size:mean"):
        anysampler.run(config | {"report": {"parameters": "size:men"}})
