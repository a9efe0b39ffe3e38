"""Excel workbooks."""

import io
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from functools import reduce
from typing import Any

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from anysampler.core.errors import InputError, unknown, within
from anysampler.tables import limits
from anysampler.tables.cells import folded
from anysampler.tables.rows import SEARCHED_ROWS, Header, Row, find_header, sheet_of
from anysampler.tables.sheet import Sheet, some
from anysampler.tables.workbook_checks import check_workbook


def read_workbook(data: bytes, names: Collection[str], chosen: int | str | None) -> Sheet:
    try:
        formulas = check_workbook(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        page, header = _best_page(book, _candidates(book, chosen), names)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Damage may show in the archive, its XML or the library.
        raise InputError(f"cannot be read as a workbook: {error}.") from None
    several = len(book.sheet_names) > 1
    with within(f"sheet {page.name!r}") if several else nullcontext():
        sheet = sheet_of(_rows(page, header), header)
    sheet.origin = f", sheet {page.name!r}" if several else ""
    for letters, line in reversed(formulas.get(page.name, [])):
        column = reduce(lambda count, letter: 26 * count + ord(letter) - ord("@"), letters, 0) - 1
        if line > header.row + 1:
            sheet.unreadable[column] = (
                f"the formula in cell {letters}{line} has no saved result. "
                "Open the workbook in a spreadsheet and save it again."
            )
    return sheet


def _candidates(book: Any, chosen: int | str | None) -> list[str]:
    if chosen is None:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        return [page.name for page in book.sheets_metadata if (page.typ, page.visible) == shown]
    titles = [title for title in book.sheet_names if folded(title) == folded(chosen)]
    if isinstance(chosen, int) and 1 <= chosen <= len(book.sheet_names):
        titles = [book.sheet_names[chosen - 1]]
    if not titles:
        raise unknown("sheet", chosen, book.sheet_names)
    return titles[:1]


def _best_page(book: Any, titles: list[str], names: Collection[str]) -> tuple[Any, Header]:
    """The one sheet that holds the most of the named columns."""
    best, tied = None, []
    for title in titles:
        page = book.get_sheet_by_name(title, load_merged_cells=True)
        limits.require_shape(*(last + 1 for last in page.end or (0, 0)))
        header = find_header(page.to_python(skip_empty_area=False, nrows=SEARCHED_ROWS), names)
        if header.width and (best is None or header.found > best[1].found):
            best, tied = (page, header), [title]
        elif header.width and best and header.found == best[1].found:
            tied.append(title)
    if best is None:
        raise InputError("the table is empty.")
    if len(tied) > 1:
        raise InputError(f"sheets {some(map(repr, tied))} fit equally well. Name one with `sheet`.")
    return best


def _rows(page: Any, header: Header) -> Iterator[Row]:
    def plain(cell: Any) -> Any:
        """As saving to CSV would give it."""
        if isinstance(cell, float):
            return int(cell) if cell.is_integer() and abs(cell) < 1e15 else cell
        if isinstance(cell, bool):
            return "TRUE" if cell else "FALSE"
        return cell.value if isinstance(cell, CellError) else cell

    rows = page.to_python(skip_empty_area=False, preserve_errors=True)
    # A cell merged down several rows belongs to each of them.
    for (top, left), (bottom, right) in page.merged_cell_ranges:
        if header.row < top < len(rows) and left == right < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return (list(map(plain, row)) for row in rows)
