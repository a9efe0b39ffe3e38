"""Data, draws and priors in the form that the kernels take, with every biomarker standardised."""

from typing import NamedTuple

from anysampler import Array

PHI, THETA = 0, 1
MEAN, SD = 0, 1
AT_ZERO, PAST_ZERO = 0, 1
NORMALS = {"theta_mean": (THETA, MEAN), "theta_sd": (THETA, SD), "phi_mean": (PHI, MEAN), "phi_sd": (PHI, SD)}


class Cells(NamedTuple):
    """Measurements by biomarker and participant: first the diseased, then the unlabelled, then the healthy.

    A measurement's density is proportional to ``exp(-((z - mean) / sd)^2 / 2) / sd + stray``. A missing one
    lies so far out that only its `stray` of 1 remains, so the kernels need no case for it.
    """

    z: Array
    stray: Array
    bounds: tuple[int, ...]
    """Where each kind of participant begins, and then `staged`."""
    staged: int
    """How many can be past stage 0: everyone, or all but the healthy."""


class KernelParams(NamedTuple):
    """A batch of parameters."""

    sequence: Array
    """The biomarkers, from first to last."""
    normals: Array
    """By biomarker, `PHI` or `THETA`, and `MEAN` or `SD`."""
    shares: Array
    """By kind of participant, the chances of being `AT_ZERO` and `PAST_ZERO`."""
    weights: Array
    """By kind of participant, the chances of stages 1 to N for someone past stage 0."""

    def take(self, index: Array | slice) -> "KernelParams":
        return KernelParams(*(part[index] for part in self))


class Hyperparameters(NamedTuple):
    """The constants of the priors."""

    m0: float
    n0: float
    s0_squared: float
    v0: float
    concentration: float
    share_counts: tuple[tuple[float, float], ...]
    owners: tuple[int, ...]
    """For each kind of participant, the kind whose weights it follows: its own, or an earlier one."""


class Free(NamedTuple):
    """Which parameters may move."""

    order: bool
    phi_mean: bool
    phi_sd: bool
    theta_mean: bool
    theta_sd: bool
    shares: tuple[bool, ...]
    """By kind of participant, as are the weights."""
    weights: tuple[bool, ...]
