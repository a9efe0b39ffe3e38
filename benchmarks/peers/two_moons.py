"""Two moons in ELFI or pyABC: sequential ABC to a tolerance, or ELFI's rejection rate."""

import json
import logging
import sys
import tempfile
import time

import numpy as np

given = json.load(sys.stdin)
observed, tolerance, particles = np.array([given["observed"]]), given["tolerance"], given["particles"]


def simulate(t1, t2, batch_size=1, random_state=None):
    angle = random_state.uniform(-np.pi / 2, np.pi / 2, batch_size)
    radius = random_state.normal(0.1, 0.01, batch_size)
    x1 = radius * np.cos(angle) + 0.25 - np.abs(t1 + t2) / np.sqrt(2)
    return np.column_stack([x1, radius * np.sin(angle) + (t2 - t1) / np.sqrt(2)])


def with_elfi():
    import elfi

    priors = (elfi.Prior("uniform", -1, 2, name=name) for name in ("t1", "t2"))
    distance = elfi.Distance(
        "euclidean", elfi.Simulator(simulate, *priors, observed=observed, name="x"), name="d"
    )

    def timed(method, batch, **options):
        began = time.process_time()
        result = method(distance, batch_size=batch, seed=1).sample(particles, bar=False, **options)
        return time.process_time() - began, int(result.n_sim)

    schedules = [np.geomspace(0.3, tolerance, stages).tolist() for stages in (2, 3)]
    runs = [timed(elfi.SMC, batch, thresholds=it) for it in schedules for batch in (10_000, 50_000)]
    seconds, simulations = min(runs)
    rejection = [timed(elfi.Rejection, batch, n_sim=5_000_000) for batch in (10_000, 10_000, 50_000)]
    rate = max(count / seconds for seconds, count in rejection)
    return {
        "seconds": seconds,
        "simulations": simulations,
        "rate": rate,
        "version": f"ELFI {elfi.__version__}",
    }


def with_pyabc():
    import pyabc

    logging.disable(logging.INFO)
    rng = np.random.default_rng(1)
    prior = pyabc.Distribution(t1=pyabc.RV("uniform", -1, 2), t2=pyabc.RV("uniform", -1, 2))
    abc = pyabc.ABCSMC(
        lambda p: {"x": simulate(p["t1"], p["t2"], 1, rng)[0]},
        prior,
        pyabc.PNormDistance(p=2),
        population_size=particles,
        sampler=pyabc.SingleCoreSampler(),
    )
    with tempfile.TemporaryDirectory() as folder:
        abc.new(f"sqlite:///{folder}/history.db", {"x": observed[0]})
        began = time.process_time()
        simulations = int(abc.run(minimum_epsilon=tolerance).total_nr_simulations)
    return {
        "seconds": time.process_time() - began,
        "simulations": simulations,
        "version": f"pyABC {pyabc.__version__}",
    }


print(json.dumps(with_elfi() if given["peer"] == "elfi" else with_pyabc()))
