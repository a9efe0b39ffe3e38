"""How likely each stage is, given a participant's label.

Each kind of participant has a share at stage 0, and weights that divide the rest among stages 1 to N, perhaps
for each subtype. A choice of `stage_prior` says which of these are parameters, and what the others are.
"""

from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

import numpy as np

from anysampler import Array, Beta, Dirichlet, Params, PriorSpec
from anysampler_ebm.cohort import DISEASED, HEALTHY, UNKNOWN
from anysampler_ebm.layout import AT_ZERO, PAST_ZERO
from anysampler_ebm.priors import StageWeights

StagePrior: TypeAlias = Literal["by_label", "dirichlet", "uniform", "classic"]

WEIGHTS = {"stage_weights": DISEASED, "unlabelled_weights": UNKNOWN, "preclinical_weights": HEALTHY}
SHARES = {
    "unaffected_share": (DISEASED, AT_ZERO),
    "healthy_share": (UNKNOWN, AT_ZERO),
    "preclinical_share": (HEALTHY, PAST_ZERO),
}
HOLD_THE_HEALTHY = ("dirichlet", "uniform")

_AS_LABELLED, _AGAINST_LABEL = 10.0, 0.5
_PARAMETERS: dict[StagePrior, tuple[str, ...]] = {
    "by_label": (*WEIGHTS, *SHARES),
    "dirichlet": ("stage_weights", "healthy_share"),
    "uniform": (),
    "classic": (),
}


def names(choice: StagePrior, unlabelled_weights: bool) -> list[str]:
    return [name for name in _PARAMETERS[choice] if unlabelled_weights or name != "unlabelled_weights"]


def share_counts(
    names: Collection[str], concentration: float, events: int
) -> tuple[tuple[float, float], ...]:
    """Each kind's Beta prior, as participants at stage 0 and past it. A count below 1 lets a share vanish.

    A Dirichlet over stages 1 to N pays dearly for a crowd at stage N. Were a crowd at stage 0 cheaper, many
    patients at the last stage could outvote a few controls, and turn the disease round. So but for the
    healthy, those past stage 0 count for at least as much as their N weights do together.
    """
    later = events * concentration
    unknown = (concentration, later) if "unlabelled_weights" in names else (1.0, 1.0)
    return (_AGAINST_LABEL, max(_AS_LABELLED, later)), unknown, (_AS_LABELLED, _AGAINST_LABEL)


def priors(
    names: Collection[str], concentration: float, subtypes: Sequence[str], events: int
) -> dict[str, PriorSpec]:
    one = Dirichlet(concentration, shape=events)
    every: dict[str, PriorSpec] = dict.fromkeys(
        WEIGHTS, StageWeights(one, list(subtypes)) if len(subtypes) > 1 else one
    )
    counts = share_counts(names, concentration, events)
    every |= {name: Beta(counts[kind][side], counts[kind][1 - side]) for name, (kind, side) in SHARES.items()}
    return {name: every[name] for name in names}


def to_arrays(choice: StagePrior, p: Params, subtypes: int, events: int, pooled: bool) -> tuple[Array, Array]:
    """The shares and weights of `KernelParams`.

    The unlabelled, if they have no weights of their own, take those of the diseased; or if `pooled`, those of
    whoever is past stage 0 in an even mix of the healthy and the diseased.
    """
    batch = len(p["order"])
    shares, weights = np.empty((batch, 3, 2)), np.full((batch, subtypes, 3, events), 1 / events)
    shares[:] = 1 / (events + 1), events / (events + 1)
    if choice != "classic":
        shares[:, DISEASED], shares[:, HEALTHY] = (0, 1), (1, 0)
    for name, (kind, side) in SHARES.items():
        if name in p:
            shares[:, kind, side], shares[:, kind, 1 - side] = p[name][:, 0], 1 - p[name][:, 0]
    for name, kind in WEIGHTS.items():
        if (own := p.get(name, p.get("stage_weights"))) is not None:
            weights[:, :, kind] = own.reshape(batch, subtypes, events)
    if pooled and "preclinical_weights" in p and "unlabelled_weights" not in p:
        mix = sum(
            shares[:, kind, PAST_ZERO, None, None] * weights[:, :, kind] for kind in (HEALTHY, DISEASED)
        )
        weights[:, :, UNKNOWN] = mix / np.sum(mix, axis=2, keepdims=True)
    return shares, weights


def to_params(shares: Array, weights: Array) -> Params:
    return {name: weights[:, :, kind].reshape(len(weights), -1) for name, kind in WEIGHTS.items()} | {
        name: shares[:, kind, side, None] for name, (kind, side) in SHARES.items()
    }
