"""What many tests share: running one problem, comparing draws with an answer, and the examples."""

from pathlib import Path

import numpy as np

from anysampler import Model, Table
from anysampler.core.table_problem import TableProblem
from anysampler.discrepancies import Scaled
from anysampler.fitting.loop import sample
from anysampler.planning.config import Config
from anysampler.planning.plan import Plan
from anysampler.registry import registry

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
LIKELIHOOD_SAMPLERS = ["emcee", "gibbs", "smc", "grid"]


def problem_of(model, columns=None, priors={}, fixed={}, discrepancy=None):  # noqa: B006
    return TableProblem.build(model, Table(columns or {"x": [0.0]}), discrepancy or Scaled(), priors, fixed)


def example(name, changes={}):  # noqa: B006
    """The problem of an example's first fit."""
    job = Plan.of(Config.read(EXAMPLES / name / "config.toml").having(changes)).jobs[0]
    return job.problem()


def solve(problem, sampler, seed=1, **options):
    return sample(problem, registry().find("sampler", sampler)(**options), seed)


def density_model(log_likelihood, **priors):
    """A model that is just priors and a function of the parameters."""

    class Density(Model):
        columns = {"x": float}

        def priors(self, data):
            return priors

        def log_likelihood(self, p, data):
            return log_likelihood(p)

    return Density()


def assert_moments(draws, mean, sd, ess=400, kurtosis=4.0):
    """Mean and sd within four Monte Carlo standard errors."""
    assert abs(np.mean(draws) - mean) < 4 * sd / np.sqrt(ess), (np.mean(draws), mean)
    assert abs(np.std(draws) / sd - 1) < 4 * np.sqrt((kurtosis - 1) / (4 * ess)), (np.std(draws), sd)


def quadrature(log_density, **axes):
    """Each coordinate's mean and sd, and the log integral, on an even grid."""
    mesh = dict(zip(axes, (x.ravel() for x in np.meshgrid(*axes.values(), indexing="ij")), strict=True))
    logs = log_density(**mesh)
    weights = np.exp(logs - logs.max())
    integral = logs.max() + np.log(weights.sum() * np.prod([x[1] - x[0] for x in axes.values()]))
    weights /= weights.sum()
    means = {name: weights @ x for name, x in mesh.items()}
    return {
        name: (means[name], np.sqrt(weights @ (x - means[name]) ** 2)) for name, x in mesh.items()
    }, integral
