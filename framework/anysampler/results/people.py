"""A study of populations as the one-person model expects it: as if each person had been fitted with `by`."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

from anysampler.core.arrays import only
from anysampler.core.outputs import Posterior, Study
from anysampler.population.members import members

if TYPE_CHECKING:
    from pandas import DataFrame


def by_person(study: Study) -> Study:
    """Factors act as `keep` columns. A variant that has no effect of one takes it from those that do."""
    first = study.fits[0]
    by = (*study.by, first.model.over)
    found = [
        Posterior({**fit.labels, **it.labels}, fit.status, fit.model.one, it.data, it.p)
        for fit in study.fits
        for it in members(fit.model, fit.data["everyone"], fit.p)
    ]
    labels = dict.fromkeys(name for it in found for name in it.labels)
    factors = [name for name in labels if name not in (*first.labels, *by)]
    groups = [name for name in factors if name not in first.data["everyone"].design.varying]
    known: dict[tuple[str, ...], dict[str, str]] = defaultdict(lambda: dict.fromkeys(groups, ""))
    for it in found:
        known[*(it.labels[name] for name in by)] |= only(it.labels, groups)

    def completed(fit: Posterior) -> Posterior:
        own = {**fit.labels, **known[*(fit.labels[name] for name in by)]}
        return replace(fit, labels={name: own[name] for name in labels})

    def table(name: str) -> DataFrame:
        frame = study.table(name)
        if not set(by) <= set(frame):
            return frame
        people = [known[key] for key in zip(*(frame[it].tolist() for it in by), strict=True)]
        return frame.assign(**{group: [it[group] for it in people] for group in groups})

    return Study(list(map(completed, found)), study.sweep, by, (*study.keep, *factors), table)
