"""Reading a table, led by the columns that the model and the config name."""

from collections.abc import Collection, Mapping
from itertools import chain

import numpy as np

from anysampler.core.errors import InputError
from anysampler.core.table import Column, Table
from anysampler.tables import limits
from anysampler.tables.columns import locate, without_absent
from anysampler.tables.dataset import Dataset
from anysampler.tables.files import located, stacked, with_names
from anysampler.tables.groups import grouped
from anysampler.tables.labels import read_text
from anysampler.tables.numbers import Numbers, mostly_numbers
from anysampler.tables.selection import Selection, listed
from anysampler.tables.sheet import Sheet, counted
from anysampler.tables.sources import Source, load
from anysampler.tables.totals import refuse_totals
from anysampler.tables.where import keep_rows


@limits.within_memory()
def read(
    source: Source,
    selection: Selection,
    columns: Mapping[str, Column],
    *,
    fill: Collection[str] = (),
    lenient: bool = False,
) -> Dataset:
    """The model's `columns` from one file or several, a DataFrame or a dict of arrays, in groups.

    Those named in `fill` are floats that may be blank, or absent and then all NaN, whatever they declare.
    If `lenient`, the `by` columns may be absent too, a mapped column may go by the model's name instead, and
    a Unicode file is read as such whatever `encoding` says.
    """
    sources = [selection.columns.get(name, name) for name in (*columns, *selection.named_columns)]
    sheets = _sheets(source, selection, [name for name in sources if isinstance(name, str)], lenient)
    sheet = stacked(sheets)
    if lenient:
        selection = without_absent(sheet, selection)
    positions = _positions(sheet, sheets, selection, columns, fill)
    total = len(sheet.lines)
    sheet = keep_rows(sheet, selection, positions)

    # Each file has its own decimal mark, and may have its own totals.
    numbers, arrays = [Numbers(part, selection) for part in sheet.by_file()], {}
    kinds = {name: Column(blanks=True) if name in fill else column for name, column in columns.items()}
    for name, kind in kinds.items():
        if name in positions and kind.type is object:
            kind = kinds[name] = Column(float if mostly_numbers(sheet, positions[name]) else str)
        if name in positions and kind.type is str:
            arrays[name] = read_text(sheet, positions[name], kind, selection)
        elif name in positions:
            truths = columns[name].type is bool
            arrays[name] = np.concatenate([it.read(positions[name], kind, truths) for it in numbers])
        elif name in fill:
            arrays[name] = np.full(len(sheet.lines), np.nan)
    present = {name: positions[name] for name in arrays if name in positions}
    asked = [*chain(*map(listed, selection.where.values()), *(it.choices for it in columns.values()))]
    end = 0
    for part in (it.sheet for it in numbers):
        rows = slice(end, end := end + len(part.lines))
        refuse_totals(part, positions.values(), {at: arrays[it][rows] for it, at in present.items()}, asked)
    titles = {name: sheet.title(at) for name, at in present.items()}
    table = Table(arrays, sheet.origin, sheet.lines, titles, sheet.files)
    groups = grouped(
        sheet, table, selection, positions, [name for name in table if kinds[name].type is float]
    )

    summary = f"{sheet.origin}: kept {len(sheet.lines):,} of {counted(total, 'row')}"
    summary += f", in {counted(len(groups), 'group')}." if selection.by_columns else "."
    headers = {name: sheet.unique_headers[at] for name, at in present.items()}
    return Dataset(
        groups, [summary, *dict.fromkeys(sheet.notes)], headers, numbers[0].decimal(), sheet, selection
    )


def _sheets(source: Source, selection: Selection, names: list[str], lenient: bool) -> list[Sheet]:
    if not isinstance(files := located(source), list):
        return [load(source, selection, names, lenient).without_empty_rows()]
    return with_names([load(it, selection, names, lenient).without_empty_rows() for it in files], files)


def _positions(
    whole: Sheet,
    sheets: list[Sheet],
    selection: Selection,
    columns: Mapping[str, Column],
    fill: Collection[str],
) -> dict[str, int]:
    """Every file must have the columns, and rows."""
    for sheet in sheets:
        positions = locate(sheet, selection, columns, fill)
        if not len(sheet.lines):
            raise InputError(f"{sheet.origin}: the table has no rows of data under its header.")
        for name, at in positions.items():
            if isinstance(selection.columns.get(name), int) and whole.title(at) != sheet.title(at):
                raise InputError(
                    f"{sheet.origin}: column {at + 1} is {sheet.title(at)!r}, but {whole.title(at)!r} in "
                    f"{sheets[0].origin}. Under `columns`, give {name!r} a header, not a position."
                )
    return positions if len(sheets) == 1 else locate(whole, selection, columns, fill)
