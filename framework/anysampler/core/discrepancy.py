"""The abstract discrepancy."""

from abc import ABC, abstractmethod

from anysampler.core.arrays import Array
from anysampler.core.options import Options


class Discrepancy(Options, ABC):
    """How far simulated summaries lie from the observed ones."""

    @abstractmethod
    def distance(self, simulated: Array, observed: Array, weights: Array) -> Array:
        """``(batch,)`` distances from ``(batch, k)`` summaries; infinite where a summary is not finite."""

    def reweigh(self, simulated: Array, observed: Array, weights: Array) -> Array:
        """The weights to use from now on, given the model's own and a sample of simulations."""
        return weights
