"""Memory and time as a study grows, and the time of a report. All the data are simulated."""

import resource
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import EXAMPLES, process, table

SCRATCH = Path(tempfile.mkdtemp())
SIZES = (400, 4000)
REPORTED = ("ebm", "eight_schools", "htw_means", "line", "rats", "rescorla_wagner", "two_moons")


def costs(*arguments):
    """CPU seconds and peak MB of a Python process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = process(sys.executable, *arguments)[1]
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def fit(folder):
    config, run = folder / "config.toml", folder / "run"
    return costs("-m", "anysampler", "fit", config, "--out", run, "--no-report", "--workers", 1)


def report(folder):
    return costs("-m", "anysampler", "report", folder / "run")


def study(fits):
    folder, rng = SCRATCH / str(fits), np.random.default_rng(0)
    folder.mkdir()
    trials = rng.integers(5, 200, 5 * fits)
    counts = {"trials": trials, "successes": rng.binomial(trials, rng.beta(3, 7, 5 * fits))}
    labels = {"id": np.arange(fits).repeat(5), "group": np.tile(np.arange(5), fits)}
    pd.DataFrame(labels | counts).to_csv(folder / "counts.csv", index=False)
    (folder / "config.toml").write_text(
        'seed = 1\n[data]\npath = "counts.csv"\nby = "id"\n[model]\nname = "beta-binomial"\n'
    )
    loading = f"import anysampler; r = anysampler.load({str(folder / 'run')!r}); r.summary()"
    return fit(folder), costs("-c", f"{loading}; r.select(id={fits - 1}).draws"), report(folder)


def growth():
    steps = ("`fit --no-report`", "`load`, the summary and one fit's draws", "`report`")
    for step, few, many in zip(steps, *map(study, SIZES), strict=True):
        yield step, *few, *many, many[1] / few[1]


def reports():
    for name in REPORTED:
        fit(folder := Path(shutil.copytree(EXAMPLES / name, SCRATCH / name)))
        yield f"`{name}`", *min(report(folder) for _ in range(3))


if __name__ == "__main__":
    try:
        header = [f"{fits:,} fits: {what}" for fits in SIZES for what in ("CPU seconds", "peak MB")]
        table("Beta-binomial fits of 5 groups", ["", *header, "ratio of memory"], growth())
        table("`report`, from command to exit", ["example", "CPU seconds", "peak MB"], reports())
    finally:
        shutil.rmtree(SCRATCH)
