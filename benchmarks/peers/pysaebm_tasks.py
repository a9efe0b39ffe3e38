"""pysaebm's side of the EBM benchmark. Reads a task and its arguments as JSON, and prints the answer."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pysaebm
from pysaebm.mh import metropolis_hastings

EXPERIMENTS = [
    "sn_kjOrdinalDM_xnjNormal",
    "sn_kjOrdinalDM_xnjNonNormal",
    "sn_kjOrdinalUniform_xnjNormal",
    "sn_kjOrdinalUniform_xnjNonNormal",
    "sn_kjContinuousUniform",
    "sn_kjContinuousBeta",
    "xiNearNormal_kjContinuousUniform",
    "xiNearNormal_kjContinuousBeta",
    "xiNearNormalWithNoise_kjContinuousBeta",
]


def generate(folder, seed):
    """36 files and their truth.json: four of the six designs for each experiment."""
    designs = [(people, healthy) for people in (50, 200, 500) for healthy in (0.25, 0.5)]
    setting, truth = str(Path(pysaebm.__file__).parent / "data" / "params.json"), {}
    for at in range(36):
        people, healthy = designs[at % 6]
        made = pysaebm.generate(EXPERIMENTS[at // 4], setting, [people], [healthy], 1, folder, 36 * seed + at)
        for name, it in made.items():
            truth[f"{name}.csv"] = {key: it[key] for key in ("true_order", "true_stages")}
    (Path(folder) / "truth.json").write_text(json.dumps(truth))


def rate(path, iterations):
    """Iterations a CPU second, once compiled."""
    saved = np.load(path)
    for count in (3, iterations):
        began, rng = time.process_time(), np.random.default_rng(0)
        metropolis_hastings(
            "conjugate_priors", saved["values"], saved["diseased"], count, 2, 1.0, 1.0, 0, rng
        )
    return iterations / (time.process_time() - began)


def fit(path, **truth):
    with tempfile.TemporaryDirectory() as out:
        began = time.process_time()
        found = pysaebm.run_ebm(
            "conjugate_priors", path, out, skip_heatmap=True, skip_traceplot=True, **truth
        )
    return [found["kendalls_tau"], found["mean_absolute_error"], time.process_time() - began]


def score(folder):
    """Order error, staging error and CPU seconds for each file, after a first fit that compiles."""
    truth = json.loads((Path(folder) / "truth.json").read_text())
    fit(f"{folder}/{next(iter(truth))}")
    return [
        fit(f"{folder}/{name}", true_order_dict=it["true_order"], true_stages=it["true_stages"])
        for name, it in truth.items()
    ]


given = json.load(sys.stdin)
task = {"generate": generate, "rate": rate, "fit": fit, "score": score}[given["task"]]
print("\n" + json.dumps({"answer": task(*given["arguments"])}))
