"""Writes trials.csv: 156 simulated people in the design of Thomas Gorman's Hit The Wall experiment."""

import csv
from pathlib import Path

import numpy as np

NODES = np.array([100, 350, 600, 800, 1000, 1200])
TESTS = np.repeat(NODES, [15, 15, 15, 6, 6, 6])
TRAINED = {"constant": [800], "varied": [800, 1000, 1200]}


def person(condition, rng):
    """A learner who is taught the centre of each band, and answers by ALM or by EXAM with its anchor."""
    c, lr, sigma = rng.lognormal(-10.5, 0.6), rng.uniform(0.2, 1.2), rng.uniform(80, 180)
    weights = np.full((6, 6), 1e-6)

    def activation(x):
        return np.exp(-c * (x - NODES) ** 2)

    def m(x):
        output = weights @ activation(x)
        return NODES @ output / output.sum()

    trained = TRAINED[condition]
    for trial, x in enumerate(rng.permutation(np.resize(trained, 90)), 1):
        yield "train", trial, x, round(rng.normal(m(x), sigma))
        a = activation(x) / activation(x).sum()
        weights += lr * np.outer(activation(x + 100) - weights @ a, a)
    extrapolates = rng.random() < 0.7
    low, high = (trained[0], trained[1]) if len(trained) > 1 else (0, trained[0])
    for trial, x in enumerate(rng.permutation(TESTS), 1):
        line = m(800) + (x - 800) * (m(high) - m(low)) / (high - low)
        answer = line if extrapolates and x not in trained else m(x)
        yield "test", trial, x, round(rng.normal(answer, sigma))


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    with Path(__file__).with_name("trials.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "condit", "expMode2", "tr", "x", "y", "centre"])
        for number, condition in enumerate(["constant"] * 80 + ["varied"] * 76, 1):
            writer.writerows([number, condition, *row, row[2] + 100] for row in person(condition, rng))
