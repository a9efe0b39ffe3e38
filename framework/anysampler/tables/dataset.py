"""What reading a table gives."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError
from anysampler.core.table import Column, Table
from anysampler.tables.labels import read_labels
from anysampler.tables.numbers import Numbers
from anysampler.tables.selection import Selection
from anysampler.tables.sheet import Sheet, distinct

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Group:
    """The data of one fit."""

    labels: dict[str, str]
    """Its `by` columns, then its `keep` columns."""
    table: Table
    rows: Array
    """The positions of its rows in `Dataset.cells`: for a row that is an average, of the first in it."""
    leaders: Array | None = None
    """If rows were averaged: for every row of `Dataset.cells`, the first that it was averaged with."""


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
    _selection: Selection = field(repr=False)
    _parsed: dict[int, Array] = field(default_factory=dict, repr=False)

    @classmethod
    def of_groups(cls, groups: list[Group], notes: list[str]) -> "Dataset":
        """One that has only the model's columns."""
        return cls(groups, notes, {}, ".", Sheet([], [], np.empty(0)), Selection())

    def column(self, name: str | int, group: Group) -> Array:
        """Any column for a group's rows: numbers if it holds nothing else, and otherwise labels."""
        at = self._sheet.require(name)
        if at not in self._parsed:
            if at not in self._intact:
                raise InputError(f"the column {name!r} differs within rows that were averaged.")
            self._parsed[at] = self._numbers_or_labels(at)
        return self._parsed[at][group.rows]

    def _numbers_or_labels(self, at: int) -> Array:
        labels = read_labels(replace(self._sheet, notes=[]), at, self._selection)
        # Words for true and false, and IDs such as 001, are labels.
        if not any(re.match(r"0[0-9]|(?i:true|false|yes|no)$", it) for it in set(labels.tolist())):
            with suppress(InputError):
                return self._numbers(at, self._selection)
        return labels

    def _numbers(self, at: int, selection: Selection) -> Array:
        parts = (Numbers(part, selection) for part in replace(self._sheet, notes=[]).by_file())
        return np.concatenate([it.read(at, Column(blanks=True), False) for it in parts])

    def others(self, group: Group) -> dict[str, Array]:
        """A group's cells in the columns that the model does not read."""
        return {header: cells[group.rows] for header, cells in self._others.items()}

    @cached_property
    def _others(self) -> dict[str, Array]:
        """As they were written, but fractions as numbers, unless that would join 1.1 with 1.10."""
        others, headers = {}, self._sheet.unique_headers
        for at in (at for at in self._intact if headers[at] not in self.sources.values()):
            others[headers[at]] = cells = self._sheet.columns[at]
            with suppress(InputError):
                x = self._numbers(at, Selection(decimal=self._selection.decimal))
                if np.nansum(x % 1) and len(distinct(x)[0]) == len(distinct(cells)[0]):
                    others[headers[at]] = x
        return others

    @cached_property
    def _intact(self) -> list[int]:
        """The columns that have one value for each of the model's rows, even after averaging."""
        leaders, columns = self.groups[0].leaders, self._sheet.columns
        if leaders is None:
            return list(range(len(columns)))
        return [at for at, (_, codes) in enumerate(map(distinct, columns)) if (codes == codes[leaders]).all()]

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
