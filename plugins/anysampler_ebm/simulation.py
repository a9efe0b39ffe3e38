"""Simulated measurements, and their summaries for ABC."""

import numpy as np

from anysampler import Array, Rng
from anysampler_ebm.biomarkers import choose
from anysampler_ebm.cohort import DISEASED, HEALTHY, UNKNOWN
from anysampler_ebm.layout import AT_ZERO, PAST_ZERO, KernelParams
from anysampler_ebm.stage_priors import HOLD_THE_HEALTHY
from anysampler_ebm.standardised import Standardised

# Summaries see standardised values cut off here, or one outlier would decide the distance.
_CUT = 5.0
# A correlation among fewer participants adds more noise to the distance than it adds information.
_FEWEST_PAIRED = 10


def simulate(data: Standardised, draws: KernelParams, rng: Rng) -> Array:
    """(batch, biomarkers, records), given the labels, covariates and times."""
    return measure(data, draws, *_courses(data, draws, rng), rng)


def measure(data: Standardised, draws: KernelParams, subtypes: Array, stages: Array, rng: Rng) -> Array:
    """The same, given subtypes and stages too."""
    design, shifts = data.design, data.shifts(draws)
    progress = design.progress(draws, subtypes, stages)
    values = np.empty((len(shifts), *data.z.shape))
    for at, it in enumerate(design.markers):
        z = it.draw(draws, at, progress[at], rng) + shifts[:, at]
        stray = rng.random(z.shape) < design.outliers
        z[stray] = it.draw_outliers(stray.sum(), rng)
        values[:, at] = it.restore(z)
    return values


def _courses(data: Standardised, draws: KernelParams, rng: Rng) -> tuple[Array, Array]:
    """Subtypes and stages, as (batch, records)."""
    cohort, people = data.cohort, data.cohort.people
    subtypes = choose(draws.subtype_shares[:, None].repeat(people, axis=1), rng)
    batch, kinds = np.arange(len(subtypes))[:, None], cohort.kinds[:people]
    shares, weights = draws.shares[:, kinds], draws.weights[batch, subtypes % draws.weights.shape[1], kinds]
    stages = choose(np.dstack([shares[:, :, AT_ZERO], shares[:, :, PAST_ZERO, None] * weights]), rng)
    subtypes, stages = subtypes[:, cohort.person], stages[:, cohort.person]
    if people < len(cohort.person):
        # A participant's later visits lie side by side, so their advance is a difference of running totals.
        counts = rng.poisson(np.fmin(draws.rates[:, data.records.pace] * data.records.gaps, 1e6)).cumsum(
            axis=1
        )
        later = np.arange(people, len(cohort.person))
        before = np.maximum.accumulate(np.where(cohort.previous[later] < people, later - 1, 0))
        stages[:, later] += counts[:, later] - counts[:, before]
    return subtypes, stages.clip(max=data.design.events)


def summarise(data: Standardised, values: Array) -> Array:
    """For each kind of participant, the biomarkers' means and sds; and unless held at 0, correlations."""
    z, summaries = data.standardise(values).clip(-_CUT, _CUT), []
    first, second = np.triu_indices(len(data.z), 1)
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
        if kind != HEALTHY or data.design.stage_prior not in HOLD_THE_HEALTHY:
            correlations = products[:, first, second] / (norms[:, first] * norms[:, second] + 1e-12)
            summaries.append(correlations[:, np.minimum(counts[first], counts[second]) >= _FEWEST_PAIRED])
    return np.hstack(summaries)
