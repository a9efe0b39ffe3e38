import numpy as np

from anysampler import Model, Uniform


class TwoMoons(Model):
    """A simulator with no likelihood, whose posterior is two crescents."""

    columns = {"x1": float, "x2": float}
    response = ["x1", "x2"]
    default_discrepancy = "euclidean"

    def priors(self, data):
        return {"t1": Uniform(-1, 1), "t2": Uniform(-1, 1)}

    def simulate(self, p, data, rng):
        shape = (len(p["t1"]), len(data["x1"]))
        angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, shape), rng.normal(0.1, 0.01, shape)
        return {
            "x1": radius * np.cos(angle) + 0.25 - np.abs(p["t1"] + p["t2"]) / np.sqrt(2),
            "x2": radius * np.sin(angle) + (p["t2"] - p["t1"]) / np.sqrt(2),
        }

    def summaries(self, y, data):
        return np.hstack([y["x1"], y["x2"]])
