"""What the figures read from a fit."""

from anysampler import Posterior
from anysampler_ebm.cohort import KINDS, Cohort
from anysampler_ebm.standardised import Standardised

DRAWS = 200


def data_of(fit: Posterior) -> Standardised:
    return fit.data["standardised"]


def title_of(fit: Posterior) -> str:
    return ", ".join(f"{key} = {value}" for key, value in fit.labels.items())


def groups_of(cohort: Cohort) -> dict[str, str]:
    """Each label's kind, from the healthy to the diseased."""
    pairs = sorted(set(zip((-cohort.kinds).tolist(), cohort.groups.tolist(), strict=True)))
    return {label: KINDS[-kind] for kind, label in pairs}
