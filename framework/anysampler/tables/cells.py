"""A single cell: as text, as a number, and as a spreadsheet must be given it."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from numbers import Number

import numpy as np

OTHER_MARK = {".": ",", ",": "."}

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\xad\x1a"))
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_PLAINER = _INVISIBLE | _FULL_WIDTH
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_WORD_GAP = re.compile(r"[ .](?<=\w.)(?=\w)")
_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]*)\.0")
_FORMULA = re.compile(r"[\s']*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"\s*[+-][.,]?[0-9][0-9.,]*(?:e[+-]?[0-9]+)?\s*", re.IGNORECASE)
_PLAIN = {it: re.compile(rf"[+-]?(?:[0-9]++[{it}]?[0-9]*+|[{it}][0-9]+)(?:e[+-]?[0-9]+)?") for it in ".,"}
_THOUSANDS = {
    mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}([{other} '])[0-9]{{3}}(?:\1[0-9]{{3}})*(?:[{mark}][0-9]*)?")
    for mark, other in OTHER_MARK.items()
}


def text(cell: object) -> str:
    """A cell as its user would read it out: no stray spaces, and 1 for the number 1.0."""
    if isinstance(cell, str):
        if not (cell.isascii() and cell.isprintable()):
            cell = unicodedata.normalize("NFC", cell).translate(_PLAINER)
        return " ".join(cell.split())
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return text(cell.decode(errors="replace")) if isinstance(cell, bytes) else str(cell)


def folded(cell: object) -> str:
    return text(cell).casefold()


def header_key(cell: object) -> str:
    """What `left_pays`, `Left Pays` and R's `Left.Pays` share."""
    return _WORD_GAP.sub("_", folded(cell))


def label_key(cell: object, match_case: bool | None) -> str:
    """What two spellings of one label share. Programs that hold 1 as a float write it as 1.0."""
    label = text(cell) if match_case else folded(cell)
    return label[:-2] if _WHOLE.fullmatch(label) else label


def number(cell: object, marks: str = ".,") -> float | None:
    """A cell's value with the first of these decimal marks that makes it a number, if any does."""
    if not isinstance(cell, str) and isinstance(cell, Number | np.bool_):
        return None if isinstance(cell, complex) else float(cell)  # type: ignore[arg-type]
    for mark in marks:
        # Most cells need no tidying, which would take longer than reading them.
        if _PLAIN[mark].fullmatch(words := str(cell)) or _PLAIN[mark].fullmatch(words := _tidied(cell)):
            return float(words.replace(mark, "."))
        if match := _THOUSANDS[mark].fullmatch(words):
            return float(words.replace(match[1], "").replace(mark, "."))
    return None


def _tidied(cell: object) -> str:
    return folded(cell).translate(_SIGNS)


def is_number(cell: object) -> bool:
    return number(cell) is not None


def mark_shown(cells: Iterable[object]) -> str:
    """The decimal mark of the first cell that is a number with only one of the two."""
    for cell in cells:
        if isinstance(cell, str) and ("." in cell or "," in cell):
            marks = [mark for mark in OTHER_MARK if number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return ""


def shown(cell: object) -> str:
    """A cell as a message quotes it."""
    words = text(cell)
    return repr(words if len(words) <= 60 else words[:57] + "...") if words else "blank"


def escaped(cell: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return "'" + cell if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def unescaped(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
