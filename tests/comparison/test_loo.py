"""LOO against closed forms, ArviZ and real refits."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from comparison.linear import Polynomial, exact_elpd, line
from scipy import stats
from support import EXAMPLES, example, problem_of

import anysampler
from anysampler.fitting.psis import smoothed
from anysampler.samplers.smc import Smc
from anysampler_function_learning.response_rules import EXAM

BY_LOO = {"comparison": {"metric": "elpd_loo"}}


def swept(table, model=Polynomial, sweep=(("model.degree", [1, 2]),), **sections):
    settings = {"data": {"path": table}, "model": {"name": model}, "sweep": dict(sweep), "seed": 1}
    return anysampler.run(settings | BY_LOO | sections, workers=1, progress=False)


def with_outlier():
    table = line(0, rows=15)
    table["x"][-1], table["y"][-1] = 6, -4
    return table


def psis(terms, piece=300):
    with np.errstate(all="ignore"):
        return smoothed((terms[at : at + piece] for at in range(0, len(terms), piece)), len(terms))


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_it_agrees_with_arviz():
    from arviz_base import from_dict
    from arviz_stats import loo

    mu = np.random.default_rng(0).normal(0, 0.5, (2025, 1))
    terms = stats.norm.logpdf(np.linspace(-1, 6, 12), mu, np.exp(mu / 4)) - 1e4
    tree = from_dict({"posterior": {"mu": mu.T}, "log_likelihood": {"y": terms[None]}})
    theirs, ours = loo(tree, pointwise=True, reff=1.0), psis(terms)
    assert ours.pareto_k.min() < 0.3 < 0.7 < ours.pareto_k.max()
    assert ours.pareto_k == pytest.approx(theirs.pareto_k.values, abs=1e-3)
    assert ours.elpd == pytest.approx(theirs.elpd_i.values, abs=1e-3)


def test_a_unit_that_is_all_but_certain_has_no_tail():
    odds = np.random.default_rng(0).normal([25, 0], 3, (2000, 2))
    found = psis(np.column_stack([-np.logaddexp(0, -odds), np.zeros(2000)]))
    assert found.high.tolist() == [1]
    assert found.elpd[[0, 2]] == pytest.approx(0, abs=1e-6)


def test_memory_is_a_small_part_of_draws_by_units():
    rng, y = np.random.default_rng(0), np.linspace(-2, 2, 10_000)
    tracemalloc.start()
    smoothed((-0.5 * np.square(y - rng.normal(0, 0.01, (20, 1))) for _ in range(100)), 2000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * len(y) * 8 / 4


@pytest.mark.parametrize("sampler", ["smc", "grid"])
def test_a_high_k_is_refitted(sampler):
    table = with_outlier()
    result = swept(table, sweep={"model.degree": [0, 1]}, sampler={"name": sampler})
    rows = result.table("comparison")
    assert rows["pareto_k"][1] > 1
    assert rows["loo_refits"][1] >= 1
    assert rows["best"].notna().all()
    assert result.fits[1].elpd[-1] == pytest.approx(exact_elpd(table, 1)[-1], abs=0.05)
    assert rows["score"].tolist() == pytest.approx([exact_elpd(table, it).sum() for it in (0, 1)], abs=0.4)


def test_a_model_that_can_drop_a_unit_is_refitted_without_it():
    dropped = []

    class Dropping(Polynomial):
        def without(self, unit, data):
            dropped.append(unit)
            return {name: np.delete(data[name], unit) for name in ("x", "y")}

    table = line(0, rows=8)
    table["x"][-1], table["y"][-1] = 12, 13
    fit = swept(table, Dropping, {"model.degree": [1]}).fits[0]
    assert 7 in dropped and fit.loo_refits >= 1
    assert fit.elpd[-1] == pytest.approx(exact_elpd(table, 1)[-1], abs=0.15)


def test_a_high_k_that_the_budget_cannot_refit_leaves_it_undecided():
    sweep = {"model.degree": [1, 0]}
    cap = swept(with_outlier(), sweep=sweep, comparison={}).fits[0].evaluations + 100
    result = swept(with_outlier(), sweep=sweep, sampler={"max_evaluations": cap})
    rows = result.table("comparison")
    assert rows["best"].isna().all()
    assert (result.fits[0].elpd_ceiling > exact_elpd(with_outlier(), 1) - 0.15).all()
    assert rows["ranking_note"].str.contains("Pareto k is high.*max_evaluations").all()
    assert result.fits[0].evaluations <= cap


class OwnTerms(Smc):
    """Its units are pairs of rows."""

    def review(self, problem, state, draws, rng):
        terms = problem.terms(draws.values)
        pairs = terms[:, : terms.shape[1] // 2 * 2].reshape(len(terms), -1, 2).sum(axis=2)
        return replace(draws, terms=pairs, log_evidence=-1.0, log_evidence_se=0.5)


def test_a_samplers_own_terms_and_evidence_are_used_and_never_refitted():
    table = {name: x[1:] for name, x in with_outlier().items()}
    fit = swept(table, sampler={"name": OwnTerms}).fits[0]
    assert (len(fit.elpd), fit.loo_refits, fit.log_evidence, fit.log_evidence_se) == (7, 0, -1, 0.5)
    assert "cannot be refitted" in fit.loo_doubt


def test_rivals_must_have_the_same_units():
    rows = swept(line(0), sweep={"sampler.name": ["smc", OwnTerms]}).table("comparison")
    assert rows["best"].isna().all()
    assert "different units (20 and 40" in rows["ranking_note"][0]


def test_rows_that_are_blank_or_not_scored_are_no_units():
    class Late(Polynomial):
        def scored(self, data):
            return data["x"] > 0

        def log_likelihood(self, p, data):
            return np.nan_to_num(super().log_likelihood(p, data)) * self.scored(data)

    table = line(0, rows=10)
    table["y"][-1] = np.nan
    p = {"beta": np.array([[1.0, 0.5]])}
    expected = stats.norm.logpdf(table["y"], 0.5 + table["x"], 0.5)[5:9]
    assert problem_of(Late(), table).terms(p)[0] == pytest.approx(expected)


def test_the_beta_binomials_units_are_its_groups_and_agree_with_real_refits():
    table = pd.read_csv(EXAMPLES / "rats" / "rats.csv").iloc[::6]
    fit = swept(table, "beta-binomial", {"sampler.name": ["grid"]}).fit
    for at in (0, 5, 11):
        p = anysampler.fit("beta-binomial", table.drop(table.index[at]), seed=1, draws=20_000).draws
        a, b = (it * (p["kappa"] - 2) + 1 for it in (p["q"], 1 - p["q"]))
        chances = stats.betabinom.pmf(*table.iloc[at][["successes", "trials"]], a, b)
        assert fit.elpd[at] == pytest.approx(np.log(chances.mean()), abs=0.08)


@pytest.mark.parametrize("fit_to", ["test", "both"])
def test_a_learners_units_are_its_scored_rows(fit_to):
    table = {name: np.array(x) for name, x in EXAM().example().items()}
    problem = problem_of(EXAM(fit_to=fit_to), table)
    p = {"c": np.array([[0.01]]), "lr": np.array([[0.5]]), "sigma": np.array([[9.0]])}
    each = stats.norm.logpdf(table["y"], problem.model.expected(p, problem.data)[0], 9)
    assert problem.terms(p)[0] == pytest.approx(each[9:] if fit_to == "test" else each)
    assert problem.terms(p).sum() == pytest.approx(problem.log_likelihood(p).item())


def test_terms_inherited_from_another_likelihood_are_not_used():
    class Tempered(EXAM):
        def log_likelihood(self, p, data):
            return super().log_likelihood(p, data) / 2

    table = dict(example("exam_subclass").table)
    fit = swept(table, Tempered, {"model.fit_to": ["test"]}, fixed={"c": 0.01, "lr": 0.5}).fit
    assert fit.elpd is None
    assert "do not add up" in fit.loo_doubt
