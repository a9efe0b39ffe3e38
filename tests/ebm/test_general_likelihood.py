"""The likelihood and the stages, with subtypes, levels, covariates and visits."""

import numpy as np
import pytest
from ebm.general import Q, densities, labelled, paths, simulated, stated
from ebm.plain import PLAIN, columns, fit, stage_chances
from support import problem_of

from anysampler.testing import check_prior
from anysampler_ebm import EventBased
from anysampler_ebm.priors import RisingOrder, ScoreChances, StageWeights

Z_TERMS = [
    *(1.108836678241e-02, 2.523214415396e-02, 2.182333596678e-02),
    *(1.177076298052e-02, 2.513983993857e-03, 2.359120616176e-05),
]


@pytest.mark.parametrize(
    ("markers", "order", "values", "expected"),
    [
        ({"A": ("zscore", [1, 2, 3], 5), "B": ("zscore", [1, 2], 4)}, "AABAB", [1.8, 0.4], Z_TERMS),
        (dict.fromkeys("AB", ("ordinal", Q)), "ABAB", [2, 1], [0.0015, 0.003, 0.014, 0.098, 0.035]),
    ],
    ids=["z-score", "ordinal"],
)
def test_the_reference_values(markers, order, values, expected):
    options, fixed = stated(markers)
    table = {"A": values[:1], "B": values[1:]}
    result = fit(table, options | PLAIN, fixed=fixed | {"order": labelled(order, markers)})
    probabilities = result.table("stages")[[f"p{k}" for k in range(len(expected))]].to_numpy()[0]
    np.testing.assert_allclose(probabilities * np.exp(result.fit.log_evidence), expected, rtol=1e-11)


@pytest.mark.parametrize(
    ("outliers", "gradual"),
    [(0, ("zscore", [1, 2.5], 4)), (0.05, ("zscore", [1, 2.5], 4)), (0.05, ("ordinal", Q))],
)
@pytest.mark.parametrize("stage_prior", ["by_label", "uniform"])
def test_everything_at_once_matches_the_sum_over_subtypes_and_paths(outliers, gradual, stage_prior):
    markers = {"z": gradual, "m": ("mixture", -2, 1.5, 0, 0.7), "o": ("ordinal", Q)}
    orders, shares, effects = ["zmozo", "oozzm"], [0.3, 0.7], {"z": 0.2, "m": -0.1}
    apart = gradual[0] == "ordinal"
    effects = {"m": -0.1} if apart else effects
    table, rng = (
        simulated(markers, orders, shares, 8, visits=3).drop(index=[1, 2, 7]),
        np.random.default_rng(0),
    )
    table = table.assign(age=rng.normal(size=21), visit=table.visit + rng.random(21))
    table.loc[[3, 9], "z"] = table.loc[[4, 9], "o"] = table.loc[9, "m"] = np.nan
    table.loc[table.participant == 7, "diseased"], table.loc[5, "diseased"] = np.nan, 1
    p = {"rate": 0.8}
    if stage_prior == "by_label":
        p |= {
            "preclinical_rate": 0.1,
            "preclinical_share": 0.3,
            "unaffected_share": 0.1,
            "healthy_share": 0.4,
        }
        p |= {
            f"{it}_weights": rng.dirichlet([1] * 5, 2 if apart else None)
            for it in ("stage", "preclinical", "unlabelled")
        }
    options, fixed = stated(markers)
    fixed |= p | {"order": [labelled(it, markers) for it in orders], "subtype_shares": shares}
    options |= {"subtypes": 2, "covariates": ["age"], "covariate_scales": {"age": [0, 3]}}
    model = EventBased(**options, outliers=outliers, stage_prior=stage_prior)
    shuffled = table.sample(frac=1, random_state=0)
    problem = problem_of(model, columns(shuffled), fixed=fixed | {"effect_age": effects})
    totals, expected = [], []
    for who in shuffled.participant.unique():
        own = table[table.participant == who]
        rates = np.where(own.diseased[1:] == 0, p.get("preclinical_rate", 0), p["rate"])
        joint = np.zeros((len(own), 2, 6))
        for c, order in enumerate(orders):
            weights = {name: x[c] for name, x in p.items() if apart and name.endswith("weights")}
            first = stage_chances(own.diseased.iloc[0], p | weights | {"order": order}, stage_prior)
            stages, chances = paths(
                densities(own, markers, order, outliers, effects), own.visit, first, rates
            )
            joint[:, c] = [shares[c] * np.bincount(it, chances, 6) for it in stages.T]
        totals.append(joint[0].sum())
        expected += [*np.hstack([joint.sum(axis=2), joint.sum(axis=1)]) / totals[-1]]
    np.testing.assert_allclose(problem.terms(problem.space.fixed)[0], np.log(totals), rtol=1e-10)
    staged = problem.model.prediction_table(problem.space.fixed, problem.data)
    names = ["p_subtype1", "p_subtype2", *(f"p{k}" for k in range(6))]
    np.testing.assert_allclose(np.column_stack([staged[it] for it in names]), expected, atol=1e-10)


@pytest.mark.parametrize("prior", [RisingOrder, ScoreChances, StageWeights])
def test_the_models_own_priors_keep_the_contract(prior):
    check_prior(prior)
