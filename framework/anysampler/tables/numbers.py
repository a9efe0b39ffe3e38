"""Number columns, with either decimal mark. Nothing is guessed: a cell in doubt is refused."""

import re

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.table import Column
from anysampler.tables.cells import OTHER_MARK, folded, is_number, mark_shown, number
from anysampler.tables.selection import Selection
from anysampler.tables.sheet import DELETE_IT, NEEDS_A_VALUE, Sheet, among, distinct

BLANKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "."})
_WORDS = {"true": 1, "yes": 1, "wahr": 1, "vrai": 1, "false": 0, "no": 0, "falsch": 0, "faux": 0}
TRUTHS = _WORDS | {"t": 1, "y": 1, "f": 0, "n": 0}
REAL = Column(blanks=True)

_EXACT_INTEGERS = 2**53
_NO_TRUTH = "expected TRUE/FALSE, yes/no or 1/0."
_TWO_WAYS = re.compile(r"\W*(?!0)\d{1,3}([.,])\d{3}\W*")


def mostly_numbers(cells: Array) -> bool:
    """For a column that may hold either: numbers with a slip among them must not become labels."""
    filled = [it for it in distinct(cells)[0] if folded(it) not in BLANKS]
    # True and false are labels, as their words in a text file are.
    return 2 * sum(is_number(it) and not isinstance(it, bool | np.bool_) for it in filled) > len(filled)


def read_numbers(
    sheet: Sheet, header: str, selection: Selection, declared: Column = REAL, truths: bool = False
) -> Array:
    """A column as the model declares it. With `truths`, it may hold words for true and false."""
    values = np.concatenate([_values(part, header, selection, truths) for _, part in sheet.by_file])
    coded = np.isin(values, np.array(list(map(number, selection.missing_codes)), float))
    coded[np.isnan(values)] = among(sheet.columns[header][np.isnan(values)], selection.missing_codes)
    values[coded] = np.nan
    sheet.note_missing(coded, header)
    if not declared.blanks:
        sheet.refuse(np.isnan(values), header, f"{NEEDS_A_VALUE} {DELETE_IT}")
    sheet.refuse(np.isinf(values), header, "this is not a finite number.")
    if declared.type is bool:
        sheet.refuse(~np.isin(np.nan_to_num(values), (0, 1)), header, _NO_TRUTH)
    if declared.type is int:
        sheet.refuse(abs(values - np.round(values)) > 0, header, "this is not a whole number.")
        sheet.refuse(abs(values) >= _EXACT_INTEGERS, header, "this is too large to hold exactly.")
    return values if declared.blanks else values.astype(declared.type, copy=False)


def _values(sheet: Sheet, header: str, selection: Selection, truths: bool) -> Array:
    """Of one file, since each has its own decimal mark. A blank or a missing code is NaN."""
    if sheet.columns[header].dtype != object:
        return sheet.columns[header].astype(float)
    cells, index = distinct(sheet.columns[header])
    mark, doubted = (selection.decimal, "") if selection.decimal else _mark(sheet, cells)
    meanings = dict.fromkeys(BLANKS | selection.missing_codes, np.nan)
    # A column of nothing but yes and no is 1 and 0, whatever the model calls it.
    if truths := truths or all(word in _WORDS or word in meanings for word in map(folded, cells)):
        meanings = TRUTHS | meanings
    values = np.empty(len(cells))
    for at, cell in enumerate(cells):
        value, two_ways = number(cell, mark), doubted and isinstance(cell, str) and _TWO_WAYS.fullmatch(cell)
        if value is None or (two_ways and two_ways[1] in doubted):
            value = meanings.get(folded(cell))
        if value is None:
            sheet.refuse(index == at, header, _NO_TRUTH if truths else _why(cell, mark))
        values[at] = value
    return values[index]


def _mark(sheet: Sheet, cells: Array) -> tuple[str, str]:
    """A column's decimal mark, and the marks that still leave a cell such as 1,234 in doubt."""
    if mark := mark_shown(cells):
        mixed = [it for it in cells if isinstance(it, str) and OTHER_MARK[mark] in it]
        return mark, OTHER_MARK[mark] if mixed and mark_shown(mixed) != mark else ""
    # Unless another column vouches for a mark, points are the rule: but not between semicolons,
    # nor where 1.200 stands beside 800, or is text beside true numbers.
    suspect = sheet.separator == ";" or any(
        len(cell) == 3 and cell.isdigit() if isinstance(cell, str) else cell == cell for cell in cells
    )
    usual = sheet.marks or (set() if suspect else {"."})
    if usual == {","} and sheet.separator != ",":
        return ",", "."
    return ".", "," if usual == {"."} else ".,"


def _why(cell: object, mark: str) -> str:
    point, comma = number(cell, "."), number(cell, ",")
    if point is not None and comma is not None:
        return f'this is {point:g} with decimal = "." and {comma:g} with decimal = ",". Set one under [data].'
    if is_number(cell):
        return f"the decimal mark of this column is {mark!r}. Use the same one throughout."
    return f"this is not a number. If it stands for a blank, list it under `missing`. {DELETE_IT}"
