"""The columns that a model asks for, and the table that it gets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError, ModelError


@dataclass(frozen=True)
class Column:
    """A column of `float`, `int`, `bool` or `str`; or of `object`, which is numbers or text as it is found.

    An `optional` column may be absent, and is then left out of the table. With `blanks`, an empty cell is
    ``""`` in a text column and NaN in any other, which then holds floats. A text column with `choices`
    holds only those, spelt as they are here whatever their case in the file.
    """

    type: type = float
    optional: bool = False
    blanks: bool = False
    choices: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.type not in (float, int, bool, str, object):
            raise ModelError(f"each of a model's `columns` is float, int, bool or str, not {self.type!r}.")


class Table(dict[str, Array]):
    """Arrays of one length by column name, which remember where in the user's file they came from."""

    def __init__(
        self,
        columns: Mapping[str, Any] = {},
        origin: str = "the table",
        lines: Array | None = None,
        headers: Mapping[str, str] = {},
        files: Array | None = None,
    ) -> None:
        super().__init__({name: np.asarray(values) for name, values in columns.items()})
        self.origin = origin
        self.lines = np.arange(1, self.rows + 1) if lines is None else lines
        """Each row's number as the user sees it."""
        self.headers = dict(headers)
        """The file's name for each column."""
        self.files = files
        """Each row's origin, in a table that was read from several files."""

    @property
    def rows(self) -> int:
        return len(next(iter(self.values()), ()))

    def require(self, holds: Array, column: str, otherwise: str) -> None:
        """Refuse the first row at which `holds` is false, naming its file, row, column and value."""
        if np.all(holds):
            return
        row = int(np.argmin(holds))
        value = self[column][row].item()
        shown = "blank" if value == "" or value != value else repr(value)
        origin = self.origin if self.files is None else self.files[row]
        place = f"{origin}, row {self.lines[row]}, column {self.headers.get(column, column)!r}"
        raise InputError(f"{place} ({shown}): {otherwise}")

    def having(self, columns: Mapping[str, Array]) -> "Table":
        """A copy with these columns replaced."""
        return Table({**self, **columns}, self.origin, self.lines, self.headers, self.files)

    def subset(self, index: Array | slice) -> "Table":
        columns = {name: values[index] for name, values in self.items()}
        files = None if self.files is None else self.files[index]
        return Table(columns, self.origin, self.lines[index], self.headers, files)
