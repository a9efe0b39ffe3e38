import numpy as np
from scipy.stats import norm

from anysampler import HalfNormal, Model, Normal


class Line(Model):
    columns = {"x": float, "y": float}
    response = "y"

    def priors(self, data):
        return {"slope": Normal(0, 10), "sigma": HalfNormal(5)}

    def log_likelihood(self, p, data):  # for emcee, gibbs, smc and grid
        return norm.logpdf(data["y"], p["slope"] * data["x"], p["sigma"])

    def simulate(self, p, data, rng):  # with summaries, for abc, abc-smc and grid-search
        return rng.normal(p["slope"] * data["x"], p["sigma"])

    def summaries(self, y, data):
        slope = y @ data["x"] / (data["x"] @ data["x"])
        return np.column_stack([slope, (y - slope[:, None] * data["x"]).std(axis=1)])
