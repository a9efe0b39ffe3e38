"""Which way the disease runs, where the stage prior does not say.

Reverse the order and swap theta with phi, and stage k becomes stage N - k. If all stages are equally likely
for everyone, this mirror image has the same posterior density. Of each such pair, the model keeps the one
whose events lead away from the labelled healthy.
"""

import numpy as np

from anysampler import Array
from anysampler_ebm.cohort import HEALTHY
from anysampler_ebm.layout import MEAN, PHI, THETA, KernelParams
from anysampler_ebm.standardised import Standardised


def runs_backward(data: Standardised, draws: KernelParams) -> Array:
    z, healthy = data.clipped(), data.cohort.kinds == HEALTHY
    away = z.mean(axis=1) - z[:, healthy].mean(axis=1)
    return (draws.normals[:, :, THETA, MEAN] - draws.normals[:, :, PHI, MEAN]) @ away < 0


def turn_forward(data: Standardised, draws: KernelParams) -> None:
    backward = np.flatnonzero(runs_backward(data, draws))
    draws.sequence[backward] = draws.sequence[backward, :, ::-1]
    draws.normals[backward] = draws.normals[backward, :, ::-1]
