"""Populations: beside NumPyro, as the people grow in number, and on two cores.

python benchmarks/population.py                  on simulated learners
python benchmarks/population.py --data FOLDER    and beside NumPyro, on the studies of FOLDER/population
"""

import argparse
import runpy
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import EXAMPLES, ROOT, best, command, peer, table

import anysampler


def by_person(trials, over):
    """Each column as (people, trials), padded."""
    trials = trials.assign(present=1, trial=trials.groupby(over).cumcount())
    if "group" in trials:
        trials["group"] = pd.factorize(trials["group"], sort=True)[0]
    wide = trials.set_index([over, "trial"]).unstack(fill_value=0)
    return {name: wide[name].to_numpy(float).tolist() for name in wide.columns.levels[0]}


def beside_numpyro(folder):
    study, rows = runpy.run_path(ROOT / "tests" / "outside_data" / "studies.py")["study"], []
    for name in ("reversal_weak", "reversal_typical", "gambles"):
        model, trials, population = study(folder, name)
        columns, kind = by_person(trials, population["over"]), name.partition("_")[0]
        theirs = peer("numpyro_population.py", model=kind, columns=columns, centred=name == "gambles")
        fit = partial(anysampler.fit, model, trials, population=population, workers=1)
        runs = [best(partial(fit, seed=seed), 1) for seed in (1, 2, 3)]
        seconds, ess = np.mean([(seconds, result.summary()["ess"].min()) for seconds, result in runs], axis=0)
        ratio = ess / seconds / (theirs["ess"] / theirs["seconds"])
        rows.append((name, seconds, ess, theirs["seconds"], theirs["ess"], ratio))
    header = [
        "",
        "our CPU s",
        "least ESS",
        f"NumPyro {theirs['version']}",
        "least ESS",
        "ratio of ESS a second",
    ]
    table("One core, with warm-up and compiling", header, rows)


def learners(people, folder):
    """The example's design and config, for more people."""
    rng, example = np.random.default_rng(people), EXAMPLES / "reversal"
    design = pd.read_csv(example / "choices.csv").query("person == 'P01'")
    group = np.arange(people)[:, None] % 2
    z = rng.normal([0, -0.5, 1.2, 0.2], [0.6, 0.6, 0.4, 0.3], (people, 4)) - [0, 0.5, 0, 0] * group
    values = np.column_stack([1 / (1 + np.exp(-z[:, :2])), np.exp(z[:, 2]), z[:, 3]])
    p = dict(zip(["a_win", "a_loss", "beta", "stick"], values.T[:, :, None], strict=True))
    choices = runpy.run_path(example / "model.py")["Learner"]().simulate(p, design, rng)
    person = np.arange(people).repeat(len(design))
    trials = pd.concat([design] * people).assign(person=person, group=person % 2, choice=1 * choices.ravel())
    trials.to_csv(folder / "choices.csv", index=False)
    return "fit", example / "config.toml", "--set", f"data.path={folder / 'choices.csv'}", "--no-report"


def scaling():
    rows = []
    for people, workers in ((125, 1), (500, 1), (500, 2), (2000, 1)):
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch) / "run"
            seconds, peak = command(*learners(people, Path(scratch)), "--out", out, "--workers", workers)
            status, ess = (
                pd.read_csv(out / "fits.csv")["status"][0],
                pd.read_csv(out / "summary.csv")["ess"].min(),
            )
        rows.append((people, workers, seconds, seconds / people, peak, ess, status))
    table("From command to exit", ["people", "workers", "s", "s a person", "MB", "ESS", "status"], rows)


parser = argparse.ArgumentParser()
parser.add_argument("--data", type=Path)
parser.add_argument("--no-scaling", action="store_true")
arguments = parser.parse_known_args()[0]
if arguments.data:
    beside_numpyro(arguments.data)
if not arguments.no_scaling:
    scaling()
