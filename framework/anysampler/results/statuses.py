"""A fit's status goes wherever its numbers do."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from anysampler.core.errors import UntrustedFit
from anysampler.fitting.fit import Fit
from anysampler.fitting.loop import TRUSTED
from anysampler.planning.plan import describe

if TYPE_CHECKING:
    from pandas import DataFrame

_WORST_FIRST = ("failed", "unconverged", "approximate", "ok")


def worst(statuses: Iterable[str]) -> str:
    return min(statuses, key=_WORST_FIRST.index)


def with_status(frame: DataFrame, statuses: Iterable[str]) -> DataFrame:
    """As the last column, under another name if the user or the model has a `status` of their own."""
    name = "fit_status" if "status" in frame else "status"
    while name in frame:
        name += "_"
    return frame.assign(**{name: list(statuses)})


def pooled_statuses(frame: DataFrame, fits: Sequence[Fit]) -> list[str]:
    """For each row of a table across fits, the worst status of the fits that have its labels."""
    fits = [fit for fit in fits if fit.count]
    names = [name for name in fits[0].labels if name in frame] if fits else []
    found: dict[tuple[str, ...], set[str]] = {}
    for fit in fits:
        found.setdefault(tuple(fit.labels[name] for name in names), set()).add(fit.status)
    every = {fit.status for fit in fits} or {"failed"}
    return [worst(found.get(tuple(map(str, row)), every)) for row in frame[names].to_numpy(object)]


def warn_if_untrusted(fits: Sequence[Fit]) -> None:
    """The warning points at whoever called the caller."""
    if doubtful := [it for it in fits if it.status not in TRUSTED]:
        first = doubtful[0]
        text = f"{first.status}: {first.message}"
        if len(fits) > 1:
            text = (
                f"{len(doubtful):,} of {len(fits):,} fits cannot be trusted. {describe(first.labels)}: {text}"
            )
        warnings.warn(text, UntrustedFit, stacklevel=3)
