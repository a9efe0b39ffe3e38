"""Reading a table, led by the columns that the model and the config name."""

from collections.abc import Collection, Mapping
from itertools import chain

import numpy as np

from anysampler.core.errors import InputError
from anysampler.core.table import Column, Table
from anysampler.tables import limits
from anysampler.tables.columns import locate, without_absent
from anysampler.tables.dataset import Dataset
from anysampler.tables.groups import grouped
from anysampler.tables.labels import read_text
from anysampler.tables.numbers import Numbers
from anysampler.tables.selection import Selection, listed
from anysampler.tables.sheet import counted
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
    """The model's `columns` from a path, a DataFrame or a dict of arrays, in groups.

    Those named in `fill` are floats that may be blank, or absent and then all NaN, whatever they declare.
    If `lenient`, the `by` columns may be absent too, and a mapped column may go by the model's name instead.
    """
    sources = [selection.columns.get(name, name) for name in (*columns, *selection.named_columns)]
    sheet = load(source, selection, [name for name in sources if isinstance(name, str)]).without_empty_rows()
    if lenient:
        selection = without_absent(sheet, selection)
    positions = locate(sheet, selection, columns, fill)
    total = len(sheet.lines)
    if not total:
        raise InputError(f"{sheet.origin}: the table has no rows of data under its header.")
    sheet = keep_rows(sheet, selection, positions)

    numbers, arrays = Numbers(sheet, selection), {}
    kinds = {name: Column(blanks=True) if name in fill else column for name, column in columns.items()}
    for name, kind in kinds.items():
        if name in positions and kind.type is str:
            arrays[name] = read_text(sheet, positions[name], kind, selection)
        elif name in positions:
            arrays[name] = numbers.read(positions[name], kind, truths=columns[name].type is bool)
        elif name in fill:
            arrays[name] = np.full(len(sheet.lines), np.nan)
    present = {name: positions[name] for name in arrays if name in positions}
    asked = chain(*map(listed, selection.where.values()), *(column.choices for column in columns.values()))
    refuse_totals(sheet, positions.values(), {at: arrays[name] for name, at in present.items()}, asked)
    table = Table(arrays, sheet.origin, sheet.lines, {name: sheet.title(at) for name, at in present.items()})
    groups = grouped(
        sheet, table, selection, positions, [name for name in table if kinds[name].type is float]
    )

    summary = f"{sheet.origin}: kept {len(sheet.lines):,} of {counted(total, 'row')}"
    summary += f", in {counted(len(groups), 'group')}." if selection.by_columns else "."
    headers = {name: sheet.unique_headers[at] for name, at in present.items()}
    return Dataset(groups, [summary, *dict.fromkeys(sheet.notes)], headers, numbers.decimal(), sheet)
