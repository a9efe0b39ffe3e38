"""What a fit settles before it samples, and the way between its parameters and the kernels' draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anysampler import Array, Dirichlet, Gamma, Normal, Params, Permutation, Prior, PriorSpec
from anysampler_ebm import stage_priors
from anysampler_ebm.biomarkers import Biomarker, Ordinal, ZScore
from anysampler_ebm.layout import MEAN, MIXTURE, NORMALS, ORDINAL, RATE_SHAPES, RATES, KernelParams
from anysampler_ebm.priors import Orders, RisingOrder, ScoreChances
from anysampler_ebm.stage_priors import StagePrior


@dataclass(frozen=True)
class Design:
    markers: Sequence[Biomarker]
    subtypes: int
    outliers: float
    stage_prior: StagePrior
    covariates: Mapping[str, Sequence[float]]
    """Each one's centre and spread."""
    gap: float | None
    """The typical time between visits, if there are any."""

    @cached_property
    def kinds(self) -> Array:
        return np.array([it.code for it in self.markers], np.int64)

    @cached_property
    def mixtures(self) -> Array:
        return np.flatnonzero(self.kinds == MIXTURE)

    @cached_property
    def continuous(self) -> Array:
        return np.flatnonzero(self.kinds != ORDINAL)

    @cached_property
    def ordinals(self) -> dict[int, Ordinal]:
        return {at: it for at, it in enumerate(self.markers) if isinstance(it, Ordinal)}

    @cached_property
    def zscores(self) -> dict[int, ZScore]:
        return {at: it for at, it in enumerate(self.markers) if isinstance(it, ZScore)}

    @cached_property
    def scales(self) -> Array:
        """The biomarkers' centres, and their spreads."""
        return np.array([(it.centre, it.spread) for it in self.markers]).T

    @cached_property
    def owner(self) -> Array:
        """Each event's biomarker."""
        return np.repeat(
            np.arange(len(self.markers), dtype=np.int64), [len(it.reached) for it in self.markers]
        )

    @cached_property
    def first(self) -> Array:
        return np.searchsorted(self.owner, np.arange(len(self.markers) + 1)).astype(np.int64)

    @property
    def events(self) -> int:
        return len(self.owner)

    @property
    def event_names(self) -> list[str]:
        return [event for it in self.markers for event in it.events]

    @property
    def subtype_names(self) -> list[str]:
        return [str(c + 1) for c in range(self.subtypes)]

    @property
    def weighed_apart(self) -> list[str]:
        """A name for each row of stage weights. Z-scores tell stages apart too little to learn a row each."""
        return self.subtype_names[: 1 if self.zscores else None]

    @property
    def has_levels(self) -> bool:
        return len(self.mixtures) < len(self.markers)

    @property
    def mirrors(self) -> bool:
        """Whether the reverse orders, with theta and phi swapped, fit the measurements equally well."""
        return not self.has_levels and self.gap is None

    @property
    def plain(self) -> bool:
        """Whether this is one order of mixtures and no more."""
        return self.mirrors and self.subtypes == 1 and not self.covariates

    @cached_property
    def knots(self) -> Array:
        knots = np.zeros((len(self.markers), np.diff(self.first).max() + 2))
        for at, it in self.zscores.items():
            knots[at, : len(it.knots)] = it.knots
        return knots

    @cached_property
    def score_weights(self) -> Array:
        most = max((len(it.levels) for it in self.ordinals.values()), default=0)
        weights = np.zeros((len(self.markers), most, most))
        for at, it in self.ordinals.items():
            weights[at, : len(it.levels), : len(it.levels)] = it.score_weights
        return weights

    def names(self, markers: Array) -> list[str]:
        return [self.markers[at].name for at in markers]

    def order_prior(self) -> Prior:
        labels = self.event_names
        one = (
            RisingOrder(self.owner.tolist(), labels=labels) if self.has_levels else Permutation(labels=labels)
        )
        return Orders(one, self.subtype_names) if self.subtypes > 1 else one

    def further_priors(self) -> dict[str, PriorSpec]:
        """Of the parameters that a `plain` design lacks."""
        priors: dict[str, PriorSpec] = {
            it.parameter: ScoreChances(it.score_weights.tolist(), [f"{level:g}" for level in it.levels])
            for it in self.ordinals.values()
        }
        if self.subtypes > 1:
            priors["subtype_shares"] = Dirichlet(1.0, shape=self.subtypes)
        for name, unit in zip(self.covariates, self._effect_units, strict=True):
            priors[effect_of(name)] = Normal(0, np.abs(unit), labels=self.names(self.continuous))
        for name, shape in zip(RATES[: 1 + (self.stage_prior == "by_label")], RATE_SHAPES, strict=False):
            priors |= {} if self.gap is None else {name: Gamma(shape, self.gap)}
        return priors

    @cached_property
    def _effect_units(self) -> Array:
        """(covariates, continuous biomarkers)."""
        spreads = np.array([spread for _, spread in self.covariates.values()])
        return self.scales[1, self.continuous] / spreads[:, None]

    def positions(self, p: Params) -> Array:
        """(draws, subtypes, events)."""
        return p["order"].reshape(-1, self.subtypes, self.events)

    def draws(self, p: Params, pooled: bool) -> KernelParams:
        """`pooled` is as for `stage_priors.to_arrays`."""
        batch, (centre, spread) = len(p["order"]), self.scales[:, self.mixtures]
        normals = np.ones((batch, len(self.markers), 2, 2))
        for name, (side, moment) in NORMALS.items() if len(self.mixtures) else ():
            normals[:, self.mixtures, side, moment] = (p[name] - centre * (moment == MEAN)) / spread
        chances = np.zeros((batch, *self.score_weights.shape))
        for at, it in self.ordinals.items():
            scores = len(it.levels)
            chances[:, at, :scores, :scores] = p[it.parameter].reshape(-1, scores, scores)
        effects = np.zeros((batch, len(self.covariates), len(self.markers)))
        for at, name in enumerate(self.covariates):
            effects[:, at, self.continuous] = p[effect_of(name)] / self._effect_units[at]
        rates = np.zeros((batch, len(RATES)))
        for at, name in enumerate(RATES):
            rates[:, at] = p[name][:, 0] * self.gap if name in p else 0.0
        return KernelParams(
            np.ascontiguousarray(self.owner[self.positions(p).argsort(axis=2)]),
            normals,
            *stage_priors.to_arrays(self.stage_prior, p, len(self.weighed_apart), self.events, pooled),
            np.array(p.get("subtype_shares", np.ones((batch, 1))), float, order="C"),
            chances,
            effects,
            rates,
        )

    def params(self, draws: KernelParams) -> Params:
        """The inverse of `draws`, with more besides."""
        batch, (centre, spread) = len(draws.sequence), self.scales[:, self.mixtures]
        p = {"order": positions_of(draws).reshape(batch, -1), "subtype_shares": draws.subtype_shares}
        for name, (side, moment) in NORMALS.items():
            p[name] = draws.normals[:, self.mixtures, side, moment] * spread + centre * (moment == MEAN)
        for at, it in self.ordinals.items():
            p[it.parameter] = draws.chances[:, at, : len(it.levels), : len(it.levels)].reshape(batch, -1)
        for at, name in enumerate(self.covariates):
            p[effect_of(name)] = draws.effects[:, at, self.continuous] * self._effect_units[at]
        p |= {name: draws.rates[:, at, None] / (self.gap or 1) for at, name in enumerate(RATES)}
        return p | stage_priors.to_params(draws.shares, draws.weights)

    def progress(self, draws: KernelParams, subtype: Array, stage: Array) -> list[Array]:
        """Each biomarker's, at subtypes and stages given as (draws, records)."""
        own, stages = np.split(positions_of(draws), self.first[1:-1], axis=2), np.arange(self.events + 1)
        cells = (np.arange(len(stage))[:, None] * self.subtypes + subtype) * len(stages) + stage
        return [it.progress(at, stages).take(cells) for it, at in zip(self.markers, own, strict=True)]


def positions_of(draws: KernelParams) -> Array:
    return draws.sequence.argsort(axis=2, kind="stable") + 1


def effect_of(covariate: str) -> str:
    return f"effect_{covariate.replace('/', '_')}"
