"""Times every pairing and every command, and shows how time and memory grow. All the data are simulated."""

import shutil
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measure import EXAMPLES, best, command, process, table

import anysampler
from anysampler.planning.config import Config
from anysampler.registry import registry

warnings.simplefilter("ignore", anysampler.UntrustedFit)
RNG = np.random.default_rng(0)
SCRATCH = Path(tempfile.mkdtemp())
SECONDS = 8
SAMPLERS = [it for it in registry().names("sampler") if it != "population"]


def learner(stimuli, trials):
    trained = RNG.permutation(np.resize(np.linspace(30, 70, stimuli), trials))
    x = np.r_[trained, np.linspace(0, 100, 2 * stimuli)]
    phase = np.where(np.arange(len(x)) < trials, "train", "test")
    return {"phase": phase, "x": x, "target": 2 * x + 30, "y": RNG.normal(2 * x + 30, 12)}


def counts(groups):
    trials = RNG.integers(5, 200, groups)
    return {
        "group": np.arange(groups),
        "trials": trials,
        "successes": RNG.binomial(trials, RNG.beta(3, 7, groups)),
    }


def points(rows):
    x = RNG.uniform(0, 10, rows)
    return {"x": x, "y": RNG.normal(2 * x)}


def cohort(people, markers):
    stages = RNG.integers(0, markers + 1, people) * (RNG.random(people) > 0.3)
    values = RNG.normal(2.5 * (np.arange(markers) < stages[:, None]))
    who, what = np.indices(values.shape).reshape(2, -1)
    return {"participant": who, "biomarker": what, "measurement": values.ravel(), "diseased": stages[who] > 0}


def pairings():
    line = f"{EXAMPLES / 'line' / 'model.py'}:Line"
    cases = [(name, "4 stimuli, 40 trials", learner(4, 40)) for name in ("alm", "exam", "hybrid")]
    cases += [("exam", "20 stimuli, 400 trials", learner(20, 400))]
    cases += [("beta-binomial", f"{n:,} groups", counts(n)) for n in (10, 1000)]
    cases += [("ebm", f"{n} x {k}", cohort(n, k)) for n, k in ((60, 4), (500, 12))]
    cases += [(line, f"{n:,} rows", points(n)) for n in (30, 1000)]
    for model, size, data in cases:
        yield (
            model.rpartition(":")[2],
            size,
            *(timed(model, data, name) for name in SAMPLERS),
        )


def timed(model, data, sampler):
    began = time.process_time()
    try:
        result = anysampler.fit(
            model, data, sampler={"name": sampler, "max_seconds": SECONDS}, seed=1, workers=1
        )
    except anysampler.InputError:
        return "refused"
    return f"{time.process_time() - began:.2f}" + "*" * (not result.trusted)


def commands():
    study, run = SCRATCH / "line", SCRATCH / "line-run"
    config, out = study / "config.toml", SCRATCH / "out.csv"
    yield "`init`", *command("init", "line", study)
    for arguments in (["--help"], ["list"]):
        yield f"`{arguments[0]}`", *min(command(*arguments) for _ in range(5))
    yield "`fit --no-report`", *command("fit", config, "--out", run, "--no-report")
    script = f"import anysampler; anysampler.run({str(config)!r}).summary()"
    yield "the same in Python", *process(sys.executable, "-c", script)[:2]
    yield "`report`", *command("report", run)
    yield "`predict`", *command("predict", run, "--out", out)
    yield "`simulate`", *command("simulate", config, "--out", out)
    for name in ("check", "recover"):
        yield f"`{name}`", *command(name, config, "--out", SCRATCH / name)


def fit_command(folder, frame, *changes):
    frame.to_csv(folder / "sized.csv", index=False)
    sets = [word for it in ("data.path=sized.csv", *changes) for word in ("--set", it)]
    return command(
        "fit", folder / "config.toml", "--out", folder / "run", "--overwrite", "--no-report", *sets
    )


def growth():
    """Each example as it is, with ten times the rows in each fit, and with ten times the fits."""
    for name in sorted(it.name for it in EXAMPLES.iterdir() if it.is_dir()):
        folder = SCRATCH / f"grow-{name}"
        command("init", name, folder)
        data = Config.read(folder / "config.toml").settings["data"]
        frame, by = pd.read_csv(folder / data["path"]), [data["by"]] if "by" in data else []
        frame = frame[frame["id"].isin([1, 156])] if name == "htw" else frame
        copies = pd.concat([frame.assign(copy=n) for n in range(10)], ignore_index=True)
        named = [it for it in ("person", "group", "school", "participant") if it in frame and it not in by]
        longer = copies.assign(
            **{it: copies[it].astype(str) + "-" + copies["copy"].astype(str) for it in named[:1]}
        )
        if name == "two_moons":
            longer = anysampler.simulate(folder / "config.toml", {"data.path": longer})[0]
        runs = (
            fit_command(folder, frame),
            fit_command(folder, longer),
            fit_command(folder, copies, f"data.by={[*by, 'copy']}"),
        )
        yield (
            f"`{name}`",
            *runs[0],
            *(grown / base for run in runs[1:] for grown, base in zip(run, runs[0], strict=True)),
        )


def large():
    folder = SCRATCH / "large"
    command("init", "worms", folder)
    for groups in (10_000, 100_000):
        yield (
            f"one beta-binomial fit of {groups:,} groups",
            *fit_command(folder, pd.DataFrame(counts(groups))),
        )
    for fits in (1000, 10_000):
        frame = pd.DataFrame(counts(5 * fits)).assign(id=np.arange(fits).repeat(5))
        yield f"{fits:,} beta-binomial fits of 5 groups", *fit_command(folder, frame, "data.by=id")


try:
    best(lambda: [timed(*it) for it in (("exam", learner(4, 40), "smc"), ("ebm", cohort(20, 3), "gibbs"))], 1)
    anysampler.run(EXAMPLES / "ebm_subtypes" / "config.toml", progress=False)  # These compile the kernels.
    title = (
        f"CPU seconds of `fit` in Python, at default settings but for a cap of {SECONDS} s (* unconverged)"
    )
    table(title, ["model", "data", *(f"`{it}`" for it in SAMPLERS)], pairings())
    table("Commands, on the `line` example", ["", "seconds", "peak MB"], commands())
    header = ["example", "seconds", "peak MB", "10 x rows: time", "memory", "10 x fits: time", "memory"]
    table("Growth of `fit`, as ratios to the example itself", header, growth())
    table("Large inputs, through the command", ["", "seconds", "peak MB"], large())
finally:
    shutil.rmtree(SCRATCH)
