"""The event-based model beside pysaebm, in CPU time on one thread.

python benchmarks/ebm.py --peers PYTHON                  speed
python benchmarks/ebm.py --peers PYTHON --data FOLDER    and accuracy on the 36 files of FOLDER/ebm/bench
python benchmarks/ebm.py --peers PYTHON --fresh 1        and on 36 new files from pysaebm's generator
python benchmarks/ebm.py --peers PYTHON --large          and memory at 20,000 x 40, which takes minutes
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import anysampler
from anysampler.discrepancies import Scaled
from anysampler_ebm import EventBased
from anysampler_ebm.chains import SWEEPS_A_STEP

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def child(*command):
    """A command's output and CPU seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | ONE_THREAD
    )
    if done.returncode:
        sys.exit(f"{command[:4]} failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
    return done.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def peer(python, task, *arguments):
    script = Path(__file__).with_name("peer_pysaebm.py")
    output, seconds = child(python, script, task, json.dumps(arguments, default=str))
    return json.loads(output.splitlines()[-1]), seconds


def simulated(people, markers):
    """40% healthy, the rest spread over the stages, and shifts of 1 to 3 sds."""
    rng = np.random.default_rng(0)
    stages = np.where(rng.random(people) < 0.4, 0, rng.integers(1, markers + 1, people))
    shifts = rng.uniform(1, 3, markers) * rng.choice([-1, 1], markers)
    values = rng.standard_normal((people, markers)) + shifts * (rng.permutation(markers) < stages[:, None])
    table = {
        "participant": np.arange(people).repeat(markers),
        "biomarker": np.tile([f"b{n}" for n in range(markers)], people),
        "measurement": values.ravel(),
        "diseased": (stages > 0).repeat(markers),
    }
    return table, values, (stages > 0).astype(int)


def sweep_rate(table, steps):
    rng = np.random.default_rng(0)
    problem = anysampler.Problem.build(EventBased(), anysampler.Table(table), Scaled())
    [(update, free)] = problem.updates
    p = problem.model.initial(problem.data, rng, 4)
    began = time.process_time()
    for _ in range(steps):
        p |= update.step(p, free, rng)
    return 4 * steps * SWEEPS_A_STEP / (time.process_time() - began)


def command_seconds(table, scratch):
    """From command to answer. The command fails unless the fit ends ok."""
    pd.DataFrame(table).to_csv(scratch / "table.csv", index=False)
    config = scratch / "config.toml"
    config.write_text('seed = 1\n[data]\npath = "table.csv"\n[model]\nname = "ebm"\n')
    options = ["--out", scratch / "run", "--overwrite", "--no-report"]
    return child(sys.executable, "-m", "anysampler", "fit", config, *options)[1]


def speed(python, scratch):
    for people, markers, steps, iterations in ((200, 10, 1000, 2000), (2000, 40, 30, 50)):
        table, values, diseased = simulated(people, markers)
        np.savez(scratch / "cohort.npz", values=values, diseased=diseased)
        ours, theirs = sweep_rate(table, steps), peer(python, "rate", scratch / "cohort.npz", iterations)[0]
        yield f"iterations a second, {people:,} x {markers}", ours, theirs
    ours = command_seconds(simulated(200, 10)[0], scratch)
    yield "seconds from command to answer, 200 x 10", ours, peer(python, "fit", scratch / "table.csv")[1]


def score(path, truth):
    began = time.process_time()
    result = anysampler.fit("ebm", path, seed=1, workers=1, progress=False)
    seconds = time.process_time() - began
    found = result.table("order").biomarker.map(truth["true_order"]).to_numpy()
    staged = result.predict(pd.read_csv(path).drop(columns="diseased"))
    misses = staged.stage - np.take(truth["true_stages"], staged.participant.astype(int))
    reversed_pairs = (found[:, None] > found)[np.triu_indices(len(found), 1)]
    return reversed_pairs.mean(), misses.abs().mean(), seconds, result.status == "ok"


def accuracy(python, folder, title):
    truth = json.loads((folder / "truth.json").read_text())
    ours = np.array([score(folder / name, it) for name, it in truth.items()])
    theirs = np.array(peer(python, "score", folder)[0])
    rows = [
        ("mean order error", ours[:, 0].mean(), theirs[:, 0].mean()),
        ("mean staging error", ours[:, 1].mean(), theirs[:, 1].mean()),
        ("median seconds a default fit", np.median(ours[:, 2]), np.median(theirs[:, 2])),
    ]
    show(f"{title}: {ours[:, 3].sum():.0f} of {len(ours)} fits ok", rows)


def show(title, rows):
    def figure(x):
        return f"{x:,.0f}" if x >= 100 else f"{x:.3g}"

    print(f"\n### {title}\n\n| | ours | pysaebm | ratio |\n|---|---|---|---|")
    for name, ours, theirs in rows:
        print(f"| {name} | {figure(ours)} | {figure(theirs)} | {figure(ours / theirs)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", required=True, metavar="PYTHON", help="an interpreter that has pysaebm")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the outside data")
    parser.add_argument("--fresh", type=int, metavar="SEED", help="the seed of the new files")
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        scratch = Path(folder)
        show("Speed", speed(options.peers, scratch))
        if options.data:
            accuracy(options.peers, options.data / "ebm" / "bench", "The bench files")
        if options.fresh is not None:
            peer(options.peers, "generate", scratch / "fresh", options.fresh)
            accuracy(options.peers, scratch / "fresh", "New files")
        if options.large:
            seconds = command_seconds(simulated(20_000, 40)[0], scratch)
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
            print(f"\n20,000 x 40 ends ok in {seconds:.0f} s. No child process passed {peak:.2f} GB.")


if __name__ == "__main__":
    main()
