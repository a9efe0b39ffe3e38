"""Finding the named columns in a sheet."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

from anysampler.core.errors import InputError, unknown, within
from anysampler.core.table import Column
from anysampler.tables.cells import folded, is_number
from anysampler.tables.selection import Selection
from anysampler.tables.sheet import Sheet

_NEAR = 0.75


def locate(
    whole: Sheet,
    sheets: Sequence[Sheet],
    selection: Selection,
    columns: Mapping[str, Column],
    fill: Collection[str],
) -> dict[str, str]:
    """Each column's header in the stack of `sheets`, leaving out those that may be absent and are."""
    sources = {name: selection.source(name) for name in (*columns, *selection.named_columns)}
    optional = {name for name, it in columns.items() if it.optional and name not in selection.columns}
    optional = optional.union(fill).difference(selection.named_columns)
    _check_mapping(whole, selection, sources)
    *own, headers = (_headers(sheet, sources, optional) for sheet in (*sheets, whole))
    for sheet, found in zip(sheets, own, strict=True):
        for name in [name for name in found if sheet.keys[found[name]] != whole.keys[headers[name]]]:
            raise InputError(
                f"{sheet.origin}: {name!r} would be column {sheet.position(found[name])}, "
                f"{sheet.title(found[name])!r}, which does not match {whole.title(headers[name])!r} of "
                "another file. Give it one header in every file, and name that under `columns`."
            )
    spare = {folded(header): header for header in whole.columns if header not in headers.values()}
    for name in [name for name in sources if name not in headers]:
        for near in get_close_matches(folded(name), spare, 1, _NEAR):
            whole.notes.append(
                f"There is no column {name!r}. If {spare[near]!r} is it, say so under `columns`."
            )
    return headers


def without_absent(sheet: Sheet, selection: Selection) -> Selection:
    """The selection without those of its `by` columns and mappings that the sheet lacks."""
    by = [name for name in selection.by_columns if sheet.find(selection.source(name)) is not None]
    columns = {name: it for name, it in selection.columns.items() if sheet.find(it) is not None}
    return selection.replace(by=by, columns=columns)


def _check_mapping(sheet: Sheet, selection: Selection, names: Collection[str]) -> None:
    """A key of `columns` may serve another model of a sweep, so only a near miss is an error."""
    absent = [folded(name) for name in names if name not in selection.columns and not sheet.has(name)]
    for name, source in selection.columns.items():
        if name not in names:
            if get_close_matches(folded(name), absent, 1, _NEAR):
                with within("columns"):
                    raise unknown("model column", name, names)
            sheet.notes.append(f"The model has no column {name!r}, so that entry of `columns` is not used.")
        elif name in selection.named_columns and sheet.has(name) and folded(name) != folded(source):
            sheet.notes.append(f"{name!r} means column {source!r}, as `columns` says, not the file's own.")


def _headers(sheet: Sheet, sources: Mapping[str, int | str], optional: set[str]) -> dict[str, str]:
    """Every file must have the columns, a header and rows."""
    found = {name: it for name, it in sources.items() if name not in optional or sheet.find(it) is not None}
    headers = {name: sheet.require(source) for name, source in found.items()}
    # With no name to find the header by, a file that has none would lose its first row.
    if sheet.lines[:1].tolist() != [1] and all(isinstance(source, int) for source in found.values()):
        for header in filter(is_number, headers.values()):
            raise InputError(
                f"{sheet.origin}: column {sheet.position(header)} starts with the number "
                f"{sheet.title(header)} where its header should be. Add a row of column names at the top."
            )
    if not len(sheet.lines):
        raise InputError(f"{sheet.origin}: the table has no rows of data under its header.")
    return headers
