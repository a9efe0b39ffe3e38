"""Writing a table that is safe to open in a spreadsheet, and that reads back the same."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from anysampler.core.errors import InputError
from anysampler.tables.cells import escaped

if TYPE_CHECKING:
    from pandas import DataFrame


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream, also readable, whose bytes appear at `path` whole or not at all. A link is followed."""
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise OSError("it is not a file")
        with temporary.open("w+b") as stream:
            yield stream
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def write(frame: "DataFrame", path: str | os.PathLike[str], decimal: str = ".") -> None:
    """Write UTF-8 CSV, or TSV for ``.tsv``. The file appears whole or not at all.

    With ``decimal=","``, as from `Dataset.decimal`, numbers get decimal commas and a CSV gets semicolons.
    """
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".rds"):
        raise InputError(f"{path}: tables are written as text. End the name in .csv or .tsv.")
    separator = "\t" if suffix == ".tsv" else ";" if decimal == "," else ","
    safe, headers = frame.copy(deep=False), [_safe(str(header), decimal) for header in frame.columns]
    for at, (_, series) in enumerate(frame.items()):
        if not (isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiubmM"):
            safe.isetitem(at, np.fromiter(map(_safe, series.to_numpy(object), repeat(decimal)), object))
    with replacing(path) as stream:
        safe.to_csv(stream, sep=separator, decimal=decimal, header=headers, index=False, lineterminator="\n")


def _safe(cell: Any, decimal: str) -> Any:
    if not isinstance(cell, str):
        return (
            str(cell).replace(".", decimal)
            if isinstance(cell, float | np.floating) and cell == cell
            else cell
        )
    if cell[:1].isalnum() and "\r" not in cell:
        return cell
    # The csv module leaves a lone carriage return unquoted, where it would end the row.
    return escaped(cell.replace("\r\n", "\n").replace("\r", "\n"))
