"""Polynomials with known noise, whose evidence and LOO have closed forms."""

import numpy as np
from scipy import stats

from anysampler import Model, Normal, option

SIGMA, WIDTH = 0.5, 1.0


class Polynomial(Model):
    columns = {"x": float, "y": float}
    response = "y"
    degree: int = option(1)

    def priors(self, data):
        return {"beta": Normal(0, WIDTH, shape=self.degree + 1)}

    def log_likelihood(self, p, data):
        mean = p["beta"] @ np.vander(data["x"], self.degree + 1).T
        return -0.5 * np.square((data["y"] - mean) / SIGMA) - np.log(SIGMA * np.sqrt(2 * np.pi))

    def simulate(self, p, data, rng):
        return rng.normal(p["beta"] @ np.vander(data["x"], self.degree + 1).T, SIGMA)

    def summaries(self, y, data):
        return y @ np.vander(data["x"], 3)


def line(seed, rows=40):
    x = np.linspace(-1.5, 1.5, rows)
    return {"x": x, "y": np.random.default_rng(seed).normal(0.5 + x, SIGMA)}


def _covariance(table, degree):
    design = np.vander(table["x"], degree + 1)
    return WIDTH**2 * design @ design.T + SIGMA**2 * np.eye(len(design))


def exact_evidence(table, degree):
    return stats.multivariate_normal(cov=_covariance(table, degree)).logpdf(table["y"])


def exact_elpd(table, degree):
    """Each row's normal density given the others."""
    precision = np.linalg.inv(_covariance(table, degree))
    variance = 1 / np.diag(precision)
    return stats.norm.logpdf(precision @ table["y"] * variance, 0, np.sqrt(variance))
