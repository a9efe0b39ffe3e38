"""Names for the arrays that pass between models and samplers, and batch operations on them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rng: TypeAlias = np.random.Generator
Params: TypeAlias = dict[str, Array]
"""A batch of draws by parameter name, each of shape ``(batch, size)``."""
Data: TypeAlias = Mapping[str, Any]
"""What ``Model.prepare`` made of a table."""


def batch_size(p: Params) -> int:
    return len(next(iter(p.values())))


def take(p: Params, index: Array | slice | list[int]) -> Params:
    """The chosen draws of a batch."""
    return {name: values[index] for name, values in p.items()}


def join(batches: Sequence[Params]) -> Params:
    """Several batches, end to end."""
    if len(batches) == 1:
        return batches[0]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def spaced(count: int, most: int) -> Array:
    """At most `most` indices, spread evenly over ``range(count)``."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def only(table: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in table.items() if name in names}
