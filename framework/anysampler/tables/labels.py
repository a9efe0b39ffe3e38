"""Text cells. Spellings that differ only in case or stray spaces are one label."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError, unknown
from anysampler.tables.cells import folded, text
from anysampler.tables.selection import Selection
from anysampler.tables.sheet import DELETE_IT, Sheet, distinct, some

NOT_AVAILABLE = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"})
_SPREADSHEET_ERRORS = frozenset({"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"})
_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]*)\.0")


@dataclass(frozen=True)
class Labels:
    names: list[str]
    codes: Array
    """Each row's index among the names."""

    def among(self, names: set[str]) -> Array:
        return np.array([name in names for name in self.names], bool)[self.codes]


def spelt(cell: object) -> str:
    """A cell as a label. Programs that hold 1 as a float write it as 1.0."""
    label = text(cell)
    return label[:-2] if _WHOLE.fullmatch(label) else label


def label_key(cell: object, match_case: bool | None) -> str:
    """What two spellings of one label share."""
    return spelt(cell) if match_case else spelt(cell).casefold()


def read_labels(sheet: Sheet, column: int, selection: Selection, choices: Sequence[str] = ()) -> Labels:
    """A column's labels, each in its first spelling or as `choices` has it, and "" for a blank."""
    cells, index = distinct(sheet.columns[column])
    match_case = selection.match_case or len(set(map(folded, choices))) < len(set(choices))
    first = {label_key(choice, match_case): choice for choice in choices}
    blanks = () if selection.na_is_label else {word for word in NOT_AVAILABLE if word.casefold() not in first}
    numbered: dict[str, int] = {}
    merged: dict[str, str] = {}
    codes = np.empty(len(cells), np.intp)
    for at, spelling in enumerate(map(spelt, cells)):
        if spelling in _SPREADSHEET_ERRORS:
            raise sheet.refusal(
                int(np.argmax(index == at)), column, "this is a spreadsheet's error, not a label."
            )
        spelling = "" if spelling in blanks else spelling
        label = first.setdefault(spelling if match_case else spelling.casefold(), spelling)
        if label != spelling and not choices:
            if selection.match_case is None and _case_may_matter(label, spelling):
                why = (
                    f"this differs from {label!r} only in case. Under [data], set match_case = true "
                    "if they are two labels, or false if they are one."
                )
                raise sheet.refusal(int(np.argmax(index == at)), column, why)
            merged[spelling] = label
        codes[at] = numbered.setdefault(label, len(numbered))
    if merged:
        pairs = some([f"{spelling!r} as {label!r}" for spelling, label in list(merged.items())[:9]])
        sheet.notes.append(f"In {sheet.title(column)!r}, read {pairs}.")
    return Labels(list(numbered), codes[index])


def no_label(sheet: Sheet, blank: Array, column: int, why: str) -> InputError:
    """The error for the first of the `blank` rows."""
    row = int(np.argmax(blank))
    if text(sheet.columns[column][row]) in NOT_AVAILABLE:
        return sheet.refusal(row, column, f"{why} If it is a label, set na_is_label = true.")
    return sheet.refusal(row, column, f"{why} {DELETE_IT}")


def require_choices(sheet: Sheet, column: int, labels: Labels, choices: Sequence[str]) -> None:
    known = labels.among({"", *choices})
    if not known.all():
        row = int(np.argmin(known))
        raise sheet.refusal(row, column, str(unknown("label", labels.names[labels.codes[row]], choices)))


def _case_may_matter(one: str, other: str) -> bool:
    """Whether these look like genotypes (Aa, aa) or generated IDs (xK3b, Xk3B) rather than a slip."""

    def irregular(label: str) -> bool:
        return label not in (label.lower(), label.upper(), label.title(), label.capitalize())

    genotype = re.fullmatch(r"(?:([a-z])\1)+", one.lower())
    return bool(genotype) or (irregular(one) and irregular(other))
