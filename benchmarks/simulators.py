"""Fits from a simulator alone, on the sbibm tasks in FOLDER. It needs the `dev` extra.

python benchmarks/simulators.py FOLDER accuracy    the C2ST of neural and abc-smc
python benchmarks/simulators.py FOLDER peers       neural beside sbi
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import ROOT, command, peer, table

import anysampler

sys.path.append(str(ROOT / "tests"))
from outside_data import sbibm

BUDGETS = [*((it, 100_000) for it in sbibm.TASKS), ("two_moons", 10_000)]


def ours(folder, task, sampler, simulations):
    """One command fits all the observations. Its CPU seconds, their statuses, and their draws."""
    rows = [(at, it) for at, (x, _) in enumerate(sbibm.cases(folder, task)) for it in x]
    with tempfile.TemporaryDirectory() as name:
        pd.DataFrame(rows, columns=["observation", "x"]).to_csv(Path(name, "x.csv"), index=False)
        Path(name, "config.toml").write_text(
            f"seed = 1\ndata = {{ path = 'x.csv', by = 'observation' }}\n"
            f"model.name = '{sbibm.__file__}:{sbibm.TASKS[task].__name__}'\n"
            f"sampler = {{ name = '{sampler}', simulations = {simulations} }}\n"
        )
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command("fit", Path(name, "config.toml"), "--out", Path(name, "run"), "--workers", 1, "--no-report")
        seconds, fits = (
            sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before,
            anysampler.load(Path(name, "run")).fits,
        )
        return seconds, [it.status for it in fits], [it.draws["t"] for it in fits]


def score(folder, task, draws):
    references = (it for _, it in sbibm.cases(folder, task))
    return np.mean([sbibm.c2st(np.array(own), it) for own, it in zip(draws, references, strict=True)])


def accuracy(folder):
    for task, simulations in BUDGETS:
        for sampler in ("neural", "abc-smc")[: 1 + (simulations == 100_000)]:
            seconds, statuses, draws = ours(folder, task, sampler, simulations)
            yield (
                task,
                simulations,
                sampler,
                score(folder, task, draws),
                statuses.count("approximate"),
                seconds,
            )


def peers(folder):
    """sbi gets the method that did best on each task in that paper."""
    for task, simulations, method, flow, bound in (
        ("two_moons", 10_000, "NPE", "nsf", 1),
        ("slcp", 100_000, "NLE", "maf", 3),
    ):
        model, rng = sbibm.TASKS[task](), np.random.default_rng(1)
        theta = model.priors(None)["t"].sample(rng, simulations)
        given = {"theta": theta.tolist(), "x": model.simulate({"t": theta}, None, rng).tolist()}
        observations = [x.tolist() for x, _ in sbibm.cases(folder, task)]
        other = peer(
            "sbi_tasks.py", **given, observations=observations, method=method, flow=flow, bound=bound
        )
        seconds, _, draws = ours(folder, task, "neural", simulations)
        scores = (score(folder, task, it) for it in (draws, other["draws"]))
        name = f"{other['version']}, {method} with {flow}"
        yield task, simulations, name, *scores, seconds, other["seconds"], seconds / other["seconds"]


parser = argparse.ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("what", choices=["accuracy", "peers"])
asked = parser.parse_known_args()[0]
if asked.what == "accuracy":
    header = ["task", "simulations", "sampler", "C2ST", "`approximate`, of 3", "CPU seconds"]
    table("Three observations a task", header, accuracy(asked.folder))
else:
    header = ["task", "simulations", "peer", "our C2ST", "theirs", "our CPU seconds", "theirs", "ratio"]
    table("Beside sbi, for three observations", header, peers(asked.folder))
