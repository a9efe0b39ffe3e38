"""The kinds of biomarker. Each has events, a progress that follows from their positions, and a distribution.

In the methods, `positions` is ``(..., events)``, `progress` and `z` are ``(draws, records)`` in standard
units, and `at` is the biomarker's place in `draws`. The kernels' counterpart is `kernels.general.biomarkers`.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from anysampler import Array, Rng
from anysampler_ebm.kernels.normal import density
from anysampler_ebm.layout import MEAN, MIXTURE, ORDINAL, PHI, SD, THETA, ZSCORE, KernelParams

Kind: TypeAlias = Literal["mixture", "zscore", "ordinal"]

OUTLIER_WIDTH = 3.0
"""The scale of the Cauchy distribution of outliers, in standard units."""

_ROOT_TWO_PI = np.sqrt(2 * np.pi)
_OWN_SCORE, _NEXT_SCORE, _FAR_SCORE = 8.0, 1.0, 0.5


@dataclass(frozen=True)
class Biomarker:
    """What the kinds share, which is all of a mixture: one event, between two normal distributions."""

    code: ClassVar[int] = MIXTURE

    name: str
    centre: float = 0.0
    spread: float = 1.0
    """Negative for a z-score that falls with the disease."""
    levels: tuple[float, ...] = ()

    @property
    def reached(self) -> tuple[float, ...]:
        """The level that each event reaches."""
        return (np.nan,)

    @property
    def events(self) -> list[str]:
        return [self.name if np.isnan(level) else f"{self.name}:{level:g}" for level in self.reached]

    @property
    def unit(self) -> float:
        """What `density` must be divided by, to be that of a measurement."""
        return _ROOT_TWO_PI * abs(self.spread)

    def standardise(self, values: Array) -> Array:
        return (values - self.centre) / self.spread

    def restore(self, z: Array) -> Array:
        return self.centre + self.spread * z

    def progress(self, positions: Array, stages: Array) -> Array:
        """``(..., stages)``: how many of its events have happened."""
        return (positions[..., None] <= stages).sum(axis=-2)

    def moments(self, draws: KernelParams, at: int, progress: Array) -> tuple[Array, Array]:
        phi, theta = (draws.normals[:, at, side, :, None] for side in (PHI, THETA))
        return np.where(progress, theta[:, MEAN], phi[:, MEAN]), np.where(progress, theta[:, SD], phi[:, SD])

    def density(self, draws: KernelParams, at: int, progress: Array, z: Array) -> Array:
        return density(z, *self.moments(draws, at, progress))

    def draw(self, draws: KernelParams, at: int, progress: Array, rng: Rng) -> Array:
        mean, sd = self.moments(draws, at, progress)
        return mean + sd * rng.standard_normal(progress.shape)

    def outlier_density(self, z: Array) -> Array:
        return _ROOT_TWO_PI / (np.pi * OUTLIER_WIDTH * (1 + np.square(z / OUTLIER_WIDTH)))

    def draw_outliers(self, count: int, rng: Rng) -> Array:
        return OUTLIER_WIDTH * rng.standard_cauchy(count)


@dataclass(frozen=True)
class ZScore(Biomarker):
    """Normal with sd 1 about a line through (0, 0), each event's (position, level), and (N + 1, z_max)."""

    code = ZSCORE

    z_max: float = 0.0

    @property
    def reached(self) -> tuple[float, ...]:
        return self.levels

    @property
    def knots(self) -> tuple[float, ...]:
        return 0.0, *self.levels, self.z_max

    def progress(self, positions: Array, stages: Array) -> Array:
        ends = np.zeros((*positions.shape[:-1], 1))
        times = np.concatenate([ends, positions, ends + len(stages)], axis=-1)[..., None]
        done = ((stages + 0.5 - times[..., :-1, :]) / np.diff(times, axis=-2)).clip(0, 1)
        return np.diff(self.knots) @ done

    def moments(self, draws: KernelParams, at: int, progress: Array) -> tuple[Array, Array]:
        return progress, np.ones(1)


@dataclass(frozen=True)
class Ordinal(Biomarker):
    """Each level has its own chances of the scores. In standard units the scores count from 0."""

    code = ORDINAL

    @property
    def reached(self) -> tuple[float, ...]:
        return self.levels[1:]

    @property
    def unit(self) -> float:
        return 1.0

    @property
    def parameter(self) -> str:
        return f"q_{self.name.replace('/', '_')}"

    @property
    def score_weights(self) -> Array:
        """Each level's Dirichlet prior, which favours its own score."""
        apart = np.abs(np.arange(len(self.levels))[:, None] - np.arange(len(self.levels)))
        return np.select([apart == 0, apart == 1], [_OWN_SCORE, _NEXT_SCORE], _FAR_SCORE)

    def misnamed(self, q: Array) -> str:
        """A sentence on the first level whose likeliest score, over these draws, is a better one."""
        chances = q.mean(axis=0).reshape(len(self.levels), -1)
        for at, row in enumerate(chances):
            if row.argmax() < at:
                return (
                    f"After the event {self.name}:{self.levels[at]:g}, only {row[at:].sum():.0%} score that "
                    f"or worse, so it marks a rise in their share. Fix `{self.parameter}` to make it more."
                )
        return ""

    def standardise(self, values: Array) -> Array:
        return np.select([values == level for level in self.levels], range(len(self.levels)), np.nan)

    def restore(self, z: Array) -> Array:
        return np.take(self.levels, z.astype(np.intp))

    def _chances(self, draws: KernelParams, at: int, progress: Array) -> Array:
        return draws.chances[np.arange(len(progress))[:, None], at, progress, : len(self.levels)]

    def moments(self, draws: KernelParams, at: int, progress: Array) -> tuple[Array, Array]:
        chances, scores = self._chances(draws, at, progress), np.arange(len(self.levels))
        mean = chances @ scores
        return mean, np.sqrt(np.maximum(chances @ scores**2 - mean**2, 1e-12))

    def density(self, draws: KernelParams, at: int, progress: Array, z: Array) -> Array:
        return (self._chances(draws, at, progress) * (z[..., None] == np.arange(len(self.levels)))).sum(
            axis=2
        )

    def draw(self, draws: KernelParams, at: int, progress: Array, rng: Rng) -> Array:
        return choose(self._chances(draws, at, progress), rng).astype(float)

    def outlier_density(self, z: Array) -> Array:
        return np.full(z.shape, 1 / len(self.levels))

    def draw_outliers(self, count: int, rng: Rng) -> Array:
        return rng.integers(len(self.levels), size=count)


def choose(chances: Array, rng: Rng) -> Array:
    """An index along the last axis, drawn by the chances there."""
    return (chances[..., :-1].cumsum(axis=-1) <= rng.random((*chances.shape[:-1], 1))).sum(axis=-1)
