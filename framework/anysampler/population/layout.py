"""What varies between people, and the names of the population's parameters.

Person j's linked values are z_j ~ Normal(mean + B x_j, diag(sd) R diag(sd)). Each entry of z_j is a
**coordinate**: one entry of a parameter, or the person's own size of an effect that varies within people. A
shared entry comes last, as a coordinate whose sd is 0.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from anysampler.core.arrays import Array, Params, batch_size
from anysampler.population.design import Design, Effect
from anysampler.population.links import Link
from anysampler.priors.correlations import correlation_root

CORRELATION = "correlation"


def parameter_of(name: str) -> str:
    """The model's parameter that one of the population's is about."""
    return name.partition(":")[0].partition("[")[0]


@dataclass(frozen=True)
class Coordinate:
    parameter: str
    index: int
    entry: str
    """As `rate` or `weight[left]`."""
    link: Link
    """For an effect, the identity, with the scale of its prior."""
    effects: list[Effect]
    """Those on its mean, of which the first may be the mean itself."""
    within: str = ""

    def name(self, quantity: str) -> str:
        """A parameter's name in the draws and in [priors]."""
        return f"{self.entry}:{quantity}".replace("/", "|")

    @property
    def sd(self) -> str:
        return f"sd({self.within})" if self.within else "sd"

    @property
    def title(self) -> str:
        return f"{self.entry}:{self.within}" if self.within else self.entry

    @property
    def own(self) -> str:
        """The name of the vector of everyone's own values."""
        return self.name(f"own({self.within})") if self.within else self.entry.replace("/", "|")


class Layout:
    def __init__(
        self, links: Mapping[str, Mapping[str, Sequence[Any]]], shared: Collection[str], design: Design
    ) -> None:
        """`links` has each free parameter's, by entry."""
        self.people = len(design.people)
        self.varying: list[Coordinate] = []
        self.shared: list[Coordinate] = []
        slopes, mean = [], Effect("mean", np.ones(self.people), "", 1.0)
        for parameter, entries in links.items():
            for index, (entry, fields) in enumerate(entries.items()):
                link, effects = Link(*fields), design.effects.get(parameter, [])
                between = [mean, *(it for it in effects if not it.within)]
                (self.shared if parameter in shared else self.varying).append(
                    Coordinate(parameter, index, entry, link, between)
                )
                for within in dict.fromkeys(it.within for it in effects if it.within):
                    own = [it for it in effects if it.within == within]
                    identity = Link(None, None, 0.0, link.scale / design.units[within])
                    slopes.append(Coordinate(parameter, index, entry, identity, own, within))
        self.varying += slopes
        self.coordinates = [*self.varying, *self.shared]
        self.pairs = list(combinations(self.varying, 2))

    def mean(self, p: Params, coordinate: Coordinate, people: Array | slice = slice(None)) -> Array:
        """``(batch, people)``, on the link scale."""
        return np.hstack([p[coordinate.name(it.name)] for it in coordinate.effects]) @ np.array(
            [it.between[people] for it in coordinate.effects]
        )

    def root(self, p: Params) -> Array:
        """The lower Cholesky factor of the covariance of the coordinates that vary."""
        sd = np.hstack([p[it.name(it.sd)] for it in self.varying])[:, :, None]
        return sd * (correlation_root(p[CORRELATION]) if CORRELATION in p else np.eye(len(self.varying)))

    def conditional(self, p: Params, at: int) -> tuple[Array, Array]:
        """Everyone's mean of one coordinate given their earlier ones, and its sd."""
        root, standard = self.root(p), list[Array]()
        for k, it in enumerate(self.varying[: at + 1]):
            mean = self.mean(p, it) + sum(
                root[:, k, i, None] * u for i, u in enumerate(standard) if CORRELATION in p
            )
            if k < at and CORRELATION in p:
                standard.append((it.link.from_units(p[it.own]) - mean) / root[:, k, k, None])
        return mean, root[:, at, at, None]

    def linked(self, p: Params) -> Array:
        """``(batch, people, coordinates)``."""
        shape = batch_size(p), self.people
        own = [it.link.from_units(p[it.own]) for it in self.varying]
        common = [
            np.broadcast_to(it.link.from_units(p[it.parameter][:, [it.index]]), shape) for it in self.shared
        ]
        return np.stack([*own, *common], axis=2)

    def in_units(self, z: Array) -> Params:
        """Everyone's own values, from the varying coordinates of `linked`."""
        return {it.own: it.link.to_units(z[:, :, at]) for at, it in enumerate(self.varying)}
