"""Hard posteriors with known answers: run these before and after changing how a sampler is tuned.

`python hard_cases.py [SAMPLER ...]`, after examples/htw/generate.py. Each case turns draws into scores that
are standard normal if the draws are right.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from measure import EXAMPLES, table
from scipy import stats

from anysampler import Model, Normal, Table
from anysampler.core.problem import Problem
from anysampler.core.table_problem import TableProblem
from anysampler.discrepancies import Euclidean, Scaled
from anysampler.fitting.loop import TRUSTED, sample
from anysampler.planning.config import Config
from anysampler.planning.plan import Plan
from anysampler.registry import registry

SEEDS, MAX_EVALUATIONS = 5, 3_000_000


class Case(NamedTuple):
    problem: Problem
    scores: Callable
    options: dict | None = None
    allowed: float = 0.2
    """The most error in a mean of scores: 4 standard errors of 400 draws."""


def density(log_likelihood, **priors):
    class Density(Model):
        columns = {"y": float}

        def priors(self, data):
            return priors

        def log_likelihood(self, p, data):
            return log_likelihood(p)

    return TableProblem.build(Density(), Table({"y": [0.0]}), Scaled(), {}, {})


def funnel(size):
    def log_likelihood(p):
        return -0.5 * p["x"] ** 2 * np.exp(-p["v"]) - p["v"] / 2

    return Case(density(log_likelihood, v=Normal(0, 3), x=Normal(0, 1000, shape=size)), lambda p: p["v"] / 3)


def ridge():
    def across(p):
        return (p["b"] - p["a"] ** 2) / 0.02

    problem = density(lambda p: -0.5 * across(p) ** 2, a=Normal(), b=Normal(0, 100))
    return Case(problem, lambda p: np.hstack([p["a"], across(p)]))


def bumps(size, *modes):
    """Normal bumps of likelihood, each (mass, centre, sd), under a Normal(0, 5) prior."""
    mass, centre, sd = np.array(modes, float).T

    def log_likelihood(p):
        squared = np.square((p["x"][:, :, None] - centre) / sd).sum(axis=1)
        return np.logaddexp.reduce(np.log(mass) - size * np.log(sd) - squared / 2, axis=1)

    shares, kept = mass * stats.norm.pdf(centre, 0, np.hypot(5, sd)) ** size, 25 / (25 + sd**2)
    cdf = stats.norm(kept * centre, sd * kept**0.5).cdf
    problem = density(log_likelihood, x=Normal(0, 5, shape=size))
    return Case(problem, lambda p: stats.norm.ppf(cdf(p["x"][:, :1]) @ shares / shares.sum()))


def correlated(size):
    precision = np.linalg.inv(0.95 ** np.abs(np.subtract.outer(range(size), range(size))))
    root = np.linalg.cholesky(precision + np.eye(size) / 100)
    problem = density(lambda p: -0.5 * (p["x"] @ precision) * p["x"], x=Normal(0, 10, shape=size))
    return Case(problem, lambda p: p["x"] @ root)


def heavy_tails():
    problem = density(lambda p: -1.5 * np.log1p(p["x"] ** 2 / 2), x=Normal(0, 1000, shape=3))
    return Case(problem, lambda p: stats.norm.ppf(stats.t.cdf(p["x"], 2)))


def skewed(size):
    """The logs of Gamma(1/2) variables, which no ellipse fits."""
    problem = density(lambda p: p["x"] / 2 - np.exp(p["x"]), x=Normal(0, 50, shape=size))
    return Case(problem, lambda p: stats.norm.ppf(stats.gamma.cdf(np.exp(p["x"]), 0.5)))


def ring():
    problem = density(lambda p: -np.square((np.hypot(p["a"], p["b"]) - 1) / 1e-3), a=Normal(), b=Normal())
    return Case(problem, lambda p: stats.norm.ppf(np.arctan2(p["a"], p["b"]) / (2 * np.pi) + 0.5))


def edge():
    problem = density(lambda p: np.where(p["x"] > 1.5, 0, -np.inf), x=Normal(shape=2))
    return Case(problem, lambda p: stats.norm.ppf(stats.truncnorm.cdf(p["x"], 1.5, np.inf)))


class Location(Model):
    columns = {"y": float}
    response = "y"
    spread: float = 1.0
    noise: float = 1.0

    def priors(self, data):
        return {"x": Normal(0, self.spread, shape=len(data["y"]))}

    def simulate(self, p, data, rng):
        return rng.normal(p["x"], self.noise)

    def summaries(self, y, data):
        return y


def gaussian(size, spread, noise):
    """Any tolerance blurs the posterior, so more error is allowed."""
    problem = TableProblem.build(Location(spread, noise), Table({"y": np.ones(size)}), Scaled(), {}, {})
    kept = spread**2 / (spread**2 + noise**2)
    return Case(problem, lambda p: (p["x"] - kept) / (noise * kept**0.5), allowed=1)


def tail_of_the_prior(y=4.5, tolerance=1):
    problem = TableProblem.build(Location(1, 0), Table({"y": [y]}), Euclidean(), {}, {})
    cdf = stats.truncnorm(y - tolerance, y + tolerance).cdf
    return Case(problem, lambda p: stats.norm.ppf(cdf(p["x"])), {"tolerance": tolerance})


def two_noises():
    """A spike on a slab (Sisson, Fan and Tanaka 2007). The closest simulations understate the slab."""

    class TwoNoises(Location):
        def simulate(self, p, data, rng):
            return rng.normal(p["x"], rng.choice([0.1, 3], p["x"].shape))

    sd = np.array([0.1, 3])
    shares, cdf = 1 / np.hypot(100, sd), stats.norm(0, sd).cdf
    problem = TableProblem.build(TwoNoises(100), Table({"y": [0.0]}), Euclidean(), {}, {})
    return Case(problem, lambda p: stats.norm.ppf(cdf(p["x"]) @ shares / shares.sum()), {"tolerance": 0.05})


def ball(size):
    problem = TableProblem.build(Location(100, 0), Table({"y": np.zeros(size)}), Euclidean(), {}, {})
    return Case(problem, lambda p: stats.norm.ppf(np.linalg.norm(p["x"], axis=1) ** size), {"tolerance": 1})


def example(name, changes, share, fixed):
    """Against the closest `share` of simulations from the prior, at their tolerance if that is `fixed`."""
    config = Config.read(EXAMPLES / name / "config.toml")
    settings = {key: it for key, it in config.settings.items() if key != "sweep"} | {
        "sampler": {"name": "abc"}
    }
    problem = Plan.of(Config(settings, config.base).having(changes)).jobs[0].problem()
    exact = sample(problem, registry().find("sampler", "abc")(simulations=int(2000 / share)), 0).draws

    def scores(p):
        names = [it.name for it in problem.space.free]
        ranks = [np.searchsorted(np.sort(exact.values[name][:, 0]), p[name]) for name in names]
        return stats.norm.ppf((np.hstack(ranks) + 0.5) / 2001)

    return Case(problem, scores, {"tolerance": exact.tolerance} if fixed else {}, 0.2 if fixed else 1)


def likelihood_cases():
    return {
        "funnel, 2": funnel(1),
        "funnel, 4": funnel(3),
        "funnel, 7": funnel(6),
        "curved ridge": ridge(),
        "unequal modes": bumps(2, (0.8, 8, 0.1), (0.2, -8, 0.02)),
        "narrow mode, 5": bumps(5, (1, -2, 1), (1, 2, 0.3)),
        "needle": bumps(1, (1, 3, 1), (1, -3, 1e-3)),
        "correlated, 24": correlated(24),
        "heavy tails": heavy_tails(),
        "hard edge": edge(),
        "skewed, 8": skewed(8),
        "thin ring": ring(),
    }


def simulator_cases():
    person = {"data.where": {"id": 96}, "model.fit_to": "both"}
    return {
        "two moons": example("two_moons", {}, 0.002, fixed=False),
        "two moons, tolerance": example("two_moons", {}, 0.002, fixed=True),
        "Gaussian, 10": gaussian(10, 1, 0.5),
        "narrow in wide, 3": gaussian(3, 1000, 0.01),
        "prior's tail, tolerance": tail_of_the_prior(),
        "ball, 5, tolerance": ball(5),
        "HTW, tolerance": example("htw", person, 0.003, fixed=True),
        "weak data, 20": gaussian(20, 1, 10),
        "two noises, tolerance": two_noises(),
    }


def trial(case, kind, seed):
    """Whether the fit was trusted, its error as a share of that allowed, and the fit."""
    fit = sample(case.problem, kind(max_evaluations=MAX_EVALUATIONS, **case.options or {}), seed)
    if fit.status not in TRUSTED:
        return False, np.nan, fit
    scores = case.scores(fit.draws.values).clip(-8, 8)
    error = max(np.abs(scores.mean(axis=0)).max(), 2**0.5 * np.abs(np.log(scores.std(axis=0))).max())
    return True, error / case.allowed, fit


def row(case, kind):
    trusted, errors, fits = zip(*(trial(case, kind, seed) for seed in range(SEEDS)), strict=True)
    return sum(it > 1 for it in errors), trusted.count(False), np.mean([it.evaluations for it in fits])


if __name__ == "__main__":
    for name in sys.argv[1:] or ["smc", "gibbs", "emcee", "grid", "abc-smc"]:
        kind = registry().find("sampler", name)
        cases = simulator_cases() if kind.needs == "simulator" else likelihood_cases()
        rows = ((title, *row(it, kind)) for title, it in cases.items() if not kind().refusal(it.problem))
        table(f"{name}, {SEEDS} seeds", ["case", "wrong and ok", "not ok", "evaluations"], rows)
