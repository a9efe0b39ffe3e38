"""Small models whose posteriors are known exactly, for testing samplers. Their summaries are sufficient."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special, stats

from anysampler.core.arrays import Array, Data, Params, Rng, batch_size
from anysampler.core.model import Model
from anysampler.core.prior import PriorSpec
from anysampler.core.table import Table
from anysampler.core.table_problem import TableProblem
from anysampler.discrepancies import Scaled
from anysampler.priors.continuous import Beta, Gamma, Normal


class Known(Model):
    """It counts its own evaluations, in ``data["calls"]``."""

    @abstractmethod
    def marginals(self, p: Params, data: Data) -> dict[str, tuple[Array, Any]]:
        """Some quantities at the draws, each with its exact posterior."""

    @abstractmethod
    def log_evidence(self, data: Data) -> float: ...

    def prepare(self, table: Table) -> Data:
        return {**table, "calls": []}

    def problem(self) -> TableProblem:
        problem = TableProblem.build(self, Table(self.example() or {}), Scaled())
        # The framework's own probe for noise is not the sampler's spending.
        problem.noiseless  # noqa: B018
        problem.data["calls"].clear()
        return problem


class Line(Known):
    """y ~ Normal(a + b x, noise), with standard normal priors, under which a and b end up correlated."""

    response = "y"

    noise: float = 0.7

    def example(self) -> Params:
        x = np.linspace(-0.5, 1.5, 8)
        return {
            "x": x,
            "y": 0.8 - 0.9 * x + self.noise * np.array([0.6, -1.1, 0.2, 1.4, -0.3, -0.8, 0.9, -0.4]),
        }

    def priors(self, data: Data) -> Mapping[str, PriorSpec]:
        return {"a": Normal(), "b": Normal()}

    def log_likelihood(self, p: Params, data: Data) -> Array:
        data["calls"].append(batch_size(p))
        misses = (data["y"] - p["a"] - p["b"] * data["x"]) / self.noise
        return -0.5 * misses**2 - np.log(self.noise * np.sqrt(2 * np.pi))

    def simulate(self, p: Params, data: Data, rng: Rng) -> Array:
        data["calls"].append(batch_size(p))
        return rng.normal(p["a"] + p["b"] * data["x"], self.noise)

    def summaries(self, y: Array, data: Data) -> Array:
        return np.column_stack([y.mean(axis=1), y @ (data["x"] - data["x"].mean())])

    def marginals(self, p: Params, data: Data) -> dict[str, tuple[Array, Any]]:
        design = np.vander(data["x"], 2, increasing=True) / self.noise
        covariance = np.linalg.inv(np.eye(2) + design.T @ design)
        mean, draws = covariance @ design.T @ data["y"] / self.noise, np.hstack([p["a"], p["b"]])
        directions = {"a": np.array([1, 0]), "b": np.array([0, 1]), "a + b": np.array([1, 1])}
        return {
            name: (draws @ w, stats.norm(w @ mean, np.sqrt(w @ covariance @ w)))
            for name, w in directions.items()
        }

    def log_evidence(self, data: Data) -> float:
        covariance = 1 + np.outer(data["x"], data["x"]) + self.noise**2 * np.eye(len(data["x"]))
        return stats.multivariate_normal(cov=covariance).logpdf(data["y"])


class Counts(Known):
    """Poisson counts and coin flips, so few that the priors and their Jacobians matter."""

    response = ("count", "heads")

    def example(self) -> Params:
        return {"count": np.array([0, 1, 0, 0, 1, 0]), "heads": np.array([1, 1, 1, 0, 1, 1])}

    def priors(self, data: Data) -> Mapping[str, PriorSpec]:
        return {"rate": Gamma(2, 1), "share": Beta(2, 2)}

    def log_likelihood(self, p: Params, data: Data) -> Array:
        data["calls"].append(batch_size(p))
        poisson = special.xlogy(data["count"], p["rate"]) - p["rate"] - special.gammaln(data["count"] + 1)
        return poisson + np.log(np.where(data["heads"], p["share"], 1 - p["share"]))

    def simulate(self, p: Params, data: Data, rng: Rng) -> Params:
        data["calls"].append(batch_size(p))
        shape = (batch_size(p), len(data["count"]))
        return {"count": rng.poisson(p["rate"], shape), "heads": rng.random(shape) < p["share"]}

    def summaries(self, y: Params, data: Data) -> Array:
        return np.column_stack([y["count"].sum(axis=1), y["heads"].sum(axis=1)])

    def marginals(self, p: Params, data: Data) -> dict[str, tuple[Array, Any]]:
        n, count, heads = len(data["count"]), data["count"].sum(), data["heads"].sum()
        return {
            "rate": (p["rate"][:, 0], stats.gamma(2 + count, scale=1 / (1 + n))),
            "share": (p["share"][:, 0], stats.beta(2 + heads, 2 + n - heads)),
        }

    def log_evidence(self, data: Data) -> float:
        n, count, heads = len(data["count"]), data["count"].sum(), data["heads"].sum()
        poisson = special.gammaln(2 + count) - (2 + count) * np.log(1 + n)
        coin = special.betaln(2 + heads, 2 + n - heads) - special.betaln(2, 2)
        return poisson - special.gammaln(data["count"] + 1).sum() + coin
