"""The event-based model: N biomarkers turn abnormal one after another, in an order that a subtype shares.

    p(x_j | order, k) = prod_{i <= k} f(x_j,order(i) | theta) prod_{i > k} f(x_j,order(i) | phi)
    f(x | mean, sd) = (1 - outliers) Normal(x; mean, sd) + outliers Cauchy(x; centre, 3 spread)

That is a mixture biomarker; `biomarkers` has the other kinds, which have several events each. With subtypes
there are several orders, whose shares are Dirichlet. Covariates shift each x linearly. Between visits, k
advances by a Poisson count. Participant j's subtype and stages are summed out, the first stage under the
weights that `stage_priors` gives their label and subtype. In standard units,

    sd^2 ~ v0 s0^2 / chi2(v0),  mean ~ Normal(m0, sd^2 / n0)
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from anysampler import (
    Array,
    Columns,
    Data,
    Normal,
    Params,
    Plot,
    PriorSpec,
    Rng,
    Study,
    Update,
)
from anysampler_ebm import (
    misfit,
    second_order,
    simulation,
    stage_priors,
    tables,
    units,
)
from anysampler_ebm.cohort import DISEASED, HEALTHY, UNKNOWN, Cohort
from anysampler_ebm.design import Design
from anysampler_ebm.direction import runs_backward
from anysampler_ebm.layout import Hyperparameters
from anysampler_ebm.priors import ScaledInverseChi
from anysampler_ebm.relabelling import relabelling
from anysampler_ebm.specification import DIRECTING, Specification, measured_in, standardised_in
from anysampler_ebm.standardised import Standardised


class EventBased(Specification):
    """The order in which biomarkers turn abnormal in a disease, and each participant's stage."""

    default_sampler = "gibbs"
    default_metric = "elpd_loo"

    def priors(self, data: Data) -> dict[str, PriorSpec]:
        own = standardised_in(data)
        design = own.design
        priors: dict[str, PriorSpec] = {"order": design.order_prior()}
        if names := design.names(design.mixtures):
            centre, spread = design.scales[:, design.mixtures]
            sd = ScaledInverseChi(self.v0, spread * self.s0_squared**0.5, labels=names)
            mean = Normal(centre + self.m0 * spread, labels=names)
            priors |= {
                "theta_sd": sd,
                "theta_mean": lambda p: mean.replace(sigma=p["theta_sd"] / self.n0**0.5),
                "phi_sd": sd,
                "phi_mean": lambda p: mean.replace(sigma=p["phi_sd"] / self.n0**0.5),
            }
        priors |= stage_priors.priors(
            self._stage_parameters(own.cohort),
            self._concentration(design),
            design.weighed_apart,
            design.events,
        )
        return priors | design.further_priors()

    def log_likelihood(self, p: Params, data: Data) -> Array:
        own = measured_in(data)
        draws = own.draws(p)
        if not self._folds(own):
            return own.log_likelihood(draws)
        # A draw stands for its mirror image too, which keeps the evidence whole.
        return np.where(runs_backward(own, draws), -np.inf, own.log_likelihood(draws) + np.log(2))

    def terms(self, p: Params, data: Data) -> Array:
        """One for each participant, in the order in which the table first names them."""
        own = measured_in(data)
        return own.terms(own.draws(p))[:, own.cohort.people_as_listed]

    def without(self, unit: int, data: Data) -> Data:
        """`data` less the measurements of one participant of `terms`, for a refit by the same updates."""
        own = standardised_in(data)
        cohort = own.cohort
        values = np.where(cohort.person == cohort.people_as_listed[unit], np.nan, cohort.values)
        return {"standardised": Standardised(replace(cohort, values=values), own.design)}

    def simulate(self, p: Params, data: Data, rng: Rng) -> Any:
        own = standardised_in(data)
        y = own.cohort.to_rows(simulation.simulate(own, own.draws(p), rng))
        return y["measurement"] if self.biomarkers is None else y

    def summaries(self, y: Any, data: Data) -> Array:
        own = measured_in(data)
        return simulation.summarise(own, own.cohort.from_rows(y))

    # Gibbs

    def updates(self, data: Data) -> Sequence[Update]:
        from anysampler_ebm.chains import advance

        priors = self.priors(data)
        step = partial(
            advance,
            standardised_in(data),
            self._hyperparameters(standardised_in(data)),
            self._folds(standardised_in(data)),
        )
        # Folding is exact only while theta and phi are free, under the same prior.
        return [Update(list(priors), priors, step, adapts=not self._folds(standardised_in(data)))]

    def initial(self, data: Data, rng: Rng, n: int) -> Params:
        from anysampler_ebm.chains import start

        # Fixed sds alone do not say which way the disease runs, and would keep the search from turning round.
        priors, known = self.priors(data), self._known if self._known.keys() & DIRECTING else {}
        return start(
            standardised_in(data),
            self._hyperparameters(standardised_in(data)),
            self._folds(standardised_in(data)),
            known,
            priors,
            rng,
            n,
        )

    def relabel(self, p: Params, data: Data) -> Params:
        """Fixed values that differ between the subtypes say which is which."""
        if self.subtypes == 1 or "order" in self.fixed_names:
            return {}
        count, apart = len(p["order"]), len(standardised_in(data).design.weighed_apart) > 1
        names = ["order", "subtype_shares", *(stage_priors.WEIGHTS if apart else ())]
        parts = {name: p[name].reshape(count, self.subtypes, -1) for name in names if name in p}
        if any(np.ptp(x, axis=1).any() for name, x in parts.items() if name in self.fixed_names):
            return {}
        chosen = np.arange(count)[:, None], relabelling(parts["order"], p["subtype_shares"])
        return {
            name: x[chosen].reshape(count, -1) for name, x in parts.items() if name not in self.fixed_names
        }

    # Outputs

    def latents(self, p: Params, data: Data, rng: Rng) -> Params:
        if not self.stage_draws:
            return {}
        own = misfit.with_the_very_ill(standardised_in(data), p)
        subtype, stage = (it[:, own.cohort.people_as_listed] for it in own.assign(own.draws(p), rng))
        return {"stage": stage} | ({"subtype": subtype + 1} if self.subtypes > 1 else {})

    def labels(self, data: Data) -> Mapping[str, Sequence[str]]:
        cohort = standardised_in(data).cohort
        return dict.fromkeys(["stage", "subtype"], cohort.participants[cohort.people_as_listed].tolist())

    def prediction_table(self, p: Params, data: Data) -> Columns:
        own = standardised_in(data)
        if own.fitted is not None:
            units.require_as_fitted(own.cohort, own.design, p, own.fitted)
        return tables.stages(own, p)

    def tables(self, p: Params, data: Data, rng: Rng) -> dict[str, Columns]:
        own = standardised_in(data)
        outliers = {"outliers": tables.outliers(own, p, rng)} if self.outliers else {}
        return {"order": tables.order(own, p), "stages": tables.stages(own, p), **outliers}

    def remark(self, p: Params, data: Data, rng: Rng) -> str:
        standardised = standardised_in(data)
        learnt = (it for it in standardised.design.ordinals.values() if it.parameter not in self.fixed_names)
        remarks = [it.misnamed(p[it.parameter]) for it in learnt]
        alone = self.subtypes == 1 and "order" not in self.fixed_names
        if alone and second_order.is_called_for(standardised, p, rng):
            remarks.append("The data call for more than one order. Sweep `subtypes`.")
        return " ".join(filter(None, remarks))

    def figures(self, study: Study) -> Mapping[str, Plot]:
        from anysampler_ebm.figures import figures

        return figures(study)

    def _stage_parameters(self, cohort: Cohort) -> list[str]:
        """The unlabelled learn weights unless there are none of them, or fixed `stage_weights` serve them."""
        learnt = UNKNOWN in cohort.kinds[: cohort.people] and "stage_weights" not in self.fixed_names
        return stage_priors.names(self.stage_prior, learnt or "unlabelled_weights" in self.fixed_names)

    def _concentration(self, design: Design) -> float:
        """Z-scores hardly tell neighbouring stages apart, so loose weights would be jagged by chance."""
        return float(self.concentration or (3 if design.zscores else 1))

    def _folds(self, own: Standardised) -> bool:
        """Whether every draw has a mirror image that fits as well, which `direction` must rule out."""
        return self.stage_prior == "classic" and own.design.mirrors and DIRECTING.isdisjoint(self.fixed_names)

    def _hyperparameters(self, own: Standardised) -> Hyperparameters:
        names, concentration = self._stage_parameters(own.cohort), self._concentration(own.design)
        m0, n0, s0_squared, v0 = map(float, (self.m0, self.n0, self.s0_squared, self.v0))
        counts = stage_priors.share_counts(names, concentration, own.design.events)
        owners = (DISEASED, UNKNOWN if "unlabelled_weights" in names else DISEASED, HEALTHY)
        return Hyperparameters(m0, n0, s0_squared, v0, concentration, counts, owners)
