"""`anysampler init plugin` makes a package that installs, and that can register all four kinds."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from anysampler.cli import main

HOOKS = """

from .more import Largest, Nearest, Rayleigh


@hookimpl
def anysampler_priors():
    return {"rayleigh": Rayleigh}


@hookimpl
def anysampler_discrepancies():
    return {"largest": Largest}


@hookimpl
def anysampler_samplers():
    return {"nearest": Nearest}
"""
CONFIG = """
seed = 1
data = { path = "recall.csv" }
model = { name = "my-memory" }
priors = { decay = { name = "rayleigh", scale = 0.2 } }
discrepancy = { name = "largest" }
sampler = { name = "nearest" }
"""


def documented_classes():
    """The prior, discrepancy and sampler of the manual, so that its examples are known to run."""
    page = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text("utf-8")
    blocks = [block.partition("```")[0] for block in page.split("```python\n")[1:]]
    return "\n".join(block for block in blocks if "\nclass " in block)


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_plugin_installs_passes_and_extends_all_four_kinds(tmp_path):
    plugin, environment = tmp_path / "My Memory", tmp_path / "environment"
    assert main(["init", "plugin", str(plugin)]) == 0
    run(sys.executable, "-m", "ruff", "check", "--isolated", "--select", "E,F,I,B,UP", cwd=plugin)
    run(sys.executable, "-m", "ruff", "format", "--isolated", "--check", cwd=plugin)
    package = plugin / "anysampler_my_memory"
    (package / "more.py").write_text(documented_classes())
    (package / "__init__.py").write_text((package / "__init__.py").read_text() + HOOKS)
    (plugin / "all.toml").write_text(CONFIG)
    (plugin / "tests" / "test_more.py").write_text(
        "from anysampler.testing import *\n"
        "def test_more(): check_prior('rayleigh'), check_discrepancy('largest'), check_sampler('nearest')"
    )

    # The new environment borrows this one's packages, so that it needs no network.
    venv.create(environment, symlinks=sys.platform != "win32")
    paths = sysconfig.get_paths("venv", {"base": environment, "platbase": environment})
    borrowed = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
    (Path(paths["purelib"]) / "borrowed.pth").write_text(borrowed)
    python = Path(paths["scripts"]) / "python"
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        plugin,
        cwd=tmp_path,
    )
    shutil.rmtree(package)

    assert "3 passed" in run(python, "-m", "pytest", "-q", cwd=plugin)
    run(python, "-m", "anysampler", "fit", "all.toml", "--out", "run", "--no-report", cwd=plugin)
    (used,) = json.loads((plugin / "run" / "run.json").read_text())["variants"]
    assert [used[kind]["name"] for kind in ("model", "discrepancy", "sampler")] == [
        "my-memory",
        "largest",
        "nearest",
    ]
    assert used["priors"] == {"decay": "Rayleigh(scale=0.2)"}
    # The table falls from 26 of 30 to 4 of 30 in 14 days, a rate of 0.13.
    assert 0.1 < pd.read_csv(plugin / "run" / "summary.csv", index_col="parameter")["mean"]["decay"] < 0.19


@pytest.mark.parametrize(
    ("folder", "words"), [("exam", "is taken"), ("\u8a18\u61b6", "a letter"), ("", "not empty")]
)
def test_a_folder_that_will_not_do_is_refused(folder, words, tmp_path, capsys):
    (tmp_path / "mine.txt").touch()
    assert main(["init", "plugin", str(tmp_path / folder)]) == 2
    assert words in capsys.readouterr().err
    assert [it.name for it in tmp_path.iterdir()] == ["mine.txt"]
