"""Measurements that the model does not expect: outliers, and those of the very ill."""

from dataclasses import replace

import numpy as np

from anysampler import Array, Params, Rng
from anysampler_ebm.layout import MEAN, PHI, SD, THETA, KernelParams
from anysampler_ebm.standardised import Standardised

_FAR_SDS, _FEWEST_FAR, _SURE = 3.0, 3, 0.95


def some_draws(data: Standardised, p: Params, most: int) -> KernelParams:
    count = len(p["order"])
    chosen = np.linspace(0, count - 1, min(count, most)).astype(np.intp)
    return data.draws({name: values[chosen] for name, values in p.items()})


def outlier_probabilities(data: Standardised, draws: KernelParams, rng: Rng) -> Array:
    """(draws, biomarkers, records), at one drawn subtype and stage for each."""
    progress, z = data.design.progress(draws, *data.assign(draws, rng)), data.cells.z - data.shifts(draws)
    own = np.stack(
        [it.density(draws, at, progress[at], z[:, at]) for at, it in enumerate(data.design.markers)], 1
    )
    return data.measured * data.cells.stray / (data.cells.stray + own)


def directions(draws: KernelParams) -> Array:
    """(draws, biomarkers): whether the disease raises or lowers each, in standard units."""
    return np.where(draws.normals[:, :, THETA, MEAN] < draws.normals[:, :, PHI, MEAN], -1, 1)


def with_the_very_ill(data: Standardised, p: Params) -> Standardised:
    """The cohort to stage. An outlier says nothing of the stage, but several beyond abnormal are no accident.

    In a record with three such values, or two that are most of its values, they count as plainly abnormal.
    """
    design, draws = data.design, some_draws(data, p, 200)
    abnormal, sd = np.median(draws.normals[:, :, THETA], axis=0).T[[MEAN, SD], :, None]
    for at, it in design.zscores.items():
        abnormal[at] = it.z_max
    direction = directions(draws).mean(axis=0)[:, None]
    direction[list(design.ordinals)] = 0
    abnormal = abnormal + draws.effects.mean(axis=0).T @ data.covariates
    far = (np.abs(direction) > _SURE) & (np.sign(direction) * (data.z - abnormal) > _FAR_SDS * sd)
    far &= far.sum(axis=0) >= np.clip(data.measured.sum(axis=0) // 2 + 1, 2, _FEWEST_FAR)
    if not (design.outliers and far.any()):
        return data
    centre, spread = design.scales[:, :, None]
    values = np.where(far, centre + spread * (abnormal + np.sign(direction) * sd), data.cohort.values)
    return Standardised(replace(data.cohort, values=values), design, data.fitted)
