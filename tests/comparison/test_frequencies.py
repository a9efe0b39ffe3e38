"""Model frequencies across groups, against brute force, and the figure of their margins."""

import numpy as np
import pandas as pd
import pytest
from comparison.linear import Polynomial, exact_evidence, line

import anysampler
from anysampler.results.conclusions import conclusions
from anysampler.results.frequencies import frequencies


def brute_force(log_evidence):
    """Frequencies from their flat prior, weighted by the likelihood of every group."""
    count = log_evidence.shape[1]
    r = np.random.default_rng(0).dirichlet(np.ones(count), 400_000)
    weights = (r @ np.exp(log_evidence).T).prod(axis=1)
    all_equal = 1 / (1 + weights.mean() / np.exp(log_evidence).mean(axis=1).prod())
    exceedance = np.bincount(r.argmax(axis=1), weights) / weights.sum()
    return {
        "frequency": weights @ r / weights.sum(),
        "exceedance": exceedance,
        "protected_exceedance": exceedance * (1 - all_equal) + all_equal / count,
    }


@pytest.mark.parametrize("wins", [(7, 3), (6, 4, 1), (3, 3, 0, 2)])
def test_clear_margins_give_the_exact_posterior(wins):
    log_evidence = 12.0 * np.eye(len(wins)).repeat(wins, axis=0)
    found = frequencies(log_evidence - 1e4)
    for name, exact in brute_force(log_evidence).items():
        assert found[name] == pytest.approx(exact, abs=0.006), name


@pytest.mark.parametrize(("groups", "rivals"), [(20, 2), (30, 5), (5000, 3)])
def test_exceedance_is_the_dirichlets(groups, rivals):
    rng = np.random.default_rng(1)
    found = frequencies(rng.normal(0, 3, (groups, rivals)))
    r = rng.dirichlet(found["frequency"] * (groups + rivals), 200_000)
    assert found["exceedance"] == pytest.approx(
        np.bincount(r.argmax(axis=1), minlength=rivals) / len(r), abs=0.004
    )


@pytest.fixture(scope="module")
def study():
    slopes = [0, 0, 0.2, 0.24, 1, 1]
    tables = [
        it | {"y": it["y"] + (b - 1) * it["x"]} for b, it in zip(slopes, map(line, range(6)), strict=True)
    ]
    table = pd.concat(pd.DataFrame(it).assign(id=f"p{at}") for at, it in enumerate(tables))
    result = anysampler.fit(
        Polynomial, table, by="id", sweep={"model.degree": [0, 1]}, sampler="grid", seed=1, workers=1
    )
    return result, np.array([[exact_evidence(it, degree) for degree in (0, 1)] for it in tables])


def test_the_table_has_a_row_for_each_variant(study):
    result, exact = study
    rows = result.table("model_selection")
    assert rows[["model.degree", "groups", "status"]].values.tolist() == [[0, 6, "ok"], [1, 6, "ok"]]
    assert rows["log_evidence"].tolist() == pytest.approx(exact.sum(axis=0), abs=0.05)
    assert rows["exceedance"].tolist() == pytest.approx(frequencies(exact)["exceedance"], abs=0.01)
    assert "model_selection" not in result.select(id="p0").table_names()


def test_the_conclusions_say_which_wins_are_slight(study):
    result, exact = study
    margins = exact[:, 1] - exact[:, 0]
    said = conclusions(result)
    for degree, wins in enumerate([-margins, margins]):
        slight = ((wins > 0) & (wins < 1)).sum()
        sentence = f"In {slight} of 6 groups: degree = {degree} is best by log_evidence, but by under 1 nat."
        assert (sentence in said) == (slight > 0)
    assert (np.abs(margins) < 1).any()


def test_the_figure_shows_each_margin_and_counts_the_weak(study):
    result, exact = study
    margins, (axes,) = exact[:, 1] - exact[:, 0], result.plot("margins").axes
    heights = sum(it.get_data().values[::2] for it in axes.patches if hasattr(it, "get_data"))
    assert heights == pytest.approx(np.sort(margins), abs=0.02)
    assert [it.get_text() for it in axes.get_xticklabels()] == [f"p{at}" for at in margins.argsort()]
    assert f"too close to call ({(np.abs(margins) < 1).sum()})" in axes.get_legend_handles_labels()[1]
