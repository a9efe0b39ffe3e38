"""What reading a table gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.table import Table
from anysampler.tables.sheet import Sheet

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Group:
    """The data of one fit."""

    labels: dict[str, str]
    """Its `by` columns, then its `keep` columns."""
    table: Table
    rows: Array | None
    """The positions of its rows in `Dataset.cells`, or None if they were averaged."""


@dataclass
class Dataset:
    groups: list[Group]
    """In order of first appearance."""
    notes: list[str]
    """How many rows were kept, why the others were not, and whatever else the user should know."""
    sources: dict[str, str]
    """The header in `cells` of each of the model's columns that the file has."""
    decimal: str
    """The file's decimal mark. Pass it to `write` with any frame that was made from `cells`."""
    _sheet: Sheet = field(repr=False)

    @cached_property
    def cells(self) -> "DataFrame":
        """The kept rows with all the file's columns, as the user wrote them."""
        from pandas import DataFrame

        return DataFrame(dict(enumerate(self._sheet.columns))).set_axis(self._sheet.unique_headers, axis=1)

    def with_numbers(self, frame: "DataFrame") -> "DataFrame":
        """A frame made from `cells`, in which the model's number columns hold numbers, not their text."""
        frame, order = frame.copy(), np.argsort(np.concatenate([it.rows for it in self.groups]))
        for name, header in self.sources.items():
            if self.groups[0].table[name].dtype.kind in "fi" and frame[header].dtype.kind not in "fi":
                frame[header] = np.concatenate([group.table[name] for group in self.groups])[order]
        return frame
