"""Cells under a header, whatever format they came in."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, pairwise, starmap

import numpy as np

from anysampler.core.arrays import Array, take
from anysampler.core.errors import InputError, unknown, within
from anysampler.tables.cells import folded, header_key, mark_shown, shown, text

DELETE_IT = "If the row holds units, totals or a note, delete it."
NEEDS_A_VALUE = "this is missing, and the model needs a value in every row."


@dataclass
class Sheet:
    columns: dict[str, Array]
    """Arrays of numbers or of objects, under headers that `unique` has told apart."""
    lines: Array
    """Each row's number as the user sees it."""
    origin: str = ""
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why each of these columns cannot be used, which matters only if it is asked for."""
    files: Array | None = None
    """Each row's origin, in a sheet that was stacked from several files."""
    separators: dict[str, str] = field(default_factory=dict)
    """Of each of those files."""

    def find(self, name: str | int) -> str | None:
        """The header with this name or position. An exact name wins over one in another case."""
        if isinstance(name, int):
            return list(self.columns)[name - 1] if name <= len(self.columns) else None
        alike = self._alike.get(header_key(name), [])
        found = [header for header in alike if text(header) == text(name)] or alike
        if len(found) > 1:
            raise InputError(
                f"{self.origin}: columns {self.position(found[0])} and {self.position(found[1])} are both "
                f"headed {name!r}. Rename one, or give its position under `columns`."
            )
        return found[0] if found else None

    def has(self, name: str) -> bool:
        return header_key(name) in self._alike

    def require(self, name: str | int) -> str:
        if (header := self.find(name)) is None:
            with within(self.origin):
                if isinstance(name, int):
                    raise InputError(f"there is no column {name}: the table has {len(self.columns)}.")
                raise unknown("column", name, filter(None, map(text, self.columns)))
        if header in self.unreadable:
            raise InputError(f"{self.origin}, column {self.title(header)!r}: {self.unreadable[header]}")
        return header

    def position(self, header: str) -> int:
        return list(self.columns).index(header) + 1

    def title(self, header: str) -> str:
        return text(header) or f"#{self.position(header)}"

    def refuse(self, rows: Array, header: str, why: str) -> None:
        """Refuse the first of the `rows` that is true, if any is."""
        if rows.any():
            row = np.argmax(rows)
            origin = self.origin if self.files is None else self.files[row]
            place = f"{origin}, row {self.lines[row]}, column {self.title(header)!r}"
            raise InputError(f"{place} ({shown(self.columns[header][row])}): {why}")

    def note_missing(self, coded: Array, header: str) -> None:
        if coded.any():
            cells = counted(coded.sum(), "cell")
            self.notes.append(f"In {self.title(header)!r}, read {cells} with a missing code as blank.")

    def subset(self, rows: Array | slice) -> "Sheet":
        files = None if self.files is None else self.files[rows]
        return replace(self, columns=take(self.columns, rows), lines=self.lines[rows], files=files)

    def filled_rows(self) -> Array:
        empty = np.ones(len(self.lines), bool)
        for cells in self.columns.values():
            if empty.any():
                empty[empty] = is_empty(cells[empty])
        return ~empty

    @cached_property
    def by_file(self) -> list[tuple[slice, "Sheet"]]:
        """Each file's rows, and a sheet of them."""
        if self.files is None:
            return [(slice(None), replace(self))]
        origins, index = distinct(self.files)
        spans = starmap(slice, pairwise(np.searchsorted(index, range(len(origins) + 1))))
        return [
            (rows, replace(self.subset(rows), origin=origin, separator=self.separators[origin]))
            for rows, origin in zip(spans, origins, strict=True)
        ]

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that its columns show."""
        return {mark_shown(cells[:1000]) for cells in self.columns.values() if cells.dtype == object} - {""}

    @cached_property
    def keys(self) -> dict[str, tuple[str, int]]:
        """What each header shares with its fellow in another file. Alike ones go by their order."""
        return {header: (key, at) for key, alike in self._alike.items() for at, header in enumerate(alike)}

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        headers: dict[str, list[str]] = {}
        for header in self.columns:
            headers.setdefault(header_key(header), []).append(header)
        return headers


def unique(headers: Iterable[str]) -> list[str]:
    """A repeated header gets spaces after it, which reading ignores."""
    taken: dict[str, None] = {}
    latest: dict[str, str] = {}
    for header in headers:
        spaced = latest.get(header, header)
        while spaced in taken:
            spaced += " "
        latest[header], taken[spaced] = spaced, None
    return list(taken)


def distinct(cells: Array) -> tuple[Array, Array]:
    """The distinct cells in order of appearance, and each cell's index among them."""
    from pandas import factorize

    index, values = factorize(cells, use_na_sentinel=False)
    return values, index


def among(cells: Array, words: Collection[str]) -> Array:
    values, index = distinct(cells)
    return np.array([folded(cell) in words for cell in values], bool)[index]


def is_empty(cells: Array) -> Array:
    return among(cells, {""}) if cells.dtype == object else cells != cells


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def some(things: Iterable[str]) -> str:
    first = list(islice(things, 9))
    return ", ".join(first[:8]) + (", ..." if len(first) > 8 else "")
