import numpy as np

from anysampler import HalfCauchy, Model, Normal


class EightSchools(Model):
    """Each school's effect theta comes from one population, and is measured with a known error."""

    columns = {"school": str, "y": float, "sigma": float}
    response = "y"

    def priors(self, data):
        return {
            "mu": Normal(0, 5),
            "tau": HalfCauchy(5),
            "theta": lambda p: Normal(p["mu"], p["tau"], labels=data["school"]),
        }

    def log_likelihood(self, p, data):
        return -0.5 * ((data["y"] - p["theta"]) / data["sigma"]) ** 2 - np.log(
            data["sigma"] * np.sqrt(2 * np.pi)
        )

    def simulate(self, p, data, rng):
        return rng.normal(p["theta"], data["sigma"])

    def derived(self, p, data):
        return {"best_effect": p["theta"].max(axis=1)}
