"""A mistake in a model gets an explanation, never a posterior."""

import math

import numpy as np
import pytest

import anysampler
from anysampler import InputError, Model, Normal

TABLE = {"y": [0.3, 1.1, 0.8, 1.9, 0.2]}


class Mean(Model):
    columns = {"y": float}
    response = "y"

    def priors(self, data):
        return {"mu": Normal(0, 3)}

    def log_likelihood(self, p, data):
        return -0.5 * (data["y"] - p["mu"]) ** 2

    def simulate(self, p, data, rng):
        return rng.normal(p["mu"], 1, (len(p["mu"]), len(data["y"])))

    def summaries(self, y, data):
        return y.mean(axis=1)


def in_place(self, p, data):
    p["mu"] -= 1
    return -(p["mu"] ** 2)


MISTAKES = [
    ("log_likelihood", lambda s, p, d: -((d["y"] - p["mu"]) ** 2).sum(), r"shape \(\)"),
    ("log_likelihood", lambda s, p, d: -((d["y"] - p["mu"]) ** 2).sum(axis=0), r"shape \(5,\)"),
    ("log_likelihood", lambda s, p, d: -((d["y"] - p["mu"] / p["mu"].max()) ** 2), "taken singly"),
    ("log_likelihood", lambda s, p, d: 0 if p["mu"] > 0 else -1, "batched = False"),
    ("log_likelihood", lambda s, p, d: math.exp(p["mu"]), "batched = False"),
    ("log_likelihood", lambda s, p, d: None, "returned None"),
    ("log_likelihood", lambda s, p, d: d["z"], r"KeyError: 'z'\n.*test_mistakes.py, line \d+"),
    ("log_likelihood", in_place, "in place"),
    ("simulate", lambda s, p, d, rng: rng.normal(p["mu"]), "gave shape"),
    ("simulate", lambda s, p, d, rng: p["mu"] + rng.normal(size=5), "same noise"),
    (
        "simulate",
        lambda s, p, d, rng: p["mu"].mean() + rng.normal(size=(len(p["mu"]), 5)),
        "depends on the others",
    ),
    (
        "simulate",
        lambda s, p, d, rng: p["mu"] + np.random.default_rng().normal(size=(len(p["mu"]), 5)),
        "one seed",
    ),
    ("summaries", lambda s, y, d: (y - y.mean()) ** 2, "taken singly"),
    (
        "summaries",
        Model.summaries,
        "abc cannot fit this model: Broken has no `summaries`.*can: emcee, gibbs, grid, smc",
    ),
    ("priors", lambda s, d: [Normal()], "must return a dict"),
    ("priors", lambda s, d: {"mu": 3}, "not a Prior"),
    (
        "priors",
        lambda s, d: {"mu": lambda p: Normal(p["later"]), "later": Normal()},
        "unknown earlier parameter",
    ),
    ("derived", lambda s, p, d: {"centred": p["mu"] - p["mu"].mean()}, "taken singly"),
]


@pytest.mark.parametrize(("method", "mistake", "explanation"), MISTAKES)
def test_it_is_refused_before_any_work(method, mistake, explanation):
    with pytest.raises(InputError, match=explanation):
        anysampler.fit(
            type("Broken", (Mean,), {method: mistake}), TABLE, sampler="abc" if method[0] == "s" else "smc"
        )


def test_a_fault_in_the_outputs_gives_no_estimates():
    broken = type("Broken", (Mean,), {"tables": lambda self, p, data, rng: 1 / 0})
    with pytest.warns(anysampler.UntrustedFit, match="ZeroDivisionError"):
        assert anysampler.fit(broken, TABLE).summary().empty
