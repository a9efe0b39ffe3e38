"""Each biomarker's centre and spread, which set the units of its priors and of the outlier distribution."""

from collections.abc import Mapping

import numpy as np

from anysampler import Array, InputError

# A value this many times further from the median than 95% of the others does not count toward the scale.
_WILD = 4


def from_measurements(name: str, values: Array) -> list[float]:
    """The mean and sd, leaving out wild values. Ties at the median, as at a score's ceiling, are harmless."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values):
        raise InputError(f"biomarker {name!r} has no measurements. Leave it out.")
    if values[0] == values[-1]:
        raise InputError(
            f"biomarker {name!r} is constant, at {values[0]:g}, so it marks no event. Leave it out."
        )
    values = values[usual(values)]
    return [float(values.mean()), float(values.std())]


def usual(values: Array) -> Array:
    """Which are not wild."""
    distances = np.abs(values - np.median(values))
    limit = np.quantile(distances[distances > 0], 0.95, method="lower") if distances.any() else 0
    return distances <= _WILD * limit


def from_distributions(known: Mapping[str, Array]) -> list[list[float]]:
    """The mean and sd of an even mixture of each biomarker's two distributions."""
    half_gap = (known["theta_mean"] - known["phi_mean"]) / 2
    spread = np.sqrt(half_gap**2 + (known["theta_sd"] ** 2 + known["phi_sd"] ** 2) / 2)
    return np.vstack([known["phi_mean"] + half_gap, spread]).T.tolist()
