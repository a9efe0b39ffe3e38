import numpy as np
import pytest

import anysampler

Q, KAPPA = 0.25, 22


@pytest.mark.parametrize("groups", [5, 70, 100_000])
def test_the_plot_shows_the_conjugate_means_beside_the_raw_and_pooled_rates(groups):
    rng = np.random.default_rng(groups)
    n = rng.integers(1, 200, groups)
    k = rng.binomial(n, 0.3)
    table = {"group": [f"g{at}" for at in range(groups)], "successes": k, "trials": n}
    result = anysampler.fit("beta-binomial", table, fixed={"q": Q, "kappa": KAPPA}, draws=20, progress=False)
    figure = result.plot("shrinkage")
    axes, expected = figure.axes[0], np.column_stack([k / n, (Q * (KAPPA - 2) + 1 + k) / (KAPPA + n)])
    rate = 0 if groups == 5 else 1
    if groups < 100:
        pooled, *marks = axes.lines
        drawn = np.column_stack([line.get_xydata()[:, rate] for line in marks])
    else:
        pooled, drawn = axes.lines[1], np.asarray(axes.collections[0].get_offsets())
    assert np.allclose(*(np.unique(it.round(9), axis=0) for it in (drawn, expected)))
    assert pooled.get_xydata()[0, rate] == pytest.approx(k.sum() / n.sum())
    assert figure.get_figheight() < 5
