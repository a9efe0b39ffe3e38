"""Four tasks of Lueckmann, Boelts, Greenberg, Gonçalves and Macke (2021), and their score."""

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier

from anysampler import Model, Normal, Uniform


class Task(Model):
    """A row for each entry of x."""

    columns = {"x": float}
    response = "x"

    def summaries(self, y, data):
        return y


class GaussianLinear(Task):
    def priors(self, data):
        return {"t": Normal(0, 0.1**0.5, shape=10)}

    def simulate(self, p, data, rng):
        return rng.normal(p["t"], 0.1**0.5)


class GaussianMixture(Task):
    def priors(self, data):
        return {"t": Uniform(-10, 10, shape=2)}

    def simulate(self, p, data, rng):
        return rng.normal(p["t"], rng.choice([1, 0.1], (len(p["t"]), 1)))


class TwoMoons(Task):
    def priors(self, data):
        return {"t": Uniform(-1, 1, shape=2)}

    def simulate(self, p, data, rng):
        (a, b), n = p["t"].T / np.sqrt(2), len(p["t"])
        point = rng.normal(0.1, 0.01, n) * np.exp(1j * rng.uniform(-np.pi / 2, np.pi / 2, n))
        return np.column_stack([point.real + 0.25 - np.abs(a + b), point.imag + b - a])


class Slcp(Task):
    def priors(self, data):
        return {"t": Uniform(-3, 3, shape=5)}

    def simulate(self, p, data, rng):
        t = p["t"].T[:, :, None]
        first, other = rng.standard_normal((2, t.shape[1], 4))
        second = np.tanh(t[4]) * first + other / np.cosh(t[4])
        return np.stack([t[0] + t[2] ** 2 * first, t[1] + t[3] ** 2 * second], axis=2).reshape(-1, 8)


TASKS = {
    "two_moons": TwoMoons,
    "gaussian_linear": GaussianLinear,
    "gaussian_mixture": GaussianMixture,
    "slcp": Slcp,
}


def cases(folder, task):
    """Each observation, with its reference draws."""
    for number in (1, 2, 3):
        x, reference = (
            pd.read_csv(folder / "sbibm" / task / f"{it}_{number}.csv").to_numpy()
            for it in ("observation", "reference_posterior")
        )
        yield x[0], reference


def c2st(draws, reference):
    """The accuracy of a classifier that tells the two apart."""
    both = (np.vstack([reference, draws]) - reference.mean(axis=0)) / reference.std(axis=0)
    network = MLPClassifier((10 * both.shape[1],) * 2, max_iter=1000, random_state=0)
    labels = np.repeat([0, 1], [len(reference), len(draws)])
    folds = KFold(5, shuffle=True, random_state=0)
    return cross_val_score(network, both.astype("f4"), labels, cv=folds).mean()
