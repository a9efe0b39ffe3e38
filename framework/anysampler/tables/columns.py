"""Finding the named columns in a sheet."""

import difflib
from collections.abc import Collection, Mapping

from anysampler.core.errors import InputError, unknown, within
from anysampler.core.table import Column
from anysampler.tables.cells import folded
from anysampler.tables.numbers import is_number
from anysampler.tables.selection import Selection
from anysampler.tables.sheet import Sheet


def locate(
    sheet: Sheet, selection: Selection, columns: Mapping[str, Column], fill: Collection[str]
) -> dict[str, int]:
    """Where each column is in the sheet, leaving out those that may be absent and are."""
    names = list(dict.fromkeys((*columns, *selection.named_columns)))
    _check_mapping(sheet, selection, names)
    sources = {name: selection.columns.get(name, name) for name in names}
    positions = {}
    for name, source in sources.items():
        optional = name not in selection.named_columns and (
            name in fill or (columns[name].optional and name not in selection.columns)
        )
        if not optional or sheet.find(source) is not None:
            positions[name] = sheet.require(source)
    if sheet.lines[:1].tolist() != [1] and all(isinstance(sources[name], int) for name in positions):
        _require_header(sheet, positions.values())
    spare = {
        folded(header): header for at, header in enumerate(sheet.headers) if at not in positions.values()
    }
    for name in names:
        if name not in positions and (near := difflib.get_close_matches(folded(name), spare, 1, 0.75)):
            sheet.notes.append(
                f"There is no column {name!r}. If {spare[near[0]]!r} is it, say so under `columns`."
            )
    return positions


def without_absent(sheet: Sheet, selection: Selection) -> Selection:
    """The selection without those of its `by` columns and mappings that the sheet lacks."""
    mapped = selection.columns
    by = [name for name in selection.by_columns if sheet.find(mapped.get(name, name)) is not None]
    columns = {name: source for name, source in mapped.items() if sheet.find(source) is not None}
    return selection.replace(by=by, columns=columns)


def _check_mapping(sheet: Sheet, selection: Selection, names: list[str]) -> None:
    """A key of `columns` may serve another model of a sweep, so only a near miss is an error."""
    for name, source in selection.columns.items():
        if name not in names:
            absent = [other for other in names if other not in selection.columns and not sheet.has(other)]
            if difflib.get_close_matches(folded(name), map(folded, absent), 1, 0.75):
                with within("columns"):
                    raise unknown("model column", name, names)
            sheet.notes.append(f"The model has no column {name!r}, so that entry of `columns` is not used.")
        elif name in selection.named_columns and sheet.has(name) and folded(name) != folded(source):
            sheet.notes.append(
                f"{name!r} means column {source!r}, as `columns` says, not the file's {name!r}."
            )


def _require_header(sheet: Sheet, positions: Collection[int]) -> None:
    """With no name to find the header by, a file that has none would lose its first row."""
    for at in positions:
        if is_number(sheet.headers[at]):
            raise InputError(
                f"{sheet.origin}: column {at + 1} starts with the number {sheet.title(at)} where its header "
                "should be. Add a row of column names at the top."
            )
