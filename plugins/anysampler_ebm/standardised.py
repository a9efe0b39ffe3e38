"""A cohort in standard units, and its likelihood."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from anysampler import Array, InputError, Params, Rng
from anysampler_ebm.biomarkers import choose
from anysampler_ebm.cohort import HEALTHY, UNKNOWN, Cohort
from anysampler_ebm.design import Design
from anysampler_ebm.layout import Cells, KernelParams, Records
from anysampler_ebm.stage_priors import HOLD_THE_HEALTHY

_FURTHEST, _MISSING = 1e30, 1e50
_TURNS = 4


class Standardised:
    """`fitted` is the cohort that the parameters were learnt from, if that is another."""

    def __init__(self, cohort: Cohort, design: Design, fitted: Cohort | None = None) -> None:
        self.cohort, self.design, self.fitted = cohort, design, fitted
        self.z = self.standardise(cohort.values)
        self.measured = ~np.isnan(cohort.values)
        self._require_readable()
        centre, spread = np.reshape([*design.covariates.values()], (-1, 2)).T
        self.covariates = (cohort.covariates - centre[:, None]) / spread[:, None]
        stray = np.array([it.outlier_density(z) for it, z in zip(design.markers, self.z, strict=True)])
        bounds = np.searchsorted(cohort.kinds[: cohort.people], range(4)).tolist()
        staged = bounds[HEALTHY if design.stage_prior in HOLD_THE_HEALTHY else -1]
        self.cells = Cells(
            np.where(self.measured, self.z, _MISSING),
            np.where(self.measured, design.outliers / (1 - design.outliers) * stray, 1.0),
            (*bounds[:-1], staged),
            staged,
            self._turns(),
        )
        by_record = np.log([(1 - design.outliers) / it.unit for it in design.markers]) @ self.measured
        self.log_constants = np.bincount(cohort.person, by_record)
        """What the kernels leave out of each participant's log likelihood."""

    def _turns(self) -> Array:
        """Those that least set the healthy apart are the slowest to mix, so they get most of the turns."""
        healthy = self.cohort.kinds == HEALTHY
        ranked = np.argsort(np.abs(self.clipped() @ (healthy - healthy.mean())), kind="stable")
        weak, others = np.split(ranked, [-(-len(ranked) // _TURNS)])
        return np.concatenate([np.append(weak, it) for it in np.array_split(others, _TURNS)])

    def _require_readable(self) -> None:
        cohort = self.cohort
        if (wild := self.measured & ~(np.abs(self.z) <= _FURTHEST)).any():
            marker, record = np.argwhere(wild)[0]
            ordinal = self.design.ordinals.get(marker)
            scores = (
                f", whose `levels` are {', '.join(f'{it:g}' for it in ordinal.levels)}" if ordinal else ""
            )
            raise InputError(
                f"participant {str(cohort.participants[record])!r} has {cohort.values[marker, record]:g} for "
                f"{cohort.biomarkers[marker]!r}{scores}. If that is a code, "
                "list it in `missing` under [data]."
            )

    @cached_property
    def records(self) -> Records:
        cohort, design, cells = self.cohort, self.design, self.cells
        with np.errstate(divide="ignore"):
            log_stray = np.log(cells.stray)
        return Records(
            cells.z,
            cells.stray,
            log_stray,
            (*cells.bounds[:-1], cohort.people),
            design.kinds,
            design.first,
            design.knots,
            np.ascontiguousarray(self.covariates),
            cohort.previous,
            cohort.gaps / (design.gap or 1),
            ((cohort.kinds == HEALTHY) & (design.stage_prior != "classic")).astype(np.int64),
            *self._rounds(),
        )

    def _rounds(self) -> tuple[Array, Array]:
        """Everyone's last visit, then the one before that, and so on back to their second."""
        cohort, rounds = self.cohort, [np.empty(0, np.int64)]
        own = np.setdiff1d(np.arange(cohort.people, len(cohort.person)), cohort.previous)
        while len(own):
            rounds.append(own)
            own = cohort.previous[own][cohort.previous[own] >= cohort.people]
        return np.concatenate(rounds).astype(np.int64), np.cumsum([*map(len, rounds)], dtype=np.int64)

    def standardise(self, values: Array) -> Array:
        return np.stack(
            [it.standardise(values[..., at, :]) for at, it in enumerate(self.design.markers)], axis=-2
        )

    def clipped(self) -> Array:
        """Standardised values for rough guesses, which neither a gap nor a wild value can sway."""
        return np.nan_to_num(self.z).clip(-4, 4)

    def shifts(self, draws: KernelParams) -> Array:
        """(draws, biomarkers, records): the covariates' effects."""
        if not self.design.covariates:
            return np.zeros((*draws.normals.shape[:2], 1))
        return draws.effects.swapaxes(1, 2) @ self.covariates

    def for_prediction(self, cohort: Cohort) -> "Standardised":
        return Standardised(cohort, self.design, self.cohort)

    def without_labels(self) -> "Standardised":
        return self.for_prediction(replace(self.cohort, kinds=np.full_like(self.cohort.kinds, UNKNOWN)))

    def draws(self, p: Params) -> KernelParams:
        fitted = self.fitted
        return self.design.draws(p, fitted is not None and UNKNOWN not in fitted.kinds[: fitted.people])

    def log_likelihood(self, draws: KernelParams) -> Array:
        if not self.design.plain:
            return self.terms(draws).sum(axis=1)
        from anysampler_ebm.kernels.likelihood import evaluate

        result = evaluate(self.cells, draws, np.empty((0, 0, 0)), np.empty((0, 0)))
        return _defined(result + self.log_constants.sum())

    def terms(self, draws: KernelParams) -> Array:
        """(draws, participants)."""
        terms = np.empty((len(draws.sequence), self.cohort.people))
        self._evaluate(draws, terms, np.empty((0, 1, 0, 0)))
        return _defined(terms + self.log_constants)

    def probabilities(self, draws: KernelParams) -> Array:
        """(draws, subtypes, stages, records)."""
        count, subtypes, events = draws.sequence.shape
        probabilities = np.zeros((count, subtypes, events + 1, self.z.shape[1]))
        probabilities[:, :, 0] = 1
        self._evaluate(
            draws, np.empty((count, 0 if self.design.plain else self.cohort.people)), probabilities
        )
        return probabilities

    def assign(self, draws: KernelParams, rng: Rng) -> tuple[Array, Array]:
        """A subtype and a stage, as (draws, records), each from its own record's posterior."""
        probabilities = self.probabilities(draws)
        count, _, stages, records = probabilities.shape
        return np.divmod(choose(probabilities.reshape(count, -1, records).swapaxes(1, 2), rng), stages)

    def _evaluate(self, draws: KernelParams, terms: Array, probabilities: Array) -> None:
        if self.design.plain:
            from anysampler_ebm.kernels.likelihood import evaluate

            evaluate(self.cells, draws, probabilities[:, 0], terms)
        else:
            from anysampler_ebm.kernels.general import likelihood, state

            likelihood.evaluate(
                self.records, draws, state.Work.sized(self.records, draws), terms, probabilities
            )


def _defined(logs: Array) -> Array:
    """NaN comes only from a standard deviation that rounded to 0 or infinity."""
    return np.where(np.isnan(logs), -np.inf, logs)
