"""What a model sees when it makes its own tables and figures, and what it hands back."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from anysampler.core.arrays import Data, Params
from anysampler.core.errors import unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

Columns: TypeAlias = Mapping[str, Any]
"""A table, as arrays or lists of one length by column name."""


@dataclass(frozen=True)
class Posterior:
    """One finished fit. `p` holds all its draws as one batch, fixed parameters included."""

    labels: Mapping[str, str]
    status: str
    model: Any
    data: Data
    p: Params


@dataclass(frozen=True)
class Study:
    """The fits that have draws, for the models that share one implementation of an output method.

    `sweep`, `by` and `keep` name the labels that tell fits apart. Every table starts with those columns,
    as text like the fits' `labels`.
    """

    fits: Sequence[Posterior]
    sweep: tuple[str, ...]
    by: tuple[str, ...]
    keep: tuple[str, ...]
    table: Callable[[str], DataFrame]


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn only on demand. `draw` fills, and may resize, an empty matplotlib figure.

    Its keyword-only arguments, which need defaults, are the options of ``result.plot``.
    """

    caption: str
    draw: Callable[[Figure], object]
    fits: Sequence[Posterior] = field(default=(), repr=False)
    """Those that it shows, if not all the study's. It is marked if any of them is unconverged."""

    def having(self, options: Mapping[str, Any]) -> Plot:
        arguments = inspect.signature(self.draw).parameters.values() if options else ()
        known = [it.name for it in arguments if it.kind is it.KEYWORD_ONLY]
        for name in options:
            if name not in known:
                raise unknown("option", name, known)
        return replace(self, draw=partial(self.draw, **options))
