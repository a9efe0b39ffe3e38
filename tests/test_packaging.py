"""An installed copy runs outside the checkout. It borrows this environment's dependencies."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from support import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_an_example(tmp_path, source):
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
        assert all(name.startswith("anysampler") for name in zipfile.ZipFile(package).namelist())
    elif (ROOT / ".git").exists() and shutil.which("git"):
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, package], check=True)
    # A file in the way of the cache folder stands in for a read-only install, which root would ignore.
    for folder in site.glob("anysampler*/"):
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        (folder / "__pycache__").touch()
    paths = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    environment = os.environ | {"PYTHONPATH": paths, "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def run(*arguments):
        # Without `site`, the editable install's path file is not read.
        command = [sys.executable, "-S", "-m", "anysampler", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True
        )

    run("init", "exam_subclass" if source == "wheel" else "worms", "mine")
    first = run("fit", "mine/config.toml", "--out", "run", *["--no-report"] * (source == "wheel"))
    assert "ok (" in first.stdout
    run("init", "reversal", "people")
    few = [
        "--set",
        'data.where.person=["P01", "P02", "P03", "P04"]',
        "--set",
        "population.effects={}",
    ]
    run("fit", "people/config.toml", "--out", "pooled", "--no-report", *few)
    assert "typical" in (tmp_path / "pooled" / "population.csv").read_text()
    if source == "wheel":
        assert "Compiling" in first.stderr
        assert "Compiling" not in run("predict", "run", "--out", "predicted.csv").stderr
    else:
        assert (tmp_path / "run" / "report.html").stat().st_size > 10_000
