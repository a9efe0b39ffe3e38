"""The `[data]` section of a config."""

from typing import Literal, TypeVar

from anysampler.core.errors import InputError
from anysampler.core.options import Options, option
from anysampler.tables.cells import folded

Value = bool | int | float | str
Item = TypeVar("Item")


class Selection(Options):
    """Which columns and rows of a table to take, and how to group them."""

    columns: dict[str, int | str] = option({}, "the model's name = the file's name, or a position from 1")
    where: dict[str, Value | list[Value]] = option({}, "keep the rows that have these values")
    by: str | list[str] = option([], "one fit for each value of these columns")
    keep: str | list[str] = option([], "labels of each group, carried into every table")
    average: str | list[str] = option([], "within each group, average the rows that share these")
    missing: Value | list[Value] = option([], "codes that stand for a blank in the model's columns")
    sheet: int | str | None = option(None, "a workbook's sheet, by name or by position from 1")
    decimal: Literal[".", ","] | None = option(None, "the decimal mark, where the file leaves it in doubt")
    encoding: str | None = option(None, "a text file's encoding, if not Unicode or Windows-1252")
    match_case: bool | None = option(None, "whether labels that differ only in case are different")
    na_is_label: bool = option(False, "whether NA in a text column is a label rather than a blank")

    def validate(self) -> None:
        for name, source in self.columns.items():
            if isinstance(source, int) and source < 1:
                raise InputError(f"columns: {name} = {source}: positions count from 1.")
        for name, values in self.where.items():
            if values == []:
                raise InputError(f"where: {name} = [] would keep no row.")

    def source(self, name: str) -> int | str:
        """The file's name for a column, or its position."""
        return self.columns.get(name, name)

    @property
    def by_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(listed(self.by)))

    @property
    def keep_columns(self) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(listed(self.keep)) if name not in self.by_columns)

    @property
    def missing_codes(self) -> set[str]:
        return set(map(folded, listed(self.missing))) - {""}

    @property
    def named_columns(self) -> tuple[str, ...]:
        """The columns that choose, group and label the rows."""
        return (*self.where, *self.by_columns, *self.keep_columns, *listed(self.average))


def listed(values: Item | list[Item]) -> list[Item]:
    return values if isinstance(values, list) else [values]
