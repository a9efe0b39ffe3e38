"""Sharing a network, resuming, populations, comparison, and the commands that refit."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from neural.models import Mean, MeanWithLikelihood, posterior, values
from scipy import stats

import anysampler
from anysampler import InputError, Normal
from anysampler.storage.store import Store
from anysampler.testing import check, recover
from anysampler_neural import sampler as module
from anysampler_neural.sampler import Neural

NEURAL = {"name": "neural", "simulations": 20_000}


@pytest.fixture
def trainings(monkeypatch):
    """The rows of each design that a network is trained for."""
    rows, from_prior = [], module.from_prior
    monkeypatch.setattr(
        module, "from_prior", lambda it, *more: rows.append(it.table.rows) or from_prior(it, *more)
    )
    return rows


def people(means, counts):
    each = (
        pd.DataFrame(values(*it)).assign(id=f"p{at}") for at, it in enumerate(zip(means, counts, strict=True))
    )
    return pd.concat(each)


def test_a_design_is_trained_once_and_its_network_is_stored_and_reused(tmp_path, trainings, monkeypatch):
    means, counts = [0.5, -1.0, 1.2], [16, 4, 16]

    def fit():
        return anysampler.fit(
            Mean, people(means, counts), by="id", sampler=NEURAL, seed=1, workers=1, out=tmp_path
        )

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Neural, "step", interrupt)
        fit()
    result = fit()
    assert sorted(trainings) == [4, 16]
    for own, *given in zip(result.fits, means, counts, strict=True):
        mean, sd = posterior(*given)
        assert own.status == "approximate"
        assert (own.draws["mu"].mean(), own.draws["mu"].std()) == pytest.approx((mean, sd), abs=0.15 * sd)
    store = Store(tmp_path, writing=False)
    weights = [it["density"]["members"][0][0][0] for it in store.read("shared").values()]
    store.close()
    assert [type(it) for it in weights] == [np.ndarray] * 2


def test_priors_or_summaries_that_follow_the_responses_are_not_shared(trainings):
    class Centred(Mean):
        def summaries(self, y, data):
            return y.mean(axis=1) - data["y"].mean()

    result = anysampler.fit(Centred, people([0.5, -1], [16, 16]), by="id", sampler=NEURAL, seed=1, workers=1)
    assert trainings == [16, 16]
    assert [it.draws["mu"].mean() for it in result.fits] == pytest.approx([8 / 17, -16 / 17], abs=0.04)


def test_a_population_needs_only_a_simulator(trainings, tmp_path):
    table = people([0.1, 0.9, 1.4, -0.3, 0.6, 1.9, 0.4, 1.0], [4, 4, 4, 4, 4, 4, 9, 9])
    settings = {"population": {"over": "id"}, "seed": 1, "workers": 1}
    exact = anysampler.fit(MeanWithLikelihood, table, **settings)
    learnt = anysampler.fit(Mean, table, sampler={"simulations": 20_000}, out=tmp_path, **settings)
    assert (exact.status, learnt.status, sorted(trainings)) == ("ok", "approximate", [4, 9])
    for name in ("mu:mean", "mu:sd", "mu"):
        ours, theirs = learnt.draws[name], exact.draws[name]
        assert (abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 0.2 * theirs.std(axis=0)).all()
        assert ours.std(axis=0) == pytest.approx(theirs.std(axis=0), rel=0.15)
    assert len(pd.read_csv(tmp_path / "individuals.csv")) == 8


def test_a_population_names_the_person_who_is_beyond_the_simulations():
    table = people([0.1, 0.9, 15], [4, 4, 4])
    with pytest.warns(anysampler.UntrustedFit):
        result = anysampler.fit(Mean, table, population={"over": "id"}, sampler=NEURAL, seed=1, workers=1)
    assert result.status == "unconverged"
    assert result.fit.message.startswith("for id p2, the data lie beyond the simulations")


def test_abc_refuses_a_population_and_names_neural():
    with pytest.raises(InputError, match=r"Samplers that can: neural\."):
        anysampler.fit(Mean, people([0, 1], [4, 4]), population={"over": "id"}, sampler="abc-smc")


class Doubled(Mean):
    def summaries(self, y, data):
        return 2 * y.mean(axis=1)


def swept(sweep):
    config = {"seed": 1, "data": {"path": values(0.2)}, "model": {"name": Mean}, "sampler": NEURAL}
    return anysampler.run(config | {"sweep": sweep}, workers=1).table("comparison")


def test_rivals_are_ranked_by_the_evidence_of_their_summaries():
    table = swept({"model.spread": [0.5, 5.0]})
    exact = stats.norm.logpdf(0.2, 0, np.hypot([0.5, 5], 0.25))
    assert (list(table["metric"]), list(table["best"])) == (["log_evidence"] * 2, [True, False])
    assert table["score"].to_numpy() == pytest.approx(exact, abs=0.1)


def test_evidences_of_different_summaries_are_not_compared():
    table = swept({"model.name": [Mean, Doubled]})
    assert table["best"].isna().all()
    assert table["ranking_note"].str.contains("the same rows and summaries").all()


@pytest.mark.parametrize("command", [check, recover])
def test_a_command_that_refits_trains_once(command, trainings):
    design = {"trial": range(5), "y": [np.nan] * 5}
    config = {"seed": 1, "data": {"path": design}, "model": {"name": Mean}, "sampler": NEURAL}
    result = command(config, simulations=20, workers=1, progress=False)
    assert trainings.count(5) == 1
    fits = result.tables["ranks" if command is check else "estimates"]
    assert set(fits["status"]) == {"approximate"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"simulate": lambda self, p, data, rng: p["mu"] + 0 * data["y"]}, "no noise"),
        ({"summaries": lambda self, y, data: np.tile(y, 7)}, "at most 100 summaries"),
        ({"priors": lambda self, data: {"mu": Normal(), "other": Normal(shape=30)}}, "at most 30 free"),
    ],
)
def test_refusals(changes, cause):
    with pytest.raises(InputError, match=f"neural cannot fit this model: .*{cause}"):
        anysampler.fit(type("Changed", (Mean,), changes), values(0), sampler="neural")


def test_without_its_libraries_it_is_listed_and_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(InputError, match=r'pip install "anysampler\[neural\]"'):
        anysampler.fit(Mean, values(0), sampler="neural")


def test_nothing_imports_jax_until_a_network_is_trained():
    code = """if True:
        import sys, anysampler.cli
        anysampler.cli.main(["list", "neural"])
        anysampler.fit("beta-binomial", {"group": ["a", "b"], "successes": [1, 2], "trials": [5, 5]})
        assert not {"jax", "optax"} & sys.modules.keys()
    """
    done = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert "simulations" in done.stdout
