"""The event-based model with subtypes, on the 24 cohorts of FOLDER/ebm/subtypes.

python benchmarks/ebm_subtypes.py FOLDER accuracy    against the oracle, at the true number of subtypes
python benchmarks/ebm_subtypes.py FOLDER peers       beside pySuStaIn and bebms
python benchmarks/ebm_subtypes.py FOLDER sweep       which number of subtypes is chosen
python benchmarks/ebm_subtypes.py FOLDER large       5,000 people x 30 events x 4 subtypes, simulated
"""

import argparse
import itertools
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import command, peer, table

import anysampler


def adjusted_rand(one, other):
    counts = pd.crosstab(np.asarray(one), np.asarray(other)).to_numpy()
    both, rows, columns, every = (
        (it * (it - 1) / 2).sum() for it in (counts, counts.sum(axis=0), counts.sum(axis=1), counts.sum())
    )
    return (both - rows * columns / every) / ((rows + columns) / 2 - rows * columns / every)


def order_error(found, truth):
    """The share of pairs of events in the wrong order, with the subtypes matched as well as they can be."""
    true = [[it if isinstance(it, str) else it[0] for it in order] for order in truth["orders"]]

    def wrong(one, other):
        places = np.argsort(one, kind="stable")[np.argsort(np.argsort(other, kind="stable"))]
        return (places[:, None] > places)[np.triu_indices(len(places), 1)].mean()

    return min(np.mean([*map(wrong, matched, true)]) for matched in itertools.permutations(found))


def config(name):
    truth, zscores = truths[name], name.startswith("z")
    model = {"name": "ebm", "biomarkers": truth["biomarkers"], "subtypes": len(truth["shares"])}
    model |= {"kind": "zscore"} if zscores else {}
    return {"seed": 1, "data": {"path": str(folder / name)}, "model": model}


def fitted(name):
    """CPU seconds, order error, and the result."""
    began = time.process_time()
    result = anysampler.run(config(name), workers=1, progress=False)
    seconds = time.process_time() - began
    orders = result.table("order").biomarker.to_numpy(str).reshape(len(truths[name]["shares"]), -1)
    return seconds, order_error(orders, truths[name]), result


def accuracy():
    rows, trusted = [], 0
    for name in names:
        truth, (seconds, error, result) = truths[name], fitted(name)
        ill, oracle = np.array(truth["stage"]) > 0, truth["oracle"]
        staged = result.table("stages")[ill]
        ari = adjusted_rand(staged.subtype, np.array(truth["subtype"])[ill]) if oracle["ari"] else np.nan
        misses = (staged.stage - np.array(truth["stage"])[ill]).abs().mean()
        rows.append([seconds, error, ari, oracle["ari"] or np.nan, misses, oracle["mae"]])
        trusted += result.status == "ok"
        yield name[:-4], result.status, *("" if np.isnan(it) else it for it in rows[-1])
    yield "mean", f"{trusted} ok", *np.nanmean(rows, axis=0)


def peers():
    for name in names if options.files else [it for it in names if it[:3] in ("m02", "m03", "z02", "z03")]:
        truth, rival = truths[name], "pySuStaIn" if name.startswith("z") else "bebms"
        design = {"biomarkers": truth["biomarkers"], "subtypes": len(truth["shares"])}
        design |= {"starts": options.starts} if rival == "pySuStaIn" else {}
        theirs = peer("subtype_tasks.py", name=rival, path=str(folder / name), **design)
        seconds, error, result = fitted(name)
        times = seconds, theirs["seconds"], seconds / theirs["seconds"]
        yield name[:-4], rival, result.status, *times, error, order_error(theirs["orders"], truth)


def sweep():
    for name in names if options.files else [it for it in names if it.startswith("m")]:
        began, swept = time.process_time(), config(name) | {"sweep": {"model.subtypes": [1, 2, 3, 4]}}
        true = swept["model"].pop("subtypes")
        result = anysampler.run(swept, workers=1, progress=False)
        simplest = result.table("comparison").simplest.fillna(False)
        yield (
            name[:-4],
            true,
            int(simplest.argmax()) + 1 if simplest.any() else "none",
            str(sum(fit.status == "ok" for fit in result.fits)),
            sum(fit.loo_refits for fit in result.fits),
            time.process_time() - began,
        )


def large():
    """A quarter healthy, the rest spread over the stages, and shifts of 2 to 3 sds."""
    rng = np.random.default_rng(0)
    stages = np.where(rng.random(5000) < 0.25, 0, rng.integers(1, 31, 5000))
    positions = rng.random((4, 30)).argsort()[rng.choice(4, 5000, p=[0.4, 0.3, 0.2, 0.1])]
    values = rng.standard_normal((5000, 30)) + rng.uniform(2, 3, 30) * (positions < stages[:, None])
    cohort = pd.DataFrame(values).add_prefix("b")
    with tempfile.TemporaryDirectory() as scratch:
        cohort.assign(diseased=stages > 0).to_csv(Path(scratch, "table.csv"), index=False)
        model = f'name = "ebm"\nsubtypes = 4\nbiomarkers = {list(cohort)}\n'
        Path(scratch, "config.toml").write_text(f'seed = 1\n[data]\npath = "table.csv"\n[model]\n{model}')
        cost = command("fit", Path(scratch, "config.toml"), "--out", Path(scratch, "run"), "--no-report")
        yield *cost, anysampler.load(Path(scratch, "run")).status


TASKS = {
    "accuracy": (
        accuracy,
        ["file", "status", "CPU s", "order error", "ARI", "oracle's", "stage error", "oracle's"],
    ),
    "peers": (peers, ["file", "peer", "status", "CPU s", "peer's", "ratio", "order error", "peer's"]),
    "sweep": (sweep, ["file", "subtypes", "chosen", "fits ok", "refits", "CPU s"]),
    "large": (large, ["seconds", "peak MB", "status"]),
}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("data", type=Path, metavar="FOLDER", help="the outside data")
parser.add_argument("tasks", nargs="+", choices=TASKS)
parser.add_argument("--files", nargs="+", default=[], help="how their names begin")
parser.add_argument("--starts", type=int, default=25, help="how many of pySuStaIn's 25 to run")
parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has pySuStaIn and bebms")
options = parser.parse_args()
folder = options.data / "ebm" / "subtypes"
truths = json.loads((folder / "truth.json").read_text())
names = sorted(name for name in truths if name.startswith(tuple(options.files) or ""))
for compiling in sorted(truths)[:2]:
    fitted(compiling)
for task in options.tasks:
    table(f"Subtypes: {task}", TASKS[task][1], TASKS[task][0]())
