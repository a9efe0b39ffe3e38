"""Refusing a table whose units are not those of the model.

Each value is scored as it stands and after each of a few conversions, by the density of whichever of its
biomarker's two distributions suits it better. No mix of patients and controls is therefore at a disadvantage.
The log ratios are summed, without the few largest, which could be typing errors.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from anysampler import Array, InputError, Params
from anysampler_ebm.cohort import HEALTHY, Cohort
from anysampler_ebm.design import Design
from anysampler_ebm.layout import NORMALS

Conversion: TypeAlias = Callable[[Array], tuple[Array, Array | float]]
"""Gives the converted values, and the log of the slope at each."""

_DECISIVE = 8.0
"""The log ratio that refuses a table."""
_MOST_IF_USUAL, _MOST = 2.0, 12.0
"""The most that one value counts for. One that is usual as it stands cannot decide alone."""
_HANDICAP = 0.5
"""What each value must gain, on average, beyond what the fitted table's own values do."""
_USUAL_SDS, _FOREIGN_SDS, _MOST_SEVERE_SDS = 2, 5, 25
_DEGREES_OF_FREEDOM, _DEGREES_IF_SEVERE = 12, 2
_FEWEST_FOR_A_RANGE, _MOST_PEOPLE = 10, 1000
_FOREIGN_COVARIATE_SDS = 6


def _times(factor: float, x: Array) -> tuple[Array, float]:
    return factor * x, math.log(abs(factor))


_POWERS = (1, 2, 3, 6, 9)
_CONVERSIONS: dict[str, Conversion] = {
    **{f"multiplied by {10**n:,}": partial(_times, 10.0**n) for n in _POWERS},
    **{f"divided by {10**n:,}": partial(_times, 10.0**-n) for n in _POWERS},
    "changed in sign": partial(_times, -1.0),
    "replaced by their natural logs": lambda x: (np.log(x), -np.log(x)),
    "replaced by their logs to base 10": lambda x: (np.log10(x), -np.log(x * math.log(10))),
    "taken as natural logs, and undone": lambda x: (np.exp(x), x),
    "taken as logs to base 10, and undone": lambda x: (10**x, x * math.log(10) + math.log(math.log(10))),
}


class _Expected(NamedTuple):
    """Each is (2, biomarkers, 1)."""

    means: Array
    """Normal, then abnormal, as are the sds."""
    sds: Array
    usual: Array
    """The ends of what is usual: the bulk of the two distributions, and nearly all of a fitted table."""

    def distance(self, x: Array) -> Array:
        """In sds from the nearer distribution; 0 for a usual value."""
        inside = (self.usual[0] <= x) & (x <= self.usual[1])
        return np.where(inside, 0, np.abs((x - self.means) / self.sds).min(axis=0))

    def log_density(self, x: Array, severe: Array | bool = False) -> Array:
        """Student's t, less a constant; for a `severe` value, with a far heavier tail."""
        freedom = np.where(severe, _DEGREES_IF_SEVERE, _DEGREES_OF_FREEDOM)
        tails = (freedom + 1) / 2 * np.log1p(np.square((x - self.means) / self.sds) / freedom)
        return (-tails - np.log(self.sds)).max(axis=0)

    def severe(self, x: Array) -> Array:
        """Which values go beyond abnormal, in someone most of whose other biomarkers are abnormal too."""
        progress = (x - self.means[0]) / (self.means[1] - self.means[0])
        abnormal, others = progress > 0.5, np.isfinite(x).sum(axis=0) - 1
        distance, ill = self.distance(x), 2 * (abnormal.sum(axis=0) - 1) > others
        return ill & (progress > 1) & (distance > _USUAL_SDS) & (distance < _MOST_SEVERE_SDS)

    def gains(self, x: Array) -> Iterator[Array]:
        """For each conversion, what each value gains in log density."""
        before = self.log_density(x, self.severe(x))
        most = np.where(self.distance(x) > 0, _MOST, _MOST_IF_USUAL)
        for convert in _CONVERSIONS.values():
            converted, log_slope = convert(x)
            gain = np.fmax(self.log_density(converted) + log_slope - before, -_MOST)
            # A trace of the excess is left, so that the best of several conversions is the one named.
            yield np.minimum(gain, most + 1e-6 * (gain - most))


def require_as_fitted(cohort: Cohort, design: Design, p: Params, fitted: Cohort) -> None:
    """A z-score is judged as a mixture of its normal distribution and one over the rest of its range."""
    normals = {name: np.ones((1, len(design.markers))) for name in NORMALS}
    for name in NORMALS if len(design.mixtures) else ():
        normals[name][0, design.mixtures] = np.median(p[name], axis=0)
    for at, it in design.zscores.items():
        normals["phi_mean"][0, at], normals["phi_sd"][0, at] = it.centre, abs(it.spread)
        normals["theta_mean"][0, at] = it.centre + it.spread * it.z_max * 2 / 3
        normals["theta_sd"][0, at] = abs(it.spread) * math.hypot(1, it.z_max / 4)
    if len(own := design.continuous):
        require_same_units(
            cohort.only(own), {name: x[:, own] for name, x in normals.items()}, fitted.only(own)
        )
    for name, new, old in zip(design.covariates, cohort.covariates, fitted.covariates, strict=True):
        middle = np.median(new)
        if (
            abs(middle - old.mean()) > _FOREIGN_COVARIATE_SDS * old.std()
            and not old.min() <= middle <= old.max()
        ):
            raise InputError(
                f"covariate {name!r} seems to be in other units than the fit: its median is {middle:.4g}, "
                f"where the fitted values ran from {old.min():.4g} to {old.max():.4g}."
            )


def require_same_units(cohort: Cohort, p: Params, fitted: Cohort | None) -> None:
    """`p` holds draws of the distributions, which were fixed unless there is a `fitted` cohort."""
    if fitted is not None and np.array_equal(cohort.values, fitted.values, equal_nan=True):
        return
    x, expected = _some(cohort.values), _expected(p, fitted)
    counted = _informative(x)
    with np.errstate(all="ignore"):
        gains = np.array([*expected.gains(x)]) - _handicaps(expected, fitted)
        foreign = (expected.distance(x) > _FOREIGN_SDS) & ~expected.severe(x)
    found = _culprit(gains, foreign, counted)
    if found is None:
        return
    marker, conversion = found
    values = cohort.values[marker][~np.isnan(cohort.values[marker])]
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    has = f"{len(values):,} values run from {low:.4g} to {high:.4g}, with median {middle:.4g}"
    means, sds = expected.means[:, marker, 0], expected.sds[:, marker, 0]
    normal, abnormal = (f"{mean:.4g} (sd {sd:.4g})" for mean, sd in zip(means, sds, strict=True))
    source = "the fixed distributions" if fitted is None else "the fit"
    fix = f" The values fit far better if {[*_CONVERSIONS][conversion]}." if conversion is not None else ""
    raise InputError(
        f"biomarker {cohort.biomarkers[marker]!r} seems to be in other units than {source}: its "
        f"{has if len(values) > 1 else f'value is {middle:.4g}'}, where normal is {normal} and abnormal is "
        f"{abnormal}.{fix} Convert them and check the other biomarkers, or leave blank any that are mistaken."
    )


def require_centres_in_range(cohort: Cohort, scales: Mapping[str, list[float]]) -> None:
    for name, values in zip(cohort.biomarkers, cohort.values, strict=True):
        if name in scales:
            _require_in_range(name, values, scales[name][0], "its centre in `scales`")


def require_means_in_range(cohort: Cohort, known: Params) -> None:
    """For fixed means that come without all the rest of the distributions."""
    for mean in sorted(known.keys() & {"phi_mean", "theta_mean"}):
        # Patients alone need not show what is normal, nor controls alone what is not.
        if ((cohort.kinds == HEALTHY) == (mean == "phi_mean")).any():
            for name, values, stated in zip(cohort.biomarkers, cohort.values, known[mean][0], strict=True):
                _require_in_range(name, values, stated, f"its fixed `{mean}`")


def _require_in_range(name: str, values: Array, stated: float, source: str) -> None:
    """Refuse a typical value that lies outside the data and is of another size. 0 is alike in all units."""
    values = values[~np.isnan(values)]
    if len(values) < _FEWEST_FOR_A_RANGE or not stated:
        return
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98])
    if not low <= stated <= high and not 1 / 5 < abs(stated / middle) < 5:
        raise InputError(
            f"biomarker {name!r} seems to be in other units than {source}, {stated:.4g}: nearly all its "
            f"values lie from {low:.4g} to {high:.4g}. Convert one or the other."
        )


def _expected(p: Params, fitted: Cohort | None) -> _Expected:
    means, sds = (
        np.median([p[f"phi_{moment}"], p[f"theta_{moment}"]], axis=1)[:, :, None] for moment in ("mean", "sd")
    )
    usual = np.array([(means - _USUAL_SDS * sds).min(axis=0), (means + _USUAL_SDS * sds).max(axis=0)])
    for marker, values in enumerate(() if fitted is None else fitted.values):
        if len(values := values[~np.isnan(values)]):
            low, high = np.quantile(values, [0.02, 0.98], method="nearest")
            usual[:, marker, 0] = min(low, usual[0, marker, 0]), max(high, usual[1, marker, 0])
    return _Expected(means, sds, usual)


def _some(values: Array) -> Array:
    """Enough participants to judge by, evenly spaced."""
    return values[:, :: max(1, values.shape[1] // _MOST_PEOPLE)]


def _informative(x: Array) -> Array:
    """Each biomarker's distinct values, but for 0. Ties, as at a score's floor, have no density."""
    counted = np.zeros(x.shape, bool)
    for own, values in zip(counted, x, strict=True):
        own[np.unique(values, return_index=True)[1]] = True
    return counted & ~np.isnan(x) & (x != 0)


def _handicaps(expected: _Expected, fitted: Cohort | None) -> Array:
    """(conversions, biomarkers, 1). Where a distribution fits its own data badly, a conversion may gain."""
    most = np.zeros((len(_CONVERSIONS), expected.means.shape[1]))
    if fitted is not None:
        for kind in np.unique(fitted.kinds):
            x = _some(fitted.values[:, fitted.kinds == kind])
            counted = _informative(x)
            most = np.fmax(
                most, [(it * counted).sum(axis=1) / counted.sum(axis=1) for it in expected.gains(x)]
            )
    return _HANDICAP + most[:, :, None]


def _typing_errors(values: int) -> int:
    """How many of so many values could be mistakes."""
    return min((values + 2) // 3, 3 + values // 20, values - 1)


def _total(gains: Array) -> Array:
    count = gains.shape[1]
    return np.sort(gains, axis=1)[:, : count - _typing_errors(count)].sum(axis=1)


def _culprit(gains: Array, foreign: Array, counted: Array) -> tuple[int, int | None] | None:
    """A biomarker in other units, and the conversion that suits it if one does."""
    for marker in np.flatnonzero(counted.any(axis=1)).tolist():
        own = gains[:, marker, counted[marker]]
        if (totals := _total(own)).max() > _DECISIVE:
            return marker, int(totals.argmax())
        # Part of a table may come from another site, or be in units that no conversion here undoes.
        many = max(_typing_errors(own.shape[1]), own.shape[1] / 5, 2)
        if (own > _DECISIVE).sum(axis=1).max() > many or foreign[marker, counted[marker]].sum() > many:
            return marker, None
    # A few participants may show in all biomarkers together what they cannot in any one.
    if (totals := _total(gains[:, counted])).max() > _DECISIVE:
        return int((gains[totals.argmax()] * counted).sum(axis=1).argmax()), int(totals.argmax())
    return None
