"""What the figures read from a fit."""

from anysampler import Posterior
from anysampler_ebm.cohort import KINDS
from anysampler_ebm.standardised import Standardised

DRAWS = 200


def data_of(fit: Posterior) -> Standardised:
    return fit.data["standardised"]


def title_of(fit: Posterior) -> str:
    return ", ".join(f"{key} = {value}" for key, value in fit.labels.items())


def groups_of(fit: Posterior) -> dict[str, str]:
    """Each label's kind, from the healthy to the diseased, and within a kind as `groups` lists them."""
    cohort = data_of(fit).cohort
    listed = {it.strip(): at for labels in (fit.model.groups or {}).values() for at, it in enumerate(labels)}
    kinds = dict(zip(cohort.groups.tolist(), cohort.kinds.tolist(), strict=True))
    return {it: KINDS[kinds[it]] for it in sorted(kinds, key=lambda it: (-kinds[it], listed.get(it, -1)))}
