"""What a model has returned during one fit, as far as the fit's status depends on it."""

from dataclasses import dataclass, field

from anysampler.core.arrays import Params, batch_size, join, take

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
