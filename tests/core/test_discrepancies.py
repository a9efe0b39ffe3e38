import numpy as np
import pytest

from anysampler.registry import registry


@pytest.mark.parametrize(
    ("name", "expected"), [("mae", 15 / 4), ("rmse", (57 / 4) ** 0.5), ("euclidean", 57**0.5)]
)
def test_weighted_distances(name, expected):
    distance = registry().find("discrepancy", name)().distance
    simulated = np.array([[4.0, -3], [np.nan, 1], [1, np.inf]])
    assert distance(simulated, np.ones(2), np.array([1.0, 3])) == pytest.approx([expected, np.inf, np.inf])


def test_scaled_ignores_units_wild_values_and_a_mad_of_zero():
    rng = np.random.default_rng(0)
    simulated = np.column_stack([rng.normal(0, 1000, 5000), 5 * (rng.random(5000) < 0.2), np.zeros(5000)])
    simulated[:50, 0] = 1e30
    weights = registry().find("discrepancy", "scaled")().reweigh(simulated, np.zeros(3), np.ones(3))
    assert weights**-0.5 == pytest.approx([674, 0.5, 1], rel=0.06)
