"""A cohort in standard units, and the way between the model's parameters and the kernels' draws."""

import math
from dataclasses import replace

import numpy as np

from anysampler import Array, InputError, Params
from anysampler_ebm import stage_priors
from anysampler_ebm.cohort import HEALTHY, UNKNOWN, Cohort
from anysampler_ebm.kernels.normal import density
from anysampler_ebm.layout import MEAN, NORMALS, PHI, SD, THETA, Cells, KernelParams
from anysampler_ebm.stage_priors import HOLD_THE_HEALTHY, StagePrior

OUTLIER_WIDTH = 3.0
"""The scale of the Cauchy distribution of outliers, in standard units."""

_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_FURTHEST, _MISSING = 1e30, 1e50


class Standardised:
    """`fitted` is the cohort that the parameters were learnt from, if that is another."""

    def __init__(
        self,
        cohort: Cohort,
        scales: Array,
        outliers: float,
        stage_prior: StagePrior,
        fitted: Cohort | None = None,
    ) -> None:
        self.cohort, self.scales, self.outliers, self.stage_prior = cohort, scales, outliers, stage_prior
        self.fitted = fitted
        self.centre, self.spread = scales.T
        self.z = self.standardise(cohort.values)
        self.measured = ~np.isnan(self.z)
        if (wild := np.abs(self.z) > _FURTHEST).any():
            marker, person = np.argwhere(wild)[0]
            raise InputError(
                f"participant {str(cohort.participants[person])!r} has {cohort.values[marker, person]:g} for "
                f"{cohort.biomarkers[marker]!r}. If that is a code, list it in `missing` under [data]."
            )
        cauchy = 1 / (np.pi * OUTLIER_WIDTH * (1 + np.square(self.z / OUTLIER_WIDTH)))
        bounds = np.searchsorted(cohort.kinds, range(4)).tolist()
        staged = bounds[HEALTHY if stage_prior in HOLD_THE_HEALTHY else -1]
        self.cells = Cells(
            np.where(self.measured, self.z, _MISSING),
            np.where(self.measured, outliers / (1 - outliers) * _ROOT_TWO_PI * cauchy, 1.0),
            (*bounds[:-1], staged),
            staged,
        )
        self.log_constants = np.log((1 - outliers) / (_ROOT_TWO_PI * self.spread)) @ self.measured
        """What the kernels leave out of each participant's log likelihood."""

    def standardise(self, values: Array) -> Array:
        return (values - self.centre[:, None]) / self.spread[:, None]

    def clipped(self) -> Array:
        """Standardised values for rough guesses, which neither a gap nor a wild value can sway."""
        return np.nan_to_num(self.z).clip(-4, 4)

    def for_prediction(self, cohort: Cohort) -> "Standardised":
        return Standardised(cohort, self.scales, self.outliers, self.stage_prior, self.cohort)

    def without_labels(self) -> "Standardised":
        return self.for_prediction(replace(self.cohort, kinds=np.full_like(self.cohort.kinds, UNKNOWN)))

    def draws(self, p: Params) -> KernelParams:
        normals = np.empty((*p["order"].shape, 2, 2))
        for name, (side, moment) in NORMALS.items():
            normals[:, :, side, moment] = p[name]
        normals[..., MEAN] -= self.centre[:, None]
        normals /= self.spread[:, None, None]
        pooled = self.fitted is not None and UNKNOWN not in self.fitted.kinds
        sequence = np.ascontiguousarray(p["order"].argsort(axis=1), np.int64)
        return KernelParams(sequence, normals, *stage_priors.to_arrays(self.stage_prior, p, pooled))

    def params(self, draws: KernelParams) -> Params:
        normals = draws.normals * self.spread[:, None, None]
        normals[..., MEAN] += self.centre[:, None]
        return {
            "order": draws.sequence.argsort(axis=1) + 1,
            **{name: normals[:, :, side, moment] for name, (side, moment) in NORMALS.items()},
            **stage_priors.to_params(draws.shares, draws.weights),
        }

    def log_likelihood(self, draws: KernelParams) -> Array:
        from anysampler_ebm.kernels.likelihood import evaluate

        # NaN comes only from a standard deviation that rounded to 0 or infinity.
        result = evaluate(self.cells, draws, np.empty((0, 0, 0)), np.empty((0, 0))) + self.log_constants.sum()
        return np.where(np.isnan(result), -np.inf, result)

    def terms(self, draws: KernelParams) -> Array:
        """(draws, participants)."""
        from anysampler_ebm.kernels.likelihood import evaluate

        terms = np.empty((len(draws.sequence), len(self.cohort.kinds)))
        evaluate(self.cells, draws, np.empty((0, 0, 0)), terms)
        return np.where(np.isnan(terms), -np.inf, terms + self.log_constants)

    def stage_probabilities(self, draws: KernelParams) -> Array:
        """(draws, stages, participants)."""
        from anysampler_ebm.kernels.likelihood import evaluate

        probabilities = np.zeros((len(draws.sequence), len(self.z) + 1, len(self.cohort.kinds)))
        probabilities[:, 0] = 1
        evaluate(self.cells, draws, probabilities, np.empty((0, 0)))
        return probabilities

    def outlier_probabilities(self, draws: KernelParams) -> Array:
        """(draws, biomarkers, participants)."""
        at_least = self.stage_probabilities(draws)[:, :0:-1].cumsum(axis=1)[:, ::-1]
        abnormal = np.take_along_axis(at_least, draws.sequence.argsort(axis=1)[:, :, None], axis=1)
        result = np.zeros(abnormal.shape)
        for side, chance in ((PHI, 1 - abnormal), (THETA, abnormal)):
            mean, sd = draws.normals[:, :, side, MEAN, None], draws.normals[:, :, side, SD, None]
            result += chance * self.cells.stray / (self.cells.stray + density(self.cells.z, mean, sd))
        return result * self.measured
