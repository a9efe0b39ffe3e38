"""Reading a table, led by the columns that the model and the config name."""

from collections.abc import Collection, Mapping
from itertools import chain

import numpy as np

from anysampler.core.arrays import take
from anysampler.core.table import Column, Table
from anysampler.tables import limits
from anysampler.tables.columns import locate, without_absent
from anysampler.tables.dataset import Dataset
from anysampler.tables.groups import grouped, keep_rows
from anysampler.tables.labels import read_text
from anysampler.tables.numbers import REAL, mostly_numbers, read_numbers
from anysampler.tables.selection import Selection, listed
from anysampler.tables.sheet import counted
from anysampler.tables.sources import Source, load, stacked
from anysampler.tables.totals import refuse_totals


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
    wanted = [selection.source(name) for name in (*columns, *selection.named_columns)]
    sheets = load(source, selection, [name for name in wanted if isinstance(name, str)], lenient)
    sheet = stacked(sheets)
    selection = without_absent(sheet, selection) if lenient else selection
    headers, total = locate(sheet, sheets, selection, columns, fill), len(sheet.lines)
    del sheets  # They are as large as the table.
    sheet = keep_rows(sheet, selection, headers)

    sources = {name: headers[name] for name in columns if name in headers}
    kinds = {name: REAL if name in fill else it for name, it in columns.items()}
    arrays = {}
    for name, kind in kinds.items():
        if name in sources and kind.type is object:
            kind = kinds[name] = Column(float if mostly_numbers(sheet.columns[sources[name]]) else str)
        if name in sources and kind.type is str:
            arrays[name] = read_text(sheet, sources[name], selection, kind)
        elif name in sources:
            arrays[name] = read_numbers(sheet, sources[name], selection, kind, columns[name].type is bool)
        elif name in fill:
            arrays[name] = np.full(len(sheet.lines), np.nan)
    asked = [*chain(*map(listed, selection.where.values()), *(it.choices for it in columns.values()))]
    numbers = {header: arrays[name] for name, header in sources.items() if arrays[name].dtype.kind in "fi"}
    for rows, part in sheet.by_file:
        refuse_totals(part, headers.values(), take(numbers, rows), asked)
    titles = {name: sheet.title(header) for name, header in sources.items()}
    table = Table(arrays, sheet.origin, sheet.lines, titles, sheet.files)
    groups = grouped(sheet, table, selection, headers, kinds)

    summary = f"{sheet.origin}: kept {len(sheet.lines):,} of {counted(total, 'row')}"
    summary += f", in {counted(len(groups), 'group')}." if selection.by_columns else "."
    return Dataset(groups, [summary, *dict.fromkeys(sheet.notes)], sources, sheet, selection)
