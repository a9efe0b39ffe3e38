"""One person: the user's model on each of their cells. It is all that a worker needs of them."""

from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array, Params, Rng, join
from anysampler.core.calls import Calls
from anysampler.core.errors import ModelError
from anysampler.core.returns import or_nan, undefined_at
from anysampler.population.links import Link


class Unlinker(NamedTuple):
    """From coordinates to the model's parameters."""

    links: list[Link]
    spans: dict[str, slice]
    """Each free parameter's entries, among `links`."""

    def params(self, linked: Array, fixed: Params) -> Params:
        x = np.column_stack([link.to_units(z) for link, z in zip(self.links, linked.T, strict=True)])
        constants = {name: np.broadcast_to(it, (len(x), it.shape[1])).copy() for name, it in fixed.items()}
        return {name: x[:, span].copy() for name, span in self.spans.items()} | constants


class Cell(NamedTuple):
    calls: Calls
    mixing: Array
    """``(coordinates, entries)``: a person's coordinates times this are the linked values in this cell."""
    rows: Array


class Person(NamedTuple):
    label: str
    cells: list[Cell]
    unlinker: Unlinker

    def log_likelihood(self, z: Array, fixed: Params) -> Array:
        """At coordinates ``(batch, d)``. It is NaN where the model's arithmetic fails."""
        total = np.zeros(len(z))
        for calls, mixing, _ in self.cells:
            pieces = calls.pieces(self.unlinker.params(z @ mixing, fixed))
            total += np.concatenate([or_nan(calls.log_likelihood, it) for it in pieces])
        return total

    def undefined_at(self, z: Array, fixed: Params, where: str) -> ModelError:
        cell = next(
            (it for it in self.cells if not self._replace(cells=[it]).log_likelihood(z, fixed)[0] < np.inf),
            self.cells[0],
        )
        error = undefined_at(cell.calls.log_likelihood, self.unlinker.params(z @ cell.mixing, fixed), where)
        return ModelError(f"for {self.label}, {error}")

    def responses(self, method: str, z: Array, fixed: Params, rng: Rng) -> list[Params]:
        """What `simulate` or `predict` gives for each cell."""
        batches = ((it.calls, self.unlinker.params(z @ it.mixing, fixed)) for it in self.cells)
        return [join([calls.responses(method, it, rng) for it in calls.pieces(p)]) for calls, p in batches]
