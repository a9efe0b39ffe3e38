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
from anysampler.population.model import Hierarchy
from anysampler.population.problem import PopulationProblem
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


class People(Known):
    """A few people, whose y ~ Normal(their own level, 1), with a standard normal prior for the mean level."""

    columns = {"y": float}
    response = "y"
    count = 4
    _calls: list[int]

    def example(self) -> Params:
        return {
            "person": np.repeat(list("abcd"), 2),
            "y": np.array([1.9, 1.1, -0.8, 0.1, 0.7, 0.2, 2.8, 1.6]),
        }

    def prepare(self, table: Table) -> Data:
        return {**table, "calls": self._calls}

    def problem(self) -> TableProblem:
        calls: list[int] = []
        model = Hierarchy.of(self.replace(_calls=calls), {"over": "person"})
        problem = PopulationProblem.build(model, Table(self.example()), Scaled())
        problem.data = {**problem.data, "calls": calls}
        return problem

    def priors(self, data: Data) -> Mapping[str, PriorSpec]:
        return {"level": Normal()}

    def log_likelihood(self, p: Params, data: Data) -> Array:
        data["calls"].append(batch_size(p))
        return -0.5 * (data["y"] - p["level"]) ** 2 - 0.5 * np.log(2 * np.pi)

    def _joint(self) -> tuple[Array, Array, Array]:
        """The edges of a grid of the mean and the sd, and each square's mass, with people integrated out."""
        edges, pairs = (np.linspace(-5, 5, 501), np.linspace(0, 5, 501)), self.example()["y"].reshape(-1, 2)
        mean, sd = np.meshgrid(*((it[1:] + it[:-1]) / 2 for it in edges), indexing="ij")
        mass = stats.norm.pdf(mean) * stats.halfnorm.pdf(sd) * np.diff(edges[0])[0] * np.diff(edges[1])[0]
        for first, second in pairs:
            mass *= stats.norm.pdf((first + second) / 2, mean, np.sqrt(sd**2 + 0.5))
            mass *= stats.norm.pdf(first - second, 0, np.sqrt(2))
        return *edges, mass

    def marginals(self, p: Params, data: Data) -> dict[str, tuple[Array, Any]]:
        means, sds, mass = self._joint()
        return {
            name: (p[name][:, 0], stats.rv_histogram((mass.sum(axis=axis), edges), density=False))
            for name, edges, axis in (("level:mean", means, 1), ("level:sd", sds, 0))
        }

    def log_evidence(self, data: Data) -> float:
        return float(np.log(self._joint()[2].sum()))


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
