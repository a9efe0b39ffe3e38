"""A small project in the current folder, as a user would write it."""

from pathlib import Path

from anysampler.cli import main

MODEL = """
import sys
from pathlib import Path

import numpy as np
from helper import SCALE

from anysampler import Model, Normal, Plot

OFFSET = float(Path(__file__).with_name("offset.csv").read_text())


class Mean(Model):
    columns = {"y": float}
    response = "y"

    def priors(self, data):
        return {"mu": Normal(0, 10)}

    def log_likelihood(self, p, data):
        return -0.5 * ((data["y"] - p["mu"] - OFFSET) / SCALE) ** 2

    def simulate(self, p, data, rng):
        return rng.normal(p["mu"], 1.0, (len(p["mu"]), len(data["y"])))

    def summaries(self, y, data):
        return y.mean(axis=1)

    def derived(self, p, data):
        return {"twice": 2 * p["mu"]}

    def tables(self, p, data, rng):
        return {"spread": {"range": [np.ptp(data["y"])]}}
"""
FILES = {
    "model.py": MODEL,
    "helper.py": "SCALE = 1\n",
    "offset.csv": "0\n",
    "table.csv": "id,y\n1,0.5\n1,1.5\n2,39.5\n2,40.5\n",
    "config.toml": 'seed = 1\n[data]\npath = "table.csv"\nby = "id"\n[model]\nname = "model.py:Mean"\n'
    '[sampler]\nname = "grid"\ndraws = 100\n',
}
FIT = "fit project/config.toml --out project/run --no-report --workers 1"


def write_project(folder="project"):
    Path(folder).mkdir(parents=True)
    for name, text in FILES.items():
        Path(folder, name).write_text(text)


def edit(file, old, new):
    path = Path("project", file)
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def run(command):
    return main(command.split())


def contents(folder):
    return {it: it.read_bytes() for it in Path(folder).rglob("*") if it.is_file()}
