import copy
import shutil
import tomllib
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXAMPLES

from anysampler import InputError, Normal, Ordered
from anysampler.cli import main
from anysampler.planning.config import Config
from anysampler.planning.plan import Plan
from anysampler.storage.manifest import manifest

MEANS = EXAMPLES / "htw_means" / "config.toml"
TEXT = MEANS.read_text()


def plan(changes):
    return Plan.of(Config.read(MEANS).having(changes))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("modle.name=alm", "unknown section 'modle'. Did you mean 'model'?"),
        ("model.fitto=test", "[model]: unknown option 'fitto'. Did you mean 'fit_to'?"),
        ("model.fit_to=all", "fit_to = 'all': input should be 'test', 'train' or 'both'"),
        ("model.name=exma", "Did you mean 'exam'?"),
        ("model.name=absent.py:Mine", "cannot read"),
        ("model.input_nodes=[1]", "input_nodes"),
        ("data.bye=condition", "[data]: unknown option 'bye'. Did you mean 'by'?"),
        ("data.by=conditoin", "'condition'"),
        ("data.path=absent.csv", "absent.csv: cannot be read"),
        ("fixed.sigmaa=0", "[fixed]: unknown parameter 'sigmaa'. Did you mean 'sigma'?"),
        ("fixed.lr=fast", "parameter 'lr': it takes one number"),
        ("priors.c=3", "A constant goes in [fixed]"),
        ("priors.c={name='lognormal', sd=2}", "[priors] c: unknown option 'sd'"),
        ("sampler.name=smc", "no likelihood. Samplers that can: abc, abc-smc, grid-search"),
        ("sampler.draws=0", "draws = 0"),
        ("sampler.draws=true", "not true or false"),
        ("sampler.draws=10_000_000_000", "less than or equal to 1000000"),
        ("sampler.simulations=5000", "Move it to [sampler.abc] or [sampler.abc-smc]"),
        ("sampler.abc.simulatons=5", "[sampler.abc]: unknown option 'simulatons'"),
        ("sampler.gibs.draws=5", "Did you mean 'gibbs'?"),
        ("sampler.grid-search.values.k=[1]", "unknown parameter 'k'"),
        ("sampler.grid-search.values.c={low=1, high=2, points=900_000}", "past the limit"),
        ("sweep.fixed.lr=3", "needs a list"),
        (f"sweep.fixed.lr={list(range(400))}", "past the limit of 1,000"),
        ("seed=-1", "must be a whole number, 0 or more"),
        ("model=exam", "must be a section"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(change, message, tmp_path, capsys):
    assert main(["fit", str(MEANS), "--set", change, "--out", str(tmp_path / "run")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_sweep_gives_each_model_the_settings_that_it_has():
    variants = plan(
        {"priors.w": {"name": "beta", "alpha": 2, "beta": 2}, "model.retrieval": "weighted"}
    ).variants
    assert [list(it.priors) for it in variants] == [[], [], ["w"]]
    assert [getattr(it.model, "retrieval", None) for it in variants] == [None, "weighted", "weighted"]
    assert [list(it.sampler.values) for it in variants] == [["c", "lr"], ["c", "lr"], ["c", "lr", "w"]]


def test_a_samplers_own_table_is_read_only_when_it_runs():
    changes = {
        "sampler.draws": 300,
        "sampler.abc.draws": 100,
        "sweep.sampler.name": ["abc", "abc-smc"],
        "model.name": "alm",
    }
    assert [it.sampler.draws for it in plan(changes).variants] == [100, 300]


def test_a_prior_inside_a_prior():
    prior = {"name": "ordered", "prior": {"name": "Normal", "mu": 1}}
    assert plan({"priors.lr": prior}).variants[0].priors["lr"] == Ordered(Normal(1))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(MEANS.parent, tmp_path_factory.mktemp("damaged") / "example")


def keys(table, prefix=()):
    for key, value in table.items():
        yield (*prefix, key)
        if isinstance(value, dict):
            yield from keys(value, (*prefix, key))


SETTINGS = tomllib.loads(TEXT) | {"priors": {"c": {"name": "lognormal", "mu": -6, "sigma": 4}}}
WORDS = st.sampled_from(
    [key[-1] for key in keys(SETTINGS)]
    + ["", "abc", "scipy", "ordered", "prior", "a.py:B", "x", "shape", "labels"]
)
SCALARS = (
    WORDS | st.text(max_size=3) | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.booleans() | st.dates()
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


def accepted_or_refused(make):
    """Any other exception fails the test."""
    with suppress(InputError):
        planned = Plan.of(make())
        assert manifest(planned)["fits"] == len(planned.jobs) > 0


def test_the_undamaged_settings_are_accepted():
    """Otherwise every damaged form might be refused for one and the same reason."""
    assert len(Plan.of(Config(SETTINGS, MEANS.parent)).jobs) == 6


@settings(max_examples=400)
@given(path=st.sampled_from(list(keys(SETTINGS))), rename=st.none() | WORDS, value=st.none() | VALUES)
def test_damaged_settings_never_give_a_traceback(path, rename, value):
    table = damaged = copy.deepcopy(SETTINGS)
    for key in path[:-1]:
        table = table[key]
    old = table.pop(path[-1])
    if rename is not None or value is not None:
        table[path[-1] if rename is None else rename] = old if value is None else value
    accepted_or_refused(lambda: Config(damaged, MEANS.parent))


@settings(max_examples=150)
@given(at=st.integers(0, len(TEXT)), cut=st.integers(0, 12), junk=st.binary(max_size=3))
def test_damaged_text_never_gives_a_traceback(folder, at, cut, junk):
    (folder / "config.toml").write_bytes(TEXT[:at].encode() + junk + TEXT[at + cut :].encode())
    accepted_or_refused(lambda: Config.read(folder / "config.toml"))
