"""Tables that are too large or too damaged to read. A size is refused before it is held in memory."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from anysampler.core.errors import InputError
from anysampler.core.limits import require_at_most

BYTES = 500_000_000
"""Of a file, and of what a workbook or an .rds file unpacks to."""
ROWS = 10_000_000
COLUMNS = 20_000
CELLS = 50_000_000
LABEL_CHARACTERS = 250_000_000
"""Rows times the longest label in a model's text column, which is what its array takes."""

_ADVICE = "Keep only the rows and columns that the model needs, or split the file."


def require_bytes(count: int, things: str = "bytes") -> None:
    require_at_most(BYTES, count, things, _ADVICE)


def require_shape(rows: int, columns: int) -> None:
    require_at_most(ROWS, rows, "rows", _ADVICE)
    require_at_most(COLUMNS, columns, "columns", _ADVICE)
    require_cells(rows * columns)


def require_cells(count: int) -> None:
    require_at_most(CELLS, count, "cells", _ADVICE)


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"the table does not fit in memory. {_ADVICE}") from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around a library that has no one error for a damaged file, and remarks on all that it passes over."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"cannot be read as {kind}: {error} ({type(error).__name__}).") from None
