"""The event-based model written from its equations, and small cohorts simulated without the plugin."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from scipy.stats import cauchy, norm

import anysampler

NORMALS = ("theta_mean", "theta_sd", "phi_mean", "phi_sd")

# Hongtao Hao's tutorial, after Chen et al. (2016), in its true order.
TUTORIAL = {
    "HIP-FCI": (5, 5 / 3, -5, 20 / 3),
    "PCC-FCI": (12, 4, 5, 10 / 3),
    "AB": (250, 50, 150, 50 / 3),
    "P-Tau": (-25, 50 / 3, -50, 100 / 3),
    "MMSE": (28, 2 / 3, 22, 8 / 3),
    "ADAS": (-6, 4 / 3, -20, 4),
    "HIP-GMI": (0.4, 0.7 / 3, 0.3, 1 / 3),
    "AVLT-Sum": (40, 15, 20, 20 / 3),
    "FUS-GMI": (0.6, 0.2 / 3, 0.5, 0.2 / 3),
    "FUS-FCI": (-10, 10 / 3, -20, 6),
}
STAGE_PRIORS = ["by_label", "dirichlet", "uniform", "classic"]
PLAIN = {"stage_prior": "uniform", "outliers": 0}


def distributions(setting):
    """As `[fixed]` takes them."""
    return {name: {marker: own[at] for marker, own in setting.items()} for at, name in enumerate(NORMALS)}


def cohort(setting, people, seed=0, unknown=0.0, blank=0.0):
    """A wide table whose true order is that of `setting`, and its true stages."""
    rng = np.random.default_rng(seed)
    stages = np.where(np.arange(people) % 3 == 0, 0, rng.integers(1, len(setting) + 1, people))
    table = {"participant": [f"id {j}" for j in range(people)]}
    table["diseased"] = np.where(rng.random(people) < unknown, np.nan, stages > 0)
    for position, (name, (a, b, c, d)) in enumerate(setting.items(), 1):
        values = np.where(stages >= position, rng.normal(a, b, people), rng.normal(c, d, people))
        table[name] = np.where(rng.random(people) < blank, np.nan, values)
    return pd.DataFrame(table), stages


def at_stages(setting, stages, diseased, seed=0):
    """A wide table of participants with these stages and labels."""
    rng, stages = np.random.default_rng(seed), np.array(stages)
    table = {"participant": [f"id {j}" for j in range(len(stages))], "diseased": np.array(diseased, float)}
    for position, (name, (a, b, c, d)) in enumerate(setting.items(), 1):
        table[name] = rng.normal(np.where(stages >= position, a, c), np.where(stages >= position, b, d))
    return pd.DataFrame(table)


def long(wide):
    return wide.melt(
        list(wide.columns.intersection(["participant", "diseased"])), None, "biomarker", "measurement"
    )


def columns(frame):
    return {name: np.array(values.tolist()) for name, values in frame.items()}


def fit(table, options={}, **settings):  # noqa: B006
    return anysampler.fit(
        {"name": "ebm", **options}, table, **{"seed": 1, "progress": False, "workers": 1} | settings
    )


def stage_chances(label, p, stage_prior):
    """The prior of stages 0 to N, for a label of 0, 1 or NaN."""
    count = len(p["order"])
    if stage_prior == "classic":
        return np.full(count + 1, 1 / (count + 1))
    weights = p.get("stage_weights", np.full(count, 1 / count))
    if label == 1:
        at_zero = p.get("unaffected_share", 0)
    elif label == 0:
        at_zero, weights = 1 - p.get("preclinical_share", 0), p.get("preclinical_weights", weights)
    else:
        at_zero, weights = p.get("healthy_share", 1 / (count + 1)), p.get("unlabelled_weights", weights)
    return np.append(at_zero, (1 - at_zero) * weights)


def log_joint(x, diseased, p, outliers=0.0, scales=None, stage_prior="uniform"):
    """log p(measurements, stage) as (participants, stages), for `x` as (participants, biomarkers)."""
    count = x.shape[1]
    abnormal = (p["order"] <= np.arange(count + 1)[:, None])[None]
    mean, sd = (np.where(abnormal, p[f"theta_{it}"], p[f"phi_{it}"]) for it in ("mean", "sd"))
    cells = norm.logpdf(x[:, None], mean, sd)
    if outliers:
        stray = cauchy.logpdf(x[:, None], scales[:, 0], 3 * scales[:, 1])
        with np.errstate(invalid="ignore"):
            cells = np.logaddexp(np.log1p(-outliers) + cells, np.log(outliers) + stray)
    with np.errstate(divide="ignore"):
        return np.nansum(cells, axis=2) + np.log([stage_chances(it, p, stage_prior) for it in diseased])


def enumerated(wide, setting, stage_prior="uniform"):
    """Each biomarker's probability of each position, and the log evidence, with nothing else to learn."""
    x, p = wide[list(setting)].to_numpy(), dict(zip(NORMALS, np.array([*setting.values()]).T, strict=True))
    orders = np.array([*itertools.permutations(range(1, len(setting) + 1))])
    joints = (
        log_joint(x, wide.diseased.to_numpy(), p | {"order": it}, 0, None, stage_prior) for it in orders
    )
    logs = [logsumexp(it, axis=1).sum() for it in joints]
    weights = np.exp(logs - logsumexp(logs))
    at = orders[:, :, None] == np.arange(1, len(setting) + 1)
    return np.tensordot(weights, at, 1), logsumexp(logs) - np.log(len(orders))


def positions(result, names):
    """The same probabilities, from a fit."""
    order = result.table("order").set_index("biomarker").drop(columns=["position", "status"])
    return order.loc[list(names)].to_numpy()
