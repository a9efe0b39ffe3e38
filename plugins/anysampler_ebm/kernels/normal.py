"""The normal density, less its factor of 1 / sqrt(2 pi). Plain Python, so that it serves numpy and numba."""

from typing import Any

import numpy as np

from anysampler import Array


def exponent(x: Any, mean: Any, inverse_sd: Any) -> Any:
    distance = (x - mean) * inverse_sd
    return -0.5 * distance * distance


def density(x: Array, mean: Array, sd: Array) -> Array:
    return np.exp(exponent(x, mean, 1 / sd)) / sd
