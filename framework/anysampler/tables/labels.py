"""Text columns. Spellings that differ only in case or stray spaces are one label."""

import re
from collections.abc import Sequence

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import unknown
from anysampler.core.table import Column
from anysampler.tables import limits
from anysampler.tables.cells import folded, label_key, text
from anysampler.tables.selection import Selection
from anysampler.tables.sheet import DELETE_IT, NEEDS_A_VALUE, Sheet, among, distinct, some

NOT_AVAILABLE = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"})
_SPREADSHEET_ERRORS = frozenset({"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"})


def read_labels(sheet: Sheet, header: str, selection: Selection, choices: Sequence[str] = ()) -> Array:
    """Each row's label, in its first spelling or as `choices` has it, and "" for a blank."""
    cells, index = distinct(sheet.columns[header])
    match_case = selection.match_case or len(set(map(folded, choices))) < len(set(choices))
    first = {label_key(choice, match_case): choice for choice in choices}
    blanks = () if selection.na_is_label else {word for word in NOT_AVAILABLE if word.casefold() not in first}
    labels, merged = [], {}
    for at, spelling in enumerate(label_key(cell, match_case=True) for cell in cells):
        if spelling in _SPREADSHEET_ERRORS:
            sheet.refuse(index == at, header, "this is a spreadsheet's error, not a label.")
        spelling = "" if spelling in blanks else spelling
        label = first.setdefault(spelling if match_case else spelling.casefold(), spelling)
        if label != spelling and not choices:
            if selection.match_case is None and _case_may_matter(label, spelling):
                why = (
                    f"this differs from {label!r} only in case. Under [data], set match_case = true "
                    "if they are two labels, or false if they are one."
                )
                sheet.refuse(index == at, header, why)
            merged[spelling] = label
        labels.append(label)
    if merged:
        pairs = some(f"{spelling!r} as {label!r}" for spelling, label in merged.items())
        sheet.notes.append(f"In {sheet.title(header)!r}, read {pairs}.")
    return np.array(labels, object)[index]


def read_text(sheet: Sheet, header: str, selection: Selection, declared: Column) -> Array:
    """A text column as the model declares it."""
    labels, index = distinct(read_labels(sheet, header, selection, declared.choices))
    coded = among(labels, selection.missing_codes)
    labels[coded] = ""
    sheet.note_missing(coded[index], header)
    if not declared.blanks:
        refuse_blanks(sheet, (labels == "")[index], header, NEEDS_A_VALUE)
    for at, label in enumerate(labels):
        if declared.choices and label and label not in declared.choices:
            sheet.refuse(index == at, header, str(unknown("label", label, declared.choices)))
        if len(label) * len(index) > limits.LABEL_CHARACTERS:
            sheet.refuse(index == at, header, "this is too long for a label in a table of so many rows.")
    return labels.astype(str)[index]


def refuse_blanks(sheet: Sheet, blank: Array, header: str, why: str) -> None:
    written = text(sheet.columns[header][np.argmax(blank)])
    advice = "If it is a label, set na_is_label = true." if written in NOT_AVAILABLE else DELETE_IT
    sheet.refuse(blank, header, f"{why} {advice}")


def _case_may_matter(one: str, other: str) -> bool:
    """Whether these look like genotypes (Aa, aa) or generated IDs (xK3b, Xk3B) rather than a slip."""

    def irregular(label: str) -> bool:
        return label not in (label.lower(), label.upper(), label.title(), label.capitalize())

    genotype = re.fullmatch(r"(?:([a-z])\1)+", one.lower())
    return bool(genotype) or (irregular(one) and irregular(other))
