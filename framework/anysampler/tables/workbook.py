"""Excel workbooks."""

import io
from collections.abc import Collection

from anysampler.tables.header import find_header, sheet_of
from anysampler.tables.sheet import Sheet


def read_workbook(data: bytes, origin: str, names: Collection[str], chosen: int | str | None) -> Sheet:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    title = chosen if isinstance(chosen, str) else book.sheet_names[(chosen or 1) - 1]
    rows = book.get_sheet_by_name(title).to_python(skip_empty_area=False)
    return sheet_of(origin, iter(rows), find_header(rows, names))
