"""The model's options, and the way from a table to its `data`."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np

from anysampler import (
    Column,
    Columns,
    Data,
    InputError,
    Model,
    Normal,
    Params,
    Prior,
    Table,
    option,
)
from anysampler_ebm import (
    scales,
    settling,
    units,
    visits,
)
from anysampler_ebm.biomarkers import Biomarker, Kind, Ordinal, ZScore
from anysampler_ebm.cohort import HEALTHY, Cohort, alphabetical, read_cohort
from anysampler_ebm.design import Design
from anysampler_ebm.layout import NORMALS
from anysampler_ebm.settling import own as own_value
from anysampler_ebm.stage_priors import StagePrior
from anysampler_ebm.standardised import Standardised

DIRECTING = frozenset({"order", "theta_mean", "phi_mean"})
"""Fixing any of these says which way the disease runs."""


class Specification(Model):
    response = ("measurement",)

    biomarkers: list[str] | None = option(None, "the biomarker columns of a wide table")
    groups: dict[Literal["healthy", "diseased", "unknown"], list[str]] | None = option(
        None, "which labels in `diseased` mean healthy, diseased and unknown"
    )
    stage_prior: StagePrior = option(
        "by_label",
        "by_label learns each label's stages; dirichlet and uniform hold the healthy at stage 0; "
        "classic makes all stages equally likely for everyone",
    )
    concentration: float | None = option(
        None, "the Dirichlet weight of each stage: 1, or 3 with z-scores", ge=0.5
    )
    outliers: float = option(0.001, "the chance that a measurement ignores the stage", ge=0, le=0.2)
    m0: float = option(0.0, "the prior mean, in standard units")
    n0: float = option(0.3, "how many measurements m0 is worth", gt=0)
    s0_squared: float = option(0.4, "the prior variance, in standard units", gt=0)
    v0: float = option(3.0, "how many measurements s0_squared is worth", gt=0)
    scales: dict[str, list[float]] | list[float] | None = option(
        None, "each biomarker's [centre, spread], which define its standard units; by default from the data"
    )
    stage_draws: bool = option(False, "also report every participant's stage in every draw")
    fixed_names: list[str] = option([], "filled in by the fit: the parameters under [fixed]")
    subtypes: int = option(1, "how many orders; sweep it to choose", ge=1, le=10)
    kind: Kind | dict[str, Kind] = option("mixture", "mixture, zscore or ordinal, for all or by biomarker")
    levels: list[float] | dict[str, list[float]] | None = option(
        None, "a z-score's events, by default 1, 2 and 3; or ordinal scores from normal to worst"
    )
    z_max: float | dict[str, float] | None = option(
        None, "a z-score's end value; by default its last level + 2"
    )
    falling: list[str] | None = option(
        None, "the z-scores that fall with the disease; by default from the data"
    )
    covariates: list[str] = option(
        [], "columns of numbers whose linear effect on each biomarker is taken out"
    )
    covariate_scales: dict[str, list[float]] = option({}, "filled in by the fit: each one's [centre, spread]")
    visit_gap: float | None = option(None, "the typical time between visits; by default the median", gt=0)

    _known: Params = {}
    """The fixed order and distributions, if any. They only guide the search for starting points."""

    def validate(self) -> None:
        if self.biomarkers is not None:
            _require_distinct("biomarkers", [*self.biomarkers, "participant", "diseased"])
        _require_distinct("covariates", [*self.responses(), "participant", "diseased", *self.covariates])
        _require_distinct("groups", self._labels())
        stated = {"all": self.scales} if isinstance(self.scales, list) else self._scales
        for name, scale in stated.items():
            if len(scale) != 2 or scale[1] <= 0:
                raise InputError(f"scales: {name!r} needs a centre and a positive spread, not {scale}.")

    def table_columns(self) -> dict[str, Column]:
        wide = self.biomarkers is not None
        return {
            "participant": Column(str, optional=wide),
            **({} if wide else {"biomarker": Column(str)}),
            "visit": Column(str, optional=True, blanks=True),
            **dict.fromkeys([*self.responses(), *self.covariates], Column(blanks=True)),
            "diseased": Column(str if self.groups else bool, True, True, tuple(self._labels())),
        }

    def responses(self) -> list[str]:
        return super().responses() if self.biomarkers is None else self.biomarkers

    def resolve(self, table: Table, fixed: Mapping[str, Any]) -> Self:
        listed = (
            list(dict.fromkeys(table["biomarker"].tolist())) if self.biomarkers is None else self.biomarkers
        )
        partly = self.kind != "mixture" and self.biomarkers is None
        names = alphabetical([*{*listed, *self._scales}]) if partly else self._names(listed)
        if len(names) < 2:
            raise InputError(f"an order needs at least 2 biomarkers, and there are {len(names)}.")
        self._require_known(names)
        repeated = visits.has_repeats(table, self.biomarkers is not None) and "visit" not in self.responses()
        cohort = self._cohort(table, names, repeated)
        gaps = cohort.gaps[cohort.people :]
        model = self._with_levels(cohort).replace(
            covariate_scales=self.covariate_scales or settling.covariate_scales(cohort, self.covariates),
            visit_gap=self.visit_gap or (float(np.median(gaps)) if len(gaps) else None),
        )
        known = _parse(fixed, model._design(names), ambiguous=names != listed and not self.scales)
        model = model._with_scales(cohort, known)
        design = model._design(names)
        settling.require_sound(design, cohort)
        if not np.isnan(cohort.values).all():
            _require_labels(cohort, known, design)
        return model.replace(_known=known, fixed_names=sorted(fixed))

    def _require_known(self, names: list[str]) -> None:
        settling.require_known("kind", self.kind, names, "biomarker")
        zscores, ordinals = ([it for it in names if self._kind(it) == kind] for kind in ("zscore", "ordinal"))
        settling.require_known("levels", self.levels, zscores + ordinals, "z-score or ordinal biomarker")
        settling.require_known("z_max", self.z_max, zscores, "z-score biomarker")
        settling.require_known("falling", dict.fromkeys(self.falling or []), zscores, "z-score biomarker")
        if zscores or ordinals:
            settling.require_known("scales", self.scales, names, "biomarker")

    def _with_levels(self, cohort: Cohort) -> Self:
        levels = {}
        for at, name in enumerate(cohort.biomarkers):
            if (kind := self._kind(name)) != "mixture":
                given = own_value(self.levels, name)
                levels[name] = given or (
                    settling.Z_LEVELS if kind == "zscore" else settling.scores(cohort, at)
                )
        return self.replace(levels=levels or None)

    def _with_scales(self, cohort: Cohort, known: Params) -> Self:
        design, measured = self._design(cohort.biomarkers), not np.isnan(cohort.values).all()
        mixtures, stated = cohort.only(design.mixtures), known.keys() >= NORMALS.keys()
        found = {name: it for name in cohort.biomarkers if (it := own_value(self.scales, name))}
        unstated = [at for at, name in enumerate(cohort.biomarkers) if name not in found]
        if self.scales and unstated and not design.has_levels:
            raise InputError(f"`scales` has no entry for {cohort.biomarkers[unstated[0]]!r}.")
        if measured:
            if stated:
                units.require_same_units(mixtures, known, None)
            else:
                units.require_means_in_range(mixtures, known)
            units.require_centres_in_range(cohort.only(design.continuous), found)
        if stated:
            found = dict(zip(mixtures.biomarkers, scales.from_distributions(known), strict=True)) | found
        unstated = [at for at, name in enumerate(cohort.biomarkers) if name not in found]
        for at in unstated:
            name, scaled = cohort.biomarkers[at], measured and at not in design.ordinals
            found[name] = scales.from_measurements(name, cohort.values[at]) if scaled else [0.0, 1.0]
        if measured and (zscores := [at for at in unstated if at in design.zscores]):
            found |= settling.z_scales(cohort, zscores)
        falling = self.falling
        if falling is None and design.zscores:
            falling = [
                it.name for at, it in design.zscores.items() if settling.falls(cohort, at, found[it.name][0])
            ]
        return self.replace(scales={name: found[name] for name in cohort.biomarkers}, falling=falling)

    def prepare(self, table: Table) -> Data:
        assert self.scales is not None, "`resolve` comes first"
        names = self._names([])
        cohort, design = self._cohort(table, names, self._reads_visits(table)), self._design(names)
        settling.require_within_limits(design, cohort)
        return {"standardised": Standardised(cohort, design)}

    def prepare_prediction(self, table: Table, fitted: Data) -> Data:
        cohort = self._cohort(table, self._names([]), self._reads_visits(table))
        settling.require_within_limits(standardised_in(fitted).design, cohort)
        data = {"standardised": standardised_in(fitted).for_prediction(cohort)}
        measured_in(data)
        return data

    def example(self) -> Columns:
        """Two dozen participants of all three kinds, with the layout and labels that the options name."""
        names, count = self._names([*{"a", "b", "c", *self._named()}]), 24
        noise = np.cos(np.arange(count * len(names))).reshape(-1, count)
        values = 2.0 * (np.arange(len(names))[:, None] < np.arange(count) % 4) + noise
        labels: list[Any] = [False, True, True, None]
        if self.groups:
            labels = [
                (self.groups.get(kind) or [""])[0] for kind in ("healthy", "diseased", "diseased", "unknown")
            ]
        for name, row in zip(names, values, strict=True):
            if self._kind(name) == "ordinal":
                row[:] = np.take(
                    own_value(self.levels, name) or [0, 1, 2], row.round().astype(int), mode="clip"
                )
        people = {"participant": [f"s{j}" for j in range(count)], "diseased": labels * (count // 4)}
        people |= {
            name: np.sin(np.arange(count) ** 2 + at**2 * np.arange(count)).tolist()
            for at, name in enumerate(self.covariates)
        }
        if self.biomarkers is not None:
            return people | dict(zip(names, values, strict=True))
        long = {"biomarker": np.repeat(names, count), "measurement": values.ravel()}
        return {name: column * len(names) for name, column in people.items()} | long

    def _labels(self) -> list[str]:
        return [label.strip() for labels in (self.groups or {}).values() for label in labels]

    @property
    def _scales(self) -> dict[str, list[float]]:
        return self.scales if isinstance(self.scales, dict) else {}

    def _named(self) -> list[str]:
        return [name for it in (self.kind, self.levels, self.z_max) if isinstance(it, dict) for name in it]

    def _names(self, listed: list[str]) -> list[str]:
        return alphabetical(list(self._scales or listed)) if self.biomarkers is None else self.biomarkers

    def _kind(self, name: str) -> Kind:
        return self.kind.get(name, "mixture") if isinstance(self.kind, dict) else self.kind

    def _design(self, names: list[str]) -> Design:
        markers = [*map(self._biomarker, names)]
        return Design(
            markers,
            self.subtypes,
            self.outliers,
            self.stage_prior,
            {name: self.covariate_scales[name] for name in self.covariates},
            self.visit_gap,
        )

    def _biomarker(self, name: str) -> Biomarker:
        (centre, spread), levels = (
            self._scales.get(name, (0.0, 1.0)),
            tuple(own_value(self.levels, name) or ()),
        )
        if self._kind(name) == "mixture":
            return Biomarker(name, centre, spread)
        if self._kind(name) == "ordinal":
            return Ordinal(name, levels=levels)
        z_max, spread = own_value(self.z_max, name), -spread if name in (self.falling or []) else spread
        return ZScore(
            name, centre, spread, levels, levels[-1] + settling.Z_BEYOND if z_max is None else z_max
        )

    def _reads_visits(self, table: Table) -> bool:
        return self.visit_gap is not None and "visit" in table

    def _cohort(self, table: Table, names: list[str], timed: bool) -> Cohort:
        groups = {str(kind): [it.strip() for it in labels] for kind, labels in (self.groups or {}).items()}
        return read_cohort(table, names, self.biomarkers is not None, groups, self.covariates, timed)


def standardised_in(data: Data) -> Standardised:
    return data["standardised"]


def measured_in(data: Data) -> Standardised:
    """A table of blanks will do for simulating, but for nothing else."""
    own = standardised_in(data)
    if not own.measured.any():
        raise InputError(f"the table has no measurement of {', '.join(own.cohort.biomarkers)}.")
    return own


def _require_distinct(name: str, labels: list[str]) -> None:
    seen = set()
    for label in labels:
        if label in seen or not label:
            raise InputError(f"{name}: {label!r} cannot be used twice, or be blank.")
        seen.add(label)


def _parse(fixed: Mapping[str, Any], design: Design, ambiguous: bool) -> Params:
    """The fixed order and distributions. A plain list is `ambiguous` if the rows suggest another order."""
    known, names = {}, design.names(design.mixtures)
    priors: dict[str, Prior] = {"order": design.order_prior()}
    priors |= {name: Normal(labels=names) for name in NORMALS if names}
    for name in (name for name in priors if name in fixed):
        value, names = fixed[name], priors[name].entries or []
        try:
            known[name] = priors[name].parse(value)
        except InputError as error:
            raise InputError(f"parameter {name!r}: {error}") from None
        if ambiguous and np.ndim(value) and np.asarray(value).dtype.kind in "iuf" and np.ptp(known[name]):
            raise InputError(
                f"parameter {name!r}: a list does not say which number is whose. "
                f'Name the biomarkers, as in {{ "{names[0]}" = 1, "{names[-1]}" = 2, ... }}.'
            )
    return known


def _require_labels(cohort: Cohort, known: Params, design: Design) -> None:
    healthy = cohort.kinds == HEALTHY
    if not healthy.any() and not design.has_levels and not known.keys() & DIRECTING:
        raise InputError(
            "no participant is labelled healthy in a `diseased` column, so the reverse order, with normal "
            "and abnormal swapped, fits equally well. Label some, or give `order` or the distributions "
            "under [fixed]."
        )
    if healthy.all() and "order" not in known:
        raise InputError("every participant is labelled healthy, so the data say nothing about the order.")
