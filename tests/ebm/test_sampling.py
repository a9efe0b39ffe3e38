import itertools

import numpy as np
import pytest
from ebm.plain import (
    PLAIN,
    STAGE_PRIORS,
    at_stages,
    cohort,
    columns,
    distributions,
    enumerated,
    fit,
    positions,
)
from scipy.special import betaln, gammaln, softmax
from support import problem_of

from anysampler import Dirichlet, HalfNormal, Normal
from anysampler_ebm import EventBased

WEAK = {"d": (1.5, 1, 0, 1), "a": (-10, 9, 0, 7), "c": (0.2, 0.1, 0.1, 0.1), "b": (1, 1.5, 0, 1)}
SCALES = {"a": [0, 1], "b": [5, 2], "c": [-1, 0.1], "d": [0, 30]}


@pytest.mark.parametrize("sampler", ["gibbs", "emcee", "smc"])
@pytest.mark.parametrize("stage_prior", ["uniform", "classic"])
def test_samplers_match_the_enumeration_of_all_orders(sampler, stage_prior):
    wide, _ = cohort(WEAK, 24, unknown=0.2, blank=0.05)
    exact, evidence = enumerated(wide, WEAK, stage_prior)
    assert exact.max() < 0.95, "the order must be uncertain for this to test anything"
    options = {"biomarkers": list(WEAK), "outliers": 0, "stage_prior": stage_prior}
    result = fit(wide, options, fixed=distributions(WEAK), sampler=sampler, draws=1500)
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


def log_chance_of_stages(stages, labels, stage_prior):
    """With shares and weights integrated out, for three biomarkers; and each parameter's posterior mean."""
    sick, unknown, well = (
        (stages[:, members, None] == np.arange(4)).sum(axis=1)
        for members in (labels == 1, np.isnan(labels), labels == 0)
    )
    if stage_prior in ("classic", "uniform"):
        return np.zeros(len(stages)), {}
    weights, shares = {"stage_weights": sick + unknown}, {"healthy_share": (unknown[:, 0], unknown, 1, 1)}
    if stage_prior == "by_label":
        weights = {"stage_weights": sick, "unlabelled_weights": unknown, "preclinical_weights": well}
        shares = {
            "unaffected_share": (sick[:, 0], sick, 0.5, 10),
            "healthy_share": (unknown[:, 0], unknown, 1, 3),
            "preclinical_share": (well[:, 1:].sum(axis=1), well, 0.5, 10),
        }
    logs, means = 0, {}
    for name, counts in weights.items():
        alpha = 1 + counts[:, 1:]
        logs += gammaln(alpha).sum(axis=1) - gammaln(alpha.sum(axis=1))
        means[name] = alpha / alpha.sum(axis=1, keepdims=True)
    for name, (own, counts, a, b) in shares.items():
        logs += betaln(a + own, b + counts.sum(axis=1) - own)
        means[name] = ((a + own) / (a + b + counts.sum(axis=1)))[:, None]
    return logs, means


@pytest.mark.parametrize("stage_prior", STAGE_PRIORS)
def test_gibbs_with_everything_free_matches_the_enumeration_of_orders_and_stages(stage_prior):
    """Geweke's test is blind to a bias toward early or late, which symmetry hides. This one is not."""
    setting, labels = (
        {"a": (3, 1, 0, 1), "b": (-2, 1, 0, 1), "c": (1, 1, 0, 1)},
        np.array([0, 0, 1, 1, 1] + [np.nan] * 3),
    )
    wide = at_stages(setting, [0, 1, 3, 2, 3, 1, 0, 2], labels)
    held = {0: [0], 1: [1, 2, 3]} if stage_prior in ("dirichlet", "uniform") else {}
    stages = np.array([*itertools.product(*(held.get(it, range(4)) for it in labels))])
    log_chance, means = log_chance_of_stages(stages, labels, stage_prior)
    orders = np.array([*itertools.permutations([1, 2, 3])])
    logs = np.tile(log_chance, (len(orders), 1))
    for row, order in zip(logs, orders, strict=True):
        for position, x in zip(order, wide[list(setting)].to_numpy().T, strict=True):
            row += log_marginal(stages >= position, x) + log_marginal(stages < position, x)
    posterior = softmax(logs)
    options = {"biomarkers": list(setting), "outliers": 0, "scales": {name: [0, 1] for name in setting}}
    result, error = fit(wide, options | {"stage_prior": stage_prior}, draws=20_000), 4 / np.sqrt(20_000)
    exact = np.tensordot(posterior.sum(axis=1), orders[:, :, None] == [1, 2, 3], 1)
    found = positions(result, setting)
    if stage_prior == "classic":  # The enumeration has each draw's mirror image too.
        found = (found + found[:, ::-1]) / 2
    np.testing.assert_allclose(found, exact, atol=0.5 * error)
    for name, mean in means.items():
        np.testing.assert_allclose(
            result.draws[name].mean(axis=0), posterior.sum(axis=0) @ mean, atol=0.25 * error
        )


def mirrored(p):
    swapped = {"theta_mean": "phi_mean", "theta_sd": "phi_sd", "phi_mean": "theta_mean", "phi_sd": "theta_sd"}
    return {name: p[other] for name, other in swapped.items()} | {"order": len(WEAK) + 1 - p["order"]}


def geweke(options, fixed, steps, sampled_with={}):  # noqa: B006
    wide, _ = cohort(WEAK, 9, blank=0.1)
    wide["diseased"] = [0, 0, 1, 1, 1, 1, np.nan, np.nan, np.nan]
    model = EventBased(list(WEAK), scales=SCALES, n0=2, v0=6, m0=0.3, **options)
    sampled = problem_of(model.replace(**sampled_with), columns(wide), fixed=fixed)
    return largest_drift(problem_of(model, columns(wide), fixed=fixed), sampled, steps)


def test_weak_biomarkers_move_most_and_every_biomarker_moves():
    setting = {f"b{n}": (0.2 if n in (2, 5) else 3, 1, 0, 1) for n in range(8)}
    problem = problem_of(EventBased(list(setting)), columns(cohort(setting, 300)[0]))
    assert np.bincount(problem.data["standardised"].cells.turns).tolist() == [1, 1, 4, 1, 1, 4, 1, 1]


def largest_drift(problem, sampled, steps):
    """Alternate simulating data with updating the parameters, which must leave them following the prior.

    Returns the largest z score of any parameter's mean or spread, on the scale of its prior quantiles.
    """
    [(_, free)], rng = sampled.updates, np.random.default_rng(1)
    p, chain = problem.space.sample(rng, 1), []
    for _ in range(steps):
        data = sampled.with_responses(problem.simulate(p, rng)).data
        [update] = sampled.model.updates(data)
        p = p | update.step(p, free, rng)
        if problem.model.stage_prior == "classic" and rng.random() < 0.5:
            p = mirrored(p)  # The update keeps one of each pair, and the prior has both.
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
        ({"concentration": 2}, {"preclinical_share": 0.8, "unaffected_share": 0.3}),
        ({}, {"stage_weights": [0.1, 0.5, 0.1, 0.3], "preclinical_share": 0.5}),
        ({"stage_prior": "dirichlet"}, {}),
        ({"stage_prior": "uniform"}, {}),
        ({"stage_prior": "classic"}, {}),
    ],
    ids=[
        *("all free", "many outliers", "order fixed", "partly fixed", "shares fixed", "weights fixed"),
        *STAGE_PRIORS[1:],
    ],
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


@pytest.mark.parametrize(("fixed", "updates"), [({"theta_sd": 1}, 0), ({"theta_mean": 1}, 1)])
def test_the_classic_update_gives_way_where_a_mirror_image_would_change_a_fixed_value(fixed, updates):
    model = EventBased(list(WEAK), stage_prior="classic")
    assert len(problem_of(model, columns(cohort(WEAK, 9)[0]), fixed=fixed).updates) == updates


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
