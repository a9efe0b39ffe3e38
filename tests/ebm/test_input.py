import numpy as np
import pandas as pd
import pytest
from ebm.plain import cohort, distributions, fit, long

import anysampler
from anysampler import InputError

SETTING = {"tau": (4, 1, 0, 1), "b10": (-4, 1, 0, 1), "b2": (4, 1, 0, 1)}
WIDE, _ = cohort(SETTING, 12)
LONG = long(WIDE)
COLUMNS = {"biomarkers": list(SETTING)}
KNOWN = distributions(SETTING) | {"order": list(SETTING)}
GROUPS = {"groups": {"healthy": ["CN"], "diseased": ["AD"], "unknown": ["MCI"]}}


@pytest.mark.parametrize(
    ("table", "options", "fixed", "message"),
    [
        (pd.concat([LONG, LONG[13:14]]), {}, {}, "'b10'.*participant 'id 1' has a second measurement"),
        (pd.concat([WIDE, WIDE[1:2]]), COLUMNS, {}, "'id 1'.*an earlier row has this participant"),
        (WIDE.assign(tau=0.1), COLUMNS, {}, "'tau' is constant"),
        (WIDE.assign(tau=np.nan), COLUMNS, {}, "'tau' has no measurements"),
        (LONG.assign(measurement=np.nan), {}, {}, "no measurement of"),
        (LONG.drop(columns="diseased"), {}, {}, "no participant is labelled healthy"),
        (LONG.assign(diseased=True), {}, {"theta_sd": 1}, "no participant is labelled healthy"),
        (LONG.assign(diseased=False), {}, {}, "every participant is labelled healthy"),
        (LONG.assign(diseased=[1, *LONG.diseased[1:]]), {}, {}, "another label"),
        (LONG.assign(diseased="SMC"), GROUPS, {}, "SMC"),
        (LONG.drop(columns="diseased"), GROUPS, {}, "diseased"),
        (LONG, {"groups": {"healthy": ["CN"], "diseased": ["CN"]}}, {}, "'CN' cannot be used twice"),
        (LONG, {"groups": {"sick": ["AD"]}}, {}, "healthy"),
        (LONG[:12], {}, {}, "at least 2 biomarkers"),
        (WIDE, {"biomarkers": ["tau", "tau"]}, {}, "'tau' cannot be used twice"),
        (WIDE.assign(tau=[1e300, *WIDE.tau[1:]]), COLUMNS, {}, "'id 0' has 1e\\+300 for 'tau'"),
        (LONG, {}, {"theta_mean": [4, -4, 4]}, "a list does not say which number is whose"),
        (LONG, {}, {"order": ["tau", "b2", "b1"]}, "'order'.*unknown label 'b1'"),
        (LONG, {}, KNOWN | {"theta_sd": 0}, "theta_sd"),
        (LONG, {}, KNOWN | {"order": {"tau": 1, "b2": 1, "b10": 2}}, "order"),
        (LONG, {"scales": {"tau": [0, 1], "b2": [0, 1]}}, {}, "b10"),
        (LONG, {"scales": {"tau": [0, 0]}}, {}, "positive spread"),
        (
            LONG.assign(biomarker=range(36)).reindex(range(600), method="pad").assign(biomarker=range(600)),
            {},
            {},
            "limit",
        ),
    ],
)
def test_refusals_name_the_cause(table, options, fixed, message):
    with pytest.raises(InputError, match=message):
        fit(table, options, fixed=fixed)


def test_labels_limit_the_stages():
    table = WIDE[:4].assign(diseased=["cn", "AD ", "MCI", ""], tau=2.0, b10=0.0, b2=0.0)
    stages = fit(table, COLUMNS | GROUPS | {"stage_prior": "uniform"}, fixed=KNOWN).table("stages")
    np.testing.assert_allclose(stages.p0, [1, 0, 0.5, 0.5], atol=1e-3)


def test_a_label_on_one_row_serves_the_participant():
    sparse = LONG.assign(diseased=LONG.diseased.where(LONG.biomarker == "b2"))
    one, other = (fit(it, {"stage_prior": "uniform"}, fixed=KNOWN).table("stages") for it in (sparse, LONG))
    pd.testing.assert_frame_equal(one, other)


def test_a_wide_table_needs_no_ids():
    stages = fit(WIDE.drop(columns="participant"), COLUMNS | {"stage_prior": "uniform"}, fixed=KNOWN).table(
        "stages"
    )
    named = fit(WIDE, COLUMNS | {"stage_prior": "uniform"}, fixed=KNOWN).table("stages")
    assert stages.participant.tolist() == [str(n) for n in range(1, 13)]
    pd.testing.assert_frame_equal(stages.iloc[:, 1:], named.iloc[:, 1:])


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_a_blank_design_can_be_simulated(layout):
    design = cohort(SETTING, 90)[0].assign(**dict.fromkeys(SETTING, np.nan))
    design, options = (long(design), {}) if layout == "long" else (design, COLUMNS)
    config = {"seed": 1, "data": {"path": design}, "model": {"name": "ebm", **options}}
    table, _ = anysampler.simulate(config | {"fixed": KNOWN | {"stage_weights": [0.3, 0.3, 0.4]}})
    assert fit(table, options).table("order").biomarker.tolist() == list(SETTING)
