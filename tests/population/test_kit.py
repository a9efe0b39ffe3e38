"""`simulate`, `check` and `recover` on a hierarchy."""

import numpy as np
import pytest
from population.levels import Level, Sloped, config, fitted, having, planned, study

from anysampler import InputError, LogNormal, Model, Normal, load, simulate
from anysampler.population.sampler import PopulationSampler
from anysampler.testing import CheckFailed, check, check_sampler, recover
from anysampler.testing.commands.calibration import Calibration, rank_truth
from anysampler.testing.commands.fitted import fitted_plan
from anysampler.testing.populations import with_few_people

QUIET = {"workers": 1, "progress": False, "simulations": 10}
GROUP = "a:group[patient - control]"


def test_people_are_drawn_from_the_population_that_is_fixed():
    design = study(600, 2).drop(columns="y")
    fixed = {"a:mean": 1, GROUP: 3, "a:sd": 2, "b:mean": -1, "b:sd": 0.5, "correlation": 0.6}
    model = having(Sloped, a=Normal(0, 5), b=LogNormal(0, 1))
    table, truths = simulate(config(design, model, sections={"fixed": fixed}, effects={"a": "group"}))
    truth = truths.set_index("parameter")["value"]
    assert truth[[GROUP, "b:sd", "correlation[a, b]"]].tolist() == [3, 0.5, 0.6]
    a, b = (truth[name + "[" + design["person"] + "]"].to_numpy() for name in "ab")
    z = np.array([a - 1 - 3 * ((design["group"] == "patient") - 0.5), np.log(b) + 1]) / [[2], [0.5]]
    assert z.mean(axis=1) == pytest.approx([0, 0], abs=0.15)
    assert np.cov(z) == pytest.approx(np.array([[1, 0.6], [0.6, 1]]), abs=0.2)
    assert np.std(table["y"] - a - b * design["x"]) == pytest.approx(1, abs=0.08)


def test_each_cell_is_simulated_at_the_persons_own_effect():
    design = study(4, 800).sample(frac=1, random_state=0)
    table, truths = simulate(config(design, effects={"a": "cond"}))
    truth, means = truths.set_index("parameter")["value"], table.pivot_table("y", "person", "cond")
    slopes = truth["a:own(cond[hard - easy])[" + means.index + "]"].to_numpy()
    assert (means["hard"] - means["easy"]).to_numpy() == pytest.approx(slopes, abs=0.3)
    assert means.mean(axis=1).to_numpy() == pytest.approx(
        truth["a[" + means.index + "]"].to_numpy(), abs=0.15
    )


def test_a_model_that_cannot_simulate_is_named():
    class Mute(Level):
        simulate = Model.simulate

    for command in (simulate, recover):
        with pytest.raises(InputError, match="Mute has no `simulate`"):
            command(config(study(), Mute))


class Overconfident(Level):
    def log_likelihood(self, p, data):
        return 4 * super().log_likelihood(p, data)


def test_check_finds_a_fault_in_one_rival_and_calibrates_the_other():
    sections = {"sweep": {"model.name": [Level, Overconfident]}, "priors": {"a:sd": LogNormal(0, 0.5)}}
    checked = check(config(study(30).drop(columns="y"), sections=sections, effects={"a": "group"}), **QUIET)
    checks = checked.table("checks")
    failed = checks.query("result == 'failed'")[["model.name", "behaviour"]].to_numpy().tolist()
    assert failed == [["Overconfident", "simulator and likelihood agree"]]
    assert "prior of a:sd" in set(checks["subject"])
    calibration = checked.table("calibration")
    assert calibration["quantity"].tolist()[:4] == ["a:mean", GROUP, "a:sd", "a, one person"]
    assert set(calibration["fits"]) == {10}


class Shrinking(PopulationSampler):
    """It reports too little spread between people."""

    def finish(self, problem, state):
        if draws := super().finish(problem, state):
            draws.values["a:sd" if "a:sd" in draws.values else "level:sd"] /= 5
        return draws


def test_a_wrong_sampler_of_populations_is_caught():
    job = planned(study(6), sections={"sampler": {"name": Shrinking}}).jobs[0]
    assert Calibration([rank_truth(job, 1, at) for at in range(6)], False).off(0.003) == ["a:sd"]
    with pytest.raises(CheckFailed, match=r"known hierarchical posterior: failed\n.*level:sd"):
        check_sampler(Shrinking)


def test_check_takes_few_people_but_every_effect():
    for formula, most in (("1", 6), ("group * site + age + cond", 13)):
        job = planned(study(60), effects={"a": formula}).jobs[0]
        whole, few = job.problem(), with_few_people(job).problem()
        assert few.layout.people <= most
        assert few.table.rows == 4 * few.layout.people
        assert list(few.hyper.parameters) == list(whole.hyper.parameters)


def test_recover_puts_the_population_first_and_compares_effects():
    sections = {"sweep": {"population.effects.a": ["group", "1"]}, "fixed": {"a:sd": 0.01}}
    recovered = recover(config(study(4), sections=sections), **QUIET)
    table = recovered.table("recovery")[:3].set_index("parameter")
    assert table["level"].to_dict() == {"a:mean": "population", GROUP: "population", "a": "people"}
    assert (table["fits"] == 10).all()
    assert table["correlation"][:2].min() > 0.9
    shares = recovered.table("confusion").query("simulated == chosen")["share"]
    assert len(shares) == 2
    assert shares.min() >= 0.7
    titles = [it.get_title() for it in recovered.plot("recovery_1_group").axes]
    assert [it.replace("\n", " ") for it in titles] == ["a:mean", GROUP, "a, people"]
    # People who hardly differ cannot be put in order, however well their populations are recovered.
    assert abs(recovered.table("recovery")["correlation"].iloc[-1]) < 0.6


def test_recover_of_a_run_draws_new_people_from_the_fitted_population(tmp_path):
    more = {"priors": {"a": Normal(0, 20)}, "comparison": {"metric": "elpd_loo"}, "out": tmp_path}
    result = fitted(Level, study(6), **more)
    assert fitted_plan(load(tmp_path, Level), 1).variants[0].metric == "elpd_loo"
    estimates = recover(load(tmp_path, Level), **QUIET).table("estimates")
    truths = estimates.groupby("parameter")["truth"]
    assert np.isin(truths.get_group("a:sd"), result.draws["a:sd"]).all()
    assert not np.isin(truths.get_group("a"), result.draws["a"]).any()
    assert estimates.query("parameter == 'a'")["individual"].tolist() == [f"P{it}" for it in range(1, 7)] * 10
