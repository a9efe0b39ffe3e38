"""What reading a table gives."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from anysampler.core.arrays import Array, take
from anysampler.core.errors import InputError
from anysampler.tables.groups import Group, differing
from anysampler.tables.labels import read_labels
from anysampler.tables.numbers import read_numbers
from anysampler.tables.selection import Selection
from anysampler.tables.sheet import Sheet, distinct

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass
class Dataset:
    """One that is made of groups alone has only the model's columns."""

    groups: list[Group]
    """In order of first appearance."""
    notes: list[str]
    """How many rows were kept, why the others were not, and whatever else the user should know."""
    sources: dict[str, str] = field(default_factory=dict)
    """The header in `cells` of each of the model's columns that the file has."""
    _sheet: Sheet = field(default_factory=lambda: Sheet({}, np.empty(0)), repr=False)
    _selection: Selection = field(default_factory=Selection, repr=False)
    _parsed: dict[str, Array] = field(default_factory=dict, repr=False)

    @property
    def decimal(self) -> str:
        """The file's decimal mark. Pass it to `write` with any frame that was made from `cells`."""
        return self._selection.decimal or ("," if self._sheet.by_file[0][1].marks == {","} else ".")

    @cached_property
    def cells(self) -> "DataFrame":
        """The kept rows with all the file's columns, as the user wrote them."""
        from pandas import DataFrame

        return DataFrame(self._sheet.columns)

    def with_numbers(self, frame: "DataFrame") -> "DataFrame":
        """A frame made from `cells`, in which the model's number columns hold numbers, not their text."""
        frame, order = frame.copy(), np.argsort(np.concatenate([it.rows for it in self.groups]))
        for name, header in self.sources.items():
            if self.groups[0].table[name].dtype.kind in "fi" and frame[header].dtype.kind not in "fi":
                frame[header] = np.concatenate([group.table[name] for group in self.groups])[order]
        return frame

    def column(self, name: str | int, group: Group) -> Array:
        """Any column for a group's rows: numbers if it holds nothing else, and otherwise labels."""
        if (header := self._sheet.require(name)) not in self._parsed:
            if not self._is_intact(header):
                raise InputError(f"the column {name!r} differs within rows that were averaged.")
            self._parsed[header] = labels = read_labels(self._sheet, header, self._selection)
            # Words for true and false, and IDs such as 001, are labels.
            if not any(re.match(r"0[0-9]|(?i:true|false|yes|no)$", it) for it in set(labels)):
                with suppress(InputError):
                    self._parsed[header] = read_numbers(self._sheet, header, self._selection)
        return self._parsed[header][group.rows]

    def others(self, group: Group) -> dict[str, Array]:
        """A group's cells in the columns that the model does not read."""
        return take(self._others, group.rows)

    @cached_property
    def _others(self) -> dict[str, Array]:
        """As they were written, but fractions as numbers, unless that would join 1.1 with 1.10."""
        used, columns = set(self.sources.values()), self._sheet.columns
        others = {it: cells for it, cells in columns.items() if it not in used and self._is_intact(it)}
        for header, cells in others.items():
            with suppress(InputError):
                x = read_numbers(self._sheet, header, Selection(decimal=self._selection.decimal))
                if np.nansum(x % 1) and len(distinct(x)[0]) == len(distinct(cells)[0]):
                    others[header] = x
        return others

    def _is_intact(self, header: str) -> bool:
        """Whether a column has one value for each of the model's rows, even after averaging."""
        leaders = self.groups[0].leaders
        return leaders is None or not differing(self._sheet.columns[header], leaders).any()
