"""A user's kernel runs the code and constants that are there now, and is compiled once."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from study.project import FIT, edit

HELPER = """
import numba
from anysampler import kernel

SCALE = 1
SHIFT = 0.0

@DECORATOR
def shifted(x):
    return x + SHIFT
"""
KERNEL = """
import helper
from anysampler import kernel

@kernel(fastmath={"contract", "reassoc", "arcp", "nsz"})
def centre(mu):
    return helper.shifted(mu) + OFFSET

class Mean(Model):"""


def fitted(folder="project", more=""):
    """The first mean, and whether anything was compiled, in a new process."""
    command = f"{FIT} --overwrite {more}".replace("project", folder).split()
    done = subprocess.run([sys.executable, "-m", "anysampler", *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return round(pd.read_csv(f"{folder}/run/summary.csv")["mean"][0]), "Compiling" in done.stderr


def use_kernels(decorator):
    Path("project/helper.py").write_text(HELPER.replace("DECORATOR", decorator))
    edit("model.py", "class Mean(Model):", KERNEL)
    edit("model.py", 'p["mu"] - OFFSET', 'centre(np.array(p["mu"]))')


@pytest.mark.usefixtures("project")
def test_kernels_in_a_model_file_and_its_helper():
    use_kernels("kernel")
    assert [fitted(), fitted()] == [(1, True), (1, False)]
    shutil.copytree("project", "copy")
    assert fitted("copy")[0] == 1
    edit("helper.py", "0.0", "3.0")
    assert fitted() == (-2, True)
    edit("offset.csv", "0", "2")
    assert fitted(more="--workers 2") == (-4, True)


@pytest.mark.usefixtures("project")
def test_a_kernel_that_calls_a_plain_numba_function_in_a_helper():
    use_kernels("numba.njit")
    assert fitted()[0] == fitted()[0] == 1
    edit("helper.py", "0.0", "3.0")
    assert fitted()[0] == -2
