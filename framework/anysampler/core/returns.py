"""What a model has returned during one fit, as far as the fit's status depends on it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from anysampler.core.arrays import Array, Params, batch_size, join, take
from anysampler.core.errors import ArithmeticFault, ModelError
from anysampler.core.space import describe

_MOST_VALUES = 20_000


@dataclass
class Returns:
    finite: bool | None = None
    """Whether any likelihood or discrepancy was finite; None before the first."""
    undefined: int = 0
    """How many log likelihoods were NaN or +inf."""
    latest: Params = field(default_factory=dict)
    """Where the last of those were. Samplers close in on the posterior, so these include the nearest."""

    def add_undefined(self, p: Params) -> None:
        self.undefined += batch_size(p)
        most = max(50, _MOST_VALUES // sum(x.shape[1] for x in p.values()))
        self.latest = take(join([self.latest, p] if self.latest else [p]), slice(-most, None))


def or_nan(log_likelihood: Callable[[Params], Array], p: Params) -> Array:
    """NaN for the draws at which the model raises, found by splitting the batch."""
    try:
        return log_likelihood(p)
    except ArithmeticFault:
        if batch_size(p) == 1:
            return np.full(1, np.nan)
        parts = np.array_split(np.arange(batch_size(p)), min(batch_size(p), 8))
        return np.concatenate([or_nan(log_likelihood, take(p, part)) for part in parts])


def undefined_at(log_likelihood: Callable[[Params], Array], p: Params, where: str) -> ModelError:
    try:
        fault = f"`log_likelihood` is {log_likelihood(p)[0]}"
    except ArithmeticFault as error:
        fault = f"{error}\nThat is"
    return ModelError(
        f"{fault} at {describe(p, 0)}{where}. "
        "Mend the formula there, return -inf where the data are impossible, or narrow the priors."
    )
