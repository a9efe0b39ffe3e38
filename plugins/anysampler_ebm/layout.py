"""Data, draws and priors in the form that the kernels take, with every biomarker standardised."""

from typing import NamedTuple

from anysampler import Array

PHI, THETA = 0, 1
MEAN, SD = 0, 1
AT_ZERO, PAST_ZERO = 0, 1
MIXTURE, ZSCORE, ORDINAL = range(3)
RATES = ("rate", "preclinical_rate")
RATE_SHAPES = (1.0, 0.5)
"""Of the rates' gamma priors, whose scale is one stage in a typical gap."""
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
    turns: Array
    """The biomarkers, in the cycle in which their events move."""


class Records(NamedTuple):
    """Measurements as in `Cells`, by biomarker and record: each participant's first visit, and then the rest.

    An ordinal biomarker's `z` counts its scores from 0.
    """

    z: Array
    stray: Array
    log_stray: Array
    bounds: tuple[int, ...]
    """Where each kind of participant's first visits begin, and then where the later visits do."""
    kinds: Array
    """Each biomarker's: `MIXTURE`, `ZSCORE` or `ORDINAL`."""
    first: Array
    """How many events belong to the biomarkers before each, and then to all."""
    knots: Array
    """By biomarker: 0, a z-score's levels, and its end value."""
    covariates: Array
    previous: Array
    """The record of the visit before, which is always an earlier one."""
    gaps: Array
    """The time since then, in typical gaps."""
    pace: Array
    """Which of `RATES` held meanwhile."""
    later: Array
    """The later visits in rounds, each after the visit that follows it."""
    rounds: Array
    """Where each round begins in `later`, and then where the last ends."""


class KernelParams(NamedTuple):
    """A batch of parameters."""

    sequence: Array
    """By subtype, each event's biomarker, from first to last."""
    normals: Array
    """By biomarker, `PHI` or `THETA`, and `MEAN` or `SD`."""
    shares: Array
    """By kind of participant, the chances of being `AT_ZERO` and `PAST_ZERO`."""
    weights: Array
    """By subtype and kind of participant, the chances of stages 1 to N for someone past stage 0.

    Subtypes that share their weights have one row between them.
    """
    subtype_shares: Array
    chances: Array
    """By biomarker, an ordinal one's level, and the score that is observed."""
    effects: Array
    """By covariate and biomarker."""
    rates: Array
    """`RATES`, in stages a typical gap."""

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


class Further(NamedTuple):
    """Which may move of the parameters that one order of mixtures lacks, and the prior of `chances`."""

    subtype_shares: bool
    effects: Array
    rates: tuple[bool, ...]
    chances: Array
    score_weights: Array
