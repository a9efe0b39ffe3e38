"""The options that default to something in the data, and the refusal of data that leave one open."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from anysampler import Array, InputError
from anysampler_ebm import scales
from anysampler_ebm.cohort import HEALTHY, Cohort
from anysampler_ebm.design import Design

Value = TypeVar("Value")

Z_LEVELS = [1.0, 2.0, 3.0]
Z_BEYOND = 2.0
"""How far `z_max` lies past the last level, by default."""
MOST_LEVELS, MOST_EVENTS, MOST_TERMS = 20, 200, 20_000_000

_FEWEST_HEALTHY = 5
_FAR, _BY_CHANCE = 4.0, 0.001


def own(setting: Value | Mapping[str, Value] | None, name: str) -> Value | None:
    """A biomarker's value of an option that has one for all, or a table."""
    return setting.get(name) if isinstance(setting, Mapping) else setting


def require_known(option: str, setting: Any, names: Sequence[str], what: str) -> None:
    if setting and not names:
        raise InputError(f"`{option}` is for a {what}, and `kind` names none.")
    for name in setting if isinstance(setting, Mapping) else ():
        if name not in names:
            raise InputError(f"`{option}` names {name!r}, which is no {what}. Those are {', '.join(names)}.")


def covariate_scales(cohort: Cohort, names: Sequence[str]) -> dict[str, list[float]]:
    """Centred on the healthy, whom a z-score's 0 describes."""
    x, healthy = cohort.covariates, cohort.kinds == HEALTHY
    for at, name in enumerate(names):
        if not np.ptp(x[at]):
            raise InputError(f"covariate {name!r} is constant, at {x[at, 0]:g}. Leave it out.")
        if at and np.linalg.eigvalsh(np.corrcoef(x[: at + 1]))[0] < 1e-8:
            raise InputError(f"covariate {name!r} follows from those before it. Leave it out.")
    usual = x[:, healthy] if healthy.any() else x
    return {name: [float(usual[at].mean()), float(x[at].std())] for at, name in enumerate(names)}


def _adjusted(cohort: Cohort, at: int) -> tuple[Array, int]:
    """A biomarker less the covariates' effects among the healthy, and how many effects that took."""
    values, x, healthy = cohort.values[at], cohort.covariates, cohort.kinds == HEALTHY
    usable = healthy & ~np.isnan(values)
    if not len(x) or usable.sum() < _FEWEST_HEALTHY + len(x) or not np.ptp(values[usable]):
        return values, 0
    usable[usable] = scales.usual(values[usable])
    centred = (x.T - x[:, usable].mean(axis=1))[usable]
    slopes, _, rank, _ = np.linalg.lstsq(centred, values[usable] - values[usable].mean())
    return values - slopes @ (x - x[:, healthy].mean(axis=1, keepdims=True)), int(rank)


def z_scales(cohort: Cohort, markers: Sequence[int]) -> dict[str, list[float]]:
    """The healthy's means and sds; or 0 and 1, if all are within chance of that and would only add noise."""
    from scipy.special import chdtrc

    means, sds, counts = np.array([_among_the_healthy(cohort, at) for at in markers]).T
    departure = counts @ (means**2 + sds**2 - 1 - 2 * np.log(sds))
    already = chdtrc(2 * len(markers), departure) > _BY_CHANCE
    found = zip(markers, means.tolist(), sds.tolist(), strict=True)
    return {cohort.biomarkers[at]: [0.0, 1.0] if already else [mean, sd] for at, mean, sd in found}


def _among_the_healthy(cohort: Cohort, at: int) -> tuple[float, float, int]:
    name, (values, effects) = cohort.biomarkers[at], _adjusted(cohort, at)
    values = np.sort(values[(cohort.kinds == HEALTHY) & ~np.isnan(values)])
    if len(values) < _FEWEST_HEALTHY + len(cohort.covariates) or not np.ptp(values):
        found = "do not vary" if len(values) > 1 and not np.ptp(values) else "are too few"
        raise InputError(
            f"z-score biomarker {name!r} takes its centre and spread from the healthy, whose "
            f"{len(values)} values {found}. State them in `scales`: `scales = [0, 1]` says that all are "
            "z-scores already."
        )
    values = values[scales.usual(values)]
    return values.mean(), values.std(ddof=1 + effects), len(values)


def falls(cohort: Cohort, at: int, centre: float) -> bool:
    """Whether those not labelled healthy lie below the centre, on the whole."""
    values = _adjusted(cohort, at)[0][cohort.kinds != HEALTHY]
    values = values[~np.isnan(values)]
    return bool(len(values) and values[scales.usual(values)].mean() < centre)


def scores(cohort: Cohort, at: int) -> list[float]:
    """Those that occur, from the healthy's end; rising if nobody is healthy."""
    name, values = cohort.biomarkers[at], cohort.values[at]
    found = np.unique(values[~np.isnan(values)])
    if not 2 <= len(found) <= MOST_LEVELS:
        raise InputError(
            f"ordinal biomarker {name!r} needs 2 to {MOST_LEVELS} scores, and the table has {len(found)}. "
            "Give its `levels`, or another `kind`."
        )
    healthy, others = (values[~np.isnan(values) & ((cohort.kinds == HEALTHY) == it)] for it in (True, False))
    return found[:: -1 if len(healthy) and len(others) and others.mean() < healthy.mean() else 1].tolist()


def require_sound(design: Design, cohort: Cohort) -> None:
    for at, it in design.zscores.items():
        if not it.levels or (np.diff(it.knots) < 0).any() or (np.diff(it.knots[:-1]) == 0).any():
            raise InputError(
                f"z-score biomarker {it.name!r} needs `levels` that rise from above 0 to at most `z_max`, "
                f"not {list(it.levels)} and {it.z_max:g}."
            )
        z = it.standardise(_adjusted(cohort, at)[0][~np.isnan(cohort.values[at])])
        if len(z) and ((z < -_FAR) | (z > it.z_max + _FAR)).mean() > 0.5:
            raise InputError(
                f"most z-scores of {it.name!r} lie far outside 0 to `z_max`, {it.z_max:g}: their median is "
                f"{np.median(z):.3g}. Check `scales` and `falling`, or raise `levels` and `z_max`."
            )
    for ordinal in design.ordinals.values():
        if not 2 <= len(set(ordinal.levels)) == len(ordinal.levels) <= MOST_LEVELS:
            raise InputError(
                f"ordinal biomarker {ordinal.name!r} needs 2 to {MOST_LEVELS} different `levels`, from its "
                f"normal score to its worst, not {list(ordinal.levels)}."
            )
    if design.covariates and not len(design.continuous):
        raise InputError("`covariates` shift mixture and z-score biomarkers, and these are all ordinal.")


def require_within_limits(design: Design, cohort: Cohort) -> None:
    records = len(cohort.kinds)
    if not design.plain and (
        design.events > MOST_EVENTS or design.subtypes * design.events * records > MOST_TERMS
    ):
        raise InputError(
            f"{design.subtypes} subtypes x {design.events:,} events x {records:,} visits is past the "
            f"limit of {MOST_EVENTS} events and a product of {MOST_TERMS:,}. Use fewer events."
        )
