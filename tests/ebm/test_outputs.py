import itertools

import numpy as np
import pandas as pd
import pytest
from ebm.plain import cohort, distributions, fit, long
from support import EXAMPLES

import anysampler
from anysampler import InputError
from anysampler_ebm.tables import consensus

SETTING = {"tau": (4, 1, 0, 1), "$x^": (-3, 1, 0, 1), "ab": (3, 1, 0, 1)}
WIDE, _ = cohort(SETTING, 45, unknown=0.3)
PROBABILITIES = ["p0", "p1", "p2", "p3"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ebm") / "run"
    fit(long(WIDE), {"stage_draws": True}, out=folder)
    return anysampler.load(folder)


def test_the_tables_have_their_columns(saved):
    stages, order = (pd.read_csv(saved.folder / f"{name}.csv") for name in ("stages", "order"))
    assert list(stages) == ["participant", "stage", *PROBABILITIES, "measured", "status"]
    assert stages.participant.tolist() == WIDE.participant.tolist()
    np.testing.assert_allclose(stages[PROBABILITIES].sum(axis=1), 1)
    assert list(order) == ["biomarker", "position", "p1", "p2", "p3", "status"]
    assert order.biomarker.tolist() == list(SETTING)


def test_stage_draws_follow_the_stage_probabilities(saved):
    drawn = saved.draws["stage"]
    assert len(drawn) >= 400
    shares = (drawn[:, :, None] == np.arange(4)).mean(axis=0)
    np.testing.assert_allclose(
        shares, saved.table("stages")[PROBABILITIES], atol=4 * 0.5 / np.sqrt(len(drawn))
    )


def test_a_prediction_does_not_depend_on_who_else_is_in_the_table(saved):
    unlabelled = WIDE.index[WIDE.diseased.isna()][0]
    alone = saved.predict(long(WIDE.loc[[unlabelled]].drop(columns="diseased")))
    np.testing.assert_allclose(alone[PROBABILITIES], saved.table("stages").loc[[unlabelled], PROBABILITIES])


def test_an_absent_biomarker_is_missing(saved):
    absent, blank = saved.predict(long(WIDE.drop(columns="ab"))), saved.predict(long(WIDE.assign(ab=np.nan)))
    pd.testing.assert_frame_equal(absent, blank)
    assert (absent.measured == 2).all()


def test_an_unknown_biomarker_is_refused(saved):
    with pytest.raises(InputError, match=r"'abeta'.*no such biomarker"):
        saved.predict(long(WIDE.rename(columns={"ab": "abeta"})))


@pytest.mark.parametrize("early", [49, 51])
def test_the_consensus_is_stable_when_a_biomarker_is_either_first_or_last(early):
    draws = np.array([[1, 2, 3, 4, 5]] * early + [[5, 1, 2, 3, 4]] * (100 - early))
    assert consensus(draws).tolist() == [1, 2, 0, 3, 4]


def test_the_figures_show_every_biomarker_and_group(saved):
    assert [it.get_text() for it in saved.plot("order").axes[0].get_yticklabels()] == list(SETTING)
    assert [it.get_title() for it in saved.plot("distributions").axes] == ["1. tau", "2. $x^", "3. ab"]
    titles = [it.get_title("left").partition(" (")[0] for it in saved.plot("stages").axes]
    assert titles == ["healthy", "no label", "diseased"]


def test_a_study_compares_its_orders():
    swapped = WIDE.rename(columns={"tau": "ab", "ab": "tau"})
    table = pd.concat([WIDE.assign(site="north"), swapped.assign(site="south")])
    shown = fit(table, {"biomarkers": list(SETTING)}, by="site").plot("orders").axes[0].images[0].get_array()
    assert sorted(shown.tolist()) == [[1, 3], [2, 2], [3, 1]]


def test_labels_do_not_overlap_at_40_biomarkers():
    setting = {f"left hemisphere region {n}": (3, 1, 0, 1) for n in range(40)}
    fixed = distributions(setting) | {"order": list(setting)}
    result = fit(long(cohort(setting, 30)[0]), {"stage_prior": "uniform"}, fixed=fixed)
    order, panels = result.plot("order"), result.plot("distributions")
    order.draw_without_rendering()
    panels.draw_without_rendering()
    for texts in (
        order.axes[0].get_yticklabels(),
        order.axes[0].get_xticklabels(),
        [it.title for it in panels.axes],
    ):
        boxes = [text.get_window_extent() for text in texts]
        assert len(boxes) == 40
        assert not any(one.overlaps(other) for one, other in itertools.pairwise(boxes))


def test_the_example_finds_its_early_events_and_stages_a_wide_table():
    result = anysampler.run(EXAMPLES / "ebm" / "config.toml", progress=False)
    assert result.status == "ok"
    assert result.table("order").biomarker[:5].tolist() == ["HIP-FCI", "PCC-FCI", "AB", "P-Tau", "MMSE"]
    new = pd.DataFrame({"participant": ["well", "ill"], "HIP-FCI": [5, -8], "ADAS": [6, 22]})
    well, ill = result.predict(new).stage
    assert well == 0
    assert ill >= 6
