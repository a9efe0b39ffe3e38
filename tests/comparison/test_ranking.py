"""What ranks a sweep's variants, what leaves them unranked, and what they are called."""

from dataclasses import replace

import numpy as np
import pytest
from comparison.linear import Polynomial, exact_elpd, exact_evidence, line
from scipy import stats
from scipy.special import logsumexp
from support import EXAMPLES

import anysampler
from anysampler import InputError, Model, Normal, Update, option
from anysampler.cli.display import show_results
from anysampler.fitting.fit import Fit
from anysampler.results.compare import comparison
from anysampler.results.conclusions import conclusions
from anysampler.storage.migration import _fit_from_1
from anysampler.testing import recover

ABC = {"name": "abc", "simulations": 2000, "draws": 20}


def config(degrees=(1, 5), model=Polynomial, **sections):
    sweep = {"model.degree": list(degrees)}
    return {"data": {"path": line(3)}, "model": {"name": model}, "sweep": sweep, "seed": 1} | sections


def run(settings):
    return anysampler.run(settings, workers=1, progress=False)


def fits(*changes, **shared):
    common = {"scored_rows": "same", "metric": "log_evidence", "draws": {"x": np.zeros((1, 1))}} | shared
    return [
        replace(Fit({"model.name": f"m{at}"}, at, "ok", "", **common), **it) for at, it in enumerate(changes)
    ]


def column(name, rivals):
    return [row[name] for row in comparison(rivals, by=[])]


@pytest.mark.parametrize("sampler", ["smc", "emcee", "gibbs"])
def test_a_line_beats_a_quintic_under_every_sampler(sampler):
    rows = run(config(sampler={"name": sampler})).table("comparison")
    exact = [exact_evidence(line(3), it) for it in (1, 5)]
    assert rows["log_evidence"].tolist() == pytest.approx(exact, abs=0.05)
    assert rows[["metric", "best"]].values.tolist() == [["log_evidence", True], ["log_evidence", False]]


@pytest.mark.parametrize("sampler", ["smc", "emcee", "gibbs"])
def test_so_it_does_by_loo_although_the_quintic_hangs_on_its_end_points(sampler):
    rows = run(config(sampler={"name": sampler}, comparison={"metric": "elpd_loo"})).table("comparison")
    elpd = [exact_elpd(line(3), it) for it in (1, 5)]
    assert rows["elpd_loo"].tolist() == pytest.approx(np.sum(elpd, axis=1), abs=0.4)
    assert rows["elpd_loo_se"].tolist() == pytest.approx(np.std(elpd, axis=1, ddof=1) * 40**0.5, rel=0.05)
    assert rows["simplest"].tolist() == [True, False]


def test_a_model_can_ask_for_loo_whose_ties_name_the_simplest(capsys, tmp_path):
    class Predictive(Polynomial):
        default_metric = "elpd_loo"

    result = run(config((2, 1, 0), Predictive))
    rows = result.table("comparison")
    assert set(rows["metric"]) == {"elpd_loo"}
    assert (rows["best"].tolist(), rows["simplest"].tolist()) == ([True, True, False], [False, True, False])
    difference = exact_elpd(line(3), 2 - rows["score"].argmax()) - exact_elpd(line(3), 0)
    assert rows["score_diff_se"][2] == pytest.approx(difference.std(ddof=1) * 40**0.5, rel=0.02)
    show_results(result)
    for text in (capsys.readouterr().out, result.report(tmp_path).read_text("utf-8")):
        assert "degree = 2 and degree = 1 tie by elpd_loo. The simplest is degree = 1." in text
    chosen = run(config((0, 1), Predictive, comparison={"metric": "log_evidence"}))
    assert set(chosen.table("comparison")["metric"]) == {"log_evidence"}


@pytest.mark.parametrize(("error", "best"), [(0.01, [True, False]), (0.1, [True, True])])
def test_ties_follow_the_measured_error(error, best):
    assert column("best", fits({"log_evidence": 0.0}, {"log_evidence": -0.3}, log_evidence_se=error)) == best


def test_no_other_metric_stands_in_for_a_missing_evidence():
    rivals = fits({"log_evidence": 0.0}, {}, predictive_error=1.0, elpd=np.zeros(3))
    assert column("metric", rivals) == ["log_evidence"] * 2
    assert column("best", rivals) == [None, None]
    assert "m1 has no log_evidence" in column("ranking_note", rivals)[0]


@pytest.mark.parametrize(
    ("ceiling", "size", "best"),
    [(-5.0, 1, [True, False]), (-0.1, 1, [None, None]), (-5.0, 3, [None, None]), (None, 1, [None, None])],
    ids=["far behind", "within a tie", "larger", "no ceiling"],
)
def test_only_a_simpler_rival_whose_ceiling_is_far_behind_is_ruled_out(ceiling, size, best):
    wobble = np.resize([1.0, -1.0], 20)
    stuck = {"status": "unconverged", "free_numbers": size, "elpd_ceiling": ceiling and ceiling + wobble}
    rivals = fits({"elpd": np.zeros(20), "free_numbers": 2}, stuck, metric="elpd_loo")
    assert column("best", rivals) == best
    assert not np.isfinite(np.array(column("score", rivals), float)[1])


class TwoGroups(Model):
    """With one component, the chains stay with whichever group they start in."""

    columns, response, default_metric = {"y": float}, "y", "elpd_loo"
    components: int = option(1, "how many")
    starts: list[float] = option([-10, -10, 10, 10], "of the chains")
    pace: float = option(1.0, "the most that a step moves")

    def priors(self, data):
        return {"mu": Normal(0, 20), **({"other": Normal(10, 1)} if self.components == 2 else {})}

    def log_likelihood(self, p, data):
        one, other = (stats.norm.pdf(data["y"], p.get(it, p["mu"])) for it in ("mu", "other"))
        return np.log((one + other) / 2 + 1e-4)

    def initial(self, data, rng, n):
        return {"mu": np.resize(self.starts if self.components == 1 else -10.0, n).astype(float)}

    def updates(self, data):
        def step(p, free, rng):
            tried = p["mu"] + self.pace * rng.uniform(-1, 1, p["mu"].shape)
            old, new = (self.log_likelihood(p | {"mu": it}, data).sum(axis=1) for it in (p["mu"], tried))
            gain = (new - old)[:, None] - (tried**2 - p["mu"] ** 2) / 800
            return {"mu": np.where(np.log(rng.random(gain.shape)) < gain, tried, p["mu"])}

        return [Update(["mu"], self.priors(data), step)] if self.components == 1 else []


@pytest.mark.filterwarnings("ignore::anysampler.UntrustedFit")
@pytest.mark.parametrize(
    ("options", "decided"),
    [({}, True), ({"starts": [-10, 10, 10, 10]}, False), ({"starts": [-14], "pace": 0.01}, False)],
    ids=["stuck in two modes", "the best found once", "still climbing"],
)
def test_chains_that_disagree_have_a_ceiling_once_they_have_settled(options, decided):
    y = np.random.default_rng(0).normal(np.repeat([-10, 10], [40, 30]))
    model, sampler = {"name": TwoGroups, **options}, {"name": "gibbs", "max_steps": 600}
    settings = {"data": {"path": {"y": y}}, "model": model, "sampler": sampler, "seed": 1}
    result = run(settings | {"sweep": {"model.components": [1, 2]}})
    assert [fit.status for fit in result.fits] == ["unconverged", "ok"]
    assert result.table("comparison")["best"].notna().all() == decided
    if decided:
        mu = np.linspace(-15, 15, 3001)[:, None]
        terms = TwoGroups().log_likelihood({"mu": mu}, {"y": y})
        whole = terms.sum(axis=1, keepdims=True) - mu**2 / 800
        exact = (logsumexp(whole) - logsumexp(whole - terms, axis=0)).sum()
        assert exact < result.fits[0].elpd_ceiling.sum() < exact + 3
        assert conclusions(result) == [
            "components = 2 is best by elpd_loo. "
            "components = 1 has no reliable score, but at best is well behind."
        ]


@pytest.mark.filterwarnings("ignore::anysampler.UntrustedFit")
@pytest.mark.parametrize(("metric", "early"), [("elpd_loo", True), ("log_evidence", False)])
def test_a_loo_sweep_gives_up_early_on_chains_that_are_stuck(metric, early):
    y = np.random.default_rng(0).normal(np.repeat([-10, 10], 10))
    settings = {"data": {"path": {"y": y}}, "model": {"name": TwoGroups}, "comparison": {"metric": metric}}
    sampler = {"name": "gibbs", "max_steps": 4000, "draws": 200}
    fit = run(settings | {"sampler": sampler, "sweep": {"model.components": [1]}, "seed": 1}).fit
    assert (fit.status, "over twice `max_steps`" in fit.message) == ("unconverged", early)
    assert (fit.evaluations < 8 * 2000) == early


def test_the_demo_ranks_alm_against_exam_and_not_the_hybrid_that_contains_both():
    coarse = {f"sampler.grid-search.values.{it}.points": 30 for it in ("c", "lr")}
    rows = anysampler.run(EXAMPLES / "htw_means" / "config.toml", changes=coarse, workers=1).table(
        "comparison"
    )
    assert rows["best"][:4].tolist() == [False, False, True, True]
    assert rows["best"][4:].isna().all()
    assert rows["ranking_note"][4:].str.contains("equally many free parameters").all()


def test_recover_ranks_as_fit_does():
    confusion = recover(config((0, 2), sampler=ABC), simulations=10, workers=1).table("confusion")
    assert confusion.query("chosen == 'undecided'")["share"].tolist() == [1, 1]
    by_loo = config((0, 1), comparison={"metric": "elpd_loo"}, sampler={"name": "grid"})
    assert set(recover(by_loo, simulations=10, workers=1).table("confusion")["metric"]) == {"elpd_loo"}


@pytest.mark.parametrize(
    ("stored", "sizes", "best"),
    [
        ({}, (2, 2), [None, None]),
        ({"tolerance": 1.0}, (2, 6), [None, None]),
        ({"tolerance": 1.0}, (2, 2), [False, True]),
    ],
)
def test_format_1_shows_no_winner_that_the_rules_reject(stored, sizes, best):
    each = [{"draws": {"x": np.zeros((9, n))}, "predictive_error": 2.0 - at} for at, n in enumerate(sizes)]
    old = fits(*each, metric="", free=["x"], priors={"x": "Normal()"}, **stored)
    assert column("best", list(map(_fit_from_1, old))) == best


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"comparison": {"metric": "loo"}}, r"\[comparison\]: unknown metric 'loo'.*elpd_loo"),
        ({"comparison": {"metric": ["elpd_loo"]}}, "unknown metric"),
        ({"comparison": {"metrics": "elpd_loo"}}, "Did you mean 'metric'"),
        (
            {"comparison": {"metric": "elpd_loo"}, "sampler": ABC},
            "needs a likelihood, and abc only simulates",
        ),
        (
            {"model": type("Odd", (Polynomial,), {"default_metric": "aic"})},
            "Odd: unknown default_metric",
        ),
    ],
)
def test_a_metric_that_cannot_rank_is_refused(sections, message):
    with pytest.raises(InputError, match=message):
        run(config(**sections))


def test_a_class_is_known_by_its_name_unless_two_share_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = (EXAMPLES / "line" / "model.py").read_text() + "\nclass Dual(Line): pass\n"
    for name in ("a.py", "b.py"):
        (tmp_path / name).write_text(source)
    sweep = {"model.name": ["a.py:Dual", "a.py:Line", "b.py:Line"]}
    result = anysampler.fit({}, line(0), sweep=sweep, fixed={"slope": 1, "sigma": 1}, workers=1)
    assert result.table("fits")["model.name"].tolist() == ["Dual", "a.py:Line", "b.py:Line"]
    for name in ("Dual", "a.py:Dual", f"{tmp_path}/a.py:Dual"):
        assert result.select(model=name).fit.variant == 0
    assert result.select({"model.name": "b.py:Line"}).fit.variant == 2
    for name in ("Line", "b.py:Dual"):
        with pytest.raises(InputError, match=r"unknown value of model\.name"):
            result.select(model=name)
    # Format 1 stored the long form.
    for labels in (result.fits[0].labels, result.manifest["variants"][0]["labels"]):
        labels["model.name"] = "a.py:Dual"
    assert result.select(model="Dual").fit.variant == result.select(model="a.py:Dual").fit.variant == 0
