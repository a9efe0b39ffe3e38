"""A table in other units is refused, and no true one is."""

import numpy as np
import pytest
from ebm.plain import at_stages, distributions, fit, long

from anysampler import InputError

SETTING = {
    "amyloid": (140, 24, 233, 25),
    "log_tau": (4.7, 0.4, 4.0, 0.35),
    "errors": (32, 7, 16, 4),
    "score": (22, 2.7, 28, 1.2),
    "volume": (6000, 800, 7800, 900),
    "thinning": (2.5, 1, 0, 1),
}
OPTIONS = {"biomarkers": list(SETTING)}
STAGES = np.r_[np.zeros(60, int), np.arange(120) % 6 + 1]
FITTED, NEW = (at_stages(SETTING, STAGES, STAGES > 0, seed) for seed in (0, 1))
NEW = NEW.drop(columns="diseased")
FACTORS = [1e-3, 0.1, 10, 1e3]


@pytest.fixture(scope="module")
def result():
    return fit(FITTED, OPTIONS)


def scaled(table, names, factor):
    return table.assign(**{name: table[name] * factor for name in names})


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("name", SETTING)
def test_one_biomarker_in_other_units_is_named(result, name, factor):
    undo = f"divided by {factor:,.0f}" if factor > 1 else f"multiplied by {1 / factor:,.0f}"
    with pytest.raises(InputError, match=f"'{name}'.* other units.* 45 values run from .* if {undo}\\."):
        result.predict(scaled(NEW[::4], [name], factor))


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize("rows", [[0], [62], [65], [0, 65], range(180)])
def test_all_biomarkers_in_other_units_are_refused(result, rows, factor):
    with pytest.raises(InputError, match="other units"):
        result.predict(scaled(NEW.loc[rows], SETTING, factor))


@pytest.mark.parametrize(
    ("row", "factor"), [(0, 1e-3), (0, 0.1), (0, 10), (0, 1e3), (65, 1e-3), (65, 10), (65, 1e3)]
)
@pytest.mark.parametrize("name", ["amyloid", "log_tau", "volume"])
def test_one_value_of_a_single_participant_is_named(result, name, row, factor):
    with pytest.raises(InputError, match=f"'{name}'.* its value is"):
        result.predict(scaled(NEW.loc[[row]], [name], factor))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"log_tau": np.exp(NEW.log_tau)}, "'log_tau'.*replaced by their natural logs"),
        ({"amyloid": np.log(NEW.amyloid)}, "'amyloid'.*taken as natural logs"),
        ({"amyloid": np.log10(NEW.amyloid)}, "'amyloid'.*taken as logs to base 10"),
        ({"errors": -NEW.errors}, "'errors'.*changed in sign"),
        ({"score": NEW.score + 40}, "'score'"),
        ({"volume": NEW.volume / np.resize([1, 1, 1000], 180)}, "'volume'"),
    ],
)
def test_other_changes_of_units_are_named(result, change, message):
    with pytest.raises(InputError, match=message):
        result.predict(NEW.assign(**change))


@pytest.mark.parametrize("stage", [0, 3, 6])
@pytest.mark.parametrize("people", [1, 2, 5, 3000])
def test_a_cohort_at_one_stage_is_staged(result, stage, people):
    table = at_stages(SETTING, [stage] * people, [np.nan] * people, seed=2)
    assert abs(result.predict(table).stage.mean() - stage) <= 1


def beyond_abnormal(names, sds):
    return {name: [a + sds * b * np.sign(a - c) * (name in names)] for name, (a, b, c, _) in SETTING.items()}


@pytest.mark.parametrize(("names", "sds"), [(SETTING, 3), (["score"], 7), (["errors"], 7), (["errors"], 20)])
def test_one_very_ill_person_is_staged(result, names, sds):
    assert result.predict(beyond_abnormal(names, sds)).stage.item() == 6


@pytest.mark.parametrize("sds", [7, 12])
def test_so_is_someone_whose_every_value_is_extreme(result, sds):
    staged = result.predict(beyond_abnormal(SETTING, sds))
    assert (staged.measured.item(), staged.stage.item()) == (6, 6)


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize(("people", "errors"), [(2, 1), (6, 2), (12, 3), (180, 9)])
def test_a_few_typing_errors_are_no_change_of_units(result, people, errors, factor):
    table = NEW[:people].copy()
    table.loc[: errors - 1, ["volume", "log_tau"]] *= factor
    assert (result.predict(table).stage == result.predict(NEW[:people]).stage).all()


def test_a_usual_value_may_happen_to_be_tiny(result):
    assert result.predict(NEW[:1].assign(thinning=1e-6)).stage.item() == 0


def test_ties_and_zeros_are_no_evidence(result):
    """Any value near 0 gains by being multiplied, and one value should count once."""
    assert (result.predict(NEW[:40].assign(thinning=0.1)).stage == 0).mean() > 0.9
    assert result.predict(NEW[:1].assign(errors=0.0)).stage.item() == 0


def test_biomarkers_show_together_what_none_does_alone():
    setting = {f"b{n}": (3, 1, 0, 1) for n in range(12)}
    table, options = at_stages(setting, range(13), [np.nan] * 13), {"biomarkers": list(setting)}
    fitted = fit(
        table, options | {"stage_prior": "uniform"}, fixed=distributions(setting) | {"order": [*setting]}
    )
    assert len(fitted.predict(scaled(table[:2], ["b0"], 1e-3))) == 2
    with pytest.raises(InputError, match="multiplied by 1,000"):
        fitted.predict(scaled(table[:2], setting, 1e-3))


def test_a_skewed_biomarker_is_not_refused_for_fitting_badly():
    """The prior keeps the normal sd far wider than the controls', so they would fit better times 10."""
    fitted, new = (it.assign(errors=np.exp(it.errors / 4)) for it in (FITTED, NEW))
    assert (fit(fitted, OPTIONS, draws=50).predict(new[:60]).stage == 0).mean() > 0.9


@pytest.mark.parametrize("factor", FACTORS)
@pytest.mark.parametrize(
    ("options", "fixed", "source"),
    [
        ({}, distributions(SETTING), "the fixed distributions"),
        ({}, {"phi_mean": distributions(SETTING)["phi_mean"]}, "its fixed `phi_mean`"),
        ({"scales": {name: own[2:] for name, own in SETTING.items()}}, {}, "its centre in `scales`"),
    ],
)
def test_a_fit_is_refused_if_its_config_is_in_other_units(options, fixed, source, factor):
    with pytest.raises(InputError, match=f"'volume' seems to be in other units than {source}"):
        fit(long(scaled(FITTED, ["volume"], factor)), options, fixed=fixed)


def test_scales_may_state_the_prior_in_raw_units():
    options = OPTIONS | {"scales": {name: [0, 1] for name in SETTING}, "outliers": 0}
    result = fit(FITTED, options, fixed={"order": list(SETTING)})
    assert np.median(result.draws["theta_mean"][:, 0]) == pytest.approx(140, abs=10)
