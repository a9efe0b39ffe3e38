"""Labels are held as text. In a DataFrame they get their natural type, wherever that loses nothing."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from anysampler.planning.config import label

if TYPE_CHECKING:
    from pandas import DataFrame

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_REAL = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?")


def natural(texts: Iterable[str]) -> dict[str, Any]:
    """The number or truth value of each text. Empty unless all have one that reads the same: 001 has not."""
    filled = set(texts) - {""}
    values: dict[str, Any] = {}
    if all(map(_WHOLE.fullmatch, filled)):
        values = {text: int(text) for text in filled}
    elif all(_REAL.fullmatch(it) and str(float(it)) in (it, f"{it}.0") for it in filled):
        values = {text: float(text) for text in filled}
    elif all(it.lower() in ("true", "false") for it in filled):
        values = {text: text.lower() == "true" for text in filled}
    return values if len(set(values.values())) == len(filled) else {}


def typed(frame: DataFrame, known: Mapping[str, Collection[str]], others: bool = False) -> DataFrame:
    """Each column of `known` gets the type that suits all its known texts, whichever of them are here.

    With `others`, any other column of text gets the type that suits its own.
    """
    from pandas import array
    from pandas.api.types import infer_dtype

    frame = frame.copy(deep=False)
    for at, (name, column) in enumerate(list(frame.items())):
        if (name in known or others) and infer_dtype(column, skipna=False) == "string":
            own = set(column.dropna().unique())
            if values := natural([*own, *known.get(str(name), ())]):
                converted = [values.get(it) for it in column.tolist()]
                frame.isetitem(at, array(converted) if None in converted else np.array(converted))
    return frame


def meant(value: Any, texts: Collection[str]) -> str:
    """The text among `texts` that a value stands for, whether it is given as text or in its natural type."""
    value = value.item() if hasattr(value, "dtype") else value
    if (text := label(value)) in texts:
        return text
    if isinstance(value, int | float):
        return next((it for it in texts if natural([it]).get(it) == value), text)
    # A swept path is labelled without its root.
    return max((it for it in texts if text.replace("\\", "/").endswith(f"/{it}")), key=len, default=text)
