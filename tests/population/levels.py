"""A normal model of one person, and simulated studies for it."""

import numpy as np
import pandas as pd

from anysampler import Model, Normal, fit
from anysampler.planning.config import Config
from anysampler.planning.plan import Plan


class Level(Model):
    """y ~ Normal(a, 1)."""

    columns = {"y": float}
    response = "y"

    def priors(self, data):
        return {"a": Normal(0, 5)}

    def mean(self, p, data):
        return p["a"] + np.zeros(len(data["y"]))

    def log_likelihood(self, p, data):
        return -0.5 * (data["y"] - self.mean(p, data)) ** 2 - 0.5 * np.log(2 * np.pi)

    def simulate(self, p, data, rng):
        return rng.normal(self.mean(p, data))


class Sloped(Level):
    columns = {"x": float, "y": float}

    def priors(self, data):
        return {"a": Normal(0, 5), "b": Normal(0, 2)}

    def mean(self, p, data):
        return p["a"] + p["b"] * data["x"]


def having(base=Level, **priors):
    return type("Other", (base,), {"priors": lambda self, data: priors})


def study(people=12, each=4):
    """`cond`, `session` and `x` vary within people, and the other columns between them."""
    rng, who = np.random.default_rng(0), np.arange(people).repeat(each)
    trial = np.tile(np.arange(each), people)
    table = pd.DataFrame(
        {
            "person": [f"P{it + 1}" for it in who],
            "group": np.array(["patient", "control"])[who % 2],
            "site": np.array(["York", "leeds", "Bath"])[who % 3],
            "age": rng.uniform(20, 70, people).round(1)[who],
            "cond": np.array(["easy", "hard"])[trial % 2],
            "session": trial // 2,
            "x": rng.normal(size=len(who)).round(2),
        }
    )
    level = 1 + 2 * (table["group"] == "patient") + 0.05 * table["age"] - (table["cond"] == "hard")
    return table.assign(y=(level + rng.normal(size=people)[who] + rng.normal(size=len(who))).round(3))


def config(table, model=Level, data=(), sections=(), **population):
    return {
        "seed": 1,
        "model": {"name": model},
        "data": {"path": table, **dict(data)},
        "population": {"over": "person", **population},
        **dict(sections),
    }


def planned(*arguments, **named):
    return Plan.of(Config(config(*arguments, **named)))


def fitted(model, table, population=(), **more):
    population = {"over": "person", **dict(population)}
    result = fit(model, table, population=population, seed=1, workers=1, progress=False, **more)
    assert result.status == "ok"
    return result
