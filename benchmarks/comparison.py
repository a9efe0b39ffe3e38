"""What the evidence and LOO add to a fit, whether their errors are honest, and LOO's memory."""

import time
import tracemalloc
from unittest.mock import patch

import numpy as np
from measure import EXAMPLES, best, table

from anysampler.core.sampler import Draws
from anysampler.fitting import loop
from anysampler.fitting.evidence import with_evidence
from anysampler.fitting.fit import Fit, conclude
from anysampler.fitting.loo import with_loo
from anysampler.planning.config import Config
from anysampler.planning.plan import Plan

NAMES = ("line", "rescorla_wagner", "eight_schools", "exam_subclass", "rats", "ebm")
SEEDS = 20


def job_of(name, changes=()):
    return Plan.of(Config.read(EXAMPLES / name / "config.toml").having(dict(changes))).jobs[0]


def fitted(job, seed):
    problem = job.problem()
    outcome = loop.sample(problem, job.variant.sampler, seed)
    fit = conclude(Fit({}, 0, "ok", ""), problem, outcome, np.random.default_rng(seed))
    return fit, problem, job.variant.sampler, outcome.draws


def costs(name):
    job, rng = job_of(name), np.random.default_rng(0)
    with patch.object(loop, "with_evidence", lambda problem, sampler, draws, rng: draws):
        bare, (fit, *parts) = best(lambda: fitted(job, 1))
    evidence, draws = best(lambda: with_evidence(*parts, rng))
    loo, fit = best(lambda: with_loo(fit, *parts, rng))
    shares = [100 * evidence / bare, 100 * loo / bare, 100 * (evidence + loo) / bare]
    error = "blank" if draws.log_evidence_se is None else f"{draws.log_evidence_se:.3f}"
    return [
        name,
        job.variant.names["sampler"],
        bare,
        *shares,
        error,
        0 if fit.elpd is None else len(fit.elpd),
    ]


def errors(name, sampler):
    job, rows = job_of(name, {"sampler.name": sampler}), []
    for seed in range(SEEDS):
        fit, *parts = fitted(job, seed)
        fit = with_loo(fit, *parts, np.random.default_rng(seed))
        rows.append([fit.log_evidence, fit.log_evidence_se, fit.elpd.sum(), fit.elpd_noise])
    rows = np.array(rows, float)
    spread, claimed = rows.std(axis=0, ddof=1), np.sqrt(np.square(rows).mean(axis=0))
    return [name, sampler, f"{rows[:, 0].mean():.3f}", spread[0], claimed[1], spread[2], claimed[3]]


def memory(rows):
    """Fitting this many rows takes minutes, so the draws are from the posterior's normal approximation."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal(rows)
    job = job_of("line", {"data.path": {"x": x, "y": (y := rng.normal(2 * x))}})
    slope, (across, up) = x @ y / (x @ x), rng.standard_normal((2, 2000, 1)) / np.sqrt(rows)
    draws = Draws({"slope": slope + across, "sigma": np.std(y - slope * x) + up / np.sqrt(2)})
    problem = job.problem()
    tracemalloc.start()
    began = time.process_time()
    fit = with_loo(Fit({}, 0, "ok", ""), problem, job.variant.sampler, draws, rng)
    seconds, peak = time.process_time() - began, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [len(fit.elpd), seconds, peak / 2**20, 2000 * rows * 8 / 2**20]


if __name__ == "__main__":
    table(
        "Time added to an example's first fit",
        ["example", "sampler", "fit, CPU s", "evidence, %", "LOO, %", "both, %", "evidence's error", "units"],
        map(costs, NAMES),
    )
    cases = [
        ("line", "grid"),
        ("line", "smc"),
        ("line", "emcee"),
        ("line", "gibbs"),
        ("exam_subclass", "smc"),
    ]
    table(
        f"Reported Monte Carlo errors, and the sd over {SEEDS} seeds",
        ["example", "sampler", "log evidence", "its sd", "reported", "sd of elpd", "reported"],
        (errors(*it) for it in cases),
    )
    table(
        "LOO with 2,000 draws",
        ["rows", "CPU s", "peak MB", "MB of a draws x rows array"],
        map(memory, (10_000, 100_000)),
    )
