"""How precise a round was, and so how large the next must be.

Its error has two parts: the populations' uneven weights, which more populations lessen, and the noise in each
person's integrals, which larger pools do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array
from anysampler.montecarlo.weights import effective_size
from anysampler.population.pools import Knowledge, Weighed

_FEWEST_POINTS = 200
"""The effective points that a person's pool must have."""
_LEAST_POOL, _MOST_FOR_A_PERSON = 3072, 8
_MORE = "Raise `rounds`, or confirm with gibbs."


class Size(NamedTuple):
    populations: int = 512
    pool: int = 512
    """For a usual person."""
    thorough: bool = False
    """Whether people are searched for modes, and the round may be the last."""

    def pools(self, people: Sequence[Knowledge]) -> list[int]:
        """More points for those whose pools are inefficient, or whose errors count most."""
        efficiency, spread = np.array([[it.efficiency, it.noise**0.5] for it in people]).T + 1e-9
        shares = np.maximum(0.3 / efficiency, spread / spread.mean()).clip(0.7, _MOST_FOR_A_PERSON)
        return (shares * self.pool * max(1, len(people[0].lone) / 4)).astype(int).tolist()


class Precision(NamedTuple):
    effective: float
    """Of the weights."""
    noise: float
    """The variance that the pools' errors give the mean that they move most, in its posterior variances."""
    wanted: float

    @classmethod
    def of(cls, z: Array, weights: Array, found: Sequence[Weighed], draws: int) -> "Precision":
        standard = z - weights @ z
        standard *= weights[:, None] / np.sqrt(weights @ standard**2)
        # The errors have heavy tails: over repeated seeds, the sds vary twice as much as one round shows.
        noise = 2 * np.max(sum(np.square(it.error @ standard) for it in found))
        return cls(effective_size(weights), float(np.nan_to_num(noise, nan=1)), 0.2 * max(draws, 2000))

    @property
    def ess(self) -> float:
        return 1 / (1 / self.effective + self.noise)

    def next_size(self, last: Size, found: Sequence[Weighed]) -> Size:
        """One that should pass with a third to spare. A rough round's estimates are trusted only so far."""
        least = 7.5 * self.wanted
        populations = np.clip(4.5 * self.wanted * last.populations / self.effective, least, 4 * least)
        for_people = 1.5 * _FEWEST_POINTS / max(min(it.effective for it in found), 1)
        pool = last.pool * max(2 * self.wanted * self.noise, min(for_people, 2))
        most = _LEAST_POOL * min(8 * self.wanted / 400, 3 * max(1, last.pool / _LEAST_POOL))
        populations = min(populations, 2 * max(least, last.populations))
        return Size(int(populations), int(np.clip(pool, _LEAST_POOL, most)), thorough=True)

    def doubt(self, found: Sequence[Weighed], names: Sequence[str]) -> str:
        poor = [pair for pair in zip(found, names, strict=True) if _cause(pair[0])]
        if poor:
            worst, name = min(poor, key=lambda pair: (not pair[0].knowledge.hopeless, pair[0].effective))
            rugged = "The likelihood is too rugged: bound the priors to where the model is smooth."
            others = f", as do {len(poor) - 1} more" * (len(poor) > 1)
            advice = rugged if worst.knowledge.hopeless else _MORE
            return f"{name} falls short{others}: {_cause(worst)}. {advice}"
        if not self.ess >= self.wanted:
            return f"the population has {self.ess:.0f} effective draws of {self.wanted:.0f} needed. {_MORE}"
        return ""


def _cause(person: Weighed) -> str:
    few = f"their posterior has only {person.effective:.0f} effective points"
    return person.knowledge.doubt or few * (person.effective < _FEWEST_POINTS)
