"""A model is recognised by what it computes."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.interpolate import make_interp_spline
from study.project import FIT, contents, edit, run

import anysampler
from anysampler import InputError, Model, Normal, Scipy
from anysampler.execution import run as running
from anysampler.execution import schedule
from anysampler.execution.pools import Pool
from anysampler.planning.config import Config
from anysampler.planning.plan import Plan
from anysampler.registry import registry
from anysampler.results.fit_set import FitSet
from anysampler.user_files import source_hash

pytestmark = pytest.mark.usefixtures("project")
PREDICT = "predict project/run --out p.csv"
STORE = Path("project/run/fits.sqlite")
Y = {"y": [0.5, 1.5]}


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("offset.csv", "0", "1", "`log_likelihood`"),
        ("helper.py", "1", "2", "`log_likelihood`"),
        ("model.py", "Normal(0, 10)", "Normal(0, 10.001)", "the prior of 'mu'"),
        ("model.py", "1.0, (len", "1.1, (len", "`simulate`"),
        ("model.py", "2 * p", "3 * p", "`derived`"),
        # Only where the second group's posterior is, 4 prior sds out.
        ("model.py", "- OFFSET", '- (abs(p["mu"] - 40) < 3)', "`log_likelihood`"),
    ],
)
def test_a_changed_model_neither_resumes_nor_predicts_nor_reports(capsys, file, old, new, cause):
    assert run(FIT) == 0
    before = contents("project/run")
    edit(file, old, new)
    for command in (FIT, PREDICT, "report project/run"):
        assert run(command) == 2
        assert f"{cause} differs" in capsys.readouterr().err
    assert contents("project/run") | {STORE: b""} == before | {STORE: b""}


@pytest.mark.parametrize(("old", "new"), [("np.ptp", "np.std"), ("def derived", "def unused")])
def test_changed_outputs_are_not_resumed(old, new):
    assert run(FIT) == 0
    edit("model.py", old, new)
    assert run(FIT) == 2


def test_a_comment_or_another_way_to_the_same_numbers_blocks_nothing(capsys):
    assert run(FIT) == 0
    edit("model.py", "import sys", "# A note.\nimport sys")
    edit("model.py", "-0.5 * (", "-0.1 * 5.000000000000002 * (")
    assert run(PREDICT) == run(FIT) == 0
    assert "2 of 2 fits are done" in capsys.readouterr().out


def test_each_model_gets_its_own_default_folder(capsys):
    for offset in "0101":
        Path("project/offset.csv").write_text(offset)
        assert run("fit project/config.toml --no-report --workers 1") == 0
    assert capsys.readouterr().out.count("Resuming") == 2
    first, second = (anysampler.load(it).summary()["mean"][0] for it in sorted(Path("runs").iterdir()))
    assert first - second == pytest.approx(1, abs=0.1)


def test_recover_tells_a_changed_side_file_from_a_comment():
    recover = "recover project/config.toml --simulations 10 --workers 1 --out recovered"
    assert run(recover) == 0
    edit("model.py", "import sys", "# A note.\nimport sys")
    assert run(recover) == 0
    edit("offset.csv", "0", "1")
    assert run(recover) == 2


OWN = """
import numpy as np
from anysampler import Discrepancy, Normal
from anysampler.registry import registry

class Far(Discrepancy):
    def distance(self, simulated, observed, weights):
        return np.abs(simulated - observed).sum(axis=1) ** 1

class Prior(Normal):
    def log_pdf(self, x):
        return super().log_pdf(x) + 0 * x

class Sampler(registry().find("sampler", "abc")):
    def start(self, problem, rng):
        rng.random(1)
        return super().start(problem, rng)
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("own.py", "** 1", "** 2", "the discrepancy"),
        ("own.py", "0 * x", "1 * x", "the prior of 'mu'"),
        ("sampler.py", "random(1)", "random(2)", "other sampler code"),
        ("model.py", "y.mean", "y.max", "`summaries`"),
    ],
)
def test_a_users_other_code_counts_but_not_its_comments(capsys, file, old, new, cause):
    Path("project/own.py").write_text(OWN)
    Path("project/sampler.py").write_text(OWN)
    edit("config.toml", '"grid"', '"sampler.py:Sampler"\nsimulations = 2000')
    fit = f"{FIT} --set discrepancy.name=own.py:Far --set priors.mu.name=own.py:Prior --set data.where.id=1"
    assert run(fit) == 0
    edit(file, "import numpy", '"""A note."""\n# Another.\nimport numpy')
    assert run(fit) == 0
    edit(file, old, new)
    assert run(fit) == 2
    assert cause in capsys.readouterr().err


def test_a_checkpoint_is_not_resumed_under_a_changed_model(monkeypatch, capsys):
    def interrupted(*arguments):
        yield next(iter(schedule.Schedule(*arguments)))
        raise KeyboardInterrupt

    edit("config.toml", '"grid"', '"emcee"')
    with monkeypatch.context() as patch:
        patch.setattr(schedule, "_SLICE_HERE", 0)
        patch.setattr(running, "_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(running, "Schedule", interrupted)
        with pytest.raises(KeyboardInterrupt):
            running.run_plan(
                Plan.of(Config.read("project/config.toml")), FitSet, Pool(1), Path("project/run")
            )
    edit("offset.csv", "0", "1")
    assert run(FIT) == 2
    edit("offset.csv", "1", "0")
    assert run(FIT) == 0
    assert "1 part done" in capsys.readouterr().out


class Notebook(Model):
    columns, response = {"y": float}, "y"
    curve = staticmethod(make_interp_spline([-9, 9], [-9, 9], k=1))
    prior = Normal()
    shift: float = 0.0

    def priors(self, data):
        return {"mu": self.prior}

    def log_likelihood(self, p, data):
        return -((data["y"] - self.curve(p["mu"]) - self.shift) ** 2)

    def predict(self, p, data, rng):
        return p["mu"] + self.shift + 0 * data["y"]


def histogram(*heights):
    return Scipy(stats.rv_histogram((heights, np.arange(4.0)), density=False))


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("curve", vars(Notebook)["curve"], staticmethod(make_interp_spline([-9, 9], [-8, 9], k=1))),
        ("prior", histogram(1, 2, 3), histogram(1, 3, 2)),
        ("predict", Notebook.predict, lambda self, p, data, rng: 2 * p["mu"] + 0 * data["y"]),
    ],
)
def test_a_notebook_model_that_changes(monkeypatch, name, first, second):
    monkeypatch.setattr(Notebook, name, first)
    result = anysampler.fit(Notebook, Y, out="run", draws=100, seed=1)
    assert len(anysampler.load("run", Notebook).predict()) == 2
    monkeypatch.setattr(Notebook, name, second)
    for use in (result.predict, result.report, anysampler.load("run", Notebook).predict):
        with pytest.raises(InputError, match="has changed since this run"):
            use()
    with pytest.raises(InputError, match="another model"):
        anysampler.fit(Notebook, Y, out="run", draws=100, seed=1)


def test_a_notebook_sampler_that_changes():
    def define(burnt):
        scope = {"__name__": "__main__"}
        exec(OWN.replace("random(1)", "random(BURNT)") + f"BURNT = {burnt}", scope)
        return scope["Sampler"](simulations=2000, draws=20)

    for burnt in (1, 1):
        anysampler.fit("project/model.py:Mean", Y, sampler=define(burnt), out="run")
    with pytest.raises(InputError, match="other sampler code"):
        anysampler.fit("project/model.py:Mean", Y, sampler=define(2), out="run")


def test_an_instance_given_to_load_takes_each_variants_options():
    result = anysampler.fit(Notebook, Y, sweep={"model.shift": [0, 3]}, sampler="grid", out="run")
    assert anysampler.load("run", Notebook()).predict().equals(result.predict())


@pytest.mark.parametrize("kind", ["chaotic", "unseeded"])
def test_values_that_no_machine_would_repeat_are_not_held_against_a_model(kind):
    rounding = [1.0]

    class Unsteady(Notebook):
        def predict(self, p, data, rng):
            x = [rounding[0] / (2 + p["mu"] ** 2)]
            for _ in data["y"][1:]:
                x.append(3.9 * x[-1] * (1 - x[-1]))
            return np.hstack(x) + (kind == "unseeded") * np.random.default_rng().random()

    result = anysampler.fit(Unsteady, {"y": np.zeros(200)}, sampler="grid", draws=50, seed=1)
    rounding[0] = 1 + 4e-16
    assert len(result.predict()) == 200
    rounding[0] = 1.001
    if kind == "chaotic":
        with pytest.raises(InputError, match="`predict` differs"):
            result.predict()


def test_a_posterior_far_narrower_than_its_place_still_shows_a_change():
    class Precise(Notebook):
        prior, offset = Normal(1e6, 1e-3), 0.0

        def log_likelihood(self, p, data):
            return -(((data["y"] - p["mu"] - self.offset) / 1e-3) ** 2)

    result = anysampler.fit(Precise, {"y": [1e6]}, sampler="grid", draws=50, seed=1)
    Precise.offset = 1e-4
    with pytest.raises(InputError, match="`log_likelihood` differs"):
        result.predict()


def as_format_1(folder, **first_fit):
    """What format 1 would have stored of the same run."""
    with closing(sqlite3.connect(Path(folder, "fits.sqlite"), isolation_level=None)) as store:
        for kind, key, text in store.execute("SELECT kind, key, json FROM records").fetchall():
            record = json.loads(text)
            if kind == "fit":
                del record["fingerprint"]
                record |= first_fit if key == 0 else {}
            elif key == "manifest":
                del record["project"], record["tables"], record["variants"][0]["objects"]
                base = Path("project").resolve()
                record |= {"format": 1, "base": str(base), "relative_base": "..", "table": "table.csv"}
                record["variants"][0]["model_hash"] = source_hash(
                    registry().find("model", "model.py:Mean", base)
                )
            store.execute(
                "UPDATE records SET json = ? WHERE kind = ? AND key = ?", (json.dumps(record), kind, key)
            )
    Path(folder, ".written.json").unlink()


@pytest.mark.parametrize(("file", "old", "new"), [("offset.csv", "0", "1"), ("model.py", "1.0,", "1.1,")])
@pytest.mark.parametrize("more", ["", "--set priors.mu={name='normal',sigma=30}"])
def test_format_1_predicts_with_its_own_model_only(capsys, file, old, new, more):
    run(f"{FIT} {more}")
    as_format_1("project/run")
    shutil.copytree("project", "copy")
    edit(file, old, new)
    assert run("predict copy/run --out p.csv") == 0
    assert run(PREDICT) == 2
    assert "has changed since this run" in capsys.readouterr().err


def test_format_1_gives_no_estimates_of_a_failed_fit():
    run(FIT)
    as_format_1("project/run", status="failed", message="NaN.\nThe draws made before this are kept.")
    with pytest.warns(anysampler.UntrustedFit, match=r"id = 1: failed: NaN\.$"):
        result = anysampler.load("project/run")
    assert set(result.summary()["id"]) == set(result.table("spread")["id"]) == {2}
    assert set(result.to_datatree()["posterior"]["fit"].values) == {1}
