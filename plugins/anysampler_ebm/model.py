"""The event-based model: N biomarkers turn abnormal one after another, in an order that everyone shares.

    p(x_j | order, k) = prod_{i <= k} f(x_j,order(i) | theta) prod_{i > k} f(x_j,order(i) | phi)
    f(x | mean, sd) = (1 - outliers) Normal(x; mean, sd) + outliers Cauchy(x; centre, 3 spread)

Participant j's stage k is summed out, under the weights that `stage_priors` gives their label. In standard
units,

    sd^2 ~ v0 s0^2 / chi2(v0),  mean ~ Normal(m0, sd^2 / n0)
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from anysampler import (
    Array,
    Column,
    Columns,
    Data,
    InputError,
    Model,
    Normal,
    Params,
    Permutation,
    Plot,
    PriorSpec,
    Rng,
    Study,
    Table,
    Update,
    option,
)
from anysampler_ebm import scales, simulation, stage_priors, tables, units
from anysampler_ebm.cohort import DISEASED, HEALTHY, UNKNOWN, Cohort, alphabetical, read_cohort
from anysampler_ebm.direction import runs_backward
from anysampler_ebm.layout import NORMALS, Hyperparameters
from anysampler_ebm.priors import ScaledInverseChi
from anysampler_ebm.stage_priors import StagePrior
from anysampler_ebm.standardised import Standardised

_DIRECTING = frozenset({"order", "theta_mean", "phi_mean"})
"""Fixing any of these says which way the disease runs."""


class EventBased(Model):
    """The order in which biomarkers turn abnormal in a disease, and each participant's stage."""

    response = ("measurement",)
    default_sampler = "gibbs"
    default_metric = "elpd_loo"

    biomarkers: list[str] | None = option(None, "the biomarker columns of a wide table")
    groups: dict[Literal["healthy", "diseased", "unknown"], list[str]] | None = option(
        None, "which labels in `diseased` mean healthy, diseased and unknown"
    )
    stage_prior: StagePrior = option(
        "by_label",
        "by_label learns each label's stages; dirichlet and uniform hold the healthy at stage 0; "
        "classic makes all stages equally likely for everyone",
    )
    concentration: float = option(1.0, "the Dirichlet weight of each stage", ge=0.5)
    outliers: float = option(0.001, "the chance that a measurement ignores the stage", ge=0, le=0.2)
    m0: float = option(0.0, "the prior mean, in standard units")
    n0: float = option(0.3, "how many measurements m0 is worth", gt=0)
    s0_squared: float = option(0.4, "the prior variance, in standard units", gt=0)
    v0: float = option(3.0, "how many measurements s0_squared is worth", gt=0)
    scales: dict[str, list[float]] | None = option(
        None, "each biomarker's [centre, spread], which define its standard units; by default from the data"
    )
    stage_draws: bool = option(False, "also report every participant's stage in every draw")
    fixed_names: list[str] = option([], "filled in by the fit: the parameters under [fixed]")

    _known: Params = {}
    """The fixed order and distributions, if any. They only guide the search for starting points."""

    def validate(self) -> None:
        if self.biomarkers is not None:
            _require_distinct("biomarkers", [*self.biomarkers, "participant", "diseased"])
        _require_distinct("groups", self._labels())
        for name, scale in (self.scales or {}).items():
            if len(scale) != 2 or scale[1] <= 0:
                raise InputError(f"scales: {name!r} needs a centre and a positive spread, not {scale}.")

    # From table to data

    def table_columns(self) -> dict[str, Column]:
        wide = self.biomarkers is not None
        return {
            "participant": Column(str, optional=wide),
            **({} if wide else {"biomarker": Column(str)}),
            **dict.fromkeys(self.responses(), Column(blanks=True)),
            "diseased": Column(str if self.groups else bool, True, True, tuple(self._labels())),
        }

    def responses(self) -> list[str]:
        return super().responses() if self.biomarkers is None else self.biomarkers

    def resolve(self, table: Table, fixed: Mapping[str, Any]) -> Self:
        listed = (
            list(dict.fromkeys(table["biomarker"].tolist())) if self.biomarkers is None else self.biomarkers
        )
        names = self._names(listed)
        if len(names) < 2:
            raise InputError(f"an order needs at least 2 biomarkers, and there are {len(names)}.")
        cohort = self._cohort(table, names)
        known = _parse(fixed, names, ambiguous=names != listed and not self.scales)
        measured = not np.isnan(cohort.values).all()
        if measured:
            _require_labels(cohort, known)
            if known.keys() >= NORMALS.keys():
                units.require_same_units(cohort, known, None)
            else:
                units.require_means_in_range(cohort, known)
            units.require_centres_in_range(cohort, self.scales or {})
        if self.scales:
            found = [self.scales.get(name) for name in names]
            if None in found:
                raise InputError(f"`scales` has no entry for {names[found.index(None)]!r}.")
        elif known.keys() >= NORMALS.keys():
            found = [*scales.from_distributions(known)]
        elif measured:
            found = [*map(scales.from_measurements, names, cohort.values)]
        else:
            found = [[0.0, 1.0] for _ in names]
        return self.replace(
            scales=dict(zip(names, found, strict=True)), _known=known, fixed_names=sorted(fixed)
        )

    def prepare(self, table: Table) -> Data:
        assert self.scales is not None, "`resolve` comes first"
        names = self._names([])
        own = np.array([self.scales[name] for name in names])
        return {
            "standardised": Standardised(self._cohort(table, names), own, self.outliers, self.stage_prior)
        }

    def prepare_prediction(self, table: Table, fitted: Data) -> Data:
        data = {"standardised": _own(fitted).for_prediction(self._cohort(table, self._names([])))}
        _measured(data)
        return data

    # The model

    def priors(self, data: Data) -> dict[str, PriorSpec]:
        own = _own(data)
        names = own.cohort.biomarkers
        sd = ScaledInverseChi(self.v0, own.spread * self.s0_squared**0.5, labels=names)
        mean = Normal(own.centre + self.m0 * own.spread, labels=names)
        priors: dict[str, PriorSpec] = {
            "order": Permutation(labels=names),
            "theta_sd": sd,
            "theta_mean": lambda p: mean.replace(sigma=p["theta_sd"] / self.n0**0.5),
            "phi_sd": sd,
            "phi_mean": lambda p: mean.replace(sigma=p["phi_sd"] / self.n0**0.5),
        }
        return priors | stage_priors.priors(
            self._stage_parameters(own.cohort), self.concentration, len(names)
        )

    def log_likelihood(self, p: Params, data: Data) -> Array:
        own = _measured(data)
        draws = own.draws(p)
        if not self._folds():
            return own.log_likelihood(draws)
        # A draw stands for its mirror image too, which keeps the evidence whole.
        return np.where(runs_backward(own, draws), -np.inf, own.log_likelihood(draws) + np.log(2))

    def terms(self, p: Params, data: Data) -> Array:
        """One for each participant, in the order in which the table first names them."""
        own = _measured(data)
        return own.terms(own.draws(p))[:, own.cohort.as_listed]

    def simulate(self, p: Params, data: Data, rng: Rng) -> Any:
        own = _own(data)
        y = own.cohort.to_rows(simulation.simulate(own, p, rng))
        return y["measurement"] if self.biomarkers is None else y

    def summaries(self, y: Any, data: Data) -> Array:
        own = _measured(data)
        return simulation.summarise(own, own.cohort.from_rows(y))

    # Gibbs

    def updates(self, data: Data) -> Sequence[Update]:
        from anysampler_ebm.chains import advance

        priors = self.priors(data)
        step = partial(advance, _own(data), self._hyperparameters(_own(data).cohort), self._folds())
        # Folding is exact only while theta and phi are free, under the same prior.
        return [Update(list(priors), priors, step, adapts=not self._folds())]

    def initial(self, data: Data, rng: Rng, n: int) -> Params:
        from anysampler_ebm.chains import start

        # Fixed sds alone do not say which way the disease runs, and would keep the search from turning round.
        priors, known = self.priors(data), self._known if self._known.keys() & _DIRECTING else {}
        return start(
            _own(data), self._hyperparameters(_own(data).cohort), self._folds(), known, priors, rng, n
        )

    # Outputs

    def latents(self, p: Params, data: Data, rng: Rng) -> Params:
        if not self.stage_draws:
            return {}
        own = _own(data)
        below = own.stage_probabilities(own.draws(p))[:, :-1, own.cohort.as_listed].cumsum(axis=1)
        return {"stage": (below <= rng.random((len(below), 1, below.shape[2]))).sum(axis=1)}

    def labels(self, data: Data) -> Mapping[str, Sequence[str]]:
        cohort = _own(data).cohort
        return {"stage": cohort.participants[cohort.as_listed].tolist()}

    def prediction_table(self, p: Params, data: Data) -> Columns:
        own = _own(data)
        if own.fitted is not None:
            units.require_same_units(own.cohort, p, own.fitted)
        return tables.stages(own, p)

    def tables(self, p: Params, data: Data, rng: Rng) -> dict[str, Columns]:
        own = _own(data)
        outliers = {"outliers": tables.outliers(own, p)} if self.outliers else {}
        return {"order": tables.order(own, p), "stages": tables.stages(own, p), **outliers}

    def figures(self, study: Study) -> Mapping[str, Plot]:
        from anysampler_ebm.figures import figures

        return figures(study)

    def example(self) -> Columns:
        """Two dozen participants of all three kinds, with the layout and labels that the options name."""
        names, count = self._names(["a", "b", "c"]), 24
        noise = np.cos(np.arange(count * len(names))).reshape(-1, count)
        values = 2.0 * (np.arange(len(names))[:, None] < np.arange(count) % 4) + noise
        labels: list[Any] = [False, True, True, None]
        if self.groups:
            labels = [
                (self.groups.get(kind) or [""])[0] for kind in ("healthy", "diseased", "diseased", "unknown")
            ]
        people = {"participant": [f"s{j}" for j in range(count)], "diseased": labels * (count // 4)}
        if self.biomarkers is not None:
            return people | dict(zip(names, values, strict=True))
        long = {"biomarker": np.repeat(names, count), "measurement": values.ravel()}
        return {name: column * len(names) for name, column in people.items()} | long

    def _labels(self) -> list[str]:
        return [label.strip() for labels in (self.groups or {}).values() for label in labels]

    def _names(self, listed: list[str]) -> list[str]:
        return alphabetical(list(self.scales or listed)) if self.biomarkers is None else self.biomarkers

    def _cohort(self, table: Table, names: list[str]) -> Cohort:
        groups = {str(kind): [it.strip() for it in labels] for kind, labels in (self.groups or {}).items()}
        return read_cohort(table, names, self.biomarkers is not None, groups)

    def _stage_parameters(self, cohort: Cohort) -> list[str]:
        """The unlabelled learn weights unless there are none of them, or fixed `stage_weights` serve them."""
        learnt = UNKNOWN in cohort.kinds and "stage_weights" not in self.fixed_names
        return stage_priors.names(self.stage_prior, learnt or "unlabelled_weights" in self.fixed_names)

    def _folds(self) -> bool:
        """Whether every draw has a mirror image that fits as well, which `direction` must rule out."""
        return self.stage_prior == "classic" and _DIRECTING.isdisjoint(self.fixed_names)

    def _hyperparameters(self, cohort: Cohort) -> Hyperparameters:
        names, concentration = self._stage_parameters(cohort), float(self.concentration)
        m0, n0, s0_squared, v0 = map(float, (self.m0, self.n0, self.s0_squared, self.v0))
        counts = stage_priors.share_counts(names, concentration, len(cohort.biomarkers))
        owners = (DISEASED, UNKNOWN if "unlabelled_weights" in names else DISEASED, HEALTHY)
        return Hyperparameters(m0, n0, s0_squared, v0, concentration, counts, owners)


def _own(data: Data) -> Standardised:
    return data["standardised"]


def _measured(data: Data) -> Standardised:
    """A table of blanks will do for simulating, but for nothing else."""
    own = _own(data)
    if not own.measured.any():
        raise InputError(f"the table has no measurement of {', '.join(own.cohort.biomarkers)}.")
    return own


def _require_distinct(name: str, labels: list[str]) -> None:
    seen = set()
    for label in labels:
        if label in seen or not label:
            raise InputError(f"{name}: {label!r} cannot be used twice, or be blank.")
        seen.add(label)


def _parse(fixed: Mapping[str, Any], names: list[str], ambiguous: bool) -> Params:
    """The fixed order and distributions. A plain list is `ambiguous` if the rows suggest another order."""
    known = {}
    for name in (name for name in ("order", *NORMALS) if name in fixed):
        value = fixed[name]
        try:
            known[name] = (Permutation if name == "order" else Normal)(labels=names).parse(value)
        except InputError as error:
            raise InputError(f"parameter {name!r}: {error}") from None
        if ambiguous and np.ndim(value) and np.asarray(value).dtype.kind in "iuf" and np.ptp(known[name]):
            raise InputError(
                f"parameter {name!r}: a list does not say which number is whose. "
                f'Name the biomarkers, as in {{ "{names[0]}" = 1, "{names[1]}" = 2, ... }}.'
            )
    return known


def _require_labels(cohort: Cohort, known: Params) -> None:
    healthy = cohort.kinds == HEALTHY
    if not healthy.any() and not known.keys() & _DIRECTING:
        raise InputError(
            "no participant is labelled healthy in a `diseased` column, so the reverse order, with normal "
            "and abnormal swapped, fits equally well. Label some, or give `order` or the distributions "
            "under [fixed]."
        )
    if healthy.all() and "order" not in known:
        raise InputError("every participant is labelled healthy, so the data say nothing about the order.")
