"""A sheet's columns as the arrays that a model declares."""

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.table import Column
from anysampler.tables import limits
from anysampler.tables.cells import folded
from anysampler.tables.labels import Labels, no_label, read_labels, require_choices
from anysampler.tables.numbers import Numbers, number
from anysampler.tables.selection import Selection, listed
from anysampler.tables.sheet import DELETE_IT, Sheet, counted

_EXACT_INTEGERS = 2**53


class Values:
    def __init__(self, sheet: Sheet, selection: Selection) -> None:
        self.sheet = sheet
        self.selection = selection
        self.numbers = Numbers(sheet, selection.decimal)
        self.text_codes = {folded(code) for code in listed(selection.missing)} - {""}
        self.number_codes = [
            code for code in (number(code, ".") for code in self.text_codes) if code is not None
        ]

    def read(self, column: int, declared: Column, truths: bool = False) -> Array:
        if declared.type is str:
            return self._text(column, declared)
        values, coded = self.numbers.read(column, self.text_codes, truths or declared.type is bool)
        coded |= np.isin(values, self.number_codes)
        values[coded] = np.nan
        blank = np.isnan(values)
        self._check_blanks(column, declared, blank, coded)
        self._require(~np.isinf(values), column, "this is not a finite number.")
        if declared.type is bool:
            self._require(
                blank | (values == 0) | (values == 1), column, "expected TRUE/FALSE, yes/no or 1/0."
            )
        if declared.type is int:
            self._require(blank | (values == np.round(values)), column, "this is not a whole number.")
            self._require(
                blank | (abs(values) < _EXACT_INTEGERS), column, "this is too large to hold exactly."
            )
        return (
            values
            if declared.blanks
            else values.astype({int: np.int64, bool: bool}.get(declared.type, float))
        )

    def _text(self, column: int, declared: Column) -> Array:
        labels = read_labels(self.sheet, column, self.selection, declared.choices)
        codes = {name for name in labels.names if name.casefold() in self.text_codes}
        coded = labels.among(codes)
        labels = Labels(["" if name in codes else name for name in labels.names], labels.codes)
        self._check_blanks(column, declared, labels.among({""}), coded)
        if declared.choices:
            require_choices(self.sheet, column, labels, declared.choices)
        lengths = np.array(list(map(len, labels.names)))[labels.codes]
        fits = lengths <= limits.LABEL_CHARACTERS // len(lengths)
        self._require(fits, column, "this is too long for a label in a table of so many rows.")
        return np.array(labels.names, str)[labels.codes]

    def _check_blanks(self, column: int, declared: Column, blank: Array, coded: Array) -> None:
        if not declared.blanks and blank.any():
            why = "this is missing, and the model needs a value in every row."
            if declared.type is str:
                raise no_label(self.sheet, blank, column, why)
            self._require(~blank, column, f"{why} {DELETE_IT}")
        if coded.any():
            cells = counted(int(coded.sum()), "cell")
            self.sheet.notes.append(
                f"In {self.sheet.title(column)!r}, read {cells} with a missing code as blank."
            )

    def _require(self, holds: Array, column: int, otherwise: str) -> None:
        if not holds.all():
            raise self.sheet.refusal(int(np.argmin(holds)), column, otherwise)
