"""Simulated measurements, and their summaries for ABC."""

import numpy as np

from anysampler import Array, Params, Rng
from anysampler_ebm.cohort import DISEASED, HEALTHY, UNKNOWN
from anysampler_ebm.layout import AT_ZERO
from anysampler_ebm.stage_priors import HOLD_THE_HEALTHY
from anysampler_ebm.standardised import OUTLIER_WIDTH, Standardised

# Summaries see standardised values cut off here, or one outlier would decide the distance.
_CUT = 5.0
# A correlation among fewer participants adds more noise to the distance than it adds information.
_FEWEST_PAIRED = 10


def simulate(data: Standardised, p: Params, rng: Rng) -> Array:
    """(batch, biomarkers, participants), given each participant's label."""
    draws, kinds = data.draws(p), data.cohort.kinds
    uniform = rng.random((2, len(draws.weights), len(kinds)))
    stages = 1 + (uniform[0][:, :, None] >= draws.weights[:, :, :-1].cumsum(axis=2)[:, kinds]).sum(axis=2)
    stages[uniform[1] < draws.shares[:, kinds, AT_ZERO]] = 0
    abnormal = p["order"][:, :, None] <= stages[:, None]
    mean, sd = (
        np.where(abnormal, p[f"theta_{moment}"][:, :, None], p[f"phi_{moment}"][:, :, None])
        for moment in ("mean", "sd")
    )
    values = mean + sd * rng.standard_normal(mean.shape)
    stray = np.nonzero(rng.random(values.shape) < data.outliers)
    marker = stray[1]
    values[stray] = data.centre[marker] + OUTLIER_WIDTH * data.spread[marker] * rng.standard_cauchy(
        len(marker)
    )
    return values


def summarise(data: Standardised, values: Array) -> Array:
    """For each kind of participant, the biomarkers' means and sds; and unless held at 0, correlations."""
    z, summaries = data.standardise(values).clip(-_CUT, _CUT), []
    first, second = np.triu_indices(len(data.spread), 1)
    for kind in (HEALTHY, DISEASED, UNKNOWN):
        members = data.cohort.kinds == kind
        measured = data.measured[:, members]
        counts = measured.sum(axis=1)
        own, n = np.where(measured, z[:, :, members], 0), np.maximum(counts, 1)
        mean = own.sum(axis=2) / n
        deviations = (own - mean[:, :, None]) * measured
        products = deviations @ deviations.swapaxes(1, 2)
        norms = np.sqrt(products.diagonal(axis1=1, axis2=2))
        summaries += [mean[:, counts > 0], (norms / np.sqrt(n))[:, counts > 1]]
        if kind != HEALTHY or data.stage_prior not in HOLD_THE_HEALTHY:
            correlations = products[:, first, second] / (norms[:, first] * norms[:, second] + 1e-12)
            summaries.append(correlations[:, np.minimum(counts[first], counts[second]) >= _FEWEST_PAIRED])
    return np.hstack(summaries)
