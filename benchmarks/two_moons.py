"""A user's numpy simulator, beside ELFI and pyABC."""

from functools import partial

from measure import EXAMPLES, best, peer, table

import anysampler

OBSERVED, TOLERANCE, PARTICLES = [-0.64, 0.16], 0.034, 1000


def fit(**sampler):
    observed = {"x1": OBSERVED[:1], "x2": OBSERVED[1:]}
    model = f"{EXAMPLES / 'two_moons' / 'model.py'}:TwoMoons"
    return anysampler.fit(model, observed, sampler=sampler, draws=PARTICLES, seed=1, workers=1).fit


elfi, pyabc = (
    peer("two_moons.py", peer=it, observed=OBSERVED, tolerance=TOLERANCE, particles=PARTICLES)
    for it in ("elfi", "pyabc")
)
seconds, result = best(partial(fit, name="abc-smc", tolerance=TOLERANCE))
rows = [(it["version"], it["simulations"], it["seconds"], it["seconds"] / seconds) for it in (elfi, pyabc)]
table(
    f"Sequential ABC to tolerance {TOLERANCE}, with {PARTICLES:,} draws",
    ["", "simulations", "CPU seconds", "times ours"],
    [("anysampler", result.evaluations, seconds, 1), *rows],
)
rate = 5e6 / best(partial(fit, name="abc", simulations=5_000_000))[0]
table(
    "Rejection ABC, simulations a CPU second",
    ["anysampler", elfi["version"], "ratio"],
    [(rate, elfi["rate"], rate / elfi["rate"])],
)
