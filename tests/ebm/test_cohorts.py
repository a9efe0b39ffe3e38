"""Whole fits of simulated cohorts with subtypes, levels, covariates and visits."""

import itertools

import numpy as np
import pandas as pd
import pytest
from ebm.general import Q, events, labelled, simulated, stated
from ebm.plain import columns, fit, long
from support import EXAMPLES, problem_of

import anysampler
from anysampler import InputError
from anysampler.report.catalogue import plots
from anysampler_ebm import EventBased
from anysampler_ebm.relabelling import relabelling

STRONG, ZSCORE = ("mixture", 3.5, 1, 0, 1), ("zscore", [1, 2, 3], 5)
FIVE, ORDERS = dict.fromkeys("abcde", STRONG), ["abcde", "edcba"]
TWO_SUBTYPES = simulated(FIVE, ORDERS, [0.3, 0.7], 240)
MIXED = {"m": STRONG, "o": ("ordinal", Q), "y": ZSCORE, "z": ZSCORE}
KINDS = {"biomarkers": list(MIXED), "kind": {name: it[0] for name, it in MIXED.items()}}
FOLLOWED = simulated(MIXED, ["zzmozyyoy"], [1], 200, visits=3)
# As a clinic would have them: a score that falls from 30, and a volume that shrinks.
CLINIC = FOLLOWED.assign(o=30 - 5 * FOLLOWED.o, y=7000 - 400 * FOLLOWED.y)
BRIEFLY = {"name": "gibbs", "max_steps": 100}

# Brief fits end unconverged. Whole ones assert their status.
pytestmark = pytest.mark.filterwarnings("ignore::anysampler.UntrustedFit")


def orders_of(result):
    order = result.table("order")
    return ["".join(own.biomarker) for _, own in order.groupby(order.get("subtype", order.position * 0))]


@pytest.fixture(scope="module")
def subtyped():
    return fit(TWO_SUBTYPES, {"biomarkers": list(FIVE), "subtypes": 2, "stage_draws": True})


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic") / "run"
    fit(CLINIC, KINDS, out=folder, sampler=BRIEFLY)
    return anysampler.load(folder)


def test_subtypes_are_found_and_numbered_by_falling_share(subtyped):
    stages, telling = subtyped.table("stages"), TWO_SUBTYPES.stage.between(1, 4)
    assert (subtyped.status, orders_of(subtyped)) == ("ok", ORDERS[::-1])
    assert list(stages)[:5] == ["participant", "subtype", "p_subtype1", "p_subtype2", "stage"]
    assert (stages.subtype == 3 - TWO_SUBTYPES.subtype)[telling].mean() > 0.95
    np.testing.assert_allclose((subtyped.draws["subtype"] == 1).mean(axis=0), stages.p_subtype1, atol=0.1)


@pytest.mark.parametrize(("after", "named"), [([0.7, 0.3], True), ([0.1, 0.9], False)])
def test_an_event_after_which_most_still_score_normally_is_named(after, named):
    table = simulated(FIVE | {"o": ("ordinal", [[0.98, 0.02], after])}, ["oabcde"], [1], 400)
    found = fit(table, {"biomarkers": [*FIVE, "o"], "kind": {"o": "ordinal"}}, sampler=BRIEFLY).fit
    assert ("After the event o:1, only 3" in found.message) == named


def test_a_figure_of_one_fit_is_marked_only_by_that_fit():
    sweep = {"sampler.max_steps": [20, 20_000]}
    result = fit(TWO_SUBTYPES.query("subtype == 2"), {"biomarkers": list(FIVE)}, sweep=sweep)
    assert [it.status for it in result.fits] == ["unconverged", "ok"]
    marked = ["unconverged" in plots(result)[it].caption for it in ("order_1", "order_2", "orders")]
    assert marked == [True, False, True]


def test_subtypes_that_cross_are_told_apart_where_they_differ_most_whichever_draw_comes_last():
    beginnings, ends = np.array([[0, 1, 2, 3], [3, 2, 1, 0]]), np.array([[4, 5, 6, 7], [7, 6, 4, 5]])
    joins = [np.hstack([beginnings, it]) for it in (ends, ends[::-1])]
    positions = np.array([*joins * 45, np.hstack([beginnings[[0, 0]], ends])])
    first = relabelling(positions, np.full((91, 2), 0.5))[:90, 0]
    assert len(np.unique(positions[range(90), first, :4], axis=0)) == 1


@pytest.mark.parametrize(("comparison", "missed"), [({}, False), ({"metric": "log_evidence"}, True)])
def test_the_evidence_is_missed_only_where_it_would_rank(comparison, missed):
    model = {"name": "ebm", "biomarkers": list(FIVE), "subtypes": 3}
    config = {"data": {"path": TWO_SUBTYPES}, "model": model, "comparison": comparison, "seed": 1}
    found = anysampler.run(config, progress=False).fit
    assert (found.log_evidence, "no log evidence" in found.message) == (None, missed)


def test_subtypes_have_their_own_stages_and_an_idle_biomarker_does_not_stall_the_chains():
    table = simulated(FIVE, ORDERS, [0.4, 0.6], 1000)
    table = table[(table.stage == 0) | (table.stage == 2 * table.subtype) | (table.index % 12 == 0)]
    table = table.assign(idle=np.random.default_rng(0).normal(size=len(table)))
    sampler = {"name": "gibbs", "max_steps": 1500}
    result = fit(table, {"biomarkers": [*FIVE, "idle"], "subtypes": 2}, sampler=sampler)
    assert (result.status, [it.replace("idle", "") for it in orders_of(result)]) == ("ok", ORDERS[::-1])
    late, early = result.draws["stage_weights"].mean(axis=0)
    assert late[3:5].sum() > 0.6 < early[1:3].sum()


def test_a_sweep_names_the_true_number_of_subtypes():
    result = fit(TWO_SUBTYPES, {"biomarkers": list(FIVE)}, sweep={"model.subtypes": [1, 2, 3]})
    assert result.table("comparison").simplest.tolist() == [False, True, False]


def test_stage_0_shows_no_subtype(subtyped):
    well = subtyped.predict({name: [-1.0] for name in FIVE})
    assert well.p_subtype1.item() == pytest.approx(subtyped.draws["subtype_shares"][:, 0].mean(), abs=0.005)


@pytest.mark.parametrize(("shares", "remarked"), [([0.3, 0.7], True), ([1, 0], False)])
@pytest.mark.parametrize("marker", [STRONG, ZSCORE])
def test_one_order_says_when_the_data_call_for_more(marker, shares, remarked):
    markers = dict.fromkeys("abcd", marker)
    table = simulated(markers, [events(markers), events(markers)[::-1]], shares, 240)
    result = fit(table, {"biomarkers": list(markers), "kind": marker[0]}, sampler=BRIEFLY)
    assert ("Sweep `subtypes`" in result.fit.message) == remarked


def test_a_participant_can_be_left_out():
    problem = problem_of(EventBased(**KINDS), columns(CLINIC[::-1]))
    p = problem.space.sample(np.random.default_rng(0), 2)
    rest = problem.model.log_likelihood(p, problem.model.without(3, problem.data))
    np.testing.assert_allclose(rest, np.delete(problem.terms(p), 3, axis=1).sum(axis=1))


def test_kinds_mix_in_their_own_units_and_directions(clinic):
    order = clinic.table("order")
    assert list(order)[:3] == ["biomarker", "level", "position"]
    assert order.level[order.biomarker == "o"].tolist() == [25, 20]
    assert "".join(order.biomarker)[:4] in ("zzmo", "zmzo")
    np.testing.assert_allclose(clinic.draws["q_o"].mean(axis=0), Q, atol=0.12)
    assert clinic.draws["rate"].mean() == pytest.approx(1, abs=0.2)
    assert clinic.draws["preclinical_rate"].mean() < 0.05


def test_visits_lower_the_stage_error(clinic):
    apart = fit(CLINIC.assign(participant=CLINIC.index), KINDS, sampler=BRIEFLY)
    linked, unlinked = ((it.table("stages").stage - CLINIC.stage).abs().mean() for it in (clinic, apart))
    assert linked < 0.85 * unlinked


def test_orders_mix_when_everyone_has_several_visits():
    markers, rng = dict.fromkeys("abcdefgh", ("mixture", 2, 1.2, 0, 1)), np.random.default_rng(0)
    orders = [rng.permutation(events(markers)).tolist() for _ in range(2)]
    table = simulated(markers, orders, [0.6, 0.4], 150, visits=4)
    result = fit(table, {"biomarkers": list(markers), "subtypes": 2}, sampler=BRIEFLY)
    assert result.summary().ess.min() > 60


def test_predict_follows_visits_given_as_dates_in_any_order(clinic):
    dated = CLINIC[-6:].assign(visit=["2001-01-01", "2002-01-01T06:00", "2003-01-01T12:00"] * 2)
    staged, fitted = clinic.predict(dated.iloc[[2, 0, 5, 1, 4, 3]]), clinic.table("stages")[-6:]
    assert staged.visit.tolist() == dated.visit.tolist()
    np.testing.assert_allclose(staged.filter(regex=r"^p\d"), fitted.filter(regex=r"^p\d"), atol=1e-9)


def test_a_long_table_gives_the_likelihood_of_a_wide_one():
    melted = CLINIC.melt(["participant", "visit", "diseased"], list(MIXED), "biomarker", "measurement")
    wide = problem_of(EventBased(**KINDS), columns(CLINIC))
    other = problem_of(EventBased(kind=KINDS["kind"]), columns(melted[::-1]))
    p = wide.space.sample(np.random.default_rng(0), 2)
    np.testing.assert_allclose(other.log_likelihood(p), wide.log_likelihood(p))


def test_visit_may_hold_names_while_nobody_has_two():
    table = long(TWO_SUBTYPES.drop(columns=["visit", "subtype", "stage"]))
    problem = problem_of(
        EventBased(), columns(table.assign(visit=np.resize(["bl", "sc", "m06"], len(table))))
    )
    assert "rate" not in problem.space.parameters


def test_z_scores_need_no_controls():
    patients = simulated(dict.fromkeys("yz", ZSCORE), ["zzzyyy"], [1], 150, healthy=0).drop(
        columns="diseased"
    )
    result = fit(patients, {"biomarkers": ["y", "z"], "kind": "zscore", "scales": [0, 1]}, draws=100)
    assert (result.status, orders_of(result)) == ("ok", ["zzzyyy"])


def test_patients_ten_years_older_do_not_reorder_events():
    table, rng = simulated(FIVE, ORDERS[:1], [1], 300, healthy=0.4), np.random.default_rng(1)
    table["age"] = rng.normal(65, 3, 300) + 10 * table.diseased
    table["e"] += 0.5 * (table.age - 65)
    plain, adjusted = (fit(table, {"biomarkers": list(FIVE), "covariates": it}) for it in ([], ["age"]))
    assert orders_of(plain) != ORDERS[:1]
    assert (adjusted.status, orders_of(adjusted)) == ("ok", ORDERS[:1])
    np.testing.assert_allclose(adjusted.draws["effect_age"].mean(axis=0), [0, 0, 0, 0, 0.5], atol=0.04)
    new = pd.DataFrame({"age": [65, 73], "e": [4.0, 4.0]})
    assert adjusted.predict(new).stage.tolist() == [5, 0]
    with pytest.raises(InputError, match="covariate 'age' seems to be in other units"):
        adjusted.predict(new.assign(age=12 * new.age))


def test_a_z_score_is_scaled_by_what_covariates_leave_among_the_healthy():
    table = simulated(dict.fromkeys("yz", ZSCORE), ["zzzyyy"], [1], 2000).assign(
        age=lambda it: 60 + it.index % 9 + 30 * it.diseased
    )
    model = EventBased(["y", "z"], kind="zscore", covariates=["age"])
    resolved = problem_of(model, columns(table.assign(y=table.age - 2 * table.y))).model
    assert resolved.falling == ["y"]
    np.testing.assert_allclose(resolved.scales["y"], [64 - 2 * 0.125, 2], atol=0.27)  # Stage 0 is at 0.125.


@pytest.mark.parametrize(("factor", "kept"), [(1, True), (1.5, False)])
def test_z_scores_are_kept_as_they_are_if_the_healthy_agree(factor, kept):
    y, z = np.random.default_rng(0).normal(size=(2, 200)) + 3 * (np.arange(200) >= 100)
    table = {"y": y, "z": factor * z, "diseased": np.arange(200) >= 100}
    scales = problem_of(EventBased(["y", "z"], kind="zscore"), table).model.scales
    assert scales["y"] == pytest.approx([0, 1] if kept else [y[:100].mean(), y[:100].std(ddof=1)])


def test_someone_far_beyond_z_max_is_at_the_last_stage(clinic):
    assert clinic.predict({"m": [12.0], "y": [1000.0], "z": [14.0]}).stage.item() == 9


def test_a_blank_design_is_simulated_as_the_equations_say():
    (options, fixed), orders = stated(MIXED), ["zzmozyyoy", "oyyymozzz"]
    fixed |= {"order": [labelled(it, MIXED) for it in orders], "subtype_shares": [0.7, 0.3], "rate": 1.5}
    expected = simulated(MIXED, orders, [0.7, 0.3], 4000, visits=3, rate=1.5)
    design = expected.assign(**dict.fromkeys(MIXED, np.nan))
    model = {"name": "ebm", **options, "subtypes": 2, "stage_prior": "uniform", "outliers": 0}
    found, _ = anysampler.simulate({"seed": 1, "data": {"path": design}, "model": model, "fixed": fixed})
    means = [it[list(MIXED)].groupby([design.diseased, design.visit]).mean() for it in (found, expected)]
    np.testing.assert_allclose(*means, atol=0.18)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (CLINIC, {"kind": {"x": "zscore"}}, "`kind` names 'x', which is no biomarker"),
        (CLINIC, {"kind": "mixture", "levels": [1, 2]}, "`levels` is for a z-score or ordinal"),
        (CLINIC, {"z_max": {"o": 4}}, "`z_max` names 'o'"),
        (CLINIC, {"levels": {"z": [2, 1]}}, "'z' needs `levels` that rise"),
        (CLINIC, {"z_max": 2}, "'y' needs `levels` that rise"),
        (CLINIC, {"levels": {"o": [30, 25]}}, "has 20 for 'o', whose `levels` are 30, 25"),
        (CLINIC, {"kind": "ordinal"}, "'m' needs 2 to 20 scores, and the table has 600"),
        (CLINIC, {"scales": {"y": [0, 1]}}, "most z-scores of 'y' lie far outside"),
        (CLINIC[CLINIC.diseased == 1], {}, "'y' takes its centre and spread from the healthy"),
        (CLINIC.assign(visit=["bl", "m12", "m24"] * 200), {}, "row 1.*'bl'.*visits need times"),
        (CLINIC.assign(visit=CLINIC.visit.clip(0, 1)), {}, "has this participant at this `visit`"),
        (CLINIC.assign(age=[np.nan, *range(599)]), {"covariates": ["age"]}, "'age'.*needs a value"),
        (CLINIC.assign(age=70), {"covariates": ["age"]}, "'age' is constant"),
        (CLINIC.assign(a=CLINIC.index, b=-CLINIC.index), {"covariates": ["a", "b"]}, "'b' follows from"),
        (CLINIC, {"covariates": ["z"]}, "'z' cannot be used twice"),
        (CLINIC, {"levels": {"z": list(range(1, 200))}}, "past the limit of 200 events"),
        (CLINIC, {"subtypes": 11}, "subtypes"),
    ],
)
def test_refusals_name_the_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        fit(table, KINDS | options)


def test_predict_refuses_a_z_score_in_other_units(clinic):
    with pytest.raises(InputError, match=r"'y' seems to be in other units.*multiplied by 1,000"):
        clinic.predict(CLINIC.assign(y=CLINIC.y / 1000))


def test_the_example_finds_its_subtypes():
    result = anysampler.run(EXAMPLES / "ebm_subtypes" / "config.toml", progress=False)
    assert result.status == "ok"
    firsts = result.table("order").query("level == 1").groupby("subtype").biomarker.first()
    assert firsts.tolist() == ["hippocampus", "parietal"]


def test_figures_show_the_paths_and_the_groups(clinic):
    assert len(clinic.plot("paths").axes[0].collections[0].get_segments()) == 80
    check = clinic.plot("diagnoses")
    assert sorted(it.get_title() for it in check.axes) == list(MIXED)
    z = next(it for it in check.axes if it.get_title() == "z")
    np.testing.assert_allclose(z.collections[1].get_offsets()[1, 1], CLINIC.z[CLINIC.diseased == 0].median())


@pytest.mark.parametrize("levels", [[1], [1, 2, 3, 4]])
def test_the_diagram_is_readable_at_40_events_and_5_subtypes(levels):
    markers = {f"left hemisphere region {n}": ("zscore", levels, 5) for n in range(40 // len(levels))}
    (options, fixed), rng = stated(markers), np.random.default_rng(0)
    orders = [rng.permutation([*markers] * len(levels)).tolist() for _ in range(5)]
    fixed |= {"order": [labelled(it, markers) for it in orders], "subtype_shares": [0.2] * 5}
    table = simulated(markers, orders, [0.2] * 5, 20)
    result = fit(table, options | {"subtypes": 5, "stage_prior": "uniform"}, fixed=fixed)
    stages, figure = result.plot("stages"), result.plot("order")
    stages.draw_without_rendering()
    assert stages.legends[0].get_window_extent().width < stages.bbox.width
    figure.draw_without_rendering()
    assert figure.axes[0].images[0].get_array()[0, 0].tolist() == [1, 0, 0]
    for texts in (figure.axes[0].get_yticklabels(), figure.axes[-1].get_xticklabels()):
        boxes = [text.get_window_extent() for text in texts]
        assert len(boxes) > 4
        assert not any(one.overlaps(other) for one, other in itertools.pairwise(boxes))
