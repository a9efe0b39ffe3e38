"""Input past a limit is refused before memory or time is spent on it."""

import resource
import subprocess
import sys

import pytest
from support import EXAMPLES

MODEL = """
from anysampler import Model, Normal

class Wide(Model):
    columns = {"y": float}
    size: int = 1

    def priors(self, data):
        return {"x": Normal(shape=self.size)}

    def log_likelihood(self, p, data):
        return -p["x"] ** 2
"""


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1_500_000_000,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
@pytest.mark.parametrize(
    ("changes", "limit"),
    [
        (["model.size=10_000_000_000"], "less than or equal to 10000."),
        (["model.size=5000"], "at most 1,000 free scalars"),
        (["model.size=900", "sampler.particles=1_000_000"], "past the limit, 10,000,000"),
        (["model.size=5000", "sampler.name=gibbs", "sampler.draws=1_000_000"], "past the limit, 100,000,000"),
        (["sampler.name=grid", "sampler.max_points=10_000_000_000"], "less than or equal to 100000000."),
        (
            [f"sweep.{key}={list(range(1, 3000))}" for key in ("model.size", "sampler.draws")],
            "limit of 1,000",
        ),
    ],
)
def test_it_is_refused_under_a_cap_on_memory_and_time(tmp_path, changes, limit):
    (tmp_path / "model.py").write_text(MODEL)
    sets = [word for it in (f"model.name={tmp_path}/model.py:Wide", *changes) for word in ("--set", it)]
    command = [sys.executable, "-m", "anysampler", "fit", EXAMPLES / "line" / "config.toml", *sets]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=capped, capture_output=True, text=True)
    assert done.returncode == 2
    assert limit in done.stderr
