"""Labels say which way the disease runs, and do not fix stages."""

import numpy as np
import pandas as pd
import pytest
from ebm.plain import at_stages, distributions, fit

SETTING = {"amyloid": (-4, 1, 0, 1), "tau": (3, 1, 0, 1), "memory": (3, 1, 0, 1), "volume": (-2.5, 1, 0, 1)}
OPTIONS = {"biomarkers": sorted(SETTING)}
KNOWN = distributions(SETTING) | {"order": list(SETTING)}
STAGES = [f"p{k}" for k in range(5)]
CONTROLS, PATIENTS = np.repeat([0, 1, 2], [90, 35, 25]), np.repeat([3, 4], [40, 60])
PRECLINICAL = at_stages(SETTING, [*CONTROLS, *PATIENTS], [0] * 150 + [1] * 100)


@pytest.fixture(scope="module")
def preclinical():
    return fit(PRECLINICAL, OPTIONS)


def test_events_that_many_controls_have_had_come_first(preclinical):
    order = preclinical.table("order")
    assert preclinical.status == "ok"
    assert order.biomarker.tolist() == list(SETTING)
    assert order.p1[0] > 0.9


def test_controls_are_staged(preclinical):
    assert preclinical.draws["preclinical_share"].mean() == pytest.approx(0.4, abs=0.05)
    assert (preclinical.table("stages").stage[:150] == CONTROLS).mean() > 0.9
    bars = [bar.get_height() for bar in preclinical.plot("stages").axes[0].patches]
    np.testing.assert_allclose(bars, np.bincount(CONTROLS, minlength=5) / 150, atol=0.04)


def test_a_fit_without_the_unlabelled_expects_them_wherever_it_saw_anyone(preclinical):
    """Someone with no measurement gets the prior: even odds of stage 0, or else both groups' stages."""
    new = pd.DataFrame({"participant": ["blank", "early"], "amyloid": [np.nan, -4], "tau": [np.nan, 0]})
    staged = preclinical.predict(new)
    p = preclinical.draws
    past = p["preclinical_weights"].T * p["preclinical_share"]
    past += p["stage_weights"].T * (1 - p["unaffected_share"])
    prior = np.vstack([p["healthy_share"], (1 - p["healthy_share"]) * past / past.sum(axis=0)])
    np.testing.assert_allclose(staged[STAGES].iloc[0], prior.mean(axis=1))
    assert staged.p0[0] == pytest.approx(0.5, abs=4 * 0.29 / 20)
    assert staged.stage[1] == 1


def test_controls_who_are_all_well_stay_at_stage_0():
    result = fit(at_stages(SETTING, [0] * 100 + [1, 2, 3, 4] * 25, [0] * 100 + [1] * 100), OPTIONS)
    assert result.status == "ok"
    assert result.draws["preclinical_share"].mean() < 0.02
    assert (result.table("stages").stage[:100] == 0).all()


@pytest.mark.parametrize(
    ("options", "fixed"),
    [({"stage_prior": "dirichlet"}, {}), ({"stage_prior": "uniform"}, {}), ({}, {"preclinical_share": 0})],
)
def test_controls_can_be_held_at_stage_0(options, fixed):
    stages = fit(PRECLINICAL, OPTIONS | options, fixed=KNOWN | fixed).table("stages")
    np.testing.assert_allclose(stages.p0[:150], 1)


def test_fixed_stage_weights_serve_the_unlabelled_too():
    table = at_stages(SETTING, [0, 4, 4], [np.nan] * 3)
    table.loc[0, list(SETTING)] = np.nan
    fixed = KNOWN | {"stage_weights": [0.1, 0.2, 0.3, 0.4], "healthy_share": 0.5}
    result = fit(table, OPTIONS, fixed=fixed)
    for stages in (result.table("stages"), result.predict(table[:2])):
        np.testing.assert_allclose(stages[STAGES].iloc[0], [0.5, 0.05, 0.1, 0.15, 0.2])


def test_groups_with_and_without_the_unlabelled_make_one_study(tmp_path):
    sites = [PRECLINICAL.assign(site="a"), PRECLINICAL.assign(site="b", diseased=[0] * 150 + [np.nan] * 100)]
    result = fit(pd.concat(sites), OPTIONS, by="site", fixed=KNOWN, out=tmp_path / "run")
    own = result.summary().query("parameter == 'unlabelled_weights[4]'")
    assert own.site.tolist() == ["b"]
    assert own["mean"].item() == pytest.approx(0.6, abs=0.06)


@pytest.mark.parametrize("stage_prior", ["by_label", "classic"])
@pytest.mark.parametrize("label", [1, np.nan], ids=["diseased", "unlabelled"])
def test_five_controls_set_the_direction_against_a_crowd_at_the_last_stage(stage_prior, label):
    setting = {f"b{n}": (4, 1, 0, 1) for n in range(25)}
    table = at_stages(setting, [0] * 5 + [25] * 130 + [*range(1, 25, 2)], [0] * 5 + [label] * 142)
    result = fit(table, {"biomarkers": list(setting), "stage_prior": stage_prior}, draws=50)
    assert result.status == "ok"
    assert (result.draws["theta_mean"] > result.draws["phi_mean"]).mean(axis=1).min() > 0.5


@pytest.mark.parametrize(
    ("stage_prior", "fixed"), [("by_label", {}), ("by_label", {"theta_sd": 1, "phi_sd": 1}), ("classic", {})]
)
@pytest.mark.parametrize("seed", range(3))
def test_four_controls_among_the_unlabelled_set_the_direction(stage_prior, fixed, seed):
    table = at_stages(SETTING, [0] * 4 + [0, 1, 2, 3, 4] * 20, [0] * 4 + [np.nan] * 100, seed)
    result = fit(table, OPTIONS | {"stage_prior": stage_prior}, fixed=fixed, seed=seed)
    assert result.status == "ok"
    assert result.table("order").biomarker.tolist() == list(SETTING)
    assert (result.draws["order"][:, 0] == 1).mean() > 0.95
