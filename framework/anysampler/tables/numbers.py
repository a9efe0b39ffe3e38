"""Number cells, with either decimal mark. Nothing is guessed: a cell in doubt is refused."""

import re
from collections.abc import Iterable
from contextlib import suppress
from numbers import Number
from typing import NamedTuple

import numpy as np

from anysampler.core.arrays import Array
from anysampler.tables.cells import folded, text
from anysampler.tables.sheet import Sheet

BLANKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "."})
TRUTHS = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(["false", "f", "no", "n"], 0.0)

_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_PLAIN = {mark: re.compile(rf"[0-9eE+\- {mark}]*") for mark in ".,"}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(?:e[+-]?[0-9]+)?"
        rf"|[+-]?[1-9][0-9]{{0,2}}([{other} '])[0-9]{{3}}(?:\1[0-9]{{3}})*(?:[{mark}][0-9]*)?".replace(
            f"[0-9]+[{mark}]?[0-9]*", f"[0-9]+(?:[{mark}][0-9]*)?"
        )
    )
    for mark, other in (".,", ",.")
}
_TWO_WAYS = re.compile(r"\s*[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}\s*")


class Evidence(NamedTuple):
    """What the cells that can be read only one way say about the decimal mark."""

    marks: set[str]
    grouped: bool
    """Whether any of them separates thousands with the other mark."""


def number(cell: object, mark: str) -> float | None:
    """A cell's value if `mark` is the decimal mark, or None if it is then no number."""
    if isinstance(cell, Number | np.bool_) and not isinstance(cell, complex):
        return float(cell)  # type: ignore[arg-type]
    words = folded(cell).translate(_SIGNS)
    match = _NUMBER[mark].fullmatch(words)
    if not match:
        return None
    return float((words.replace(match[1], "") if match[1] else words).replace(mark, "."))


class Numbers:
    """Reads the number columns of one sheet, each of which may vouch for the decimal mark of another."""

    def __init__(self, sheet: Sheet, decimal: str | None) -> None:
        self.sheet = sheet
        self.stated = decimal
        self.decimal = decimal or "."
        self._marks: set[str] | None = None

    def read(self, column: int, codes: Iterable[str] = (), truths: bool = False) -> tuple[Array, Array]:
        """A column's values, NaN where blank, and which rows hold one of the text `codes`."""
        cells = self.sheet.columns[column]
        if cells.dtype != object:
            return cells.astype(float), np.zeros(len(cells), bool)
        cells, index = self.sheet.distinct(column)
        values, coded = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
        mark, doubted = self._mark(cells)
        if mark == ",":
            self.decimal = mark
        codes = set(codes)
        plain = np.zeros(len(cells), bool)
        if not doubted:
            plain = _read_plain(cells, mark, values)
        for at in np.flatnonzero(~plain):
            cell, words = cells[at], folded(cells[at])
            if words in codes or words in BLANKS:
                coded[at] = words in codes
                continue
            value = TRUTHS[words] if truths and words in TRUTHS else number(cell, mark)
            if value is None or (doubted and isinstance(cell, str) and _two_ways(cell)):
                raise self.sheet.refusal(int(np.argmax(index == at)), column, _why(cell, mark, truths))
            values[at] = value
        return values[index], coded[index]

    def _mark(self, cells: Array) -> tuple[str, bool]:
        """A column's decimal mark, and whether a cell such as 1,234 would still be in doubt."""
        if self.stated:
            return self.stated, False
        written = [cell for cell in cells if isinstance(cell, str)]
        joined = "".join(written)
        present = [mark for mark in ".," if mark in joined]
        if not present:
            return ".", False
        if len(present) == 1:
            mark = present[0]
            if _first_mark(written) == mark:
                return mark, False
        if mark_shown := _first_mark(written):
            other = "," if mark_shown == "." else "."
            grouped = any(
                other in cell and not _two_ways(cell) and number(cell, mark_shown) is not None
                for cell in written
            )
            return mark_shown, not grouped and any(other in cell and _two_ways(cell) for cell in written)
        usual = self._file_marks() or ({"."} if self.sheet.separator != ";" else set())
        return present[0], set(present) != usual or len(usual) > 1

    def _file_marks(self) -> set[str]:
        if self._marks is None:
            self._marks = {_first_mark(cells[:1000]) for cells in self.sheet.columns} - {""}
        return self._marks


def _two_ways(cell: str) -> bool:
    return bool(_TWO_WAYS.fullmatch(text(cell).translate(_SIGNS)))


def _first_mark(cells: Iterable[object]) -> str:
    """The decimal mark of the first cell that is a number with only one of the two."""
    for cell in cells:
        if isinstance(cell, str) and ("." in cell or "," in cell):
            marks = [mark for mark in ".," if number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return ""


def _read_plain(cells: Array, mark: str, values: Array) -> Array:
    """Convert the cells that are digits and a mark, all at once if they allow it, and say which they were."""
    matches = _PLAIN[mark].fullmatch
    plain = np.array(
        [isinstance(cell, str) and cell[-1:].isdigit() and bool(matches(cell)) for cell in cells]
    )
    with suppress(ValueError):
        values[plain] = [float(cell.replace(mark, ".")) for cell in cells[plain]]
        return plain
    return np.zeros(len(cells), bool)


def _why(cell: object, mark: str, truths: bool) -> str:
    return "this is not a number."
