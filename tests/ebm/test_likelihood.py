import numpy as np
import pytest
from ebm.plain import PLAIN, STAGE_PRIORS, TUTORIAL, cohort, columns, distributions, fit, log_joint, long
from scipy.special import logsumexp
from scipy.stats import invgamma, kstest, norm
from support import problem_of

from anysampler_ebm import EventBased
from anysampler_ebm.priors import ScaledInverseChi

PARTICIPANT_41 = [
    *(10.395680, -3.212796, 149.003665, -49.844551, 16.784208),
    *(-18.238085, 0.498206, 24.227311, 0.469877, -19.112203),
]
LIKELIHOODS_41 = [
    *(2.385806e-13, 7.275879e-14, 9.120301e-16, 3.959867e-17, 2.607301e-17, 2.445632e-77),
    *(4.110069e-95, 6.413011e-95, 2.004909e-95, 3.304916e-96, 1.433729e-97),
]


def test_participant_41_has_the_tutorials_eleven_likelihoods():
    table = {"participant": ["41"] * 10, "biomarker": list(TUTORIAL), "measurement": PARTICIPANT_41}
    result = fit(table, PLAIN, fixed=distributions(TUTORIAL) | {"order": list(TUTORIAL)})
    probabilities = result.table("stages")[[f"p{k}" for k in range(11)]].to_numpy()[0]
    total = 11 * np.exp(result.fit.log_evidence)
    np.testing.assert_allclose(probabilities * total, LIKELIHOODS_41, rtol=2e-4)


@pytest.mark.parametrize("outliers", [0, 0.05])
@pytest.mark.parametrize("stage_prior", STAGE_PRIORS)
@pytest.mark.parametrize("narrowing", [1, 300], ids=["ordinary", "ratios past 1000"])
def test_likelihood_and_stages_follow_the_equations(outliers, stage_prior, narrowing):
    wide, _ = cohort(TUTORIAL, 37, unknown=0.3, blank=0.1)
    wide.loc[4, "AB"] = 1e5
    model = EventBased(list(TUTORIAL), outliers=outliers, stage_prior=stage_prior)
    problem = problem_of(model, columns(wide), fixed={"order": list(TUTORIAL)})
    p = problem.space.sample(np.random.default_rng(0), 6)
    p["order"] = np.random.default_rng(0).permuted(p["order"], axis=1)
    p["theta_sd"] /= narrowing
    p["phi_sd"] /= narrowing
    scales = np.array([*problem.model.scales.values()])
    x, labels = wide[list(TUTORIAL)].to_numpy(), wide.diseased.to_numpy()
    joint = np.array(
        [
            log_joint(x, labels, {k: v[i] for k, v in p.items()}, outliers, scales, stage_prior)
            for i in range(6)
        ]
    )
    totals = logsumexp(joint, axis=2, keepdims=True)
    np.testing.assert_allclose(problem.log_likelihood(p), totals.sum(axis=(1, 2)), rtol=1e-10)
    np.testing.assert_allclose(problem.terms(p), totals[:, :, 0], rtol=1e-9)
    stages = problem.model.prediction_table(p, problem.data)
    found = np.column_stack([stages[f"p{k}"] for k in range(11)])
    np.testing.assert_allclose(
        found, np.exp(joint - totals).mean(axis=0), atol=1e-4 if narrowing > 1 else 1e-8
    )


def test_the_classic_model_keeps_the_one_of_two_mirror_images_that_leads_away_from_the_healthy():
    wide, _ = cohort(TUTORIAL, 37)
    problem = problem_of(EventBased(list(TUTORIAL), stage_prior="classic", outliers=0), columns(wide))
    a, b, c, d = np.array([*TUTORIAL.values()]).T
    truth = {"order": np.arange(1, 11), "theta_mean": a, "theta_sd": b, "phi_mean": c, "phi_sd": d}
    mirror = {"order": np.arange(10, 0, -1), "theta_mean": c, "theta_sd": d, "phi_mean": a, "phi_sd": b}
    x, labels = wide[list(TUTORIAL)].to_numpy(), wide.diseased.to_numpy()
    each = [
        logsumexp(log_joint(x, labels, it, stage_prior="classic"), axis=1).sum() for it in (truth, mirror)
    ]
    found = problem.log_likelihood({name: np.array([truth[name], mirror[name]]) for name in truth})
    np.testing.assert_allclose(found, [logsumexp(each), -np.inf])


def test_a_cohort_of_thousands_does_not_overflow_the_product():
    wide, _ = cohort(TUTORIAL, 3500)
    fixed = distributions(TUTORIAL) | {"order": list(TUTORIAL)}
    problem = problem_of(EventBased(list(TUTORIAL), **PLAIN), columns(wide), fixed=fixed)
    one = {name: x[0] for name, x in problem.space.fixed.items()}
    expected = logsumexp(
        log_joint(wide[list(TUTORIAL)].to_numpy(), wide.diseased.to_numpy(), one), axis=1
    ).sum()
    assert problem.log_likelihood(problem.space.fixed)[0] == pytest.approx(expected, rel=1e-12)


def test_the_sd_prior_is_the_root_of_an_inverse_gamma():
    prior, variance = ScaledInverseChi(5, 2.0), invgamma(2.5, scale=10)
    x = np.array([[0.5], [2.0], [9.0]])
    np.testing.assert_allclose(prior.log_density(x), (variance.logpdf(x**2) + np.log(2 * x))[:, 0])
    assert kstest(prior.sample(np.random.default_rng(0), 4000)[:, 0] ** 2, variance.cdf).pvalue > 0.01


OWN_WEIGHTS = {
    "preclinical_share": 0.3,
    "preclinical_weights": [0.8, 0.1, 0.1],
    "unaffected_share": 0.1,
    "unlabelled_weights": [0.1, 0.1, 0.8],
}
WEIGHTS = {"stage_weights": [0.5, 0.2, 0.3], "healthy_share": 0.6}


@pytest.mark.parametrize(
    ("stage_prior", "weights", "expected"),
    [
        ("by_label", WEIGHTS | OWN_WEIGHTS, [[0.3, 0.9, 0.4], [0.06, 0.45, 0.36], [0.03, 0.27, 0.32]]),
        ("dirichlet", WEIGHTS, np.outer([1, 0.5, 0.3], [0, 1, 0.4])),
        ("uniform", {}, np.outer([1, 2 / 3, 1 / 3], [0, 1, 0.75])),
        ("classic", {}, np.outer([0.75, 0.5, 0.25], [1, 1, 1])),
    ],
)
def test_simulated_events_are_as_common_as_the_weights_say(stage_prior, weights, expected):
    setting = {"b": (50, 1, 0, 1), "c": (-50, 1, 0, 1), "a": (50, 2, 0, 1)}
    wide, _ = cohort(setting, 3)
    wide["diseased"] = [0, 1, np.nan]
    fixed = distributions(setting) | {"order": list(setting)} | weights
    problem = problem_of(EventBased(outliers=0, stage_prior=stage_prior), columns(long(wide)), fixed=fixed)
    y = problem.simulate(problem.space.constants(4000), np.random.default_rng(0))["measurement"]
    np.testing.assert_allclose(
        (np.abs(y) > 25).mean(axis=0), np.ravel(expected), atol=4 * 0.5 / np.sqrt(4000)
    )
    assert kstest(y[y[:, 7] > 25, 7], norm(50, 2).cdf).pvalue > 0.01


def test_long_and_wide_tables_have_the_same_summaries():
    wide, _ = cohort(dict(sorted(TUTORIAL.items())[:3]), 30, unknown=0.3, blank=0.1)
    names = list(wide.columns[2:])
    observed = problem_of(EventBased(names), columns(wide)).observed
    np.testing.assert_allclose(problem_of(EventBased(), columns(long(wide)[::-1])).observed, observed)
    standard = (wide[names] - wide[names].mean()) / wide[names].std(ddof=0)
    healthy = standard[wide.diseased == 0]
    np.testing.assert_allclose(observed[:6], [*healthy.mean(), *healthy.std(ddof=0)])
