"""Default fits of users' own models: their cost, and whether smc's draws are worth as many as it says.

`--against FOLDER` also times another checkout, turn about with this one. `--spread` measures the ESS.
Stan is timed too if CMDSTAN names its folder.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import user_models
from measure import ENVIRONMENT, ROOT, peer, table

SEEDS, SEEDS_FOR_SPREAD = 3, 30


def fit(name, sampler, seed):
    import anysampler

    warnings.simplefilter("ignore", anysampler.UntrustedFit)
    model, data = getattr(user_models, name)(np.random.default_rng(0))
    began = time.process_time()
    result = anysampler.fit(model, data, sampler=sampler, seed=seed, workers=1)
    return time.process_time() - began, result


def serve():
    for line in sys.stdin:
        seconds, result = fit(*json.loads(line))
        print(json.dumps([seconds, result.fit.evaluations, result.status == "ok"]), flush=True)


class Checkout:
    def __init__(self, folder):
        path = os.pathsep.join(str(Path(folder).resolve() / it) for it in ("framework", "plugins"))
        self.process = subprocess.Popen(
            [sys.executable, "-c", "import default_fits; default_fits.serve()"],
            cwd=Path(__file__).parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=ENVIRONMENT | {"PYTHONPATH": path},
        )
        for sampler in ("smc", "emcee"):
            self.cost("growth_curve", sampler, 0)

    def cost(self, *what):
        print(json.dumps(what), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def row(checkouts, name, sampler="smc"):
    costs = np.mean([[it.cost(name, sampler, seed) for it in checkouts] for seed in range(SEEDS)], axis=0)
    label = name if sampler == "smc" else f"{name}, {sampler}"
    others = [it for seconds, count, _ in costs[1:] for it in (seconds, count, costs[0, 0] / seconds)]
    return label + "*" * int(costs[0, 2] < 1), *costs[0, :2], *others


def spread(name):
    """The ESS that the spread between seeds implies, pooled over the parameters."""
    fits = [fit(name, "smc", seed)[1].fit for seed in range(SEEDS_FOR_SPREAD)]
    x = np.array([np.hstack([it.draws[key] for key in it.free]) for it in fits if it.status == "ok"])
    low, middle, high = np.quantile(x, [0.05, 0.5, 0.95], axis=(0, 1))
    events = (x < middle, x < low, x > high)
    return name, *(1 / np.mean(it.mean(axis=1).var(axis=0, ddof=1) / it.var(axis=(0, 1))) for it in events)


def beside_stan(name):
    inputs = getattr(user_models, name)(np.random.default_rng(0))[0].inputs()
    stan = peer("stan_models.py", name=name, inputs=inputs)
    seconds, fits = zip(*(fit(name, "smc", seed) for seed in range(SEEDS + 1)), strict=True)
    draws = np.column_stack([fits[0].draws[it] for it in fits[0].fit.free])
    ours, theirs = len(draws) / np.mean(seconds[1:]), min(stan["ESS_bulk"]) / stan["seconds"]
    gap = np.abs((draws.mean(axis=0) - stan["Mean"]) / stan["StdDev"]).max()
    return name, ours, theirs, ours / theirs, stan["compiling"], gap


def with_mean(rows):
    return [*rows, ("geometric mean", *np.exp(np.log([it[1:] for it in rows]).mean(axis=0)))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--against", nargs="*", default=[], metavar="FOLDER")
    parser.add_argument("--spread", action="store_true")
    options = parser.parse_known_args()[0]
    if options.spread:
        rows = (spread(it.__name__) for it in user_models.MODELS)
        table("The ESS of 2,000 draws", ["model", "median", "5% tail", "95% tail"], rows)
        sys.exit()
    if "CMDSTAN" in os.environ:
        rows = [beside_stan(it.__name__) for it in user_models.MODELS]
        header = ["model", "our ESS a CPU second", "Stan's", "ratio", "its compiling", "gap of means, in sds"]
        table("Beside Stan", header, with_mean(rows))
    checkouts = [Checkout(it) for it in (ROOT, *options.against)]
    header = [
        "model",
        "CPU seconds",
        "evaluations",
        *["theirs", "evaluations", "ratio"] * len(options.against),
    ]
    for title, models in (("Default fits", user_models.MODELS), ("Held back", user_models.HELD_BACK)):
        rows = [row(checkouts, it.__name__) for it in models]
        table(f"{title} (* not always ok)", header, with_mean(rows))
    table(
        "Chains",
        header,
        [
            row(checkouts[:1], "predator_and_prey", it) + ("",) * (len(header) - 3)
            for it in ("gibbs", "emcee")
        ],
    )
