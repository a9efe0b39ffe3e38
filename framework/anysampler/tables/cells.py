"""A single cell as text, and as a spreadsheet must be given it."""

import datetime
import re
import unicodedata

import numpy as np

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\xad\x1a"))
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_PLAINER = _INVISIBLE | _FULL_WIDTH
_WORD_GAP = re.compile(r"(?<=\w)[ .](?=\w)")
_FORMULA = re.compile(r"[\s']*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"\s*[+-][.,]?[0-9][0-9.,]*(?:e[+-]?[0-9]+)?\s*", re.IGNORECASE)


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


def shown(cell: object) -> str:
    """A cell as a message quotes it."""
    words = text(cell)
    return repr(words if len(words) <= 60 else words[:57] + "...") if words else "blank"


def escaped(cell: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return "'" + cell if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
