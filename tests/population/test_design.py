"""From a table and `[population]` to the hierarchy's parameters, or to a refusal."""

from contextlib import closing, suppress

import numpy as np
import pytest
from population.levels import Level, Sloped, fitted, having, planned, study
from scipy import stats

from anysampler import (
    Beta,
    Column,
    Dirichlet,
    HalfNormal,
    InputError,
    LogNormal,
    Model,
    Normal,
    Permutation,
    Scipy,
    fit,
    load,
)
from anysampler.planning.config import Config
from anysampler.planning.plan import Plan
from anysampler.storage.store import Store
from anysampler.testing import check_prior

TABLE = study()


def changed(column, row, value):
    table = TABLE.astype({column: object})
    table.loc[row, column] = value
    return table


def problem(table=TABLE, *more, **population):
    return planned(table, *more, **population).jobs[0].problem()


def effects(table, formula, **data):
    found = problem(table, Level, data, effects={"a": formula}).everyone.design.effects["a"]
    return {it.name: it.between for it in found}


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ group", "effects, a: write 'y ~ group' as terms alone"),
        ("group + (1 | person)", "People vary already"),
        ("group +", "effects, a: cannot read the formula 'group \\+'"),
        ("log(age", "cannot read the formula"),
        ("log(age +)", "cannot read the formula"),
        ("group age", "cannot read the formula"),
        ("`group", "cannot read the formula"),
        (".", "cannot read the formula"),
        ("0 + group", "drops the intercept"),
        ("group - 1", "drops the intercept"),
        ("age + age^2", r"write a square as I\(age\*\*2\)"),
        ("age**2", "write a square as"),
        ("I(age^2)", r"cannot use I\(age \^ 2\)\. .* \*\* "),
        ("group + group:age", r"group:age needs age too\. Write group \* age"),
        ("*".join("abcdefghijklmnopqrstuvwxyz"), "too long"),
        pytest.param(f"I({'-' * 450}age)", "cannot read the formula", id="deep"),
        ("poly(age, 2)", "cannot use poly.*log, log2"),
        ("C(site, contr.sum)", "differences from a reference level"),
        ("C(site, contr.treatment('Yrok'))", "unknown level of site 'Yrok'. Did you mean 'York'"),
        ("log(group)", "arithmetic on text, such as 'patient'"),
        ("I(group > 1)", "compares text with a number"),
        ("log(age - 100)", r"row \d+, column 'age' .*log\(age - 100\) gives no number"),
        ("I(age + 9**9**9)", "is inf for everyone"),
        ("I(2)", "names no column"),
        ("I(age > 0)", "is True for everyone"),
        ("gruop", "unknown column 'gruop'.*Did you mean 'group'"),
        ("y", "y is the model's response"),
        ("person", "leave person out"),
        ("age + I(2 * age)", r"effects, a: the design cannot identify I\(2 \* age\)"),
        ("C(age)", "each person would have a mean of their own"),
    ],
)
def test_a_bad_formula_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        planned(TABLE, effects={"a": formula})


class Simulator(Model):
    columns, response, priors, simulate, mean = Level.columns, "y", Level.priors, Level.simulate, Level.mean


class ByItem(Level):
    columns = {"y": float, "cond": str}

    def prepare(self, table):
        items, codes = np.unique(table["cond"], return_inverse=True)
        return {**table, "items": items.tolist(), "codes": codes}

    def priors(self, data):
        return {"a": Normal(0, 5, labels=data["items"])}

    def mean(self, p, data):
        return p["a"][:, data["codes"]]


class Aged(Level):
    columns = {"y": float, "age": Column(optional=True, blanks=True)}


AGE, GROUP = {"effects": {"a": "age"}}, {"effects": {"a": "group"}}


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (TABLE[:4], {}, "there is only one person, P1"),
        (changed("person", 5, ""), {}, r"column 'person' \(blank\)"),
        (changed("age", 5, None), AGE, r"row \d, column 'age' \(blank\)"),
        (changed("age", 5, None), AGE | {"model": Aged}, r"column 'age' \(blank\): \[population\] needs"),
        (TABLE.drop(columns="age"), AGE | {"model": Aged}, "unknown column 'age'"),
        (changed("group", 5, "NA"), GROUP, "column 'group' .*needs a value"),
        (changed("age", 5, "4o"), AGE, r"column 'age' \('4o'\): this is not a number"),
        (changed("group", 5, "contrl"), GROUP, r"\('contrl'\): an earlier row gives this person another"),
        (TABLE.assign(age=30), AGE, "effects, a: age is 30 for everyone"),
        (TABLE.assign(site=TABLE["group"]), {"effects": {"a": "group + site"}}, "cannot identify site"),
        (
            TABLE.query("site != 'York' or group != 'control'"),
            {"effects": {"a": "group * site"}},
            "combination of levels never occurs",
        ),
        (TABLE, {"effects": {"aa": "group"}}, r"\[population\]: unknown parameter 'aa'. Did you mean 'a'"),
        (TABLE, {"shared": ["b"]}, r"\[population\]: unknown parameter 'b'"),
        (TABLE, {"shared": "a"}, "people cannot differ"),
        (TABLE, {"effects": "group"}, r"\[population\]: effects = 'group'"),
        (TABLE, {"efects": {}}, "Did you mean 'effects'"),
        (TABLE, {"over": "persn"}, "unknown column 'persn'.*Did you mean 'person'"),
        (TABLE, {"data": {"by": "person"}}, "Remove it from `by`"),
        (TABLE, GROUP | {"model": Sloped, "shared": "a"}, "a has one value for everyone"),
        (TABLE, GROUP | {"model": Sloped, "sections": {"fixed": {"a": 1}}}, "a has one value for everyone"),
        (TABLE, {"sections": {"fixed": {"a:sd": 0}}}, "under `shared`"),
        (TABLE, {"sections": {"fixed": {"a:sdd": 1}}}, r"\[fixed\]: .*Did you mean 'a:sd'"),
        (TABLE, {"model": having(a=Normal(), o=Permutation(shape=3))}, "'o': Permutation .* no link"),
        (TABLE, {"model": having(a=Normal(), n=Scipy(stats.poisson(3)))}, "'n': .* is discrete.* no link"),
        (TABLE, {"model": having(a=Normal(), w=Dirichlet([1, 1, 1]))}, "'w': Dirichlet ties .* no link"),
        (TABLE, {"model": having(s=HalfNormal(), a=lambda p: Normal(0, p["s"]))}, "'a': .*depends on s"),
        (TABLE, {"model": having(a=Normal(), correlation=Normal())}, "rename the model's parameter"),
        (TABLE, {"sections": {"priors": {"a:sd": Normal()}}}, r"\[priors\] a:sd: an sd cannot be negative"),
        (TABLE, {"model": Sloped, "sections": {"priors": {"correlation": Normal()}}}, '"lkj"'),
        (TABLE.assign(sd=TABLE["age"]), {"effects": {"a": "sd"}}, r"write I\(sd\)"),
        (TABLE, {"model": Simulator}, "neural cannot fit .* no `summaries` method"),
        (TABLE, {"sections": {"sampler": {"name": "abc"}}}, "a population is fitted by a likelihood"),
        (TABLE, {"model": having(a=Normal(shape=13))}, "13 values for each person is past the limit of 12"),
        (study(3, 150), {"effects": {"a": "x"}}, r"x would split one person's rows into 1\d\d cells"),
        (study(120), {"effects": {"a": "C(age)"}}, "levels, past the limit of 50"),
        (TABLE.drop(index=[4, 6]), {"model": ByItem}, "person P2: these rows give a the entries hard, but"),
    ],
)
def test_a_bad_study_is_refused(table, settings, message):
    with pytest.raises(InputError, match=message):
        planned(table, **settings)


def test_the_sampler_needs_the_section():
    with pytest.raises(InputError, match=r"the config has no \[population\]"):
        fit(Level, TABLE, sampler="population")


@pytest.mark.parametrize(
    "code", ["open({}, 'w')", "np.save({}, age)", "I(age + len(open({}, 'w').name))", "C(age, open({}, 'w'))"]
)
def test_a_formula_runs_no_code(code, tmp_path):
    with pytest.raises(InputError, match="cannot use"):
        planned(TABLE, effects={"a": code.format(repr(str(tmp_path / "made")))})
    assert not list(tmp_path.iterdir())


def test_nor_does_one_in_a_run_folder(tmp_path):
    fitted(Level, TABLE[:16], GROUP, out=tmp_path / "run", fixed={"a:sd": 1})
    with closing(Store(tmp_path / "run", writing=True)) as store:
        manifest = store.read("run")["manifest"]
        manifest["variants"][0]["population"]["effects"]["a"] = f"np.save({str(tmp_path / 'made')!r}, group)"
        store.write([("run", "manifest", manifest)])
    loaded = load(tmp_path / "run", Level)
    with pytest.raises(InputError, match=r"cannot use np\.save"):
        loaded.predict()
    with suppress(InputError):
        loaded.plot_names()
    assert [it.name for it in tmp_path.iterdir()] == ["run"]


FIRST = TABLE.groupby("person", sort=False).first()
PATIENT, AGES = (FIRST["group"] == "patient").to_numpy() - 0.5, FIRST["age"].to_numpy()


def centred(x):
    return x - x.mean()


def sites(*names):
    return [(FIRST["site"] == it).to_numpy() - 1 / 3 for it in names]


@pytest.mark.parametrize(
    ("formula", "names", "columns"),
    [
        ("1", [], []),
        ("site", ["site[leeds - Bath]", "site[York - Bath]"], sites("leeds", "York")),
        (
            "C(site, contr.treatment('york'))",
            ["site[Bath - York]", "site[leeds - York]"],
            sites("Bath", "leeds"),
        ),
        ("C(group, Treatment(reference='patient'))", ["group[control - patient]"], [-PATIENT]),
        ("log(age)", ["log(age)"], [centred(np.log(AGES))]),
        ("scale(age)", ["scale(age)"], [centred(AGES) / AGES.std(ddof=1)]),
        ("I(center(age)**2 / 10)", ["I(center(age) ** 2 / 10)"], [centred(centred(AGES) ** 2 / 10)]),
        ("I(age > 40)", ["I(age > 40)[True - False]"], [(AGES > 40) - 0.5]),
        (
            "group * age",
            ["group[patient - control]", "age", "group[patient - control]:age"],
            [PATIENT, centred(AGES), PATIENT * centred(AGES)],
        ),
    ],
)
def test_effects_are_named_and_coded(formula, names, columns):
    found = effects(TABLE, formula)
    assert list(found) == names
    assert np.allclose(list(found.values()), columns)


def test_levels_may_be_numbers_or_partly_so():
    doses = TABLE.assign(dose=TABLE["site"].map({"York": 2, "leeds": 10, "Bath": 5}))
    assert list(effects(doses, "C(dose)")) == ["dose[5 - 2]", "dose[10 - 2]"]
    assert list(effects(doses.replace({"dose": {10: "none"}}), "C(dose)")) == [
        "dose[5 - 2]",
        "dose[none - 2]",
    ]


def test_true_and_false_are_levels_in_a_file_and_in_a_frame(tmp_path):
    table = TABLE.assign(ill=TABLE["group"] == "patient")[4:-8]
    table.to_csv(tmp_path / "t.csv", index=False)
    for source in (table, tmp_path / "t.csv"):
        assert set(effects(source, "ill")["ill[True - False]"]) == {-0.5, 0.5}


def test_a_file_as_it_was_typed_gives_the_clean_design(tmp_path):
    table = changed("group", 5, " CONTROL").assign(person=TABLE["person"].str[1:].astype(int))
    table = table.sort_values(["session", "cond"], kind="stable").rename(columns={"person": "ID"})
    table = table.rename(columns={"age": "Age (years)", "site": "test site"})
    table.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    data, clean = {"columns": {"person": "ID"}}, effects(TABLE, "group + log(age) + site")
    typed = effects(tmp_path / "t.csv", "group + log(`Age (years)`) + `test site`", **data)
    assert np.allclose(list(typed.values()), list(clean.values()))
    everyone = problem(tmp_path / "t.csv", Level, data).everyone
    assert everyone.design.people[9] == "10"
    assert sorted(everyone.people[9].cells[0].calls.data["y"]) == sorted(TABLE["y"][36:40])


def test_a_covariate_may_be_mapped_kept_or_the_models_own():
    table = TABLE.rename(columns={"age": "age.years"})
    assert np.allclose(effects(table, "age", columns={"age": "age.years"})["age"], centred(AGES))
    assert np.allclose(effects(table, "sqrt(age.years)")["sqrt(age.years)"], centred(AGES**0.5))
    assert np.allclose(effects(TABLE, "age", keep=["age"])["age"], centred(AGES))
    assert problem(TABLE, Aged, **AGE).everyone.people[2].cells[0].calls.data["age"][0] == AGES[2]


def test_effects_match_least_squares():
    """With balanced cells and known sds, the posterior is the regression of each person's means."""
    table = study(36, 20)
    fixed = {"a:sd": 1, "a:sd(cond[hard - easy])": 0.3}
    population = {"effects": {"a": "group * cond + site + age"}, "correlated": False}
    draws = fitted(having(a=Normal(0, 100)), table, population, fixed=fixed).draws
    first = table.groupby("person").first()
    y = table.pivot_table("y", "person", "cond")
    patient, one = (first["group"] == "patient") - 0.5, np.ones(36)
    between = [
        one,
        patient,
        *((first["site"] == it) - 1 / 3 for it in ("leeds", "York")),
        centred(first["age"]),
    ]
    names = ["mean", "group[patient - control]", "site[leeds - Bath]", "site[York - Bath]", "age"]
    slopes = ["cond[hard - easy]", "group[patient - control]:cond[hard - easy]"]
    for quantities, columns, values, variance in (
        (names, between, y.mean(axis=1), 1 + 1 / 20),
        (slopes, [one, patient], y["hard"] - y["easy"], 0.3**2 + 2 / 10),
    ):
        x = np.column_stack(columns)
        sds = np.sqrt(variance * np.linalg.inv(x.T @ x).diagonal())
        for name, estimate, sd in zip(quantities, np.linalg.lstsq(x, values)[0], sds, strict=True):
            assert abs(draws[f"a:{name}"].mean() - estimate) < 0.2 * sd, name
            assert draws[f"a:{name}"].std() == pytest.approx(sd, rel=0.15), name


def test_priors_and_fixed_values_reach_their_parameters():
    priors = {"a": Normal(3, 7), "b:sd": HalfNormal(0.1), "correlation": {"name": "lkj", "eta": 9}}
    space = problem(TABLE, Sloped, {}, {"priors": priors, "fixed": {"b:mean": 0.5}}, **AGE).space
    p = space.sample(np.random.default_rng(0), 20_000)
    sds = {"a:mean": 7, "a:age": 7 / AGES.std(), "a:sd": 7 * 0.603, "b:sd": 0.0603, "correlation": 19**-0.5}
    assert {name: p[name].std() for name in sds} == pytest.approx(sds, rel=0.03)
    assert (p["a:mean"].mean(), p["b"].mean()) == pytest.approx((3, 0.5), rel=0.05)
    assert "correlation" not in problem(TABLE, Sloped, correlated=False).space.parameters


@pytest.mark.parametrize("prior", [Normal(3, 7), LogNormal(1, 0.4), Beta(2, 5)], ids=repr)
def test_the_prior_of_a_mean_draws_from_its_density(prior):
    mean = problem(TABLE, having(a=prior)).space.parameters["a:mean"].example
    assert {it.result for it in check_prior(mean)} == {"passed"}


def test_a_prior_that_depends_only_on_fixed_values_has_a_link():
    model = having(s=HalfNormal(), a=lambda p: Normal(0, p["s"]), t=lambda p: Normal(p["a"]))
    space = problem(TABLE, model, {}, {"fixed": {"s": 3, "t": 0}}).space
    assert space.sample(np.random.default_rng(0), 20_000)["a:mean"].std() == pytest.approx(3, rel=0.03)


def test_vectors_reach_a_model_that_takes_one_draw_at_a_time():
    class Single(Level):
        batched = False

        def priors(self, data):
            return {"w": Normal(labels=["u", "v"]), "k": Normal(shape=2), "s": Normal()}

        def mean(self, p, data):
            return p["w"] @ p["k"] + p["s"] + np.zeros(len(data["y"]))

    found = problem(TABLE, Single, {}, {"fixed": {"k": [1, 10]}}, shared=["s"], effects={"w": "group"})
    p = found.space.sample(np.random.default_rng(0), 3)
    means = (p["w[u]"] + 10 * p["w[v]"] + p["s"]).repeat(4, axis=1)
    assert "w[v]:group[patient - control]" in p
    assert found.log_likelihood(p) == pytest.approx(stats.norm.logpdf(TABLE["y"], means).sum(axis=1))


def test_an_effect_applies_to_the_rivals_that_have_its_parameter():
    sections = {"sweep": {"model.name": [Level, Sloped]}, "priors": {"b:age": Normal(0, 1)}}
    jobs = planned(TABLE, sections=sections, effects={"b": "age"}).jobs
    assert [list(it.problem().hyper.parameters) for it in jobs] == [
        ["a:mean", "a:sd"],
        ["a:mean", "b:mean", "b:age", "a:sd", "b:sd", "correlation"],
    ]
    assert [it.variant.model.effects for it in jobs] == [{}, {"b": "age"}]


def test_a_sweep_splits_every_variants_people_into_the_same_cells():
    """Otherwise a learner would start afresh only in the variant with the effect, and could win by that."""
    table = {"person": np.arange(4).repeat(6), "half": ["first", "second"] * 12, "y": np.arange(24.0) % 5}
    settings = {"data": {"path": table}, "model": {"name": Level}, "population": {"over": "person"}}
    effects = [{}, {next(iter(Level().priors({}))): "half"}]
    jobs = Plan.of(Config(settings | {"sweep": {"population.effects": effects}})).jobs
    assert [len(it.problem().everyone.people[0].cells) for it in jobs] == [2, 2]
    assert len(Plan.of(Config(settings)).jobs[0].problem().everyone.people[0].cells) == 1
