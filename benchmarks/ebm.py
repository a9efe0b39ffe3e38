"""The event-based model beside pysaebm.

python benchmarks/ebm.py                  speed, and accuracy on 36 new files from pysaebm's generator
python benchmarks/ebm.py --data FOLDER    and on the 36 files of FOLDER/ebm/bench
python benchmarks/ebm.py --large          and 20,000 x 40, which takes minutes
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import command, peer, table

import anysampler
from anysampler.core.table_problem import TableProblem
from anysampler.discrepancies import Scaled
from anysampler_ebm import EventBased
from anysampler_ebm.chains import SWEEPS_A_STEP


def pysaebm(task, *arguments):
    return peer(
        "pysaebm_tasks.py", task=task, arguments=[str(it) if isinstance(it, Path) else it for it in arguments]
    )


def simulated(people, markers):
    """40% healthy, the rest spread over the stages, and shifts of 1 to 3 sds."""
    rng = np.random.default_rng(0)
    stages = np.where(rng.random(people) < 0.4, 0, rng.integers(1, markers + 1, people))
    shifts = rng.uniform(1, 3, markers) * rng.choice([-1, 1], markers)
    values = rng.standard_normal((people, markers)) + shifts * (rng.permutation(markers) < stages[:, None])
    cohort = {
        "participant": np.arange(people).repeat(markers),
        "biomarker": np.tile([f"b{n}" for n in range(markers)], people),
        "measurement": values.ravel(),
        "diseased": (stages > 0).repeat(markers),
    }
    return cohort, values, (stages > 0).astype(int)


def sweep_rate(cohort, steps):
    rng = np.random.default_rng(0)
    problem = TableProblem.build(EventBased(), anysampler.Table(cohort), Scaled())
    [(update, free)] = problem.updates
    p = problem.model.initial(problem.data, rng, 4)
    began = time.process_time()
    for _ in range(steps):
        p |= update.step(p, free, rng)
    return 4 * steps * SWEEPS_A_STEP / (time.process_time() - began)


def fit_command(cohort, scratch):
    """Seconds from command to answer, peak MB, and the status."""
    pd.DataFrame(cohort).to_csv(scratch / "table.csv", index=False)
    config = scratch / "config.toml"
    config.write_text('seed = 1\n[data]\npath = "table.csv"\n[model]\nname = "ebm"\n')
    cost = command("fit", config, "--out", scratch / "run", "--overwrite", "--no-report")
    return *cost, anysampler.load(scratch / "run").status


def speed(scratch):
    for people, markers, steps, iterations in ((200, 10, 1000, 2000), (2000, 40, 30, 50)):
        cohort, values, diseased = simulated(people, markers)
        np.savez(scratch / "cohort.npz", values=values, diseased=diseased)
        theirs = pysaebm("rate", scratch / "cohort.npz", iterations)["answer"]
        yield f"iterations a CPU second, {people:,} x {markers}", sweep_rate(cohort, steps), theirs
    seconds, _, status = min(fit_command(simulated(200, 10)[0], scratch) for _ in range(2))
    theirs = min(pysaebm("fit", scratch / "table.csv")["wall"] for _ in range(2))
    yield f"seconds from command to exit, 200 x 10 ({status})", seconds, theirs


def score(path, truth):
    began = time.process_time()
    result = anysampler.fit("ebm", path, seed=1, workers=1, progress=False)
    seconds = time.process_time() - began
    found = result.table("order").biomarker.map(truth["true_order"]).to_numpy()
    staged = result.predict(pd.read_csv(path).drop(columns="diseased"))
    misses = staged.stage - np.take(truth["true_stages"], staged.participant.astype(int))
    reversed_pairs = (found[:, None] > found)[np.triu_indices(len(found), 1)]
    return reversed_pairs.mean(), misses.abs().mean(), seconds, result.status == "ok"


def accuracy(folder, title):
    truth = json.loads((folder / "truth.json").read_text())
    ours = np.array([score(folder / name, it) for name, it in truth.items()])
    theirs = np.array(pysaebm("score", folder)["answer"])
    rows = [
        ("mean order error", ours[:, 0].mean(), theirs[:, 0].mean()),
        ("mean staging error", ours[:, 1].mean(), theirs[:, 1].mean()),
        ("median CPU seconds a default fit", np.median(ours[:, 2]), np.median(theirs[:, 2])),
    ]
    show(f"{title}: {ours[:, 3].sum():.0f} of {len(ours)} fits ok", rows)


def show(title, rows):
    table(title, ["", "anysampler", "pysaebm", "ratio"], ((*row, row[1] / row[2]) for row in rows))


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has pysaebm")
parser.add_argument("--data", type=Path, metavar="FOLDER", help="the outside data")
parser.add_argument("--seed", type=int, default=7, help="of the new files")
parser.add_argument("--large", action="store_true")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    show("The event-based model", speed(scratch))
    if options.data:
        accuracy(options.data / "ebm" / "bench", "The bench files")
    pysaebm("generate", scratch / "fresh", options.seed)
    accuracy(scratch / "fresh", "New files")
    if options.large:
        table(
            "20,000 x 40", ["seconds", "peak MB", "status"], [fit_command(simulated(20_000, 40)[0], scratch)]
        )
