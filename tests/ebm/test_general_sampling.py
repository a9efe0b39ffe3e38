"""The sweep for subtypes, levels, covariates and visits, against enumeration and against the prior."""

import itertools

import numpy as np
import pytest
from ebm.general import Q, all_orders, densities, paths, positions_in, simulated, stated
from ebm.plain import PLAIN, columns, fit, stage_chances
from ebm.test_sampling import largest_drift
from scipy.special import expit, gammaln, softmax
from scipy.stats import binomtest, kstest
from support import problem_of, solve

from anysampler_ebm import EventBased

MIXTURE, ZSCORE, ORDINAL = ("mixture", 1.5, 1, 0, 1), ("zscore", [1, 2], 3), ("ordinal", Q)
MIXED = {"z": ZSCORE, "m": MIXTURE, "o": ORDINAL}


def likelihoods(table, markers, order, rate, outliers):
    each = densities(table, markers, order, outliers)
    firsts = {it: stage_chances(it, {"order": order}, "uniform") for it in (0, 1)}
    visits = table.visit.nunique()
    if visits == 1:
        return (each * [firsts[it] for it in table.diseased]).sum(axis=1)
    people = zip(each.reshape(-1, visits, each.shape[1]), table.diseased[::visits], strict=True)
    return np.array([paths(own, range(visits), firsts[ill], rate * ill)[1].sum() for own, ill in people])


@pytest.mark.parametrize(
    ("markers", "shares", "people", "visits"),
    [
        (dict.fromkeys("abcd", MIXTURE), [0.7, 0.3], 24, 1),
        ({"a": ZSCORE, "b": ZSCORE, "c": ("zscore", [1], 2)}, [1], 12, 1),
        (MIXED, [0.6, 0.4], 24, 1),
        (MIXED, [0.6, 0.4], 8, 3),
    ],
    ids=["subtypes", "levels", "mixed kinds", "visits"],
)
def test_the_orders_match_their_enumeration(markers, shares, people, visits):
    orders, (options, fixed) = all_orders(markers), stated(markers)
    table = simulated(markers, [orders[3], orders[-2]][: len(shares)], shares, people, visits=visits)
    table.loc[len(table) - 1, next(iter(markers))] = 6.0
    each = np.array([likelihoods(table, markers, it, 0.8, 0.03) for it in orders])
    sets = np.array([*itertools.product(range(len(orders)), repeat=len(shares))])
    posterior = softmax(np.log(np.tensordot(each[sets], shares, (1, 0))).sum(axis=1))
    positions, places = np.array([positions_in(it, markers) for it in orders]), np.arange(len(orders[0])) + 1
    exact = np.tensordot(posterior, positions[sets][..., None] == places, 1)
    assert ((exact > 0.1) & (exact < 0.9)).mean() > 0.2, "the orders must be uncertain to test anything"
    fixed |= ({"subtype_shares": shares} if len(shares) > 1 else {}) | ({"rate": 0.8} if visits > 1 else {})
    result = fit(
        table, options | PLAIN | {"outliers": 0.03, "subtypes": len(shares)}, fixed=fixed, draws=6000
    )
    found = (result.draws["order"][..., None] == places).mean(axis=0).reshape(exact.shape)
    assert result.status == "ok"
    np.testing.assert_allclose(found, exact, atol=4 * 0.5 / np.sqrt(6000))


def test_subtypes_that_meet_half_way_are_joined_up_both_ways():
    """Nobody shows which beginning goes with which end, and every path of single moves is very unlikely."""
    markers = dict.fromkeys("abcdef", ("mixture", 8, 1, 0, 1))
    options, fixed = stated(markers)
    table = simulated(markers, ["abcdef", "cbafed"], [0.5, 0.5], 200)
    result = fit(table, options | PLAIN | {"subtypes": 2}, fixed=fixed | {"subtype_shares": [0.5, 0.5]})
    first = result.draws["order"][:, 0]
    together = ((first[:, 0] == 1) == (first[:, 3] == 4)).reshape(4, -1)
    np.testing.assert_allclose(together.mean(axis=1), 0.5, atol=0.2)


def test_the_two_ways_of_joining_have_the_odds_that_learnt_shares_and_weights_give():
    """Stages are plain to see, so shares and weights integrate out in closed form."""
    markers = dict.fromkeys("abcdef", ("mixture", 12, 1, 0, 1))
    beginnings, ends = {"a": 14, "ab": 10, "c": 4, "cb": 4}, {"abcd": 9, "abcde": 9, "abcf": 5, "abcfe": 5}
    states = [state for state, count in (beginnings | ends).items() for _ in range(count)]
    table = {name: [12.0 * (name in it) for it in states] for name in markers} | {"diseased": [1] * 60}
    options, fixed = stated(markers)
    options |= {"subtypes": 2, "stage_prior": "dirichlet", "outliers": 0}
    result = fit(table, options, fixed=fixed, draws=3000)
    assert result.status == "ok"
    first = result.draws["order"][:, 0]

    def log_chance(sizes):
        return sum(gammaln(n + 1) - gammaln(n + 6) for n in sizes)

    exact = expit(log_chance([24 + 18, 8 + 10]) - log_chance([24 + 10, 8 + 18]))
    assert ((first[:, 0] == 1) == (first[:, 5] == 6)).mean() == pytest.approx(exact, abs=0.035)


def drift(markers, options, fixed, visits, steps, sampled_with={}):  # noqa: B006
    table = simulated(markers, all_orders(markers)[:1], [1], 6, visits=visits)
    table["diseased"] = np.repeat([0, 0, 1, 1, np.nan, np.nan], visits)
    table = table.assign(age=np.cos(table.index), sex=table.participant % 2, visit=table.visit**2)
    table.loc[[2], list(markers)[-1]] = np.nan
    model = EventBased(**stated(markers)[0] | {"n0": 2, "v0": 6, "m0": 0.3} | options)
    problem, sampled = (
        problem_of(it, columns(table), fixed=fixed) for it in (model, model.replace(**sampled_with))
    )
    return largest_drift(problem, sampled, steps)


@pytest.mark.parametrize(
    ("markers", "options", "fixed", "visits"),
    [
        (dict.fromkeys("abc", MIXTURE), {"subtypes": 3, "concentration": 2}, {}, 1),
        (
            dict.fromkeys("abc", MIXTURE),
            {"covariates": ["age", "sex"], "outliers": 0.1},
            {"effect_sex": 1},
            1,
        ),
        (MIXED, {"subtypes": 2, "outliers": 0.15, "covariates": ["age", "sex"], "falling": ["z"]}, {}, 1),
        (MIXED, {"subtypes": 2, "outliers": 0.1}, {"preclinical_share": 0.5}, 3),
        (MIXED, {"stage_prior": "dirichlet", "outliers": 0}, {"q_o": Q}, 2),
        ({"m": MIXTURE, "n": MIXTURE, "o": ORDINAL}, {"subtypes": 2, "stage_prior": "dirichlet"}, {}, 1),
        (
            {"m": MIXTURE, "n": MIXTURE, "o": ORDINAL, "p": ORDINAL},
            {"subtypes": 2},
            {"preclinical_share": 0.5},
            2,
        ),
        (dict.fromkeys("abcd", MIXTURE), {"subtypes": 2}, {"stage_weights": [0.1, 0.5, 0.1, 0.3]}, 1),
    ],
    ids=[
        "subtypes",
        "covariates",
        "mixed kinds",
        "visits",
        "the healthy held",
        "jumps",
        "crossings",
        "fixed weights",
    ],
)
def test_the_update_passes_gewekes_test(markers, options, fixed, visits):
    assert drift(markers, options, fixed, visits, 2500) < 4.5


def test_gewekes_test_notices_a_wrong_prior_of_the_rate():
    assert drift(MIXED, {"visit_gap": 1}, {}, 2, 1000, {"visit_gap": 2}) > 4.5


def test_the_shares_intervals_are_calibrated():
    """The truth comes from the prior, so its rank among the relabelled draws is uniform."""
    markers = dict.fromkeys("abcd", ("mixture", 3, 1, 0, 1))
    (options, fixed), orders, rng = stated(markers), all_orders(markers), np.random.default_rng(0)
    ranks = []
    for seed in range(80):
        true, shares = [orders[it] for it in rng.integers(24, size=2)], rng.dirichlet([1, 1])
        table = simulated(markers, true, shares, 60, seed)
        problem = problem_of(EventBased(**options | PLAIN, subtypes=2), columns(table), fixed=fixed)
        draws = solve(problem, "gibbs", seed, max_steps=64).draws.values
        truth = {"order": np.ravel([positions_in(it, markers) for it in true]), "subtype_shares": shares}
        first = problem.relabelled({it: np.vstack([truth[it], draws[it]]) for it in truth})["subtype_shares"][
            :, 0
        ]
        ranks.append((first[1:] < first[0]).mean())
    assert kstest(ranks, "uniform").pvalue > 0.01
    assert binomtest(int((np.abs(np.array(ranks) - 0.5) < 0.4).sum()), 80, 0.8).pvalue > 0.01
