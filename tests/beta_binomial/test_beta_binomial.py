from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import betabinom
from support import EXAMPLES, LIKELIHOOD_SAMPLERS, assert_moments, example, quadrature, solve

import anysampler
from anysampler import InputError

REFERENCE = {"worms": ((0.2312, 0.0776), (3.090, 1.121)), "rats": ((0.0905, 0.0241), (2.802, 0.350))}
WORM_RATES = [0.2563, 0.3457, 0.3143, 0.1909, 0.1707]


def table(name):
    return pd.read_csv(EXAMPLES / name / f"{name}.csv")


@cache
def log_evidence(name):
    counts = table(name)

    def log_density(q, log_kappa):
        spread = np.exp(log_kappa) - 2
        terms = (
            betabinom.logpmf(k, n, q * spread + 1, (1 - q) * spread + 1) for k, n in counts.values[:, 1:]
        )
        return sum(terms) - np.log(np.log(5000))

    middles = (np.arange(200) + 0.5) / 200
    return quadrature(log_density, q=middles, log_kappa=np.log(2) + middles * np.log(5000))[1]


@pytest.mark.parametrize("name", REFERENCE)
@pytest.mark.parametrize("sampler", LIKELIHOOD_SAMPLERS)
def test_reference_posteriors(name, sampler):
    result = anysampler.fit("beta-binomial", table(name), sampler=sampler, seed=2)
    ess = result.summary()["ess"].min()
    assert result.status == "ok"
    assert_moments(result.draws["q"], *REFERENCE[name][0], ess, kurtosis=9)
    assert_moments(np.log(result.draws["kappa"]), *REFERENCE[name][1], ess, kurtosis=9)
    rates = result.draws["p"].mean(axis=0)
    expected = WORM_RATES if name == "worms" else [0.2092]
    assert rates[-len(expected) :] == pytest.approx(expected, abs=4 * 0.075 / np.sqrt(ess))
    if sampler in ("smc", "grid"):
        assert result.fit.log_evidence == pytest.approx(
            log_evidence(name), abs=0.04 if sampler == "smc" else 0.005
        )


def test_the_worms_interval_mode_tail_and_table():
    result = anysampler.fit("beta-binomial", table("worms"), draws=200_000, seed=1)
    q = result.summary().set_index("parameter").loc["q"]
    assert (q["hdi_low"], q["hdi_high"]) == pytest.approx((0.064, 0.374), abs=0.005)
    assert np.mean(result.draws["kappa"] > 1000) == pytest.approx(0.0079, abs=0.001)
    counts, edges = np.histogram(result.draws["q"], 25, (0.18, 0.28))
    curve = np.polyfit((edges[1:] + edges[:-1]) / 2, counts, 2)
    assert -curve[1] / (2 * curve[0]) == pytest.approx(0.227, abs=0.004)
    groups = result.table("groups")
    assert groups["hierarchical"].tolist() == pytest.approx(WORM_RATES, abs=0.002)
    assert groups["hierarchical_sd"].tolist() == pytest.approx(result.draws["p"].std(axis=0), rel=0.03)
    assert (groups["pooled"][0], groups["independent"][0]) == (154 / 809, 9 / 35)


@pytest.mark.parametrize(("name", "sampler"), [("worms", "abc"), ("worms", "abc-smc"), ("rats", "abc-smc")])
def test_abc_is_within_a_third_of_a_posterior_sd(name, sampler):
    mean, sd = REFERENCE[name][0]
    q = solve(example(name), sampler).draws.values["q"]
    assert (q.mean(), q.std()) == pytest.approx((mean, sd), abs=sd / 3)


def test_rows_with_one_label_are_one_group():
    split = {"group": list("aabc"), "successes": [2, 3, 9, 1], "trials": [10, 10, 20, 20]}
    whole = {"group": list("abc"), "successes": [5, 9, 1], "trials": [20, 20, 20]}
    first, second = (anysampler.fit("beta-binomial", it, seed=1).table("groups") for it in (split, whole))
    pd.testing.assert_frame_equal(first, second, atol=0.005)


def test_predictions_know_the_fitted_groups():
    result = anysampler.fit("beta-binomial", table("worms"), seed=1)
    predicted = result.predict({"group": ["5", "new"], "trials": [1000, 1000]})
    assert predicted["mean"][0] == pytest.approx(170.7, abs=2)
    assert predicted["high"][1] - predicted["low"][1] > 4 * (predicted["high"][0] - predicted["low"][0])


@pytest.mark.parametrize(("successes", "cause"), [(41, "more successes than trials"), (-1, "negative")])
def test_impossible_counts_are_refused_with_their_place(tmp_path, successes, cause):
    (tmp_path / "t.csv").write_text(f"group,successes,trials\na,3,9\nb,{successes},40\n")
    with pytest.raises(InputError, match=rf"t\.csv, row 3, column 'successes' \({successes}\).*{cause}"):
        anysampler.fit("beta-binomial", tmp_path / "t.csv")
