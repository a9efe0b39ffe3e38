"""Sizes past which input is refused at once, before anything is allocated for it."""

from anysampler.core.errors import InputError

PARAMETERS = 10_000
"""Free numbers in one fit."""
POPULATION_PARAMETERS = 50_000
"""The same, with every person of a population counted."""
CORRELATED_PARAMETERS = 1_000
"""The same, for a sampler that learns how every pair of them is correlated."""
DRAWS = 1_000_000
"""Draws asked of one fit."""
STORED_VALUES = 100_000_000
"""Draws times parameters in one fit."""
POPULATION_VALUES = 10_000_000
"""The same, for a sampler that works on a whole population at once."""
PREDICTED_VALUES = 20_000_000
"""Rows of a table of predictions."""
GRID_POINTS = 100_000_000
VARIANTS = 1_000
"""Combinations in one sweep."""
FITS = 1_000_000
"""Groups times combinations in one study."""


def require_at_most(limit: int, count: int, things: str, advice: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {things} is past the limit of {limit:,}. {advice}")
