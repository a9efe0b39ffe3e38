"""Right models, priors, discrepancies and samplers, as users would write them."""

import numpy as np

from anysampler import (
    Beta,
    Discrepancy,
    Draws,
    Elementwise,
    Gamma,
    HalfNormal,
    InverseGamma,
    Model,
    Normal,
    Sampler,
    Scipy,
    Update,
    option,
)

X = np.linspace(-1, 2, 20)


def config(model, sampler="grid", **sections):
    sampler = sampler if isinstance(sampler, dict) else {"name": sampler}
    table = model().example()
    return {"seed": 1, "data": {"path": table}, "model": {"name": model}, "sampler": sampler, **sections}


def normal(y, mean, sd):
    return -0.5 * ((y - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


class Line(Model):
    columns = {"x": float, "y": float}
    response = "y"

    def priors(self, data):
        return {"slope": Normal(0, 2), "sigma": HalfNormal(2)}

    def log_likelihood(self, p, data):
        return normal(data["y"], p["slope"] * data["x"], p["sigma"])

    def simulate(self, p, data, rng):
        return rng.normal(p["slope"] * data["x"], p["sigma"])

    def summaries(self, y, data):
        slope = y @ data["x"] / (data["x"] @ data["x"])
        return np.column_stack([slope, (y - slope[:, None] * data["x"]).std(axis=1)])

    def example(self):
        return {"x": X, "y": X + np.cos(9 * X)}


class UnbatchedLine(Line):
    batched = False

    def summaries(self, y, data):
        return super().summaries(y[None], data)[0]


class Waits(Model):
    columns = {"wait": float}
    response = "wait"

    def priors(self, data):
        return {"rate": Gamma(3, 2)}

    def log_likelihood(self, p, data):
        return np.log(p["rate"]) - p["rate"] * data["wait"]

    def simulate(self, p, data, rng):
        return rng.exponential(1 / p["rate"], (len(p["rate"]), len(data["wait"])))

    def example(self):
        return {"wait": X + 1.1}


class Failures(Model):
    """Failures before the first success."""

    columns = {"failures": int}
    response = "failures"

    def priors(self, data):
        return {"chance": Beta(3, 4)}

    def log_likelihood(self, p, data):
        return data["failures"] * np.log1p(-p["chance"]) + np.log(p["chance"])

    def simulate(self, p, data, rng):
        return rng.geometric(p["chance"], (len(p["chance"]), len(data["failures"]))) - 1

    def example(self):
        return {"failures": [0, 2, 1, 5, 0, 1, 3, 0]}


class ChangePoint(Model):
    """A discrete parameter, whose ranks are full of ties."""

    columns = {"time": int, "y": float}
    response = "y"

    def priors(self, data):
        return {"change": Scipy("randint", {"low": 1, "high": 5})}

    def log_likelihood(self, p, data):
        return normal(data["y"], 2.0 * (data["time"] >= p["change"]), 1)

    def simulate(self, p, data, rng):
        return rng.normal(2.0 * (data["time"] >= p["change"]))

    def example(self):
        return {"time": range(6), "y": [0.1, -0.4, 0.3, 2.2, 1.7, 2.5]}


class Conjugate(Model):
    """A normal's mean and variance, each with its Gibbs update."""

    columns = {"y": float}
    response = "y"

    def priors(self, data):
        return {"mean": Normal(0, 1), "variance": InverseGamma(3, 4)}

    def log_likelihood(self, p, data):
        return normal(data["y"], p["mean"], np.sqrt(p["variance"]))

    def simulate(self, p, data, rng):
        return rng.normal(p["mean"], np.sqrt(p["variance"]), (len(p["mean"]), len(data["y"])))

    def draw_mean(self, total, precision, rng):
        return rng.normal(total / (1 + precision), (1 + precision) ** -0.5)

    def draw_variance(self, n, squares, rng):
        return (4 + squares / 2) / rng.standard_gamma(3 + n / 2, squares.shape)

    def updates(self, data):
        y, priors = data["y"], self.priors(data)

        def mean(p, free, rng):
            return {"mean": self.draw_mean(y.sum() / p["variance"], len(y) / p["variance"], rng)}

        def variance(p, free, rng):
            squares = np.square(y - p["mean"]).sum(axis=1, keepdims=True)
            return {"variance": self.draw_variance(len(y), squares, rng)}

        return [Update(["mean"], priors, mean), Update(["variance"], priors, variance)]

    def example(self):
        return {"y": np.cos(9 * X[:8])}


class Rayleigh(Elementwise):
    scale: float = option(1.0, gt=0)

    def support(self):
        return 0.0, None

    def draw(self, rng, shape):
        return rng.rayleigh(self.scale, shape)

    def log_pdf(self, x):
        return np.log(x / self.scale**2) - 0.5 * (x / self.scale) ** 2


class Largest(Discrepancy):
    def distance(self, simulated, observed, weights):
        misses = (weights * np.abs(simulated - observed)).max(axis=1)
        return np.where(np.isfinite(simulated).all(axis=1), misses, np.inf)


class Importance(Sampler):
    """Draws from the priors, resampled by their likelihoods."""

    needs = "likelihood"
    draws: int = 200

    def start(self, problem, rng):
        return {"z": np.empty((0, problem.space.dimension)), "keys": np.empty(0)}

    def log_weights(self, problem, p):
        return problem.log_likelihood(p)

    def step(self, problem, state, rng):
        p = problem.space.sample(rng, 10_000)
        keys = self.log_weights(problem, p) + rng.gumbel(size=10_000)
        z = problem.space.unconstrain(p, rng)
        return {"z": np.vstack([state["z"], z]), "keys": np.append(state["keys"], keys)}

    def progress(self, problem, state):
        return len(state["keys"]) / 30_000

    def finish(self, problem, state):
        if not len(state["keys"]):
            return None
        return Draws(problem.space.constrain(state["z"][np.argsort(-state["keys"])[: self.draws]])[0])
