"""Reading a table, led by the columns that the model and the config name."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from anysampler.core.errors import InputError
from anysampler.core.limits import FITS, require_at_most
from anysampler.core.table import Column, Table
from anysampler.tables import limits
from anysampler.tables.columns import locate
from anysampler.tables.dataset import Dataset, Group
from anysampler.tables.groups import averaged, combine, require_constant, split
from anysampler.tables.labels import no_label, read_labels
from anysampler.tables.selection import Selection, listed
from anysampler.tables.sheet import Sheet, counted
from anysampler.tables.sources import Source, load
from anysampler.tables.totals import refuse_totals
from anysampler.tables.values import Values
from anysampler.tables.where import keep_rows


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
    try:
        return _read(source, selection, columns, fill, lenient)
    except MemoryError:
        raise InputError(f"the table does not fit in memory. {limits.ADVICE}") from None


def _read(
    source: Source, selection: Selection, columns: Mapping[str, Column], fill: Collection[str], lenient: bool
) -> Dataset:
    sources = [selection.columns.get(name, name) for name in (*columns, *selection.named_columns)]
    sheet = load(source, selection, [name for name in sources if isinstance(name, str)]).without_empty_rows()
    if lenient:
        mapped = selection.columns
        absent = {
            name for name in (*mapped, *selection.by_columns) if sheet.find(mapped.get(name, name)) is None
        }
        by = [name for name in selection.by_columns if name not in absent]
        selection = selection.replace(by=by, columns={name: mapped[name] for name in mapped.keys() - absent})
    positions = locate(sheet, selection, columns, fill)
    total = len(sheet.lines)
    if not total:
        raise InputError(f"{sheet.origin}: the table has no rows of data under its header.")
    sheet = keep_rows(sheet, selection, positions)

    values = Values(sheet, selection)
    arrays = {}
    for name, column in columns.items():
        if name in positions:
            declared = Column(blanks=True) if name in fill else column
            arrays[name] = values.read(positions[name], declared, truths=column.type is bool)
        elif name in fill:
            arrays[name] = np.full(len(sheet.lines), np.nan)
    present = {name: positions[name] for name in arrays if name in positions}
    asked = chain(*map(listed, selection.where.values()), *(column.choices for column in columns.values()))
    refuse_totals(sheet, positions.values(), {at: arrays[name] for name, at in present.items()}, asked)
    table = Table(arrays, sheet.origin, sheet.lines, {name: sheet.title(at) for name, at in present.items()})
    kinds = {
        name: replace(column, type=float) if name in fill else column for name, column in columns.items()
    }
    groups = _groups(sheet, table, selection, kinds, positions)

    summary = f"{sheet.origin}: kept {len(sheet.lines):,} of {counted(total, 'row')}"
    summary += f", in {counted(len(groups), 'group')}." if selection.by_columns else "."
    headers = {name: sheet.unique_headers[at] for name, at in present.items()}
    return Dataset(groups, [summary, *dict.fromkeys(sheet.notes)], headers, values.numbers.decimal(), sheet)


def _groups(
    sheet: Sheet, table: Table, selection: Selection, columns: Mapping[str, Column], positions: dict[str, int]
) -> list[Group]:
    by, keep = selection.by_columns, selection.keep_columns
    labels = {name: read_labels(sheet, positions[name], selection) for name in (*by, *keep)}
    for name in by:
        if (blank := labels[name].among({""})).any():
            raise no_label(sheet, blank, positions[name], "every row needs a group.")
    codes, first = combine([labels[name].codes for name in by], len(sheet.lines))
    require_at_most(FITS, len(first), "groups", "Is `by` the right column?")
    for name in keep:
        why = "and a `keep` column has one value in each group. Move it to `by` to fit its values apart."
        require_constant(sheet, positions[name], labels[name].codes, first[codes], why)
    if shared := selection.average_columns:
        parsed = {positions[name]: table[name] for name in table if name in positions}
        keys = [
            parsed[at] if at in parsed else read_labels(sheet, at, selection).codes
            for at in (positions[name] for name in shared)
        ]
        table, rows = averaged(sheet, table, columns, positions, [codes, *keys])
        codes = codes[rows]
        sheet.notes.append(f"Averaged them into {counted(len(rows), 'row')}.")
    return split(table, codes, labels, first, whole=not shared)
