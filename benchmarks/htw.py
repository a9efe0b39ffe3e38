"""ABC on the Hit The Wall design, beside JAX's compiled training loop."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from measure import best, command, peer, table

import anysampler

warnings.simplefilter("ignore", anysampler.UntrustedFit)

with tempfile.TemporaryDirectory() as scratch:
    command("init", "htw", scratch)
    config = Path(scratch) / "config.toml"
    hardest = {"model.name": "exam", "model.fit_to": "both", "data.where.id": list(range(141, 157))}

    def run(workers, changes):
        return anysampler.run(config, changes=hardest | changes, workers=workers, progress=False)

    one = run(1, {"data.where.id": 141}).fit.table
    training = one["phase"] == "train"
    nodes = [100, 350, 600, 800, 1000, 1200]
    jax = peer(
        "jax_alm.py", nodes=nodes, x=one["x"][training].tolist(), target=one["target"][training].tolist()
    )
    rates = [
        16 * 2e6 / best(lambda n=n: run(n, {"sampler.abc.simulations": 2_000_000}), 1, time.perf_counter)[0]
        for n in (1, 2)
    ]
    table(
        "Whole ABC (draw, simulate, score) against training alone",
        ["", "simulations a second", "ratio"],
        [
            ("anysampler, one core", rates[0], ""),
            *(
                (f"JAX {jax['version']}, {it}", jax[it], f"we are {rates[0] / jax[it]:.1f} x that")
                for it in ("reduced", "full")
            ),
            ("anysampler, two cores", rates[1], f"{rates[1] / rates[0]:.2f} x one core"),
        ],
    )

    out = Path(scratch) / "run"
    rows = [
        (
            "936 fits, 192 million simulations",
            *command("fit", config, "--out", out, "--no-report", "--workers", 2),
        )
    ]
    rows.append(("its report", *command("report", out)))
    many = ["data.where.id=141", "model.name=exam", "model.fit_to=both", "sampler.abc.simulations=20_000_000"]
    sets = [word for it in many for word in ("--set", it)]
    rows.append(
        (
            "one fit of 20 million",
            *command("fit", config, "--out", out.with_name("one"), "--no-report", *sets),
        )
    )
    sets = ["--sampler", "abc-smc", "--set", "sampler.simulations=25_000", "--workers", 2]
    cost = command("fit", config, "--out", out.with_name("smc"), "--no-report", *sets)
    pairs = zip(anysampler.load(out.with_name("smc")).fits, anysampler.load(out).fits, strict=True)
    close = sum(it.tolerance <= rejection.tolerance for it, rejection in pairs)
    rows.append((f"the same fits by `abc-smc`, with 23 million, of which {close} come as close", *cost))
    table("The whole study, on two cores", ["", "seconds", "peak MB of a process"], rows)

    shares = []
    for fit in anysampler.load(out).fits[::13]:
        same = {key: fit.labels[key] for key in ("model.name", "model.fit_to")} | {
            "data.where.id": fit.labels["id"]
        }
        reached = run(1, same | {"sampler.name": "abc-smc", "sampler.tolerance": fit.tolerance}).fit
        shares.append(reached.evaluations / fit.evaluations if reached.status == "approximate" else np.inf)
    table(
        "abc-smc's share of the 205,000 simulations, to reach rejection's tolerance",
        ["fits", "median", "worst", "within a fifth"],
        [(len(shares), np.median(shares), max(shares), int(np.sum(np.array(shares) <= 0.2)))],
    )
