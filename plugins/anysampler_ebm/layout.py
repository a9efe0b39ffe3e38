"""Data, draws and priors in the form that the kernels take, with every biomarker standardised."""

from typing import NamedTuple

from anysampler import Array

PHI, THETA = 0, 1
MEAN, SD = 0, 1
NORMALS = {"theta_mean": (THETA, MEAN), "theta_sd": (THETA, SD), "phi_mean": (PHI, MEAN), "phi_sd": (PHI, SD)}


class Cells(NamedTuple):
    """Measurements by biomarker and participant: first the diseased, then the unlabelled, then the healthy.

    A measurement's density is proportional to ``exp(-((z - mean) / sd)^2 / 2) / sd + stray``. A missing one
    lies so far out that only its `stray` of 1 remains, so the kernels need no case for it.
    """

    z: Array
    stray: Array
    diseased: int
    staged: int
    """How many are not labelled healthy."""


class Draws(NamedTuple):
    """A batch of parameters."""

    sequence: Array
    """The biomarkers, from first to last."""
    normals: Array
    """By biomarker, `PHI` or `THETA`, and `MEAN` or `SD`."""
    weights: Array
    """The healthy share, then the weights of stages 1 to N."""

    def take(self, index: Array | slice) -> "Draws":
        return Draws(*(part[index] for part in self))


class Beliefs(NamedTuple):
    """The constants of the priors."""

    m0: float
    n0: float
    s0_squared: float
    v0: float
    concentration: float


class Free(NamedTuple):
    """Which parameters may move."""

    order: bool
    phi_mean: bool
    phi_sd: bool
    theta_mean: bool
    theta_sd: bool
    stage_weights: bool
    healthy_share: bool
