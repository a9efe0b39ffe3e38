"""abc-smc on two tasks of Lueckmann, Boelts, Greenberg, Gonçalves and Macke (2021), 2,000 draws a side."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from support import example, problem_of, solve

from anysampler import Model, Normal


class GaussianLinear(Model):
    columns = {"x": float}
    response = "x"

    def priors(self, data):
        return {"t": Normal(0, 0.1**0.5, shape=10)}

    def simulate(self, p, data, rng):
        return rng.normal(p["t"], 0.1**0.5)

    def summaries(self, y, data):
        return y


def c2st(draws, reference):
    """The accuracy of a classifier that tells the two apart."""
    both = (np.vstack([reference, draws]) - reference.mean(axis=0)) / reference.std(axis=0)
    network = MLPClassifier((10 * both.shape[1],) * 2, max_iter=1000, random_state=0)
    labels = np.repeat([0, 1], [len(reference), len(draws)])
    return cross_val_score(
        network, both.astype("f4"), labels, cv=KFold(5, shuffle=True, random_state=0)
    ).mean()


def draws_and_references(outside, task):
    for number in (1, 2, 3):
        x, reference = (
            pd.read_csv(outside / "sbibm" / task / f"{it}_{number}.csv").values
            for it in ("observation", "reference_posterior")
        )
        if task == "two_moons":
            problem = example(task).with_responses({"x1": x[:, 0], "x2": x[:, 1]})
        else:
            problem = problem_of(GaussianLinear(), {"x": x[0]})
        outcome = solve(problem, "abc-smc", number, simulations=100_000, adjust=task != "two_moons")
        assert outcome.status == "approximate"
        assert outcome.draws.history["simulations"][-1] == 100_000
        yield np.hstack(list(outcome.draws.values.values())), reference


@pytest.mark.parametrize("task", ["two_moons", pytest.param("gaussian_linear", marks=pytest.mark.slow)])
def test_c2st_at_100_000_simulations(outside, task):
    scores = [c2st(*pair) for pair in draws_and_references(outside, task)]
    print(task, "C2ST", np.round(scores, 3))
    assert np.mean(scores) <= 0.55


def test_gaussian_linear_has_the_reference_means_and_covariances(outside):
    for draws, reference in draws_and_references(outside, "gaussian_linear"):
        error = np.sqrt(2 / 1500)
        assert draws.mean(axis=0) == pytest.approx(reference.mean(axis=0), abs=4 * error * 0.05**0.5)
        assert np.cov(draws.T) == pytest.approx(np.cov(reference.T), abs=5 * error * 0.05)
