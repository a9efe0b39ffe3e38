import itertools

import numpy as np
import pytest
from ebm.plain import PLAIN, cohort, columns, distributions, enumerated, fit, positions
from scipy.special import gammaln, softmax
from support import problem_of

from anysampler import Dirichlet, HalfNormal, Normal
from anysampler_ebm import EventBased

WEAK = {"d": (1.5, 1, 0, 1), "a": (-10, 9, 0, 7), "c": (0.2, 0.1, 0.1, 0.1), "b": (1, 1.5, 0, 1)}
SCALES = {"a": [0, 1], "b": [5, 2], "c": [-1, 0.1], "d": [0, 30]}


@pytest.mark.parametrize("sampler", ["gibbs", "emcee", "smc"])
def test_samplers_match_the_enumeration_of_all_orders(sampler):
    wide, _ = cohort(WEAK, 24, unknown=0.2, blank=0.05)
    exact, evidence = enumerated(wide, WEAK)
    assert exact.max() < 0.95, "the order must be uncertain for this to test anything"
    result = fit(
        wide, PLAIN | {"biomarkers": list(WEAK)}, fixed=distributions(WEAK), sampler=sampler, draws=1500
    )
    assert result.status == "ok"
    np.testing.assert_allclose(positions(result, WEAK), exact, atol=4 * 0.5 / np.sqrt(1500))
    if sampler == "smc":
        assert result.fit.log_evidence == pytest.approx(evidence, abs=0.15)


def test_gibbs_matches_enumeration_when_log_ratios_pass_1000():
    """Two participants contradict each other by 1,800 each way, and what is left over decides the order."""
    setting = dict.fromkeys("abcde", (60, 1, 0, 1))
    wide, _ = cohort(setting, 12)
    wide["diseased"] = 1.0
    wide[list(setting)] = 60.0
    wide.loc[:2, list(setting)] = [[60, 0.01, 0, 0, 0], [0, 60, 0, 0, 0], [60, 60, 60, 0, 0]]
    exact, _ = enumerated(wide, setting)
    assert 0.2 < exact[0, 0] < 0.45
    result = fit(wide, PLAIN | {"biomarkers": list(setting)}, fixed=distributions(setting), draws=1500)
    np.testing.assert_allclose(positions(result, setting), exact, atol=4 * 0.5 / np.sqrt(1500))


def log_marginal(members, x, n0=0.3, v0=3, s0_squared=0.4):
    """Each row's members, with their normal's mean and variance integrated out; less a shared constant."""
    n, total = members.sum(axis=1), members @ x
    scatter = v0 * s0_squared + members @ x**2 - total**2 / (n0 + n)
    return gammaln((v0 + n) / 2) - (v0 + n) / 2 * np.log(scatter) - np.log(n0 + n) / 2


def test_gibbs_with_everything_free_matches_the_enumeration_of_orders_and_stages():
    """Geweke's test is blind to a bias toward early or late, which symmetry hides. This one is not."""
    setting = {"a": (2, 1, 0, 1), "b": (-1.5, 1, 0, 1), "c": (1, 1, 0, 1)}
    wide, _ = cohort(setting, 12)
    stages = np.array([*itertools.product(*([1, 2, 3] if it else [0] for it in wide.diseased))])
    counts = (stages[:, :, None] == [1, 2, 3]).sum(axis=1)
    orders = np.array([*itertools.permutations([1, 2, 3])])
    logs = np.tile(gammaln(1 + counts).sum(axis=1), (len(orders), 1))
    for row, order in zip(logs, orders, strict=True):
        for position, x in zip(order, wide[list(setting)].to_numpy().T, strict=True):
            row += log_marginal(stages >= position, x) + log_marginal(stages < position, x)
    posterior = softmax(logs)
    options = {"biomarkers": list(setting), "outliers": 0, "scales": {name: [0, 1] for name in setting}}
    result, error = fit(wide, options, draws=20_000), 4 / np.sqrt(20_000)
    exact = np.tensordot(posterior.sum(axis=1), orders[:, :, None] == [1, 2, 3], 1)
    np.testing.assert_allclose(positions(result, setting), exact, atol=0.5 * error)
    weights = posterior.sum(axis=0) @ (1 + counts) / (3 + counts[0].sum())
    np.testing.assert_allclose(result.draws["stage_weights"].mean(axis=0), weights, atol=0.25 * error)


def geweke(options, fixed, steps, sampled_with={}):  # noqa: B006
    """Alternate simulating data with updating the parameters, which must leave them following the prior.

    Returns the largest z score of any parameter's mean or spread, on the scale of its prior quantiles.
    """
    wide, _ = cohort(WEAK, 9, blank=0.1)
    wide["diseased"] = [0, 0, 1, 1, 1, 1, np.nan, np.nan, np.nan]
    model = EventBased(list(WEAK), scales=SCALES, n0=2, v0=6, m0=0.3, **options)
    problem, rng = problem_of(model, columns(wide), fixed=fixed), np.random.default_rng(0)
    sampled = problem_of(model.replace(**sampled_with), columns(wide), fixed=fixed)
    [(_, free)] = sampled.updates
    p, chain = problem.space.sample(rng, 1), []
    for _ in range(steps):
        data = sampled.with_responses(problem.simulate(p, rng)).data
        [update] = sampled.model.updates(data)
        p = p | update.step(p, free, rng)
        chain.append(np.hstack([p[name][0] for name in sorted(free)]))
    prior = problem.space.sample(rng, 100_000)
    scores = []
    for drawn, reference in zip(
        np.array(chain).T, np.hstack([prior[name] for name in sorted(free)]).T, strict=True
    ):
        reference = np.sort(reference)
        for power in (1, 2):
            x, y = (
                (np.searchsorted(reference, it) / len(reference) - 0.5) ** power for it in (drawn, reference)
            )
            batches = x.reshape(50, -1).mean(axis=1)
            scores.append((x.mean() - y.mean()) / np.sqrt(batches.var(ddof=1) / 50 + y.var() / len(y)))
    return np.abs(scores).max()


@pytest.mark.parametrize(
    ("options", "fixed"),
    [
        ({}, {}),
        ({"concentration": 3, "outliers": 0.15}, {}),
        ({"concentration": 0.6, "outliers": 0}, {"order": list(WEAK)}),
        ({}, {"theta_mean": 0.5, "phi_sd": 1, "stage_weights": [0.1, 0.5, 0.1, 0.3]}),
    ],
    ids=["all free", "many outliers", "order fixed", "partly fixed"],
)
def test_the_update_passes_gewekes_test(options, fixed):
    assert geweke(options, fixed, 4000) < 4.5


@pytest.mark.parametrize("wrong", [{"v0": 4}, {"concentration": 1.5}])
def test_gewekes_test_notices_a_wrong_prior(wrong):
    assert geweke({}, {}, 2000, wrong) > 4.5


@pytest.mark.parametrize(
    ("priors", "held"),
    [
        ({"stage_weights": Dirichlet(4)}, {"stage_weights"}),
        ({"theta_sd": HalfNormal(3)}, {"theta_sd"}),
        ({"phi_mean": Normal(0, 1)}, {"phi_mean"}),
        ({"phi_mean": lambda p: Normal(0, p["theta_sd"])}, {"phi_mean", "theta_sd"}),
    ],
)
def test_the_update_gives_way_only_where_a_prior_is_overridden(priors, held):
    problem = problem_of(EventBased(list(WEAK)), columns(cohort(WEAK, 9)[0]), priors)
    [(_, free)] = problem.updates
    assert problem.space.parameters.keys() - free == held


def test_an_overridden_prior_is_the_one_sampled():
    """Nobody is unlabelled, so the healthy share keeps its prior."""
    priors = {"healthy_share": {"name": "beta", "alpha": 30, "beta": 10}}
    result = fit(cohort(WEAK, 15)[0], {"biomarkers": list(WEAK)}, priors=priors)
    assert result.draws["healthy_share"].mean() == pytest.approx(0.75, abs=4 * 0.068 / 20)


def test_abc_finds_a_clear_order():
    setting = dict.fromkeys("cab", (4, 1, 0, 1))
    options = {"biomarkers": sorted(setting), "stage_prior": "uniform"}
    sampler = {"name": "abc", "simulations": 3000, "draws": 100}
    result = fit(cohort(setting, 60)[0], options, fixed=distributions(setting), sampler=sampler)
    assert result.status == "approximate"
    assert result.table("order").biomarker.tolist() == list(setting)
