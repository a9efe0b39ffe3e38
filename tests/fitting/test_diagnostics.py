import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter
from support import density_model, problem_of

from anysampler import Draws, Normal, Permutation
from anysampler.fitting.convergence import shortfall
from anysampler.fitting.diagnostics import ess_and_rhat


def chains(kind, rng):
    x = lfilter([1], [1, -{"sticky": 0.95, "antithetic": -0.4}.get(kind, 0.5)], rng.normal(size=(4, 1001)))
    changed = {
        "shifted": x + 0.4 * np.arange(4)[:, None],
        "wider": x * [[1], [1], [1], [3]],
        "tied": x.round(),
        "heavy": np.exp(5 * x),
    }
    return changed.get(kind, x)


@pytest.mark.parametrize("kind", ["plain", "sticky", "antithetic", "shifted", "wider", "tied", "heavy"])
def test_ess_and_rhat_agree_with_arviz(kind):
    x = chains(kind, np.random.default_rng(0))
    ess, rhat = ess_and_rhat(x[None])
    assert ess[0] == pytest.approx(array_stats.ess(x, method="bulk"), rel=0.02)
    assert rhat[0] == pytest.approx(array_stats.rhat(x), abs=1e-4)


def test_agreement_passes_a_discrete_value_but_not_a_stuck_continuous_one():
    space = problem_of(density_model(np.square, order=Permutation(shape=2), x=Normal())).space
    order, x = np.tile([1, 2], (2000, 1)), np.random.default_rng(0).normal(size=(2000, 1))
    order[:20] = [2, 1]
    assert shortfall(space, Draws({"order": order, "x": x}, 4), 400) == (1, "")
    assert "x never moved" in shortfall(space, Draws({"order": order, "x": 0 * x}, 4), 400)[1]
    order[:500] = [2, 1]
    assert "order[1] has ESS" in shortfall(space, Draws({"order": order, "x": x}, 4), 400)[1]
