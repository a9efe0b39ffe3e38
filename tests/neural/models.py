"""Simulators whose posteriors are known."""

import numpy as np
from scipy import stats

from anysampler import Model, Normal

COUNT = 16


class Mean(Model):
    """Values with unit noise, summarised by their mean."""

    columns = {"y": float}
    response = "y"
    spread: float = 1.0

    def priors(self, data):
        return {"mu": Normal(0, self.spread)}

    def simulate(self, p, data, rng):
        return rng.normal(p["mu"], 1, (len(p["mu"]), len(data["y"])))

    def summaries(self, y, data):
        return y.mean(axis=1)


class MeanWithLikelihood(Mean):
    def log_likelihood(self, p, data):
        return stats.norm.logpdf(data["y"], p["mu"])


def values(mean, count=COUNT):
    return {"y": mean + np.linspace(-1.5, 1.5, count)}


def posterior(mean, count=COUNT, spread=1.0):
    """Its mean and sd."""
    precision = count + spread**-2
    return mean * count / precision, precision**-0.5
