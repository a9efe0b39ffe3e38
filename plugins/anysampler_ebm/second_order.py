"""Quick signs, in a fit of one order, that the data call for more. Neither compiles anything.

The healthy say little about orders, and later visits repeat the first, so both are left out.
"""

import math
from statistics import NormalDist

import numpy as np

from anysampler import Array, Params, Rng
from anysampler_ebm.cohort import HEALTHY
from anysampler_ebm.kernels.normal import density
from anysampler_ebm.layout import MEAN, PHI, SD, THETA, KernelParams
from anysampler_ebm.misfit import directions, some_draws
from anysampler_ebm.standardised import Standardised

_DRAWS, _CUT, _FALSE_ALARMS = 8, 2.5, 0.01
_FEWEST_PEOPLE, _MOST_PEOPLE, _STARTS, _EM_STEPS, _MARGIN = 20, 1000, 3, 10, 5.0


def is_called_for(data: Standardised, p: Params, rng: Rng) -> bool:
    """Mixtures can widen until their residuals show nothing, so they are fitted again with two orders."""
    draws, kinds = some_draws(data, p, _DRAWS), data.cohort.kinds[: data.cohort.people]
    staged, mixtures = np.flatnonzero(kinds != HEALTHY), data.design.mixtures
    if len(staged) < _FEWEST_PEOPLE:
        return False
    if data.design.has_levels and _residuals_conflict(data, draws, staged, rng):
        return True
    # To win, a second order must gain more than it costs to say which order it is.
    return len(mixtures) > 1 and _gain(data, draws, staged) > math.lgamma(len(mixtures) + 1) + _MARGIN


def _residuals_conflict(data: Standardised, draws: KernelParams, staged: Array, rng: Rng) -> bool:
    """Whether one biomarker is ahead of a participant's stage when another is behind it.

    Given the stages, the model makes residuals independent. Subtypes set them against each other, whereas
    severity that the stages miss moves them together.
    """
    progress, z = data.design.progress(draws, *data.assign(draws, rng)), data.z - data.shifts(draws)
    for at, it in enumerate(data.design.markers):
        mean, sd = it.moments(draws, at, progress[at])
        z[:, at] = (z[:, at] - mean) / sd
    r = np.nan_to_num(z[:, :, staged]).clip(-_CUT, _CUT) * directions(draws)[:, :, None]
    scores = (r @ r.swapaxes(1, 2) / np.sqrt(r**2 @ (r**2).swapaxes(1, 2) + 1e-12)).mean(axis=0)
    return bool(scores.min() < NormalDist().inv_cdf(_FALSE_ALARMS / math.comb(len(scores), 2)))


def _gain(data: Standardised, draws: KernelParams, staged: Array) -> float:
    """How much higher a log likelihood of the mixtures two orders reach than the fitted one."""
    design, staged = data.design, staged[:: -(-len(staged) // _MOST_PEOPLE)]
    z = (data.z - data.shifts(draws).mean(axis=0))[design.mixtures][:, staged]
    normals = np.median(draws.normals[:, design.mixtures], axis=0)
    fitted = [
        np.searchsorted(design.mixtures, it[np.isin(it, design.mixtures)]) for it in draws.sequence[:, 0]
    ]
    one = max(_climb(z, normals, np.ones((1, len(staged))), it[None]) for it in fitted[:: _DRAWS // 2])
    centred = np.nan_to_num(z).clip(-4, 4)
    centred -= centred.mean(axis=1, keepdims=True)
    sides = np.linalg.eigh(centred @ centred.T).eigenvectors[:, -_STARTS:].T @ centred > 0
    return max(_climb(z, normals, np.array([side, ~side], float), None) for side in sides) - one


def _climb(z: Array, normals: Array, members: Array, sequences: Array | None) -> float:
    """The log likelihood after a few EM steps from these memberships of the subtypes.

    Unless they are given, each subtype's events are sorted by how common they are among its members.
    """
    measured, z, normals = np.abs(z) < 6, np.nan_to_num(z), normals.copy()
    common, weights = np.full((len(members), len(z), 1), 0.5), np.ones((len(z) + 1, 1)) / (len(z) + 1)
    for _ in range(_EM_STEPS):
        phi, theta = (
            np.where(measured, density(z, normals[:, side, MEAN, None], normals[:, side, SD, None]) + 1e-4, 1)
            for side in (PHI, THETA)
        )
        ratio, sizes = theta / phi, members.sum(axis=1)[:, None, None] + 1
        for _ in range(3 if sequences is None else 0):
            common = ((common * ratio / (common * ratio + 1 - common)) @ members[:, :, None] + 0.5) / sizes
        own = np.argsort(-common[:, :, 0]) if sequences is None else sequences
        logs = np.zeros((len(members), len(weights), z.shape[1]))
        np.cumsum(np.log(ratio)[own], axis=1, out=logs[:, 1:])
        top = logs.max(axis=(0, 1))
        joint = np.exp(logs - top) * (weights * sizes / sizes.sum())
        totals = joint.sum(axis=(0, 1))
        joint /= totals
        members, weights = (
            joint.sum(axis=1),
            (joint.sum(axis=(0, 2))[:, None] + 1) / (len(top) + len(weights)),
        )
        at_least = joint[:, :0:-1].cumsum(axis=1)[:, ::-1]
        abnormal = at_least[np.arange(len(own))[:, None], own.argsort()].sum(axis=0)
        for side, share in ((PHI, (1 - abnormal) * measured), (THETA, abnormal * measured)):
            count = share.sum(axis=1) + 1
            normals[:, side, MEAN] = mean = ((share * z).sum(axis=1) + normals[:, side, MEAN]) / count
            normals[:, side, SD] = np.sqrt(((share * (z - mean[:, None]) ** 2).sum(axis=1) + 0.4) / count)
    return float(np.log(phi).sum() + (top + np.log(totals)).sum())
