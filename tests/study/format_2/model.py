"""The model of the stored runs beside it. Their table is simulated, with a slope near 2."""

import numpy as np

from anysampler import Model, Normal


class Line(Model):
    columns = {"x": float, "y": float}
    response = "y"

    def priors(self, data):
        return {"level": Normal(0, 5), "slope": Normal(0, 5)}

    def log_likelihood(self, p, data):
        return -0.5 * (data["y"] - p["level"] - p["slope"] * data["x"]) ** 2 - 0.5 * np.log(2 * np.pi)

    def simulate(self, p, data, rng):
        return rng.normal(p["level"] + p["slope"] * data["x"])

    def derived(self, p, data):
        return {"ends": p["level"] + p["slope"] * np.array([-1, 1])}

    def tables(self, p, data, rng):
        return {"residuals": {"residual": data["y"] - (p["level"] + p["slope"] * data["x"]).mean(axis=0)}}


class Flat(Line):
    def priors(self, data):
        return {"level": Normal(0, 5), "slope": Normal(0, 0.01)}
