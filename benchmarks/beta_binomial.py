"""The beta-binomial's default sampler, beside PyMC with nutpie."""

import tempfile
from functools import partial

import pandas as pd
from measure import EXAMPLES, best, command, peer, table

import anysampler

rows = []
for name in ("worms", "rats"):
    counts = pd.read_csv(EXAMPLES / name / f"{name}.csv")
    given = {column: counts[column].tolist() for column in ("successes", "trials")}
    theirs = peer("pymc_beta_binomial.py", **given, draws=2000, repeats=4)
    seconds, result = best(partial(anysampler.fit, "beta-binomial", counts, workers=1), 8)
    rate = result.summary()["ess"].min() / seconds
    rows.append((name, rate, theirs["rate"], rate / theirs["rate"]))
table(
    "Least bulk ESS a CPU second: our whole `fit`, their sampling alone",
    ["", "anysampler", theirs["version"], "ratio"],
    rows,
)


def ours(*more):
    with tempfile.TemporaryDirectory() as out:
        return command("fit", EXAMPLES / "rats" / "config.toml", "--out", out, *more)[0]


wall = min(peer("pymc_beta_binomial.py", **given, draws=1000, repeats=1)["wall"] for _ in range(3))
times = {
    "without the report": min(ours("--no-report") for _ in range(3)),
    "with it": min(ours() for _ in range(3)),
}
table(
    "The rats, from command to exit, in seconds",
    ["", "anysampler", "PyMC", "share"],
    [(key, it, wall, it / wall) for key, it in times.items()],
)
