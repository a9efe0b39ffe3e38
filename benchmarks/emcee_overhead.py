"""The cost of one emcee step through anysampler, beside a hand-vectorised emcee script of the same model."""

import emcee
import numpy as np
from measure import best, table

from anysampler import HalfNormal, Model, Normal, Table
from anysampler.core.table_problem import TableProblem
from anysampler.discrepancies import Scaled
from anysampler.montecarlo.chains import Walk
from anysampler.samplers.ensemble import Emcee

STEPS, WALKERS = 200, 32


def log_likelihood(slope, sigma, x, y):
    return -0.5 * ((y - slope * x) / sigma) ** 2 - np.log(sigma)


class Line(Model):
    columns = {"x": float, "y": float}

    def priors(self, data):
        return {"slope": Normal(0, 10), "sigma": HalfNormal(5)}

    def log_likelihood(self, p, data):
        return log_likelihood(p["slope"], p["sigma"], data["x"], data["y"])


def by_hand(x, y, rng):
    def log_posterior(z):
        slope, sigma = z[:, :1], np.exp(z[:, 1:])
        log_prior = -0.5 * (slope / 10) ** 2 - 0.5 * (sigma / 5) ** 2 + z[:, 1:]
        return log_prior[:, 0] + log_likelihood(slope, sigma, x, y).sum(axis=1)

    start = rng.normal([2, 0], 0.01, (WALKERS, 2))
    return lambda: [
        emcee.EnsembleSampler(WALKERS, 2, log_posterior, vectorize=True).run_mcmc(start, STEPS)
        for _ in range(4)
    ]


def through_anysampler(x, y, rng):
    problem, sampler = TableProblem.build(Line(), Table({"x": x, "y": y}), Scaled()), Emcee()
    starts = {"slope": rng.normal(2, 0.01, (4 * WALKERS, 1)), "sigma": rng.normal(1, 0.01, (4 * WALKERS, 1))}
    state = Walk(sampler.begin(problem, starts, None, rng))
    return lambda: sampler.walk(problem, state, np.ones(STEPS, bool), rng)


rows = []
for size in (30, 1000, 10_000):
    rng = np.random.default_rng(0)
    x = rng.random(size)
    works = [make(x, rng.normal(2 * x), rng) for make in (through_anysampler, by_hand)]
    ours, theirs = (
        np.min([[best(work, 1)[0] for work in works] for _ in range(5)], axis=0) / (4 * STEPS) * 1e6
    )
    rows.append((f"{size:,}", ours, theirs, ours / theirs))
table("Microseconds for one step of 32 walkers", ["rows", "anysampler", "emcee script", "ratio"], rows)
