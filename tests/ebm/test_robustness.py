"""What must not change the answer."""

import numpy as np
import pandas as pd
import pytest
from ebm.plain import TUTORIAL, cohort, fit, long, positions

SETTING = {name: (c, d, a, b) for name, (a, b, c, d) in list(TUTORIAL.items())[:6]}
WIDE, STAGES = cohort(SETTING, 120)
OPTIONS = {"biomarkers": sorted(SETTING)}


@pytest.fixture(scope="module")
def clean():
    return fit(WIDE, OPTIONS)


def mean_positions(result, names=SETTING):
    return positions(result, names) @ np.arange(1, len(SETTING) + 1)


def test_the_order_and_stages_are_recovered(clean):
    assert clean.status == "ok"
    assert clean.table("order").biomarker.tolist() == list(SETTING)
    assert np.abs(clean.table("stages").stage - STAGES).mean() < 0.4
    assert clean.table("outliers").empty


def test_shuffled_long_rows_give_the_same_draws(clean):
    shuffled = fit(long(WIDE).sample(frac=1, random_state=0))
    np.testing.assert_array_equal(shuffled.draws["theta_sd"], clean.draws["theta_sd"])
    by_id = [it.table("stages").set_index("participant").sort_index() for it in (shuffled, clean)]
    pd.testing.assert_frame_equal(*by_id)


def test_units_sign_and_names_do_not_matter(clean):
    changed = WIDE.assign(AB=1e6 - 1e-3 * WIDE.AB, MMSE=1e9 * WIDE.MMSE).rename(columns={"AB": "zz"})
    result = fit(long(changed))
    names = ["zz" if name == "AB" else name for name in SETTING]
    np.testing.assert_allclose(
        positions(result, names), positions(clean, SETTING), atol=4 * 0.5 * np.sqrt(2 / 400)
    )
    new, old = (it.summary().set_index("parameter") for it in (result, clean))
    error = 4 * SETTING["AB"][1] / np.sqrt((STAGES >= 3).sum()) * np.sqrt(2 / 400)
    assert (1e6 - new["mean"]["theta_mean[zz]"]) * 1e3 == pytest.approx(
        old["mean"]["theta_mean[AB]"], abs=error
    )


@pytest.mark.parametrize("size", [50, 1e9])
@pytest.mark.parametrize("person", [0, 1], ids=["healthy", "diseased"])
def test_one_typo_is_listed_and_barely_moves_the_order(clean, size, person):
    typo = WIDE.copy()
    typo.loc[person, "ADAS"] += size * WIDE.ADAS.std()
    result = fit(typo, OPTIONS)
    np.testing.assert_allclose(mean_positions(result), mean_positions(clean), atol=0.25)
    assert result.table("outliers")[["participant", "biomarker"]].to_numpy().tolist() == [
        [f"id {person}", "ADAS"]
    ]


@pytest.mark.parametrize(
    "damaged",
    [
        WIDE.assign(**WIDE[list(SETTING)].mask(np.random.default_rng(0).random((120, 6)) < 0.1)),
        WIDE.assign(MMSE=WIDE.MMSE.round().clip(upper=27)),
    ],
    ids=["10% blank", "most at the ceiling"],
)
def test_blanks_and_ceilings_barely_move_the_order(clean, damaged):
    result = fit(damaged, OPTIONS)
    assert result.status == "ok"
    np.testing.assert_allclose(mean_positions(result), mean_positions(clean), atol=0.5)


def test_a_fixed_order_needs_no_labels():
    result = fit(WIDE.drop(columns="diseased"), OPTIONS, fixed={"order": list(SETTING)})
    assert result.status == "ok"
    assert np.abs(result.table("stages").stage - STAGES).mean() < 0.6
