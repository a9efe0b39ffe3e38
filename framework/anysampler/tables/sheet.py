"""Cells under a header, whatever format they came in."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, pairwise

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError, unknown, within
from anysampler.tables.cells import header_key, shown, text

DELETE_IT = "If the row holds units, totals or a note, delete it."
NEEDS_A_VALUE = "this is missing, and the model needs a value in every row."


@dataclass
class Sheet:
    headers: list[str]
    columns: list[Array]
    """Arrays of numbers, or of objects."""
    lines: Array
    """Each row's number as the user sees it."""
    origin: str = ""
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    unreadable: dict[int, str] = field(default_factory=dict)
    """Why each of these columns cannot be used, which matters only if it is asked for."""
    files: Array | None = None
    """Each row's origin, in a sheet that was stacked from several files."""
    separators: dict[str, str] = field(default_factory=dict)
    """Of each of those files."""

    def find(self, name: str | int) -> int | None:
        """The column with this name or position. An exact name wins over one in another case."""
        if isinstance(name, int):
            return name - 1 if name <= len(self.headers) else None
        alike = self._by_name.get(header_key(name), [])
        found = [column for column in alike if text(self.headers[column]) == text(name)] or alike
        if len(found) > 1:
            raise InputError(
                f"{self.origin}: columns {found[0] + 1} and {found[1] + 1} are both headed {name!r}. "
                "Rename one, or give its position under `columns`."
            )
        return found[0] if found else None

    def has(self, name: str) -> bool:
        return header_key(name) in self._by_name

    def require(self, name: str | int) -> int:
        column = self.find(name)
        if column is not None and column in self.unreadable:
            raise InputError(f"{self.origin}, column {self.title(column)!r}: {self.unreadable[column]}")
        if column is not None:
            return column
        with within(self.origin):
            if isinstance(name, int):
                raise InputError(f"there is no column {name}: the table has {len(self.headers)}.")
            raise unknown("column", name, filter(None, map(text, self.headers)))

    def title(self, column: int) -> str:
        return text(self.headers[column]) or f"#{column + 1}"

    def refuse(self, rows: Array, column: int, why: str) -> None:
        """Refuse the first of the `rows` that is true, if any is."""
        if rows.any():
            row = np.argmax(rows)
            origin = self.origin if self.files is None else self.files[row]
            place = f"{origin}, row {self.lines[row]}, column {self.title(column)!r}"
            raise InputError(f"{place} ({shown(self.columns[column][row])}): {why}")

    def note_missing(self, coded: Array, column: int) -> None:
        if coded.any():
            cells = counted(coded.sum(), "cell")
            self.notes.append(f"In {self.title(column)!r}, read {cells} with a missing code as blank.")

    def subset(self, kept: Array) -> "Sheet":
        if kept.all():
            return self
        return self._at(kept)

    def by_file(self) -> list["Sheet"]:
        if self.files is None:
            return [self]
        edges = [0, *(np.flatnonzero(self.files[1:] != self.files[:-1]) + 1), len(self.files)]
        return [
            replace(self._at(slice(start, end)), origin=origin, separator=self.separators[origin], files=None)
            for (start, end), origin in zip(pairwise(edges), self.files[edges[:-1]], strict=True)
        ]

    def _at(self, rows: Array | slice) -> "Sheet":
        columns, files = [cells[rows] for cells in self.columns], self.files
        return replace(
            self, columns=columns, lines=self.lines[rows], files=None if files is None else files[rows]
        )

    def filled_rows(self) -> Array:
        filled = np.zeros(len(self.lines), bool)
        for cells in self.columns:
            filled[~filled] = ~is_empty(cells[~filled])
            if filled.all():
                break
        return filled

    def without_empty_rows(self) -> "Sheet":
        filled = self.filled_rows()
        if not filled.all():
            self.notes.append(f"Skipped {counted(int(np.sum(~filled)), 'empty row')}.")
        return self.subset(filled)

    @cached_property
    def unique_headers(self) -> list[str]:
        """The headers, a repeated one with spaces after it, which reading ignores."""
        headers: dict[str, None] = {}
        latest: dict[str, str] = {}
        for header in self.headers:
            unique = latest.get(header, header)
            while unique in headers:
                unique += " "
            latest[header], headers[unique] = unique, None
        return list(headers)

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, header in enumerate(self.headers):
            columns.setdefault(header_key(header), []).append(column)
        return columns


def distinct(cells: Array) -> tuple[Array, Array]:
    """The distinct cells in order of appearance, and each cell's index among them."""
    from pandas import factorize

    index, values = factorize(cells, use_na_sentinel=False)
    return values, index


def is_empty(cells: Array) -> Array:
    if cells.dtype != object:
        return cells != cells
    values, index = distinct(cells)
    return np.array([not text(cell) for cell in values], bool)[index]


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def some(things: Iterable[str]) -> str:
    first = list(islice(things, 9))
    return ", ".join(first[:8]) + (", ..." if len(first) > 8 else "")
