"""Number cells, with either decimal mark. Nothing is guessed: a cell in doubt is refused."""

import re
from collections.abc import Iterable
from functools import cached_property
from numbers import Number

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.table import Column
from anysampler.tables.cells import folded
from anysampler.tables.selection import Selection
from anysampler.tables.sheet import DELETE_IT, NEEDS_A_VALUE, Sheet, distinct

BLANKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "."})
_WORDS = dict.fromkeys(["true", "yes", "wahr", "vrai"], 1.0) | dict.fromkeys(
    ["false", "no", "falsch", "faux"], 0.0
)
TRUTHS = _WORDS | {"t": 1.0, "y": 1.0, "f": 0.0, "n": 0.0}

_EXACT_INTEGERS = 2**53
_NO_TRUTH = "expected TRUE/FALSE, yes/no or 1/0."
_OTHER = {".": ",", ",": "."}
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[+-]?[0-9]+)?"
        rf"|[+-]?[1-9][0-9]{{0,2}}([{other} '])[0-9]{{3}}(?:\1[0-9]{{3}})*(?:[{mark}][0-9]*)?"
    )
    for mark, other in _OTHER.items()
}
_NOT_PLAIN = {mark: re.compile(rf"[^0-9eE+\-{mark} ]") for mark in _OTHER}


def number(cell: object, mark: str) -> float | None:
    """A cell's value if `mark` is the decimal mark, or None if it is then no number."""
    if isinstance(cell, Number | np.bool_) and not isinstance(cell, complex):
        return float(cell)  # type: ignore[arg-type]
    words = folded(cell).translate(_SIGNS)
    match = _NUMBER[mark].fullmatch(words)
    if not match:
        return None
    return float((words.replace(match[1], "") if match[1] else words).replace(mark, "."))


def is_number(cell: object) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def mostly_numbers(sheet: Sheet, column: int) -> bool:
    """For a column that may hold either: numbers with a slip among them must not become labels."""
    cells = [it for it in distinct(sheet.columns[column].astype(object))[0] if folded(it) not in BLANKS]
    # True and false are labels, as their words in a text file are.
    return 2 * sum(is_number(it) and not isinstance(it, bool | np.bool_) for it in cells) > len(cells)


class Numbers:
    """Reads the number columns of one sheet, which may vouch for each other's decimal mark."""

    def __init__(self, sheet: Sheet, selection: Selection) -> None:
        self.sheet, self.stated, self.codes = sheet, selection.decimal, selection.missing_codes

    def decimal(self) -> str:
        """The mark that a copy of this file should have."""
        return self.stated or ("," if self._marks == {","} else ".")

    def read(self, column: int, declared: Column, truths: bool) -> Array:
        """A column as the model declares it. With `truths`, it may hold words for true and false."""
        sheet = self.sheet
        values, coded = self._values(column, truths)
        coded |= np.isin(values, np.array([number(code, ".") for code in self.codes], float))
        values[coded] = np.nan
        sheet.note_missing(coded, column)
        if not declared.blanks:
            sheet.refuse(np.isnan(values), column, f"{NEEDS_A_VALUE} {DELETE_IT}")
        sheet.refuse(np.isinf(values), column, "this is not a finite number.")
        if declared.type is bool:
            sheet.refuse(~np.isin(np.nan_to_num(values), (0, 1)), column, _NO_TRUTH)
        if declared.type is int:
            sheet.refuse(abs(values - np.round(values)) > 0, column, "this is not a whole number.")
            sheet.refuse(abs(values) >= _EXACT_INTEGERS, column, "this is too large to hold exactly.")
        return values if declared.blanks else values.astype(declared.type)

    def _values(self, column: int, truths: bool) -> tuple[Array, Array]:
        """A column's values, NaN where blank, and which rows hold a missing code as it was typed."""
        cells, codes = self.sheet.columns[column], self.codes
        if cells.dtype != object:
            return cells.astype(float), np.zeros(len(cells), bool)
        cells, index = distinct(cells)
        mark, doubted = self._mark(cells)
        values = np.full(len(cells), np.nan) if doubted else _plain_values(cells, mark)
        coded = np.zeros(len(cells), bool)
        # A column of nothing but yes and no is 1 and 0, whatever the model calls it.
        truths = truths or all(
            word in _WORDS or word in BLANKS or word in codes for word in map(folded, cells)
        )
        for at in np.flatnonzero(np.isnan(values)):
            cell, word = cells[at], folded(cells[at])
            if word in codes or word in BLANKS:
                coded[at] = word in codes
                continue
            value = TRUTHS[word] if truths and word in TRUTHS else number(cell, mark)
            if value is None or (any(sign in word for sign in doubted) and _reads_two_ways(cell)):
                self.sheet.refuse(index == at, column, _why(cell, mark, truths))
            values[at] = value
        return values[index], coded[index]

    def _mark(self, column: Array) -> tuple[str, str]:
        """A column's decimal mark, and the marks that still leave a cell such as 1,234 in doubt."""
        if self.stated:
            return self.stated, ""
        cells = [cell for cell in column if isinstance(cell, str)]
        joined = "".join(cells)
        present = "".join(mark for mark in _OTHER if mark in joined)
        if not present:
            return ".", ""
        if mark := _mark_shown(cells):
            other = _OTHER[mark]
            if other not in present or any(other in cell and _mark_shown([cell]) == mark for cell in cells):
                return mark, ""
            return mark, other
        # Unless another column vouches for a mark, points are the rule: but not between semicolons,
        # nor where 1.200 stands beside 800, or is text beside true numbers.
        suspect = self.sheet.separator == ";" or any(
            len(cell) == 3 and cell.isdigit() if isinstance(cell, str) else cell == cell for cell in column
        )
        usual = self._marks or (set() if suspect else {"."})
        if usual == {","} and self.sheet.separator != ",":
            return ",", present.replace(",", "")
        return ".", present.replace(".", "") if usual == {"."} else present

    @cached_property
    def _marks(self) -> set[str]:
        return {_mark_shown(cells[:1000]) for cells in self.sheet.columns if cells.dtype == object} - {""}


def _reads_two_ways(cell: object) -> bool:
    point, comma = number(cell, "."), number(cell, ",")
    return None not in (point, comma) and point != comma


def _mark_shown(cells: Iterable[object]) -> str:
    """The decimal mark of the first cell that is a number with only one of the two."""
    for cell in cells:
        if isinstance(cell, str) and ("." in cell or "," in cell):
            marks = [mark for mark in _OTHER if number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return ""


def _plain_values(cells: Array, mark: str) -> Array:
    """The quick way for cells of digits and a mark. Any other is left as NaN."""
    odd = _NOT_PLAIN[mark].search
    values = np.full(len(cells), np.nan)
    for at, cell in enumerate(cells):
        if isinstance(cell, str) and not odd(cell):
            try:
                values[at] = float(cell.replace(mark, "."))
            except ValueError:
                continue
    return values


def _why(cell: object, mark: str, truths: bool) -> str:
    if truths:
        return _NO_TRUTH
    if _reads_two_ways(cell):
        return (
            f'this is {number(cell, "."):g} with decimal = "." and {number(cell, ","):g} with decimal = ",". '
            "Set one of them under [data]."
        )
    if is_number(cell):
        return f"the decimal mark of this column is {mark!r}. Use the same one throughout."
    return f"this is not a number. If it stands for a blank, list it under `missing`. {DELETE_IT}"
