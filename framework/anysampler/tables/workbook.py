"""Excel workbooks."""

import io
import re
from collections.abc import Collection
from contextlib import nullcontext
from functools import reduce
from typing import Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from anysampler.core.errors import InputError, unknown, within
from anysampler.tables import limits
from anysampler.tables.cells import folded
from anysampler.tables.rows import SEARCHED_ROWS, Header, find_header, sheet_of
from anysampler.tables.sheet import Sheet, some

_SHARED = re.compile(rb' t="s"[^>]*><(?:\w+:)?v>([0-9]{1,9})<')
_UNCALCULATED = re.compile(
    rb' r="([A-Z]{1,3})([0-9]{1,9})"(?![^>]* t="str")[^>/]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(data: bytes, names: Collection[str], chosen: int | str | None) -> Sheet:
    with limits.parsing("a workbook"):
        formulas = _inspect(ZipFile(io.BytesIO(data)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        page, header = _best_page(book, _candidates(book, chosen), names)
    rows = page.to_python(skip_empty_area=False, preserve_errors=True)
    # A cell merged down several rows belongs to each of them.
    for (top, left), (bottom, right) in page.merged_cell_ranges:
        if header.row < top < len(rows) and left == right < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    place = f"sheet {page.name!r}" if len(book.sheet_names) > 1 else ""
    with within(place) if place else nullcontext():
        sheet = sheet_of(iter(rows), header, _plain)
    sheet.origin = place and f", {place}"
    headers = dict(enumerate(sheet.columns, 1))
    for letters, line in reversed(formulas.get(page.name, [])):
        column = reduce(lambda count, letter: 26 * count + letter - ord("@"), letters, 0)
        if int(line) > header.row + 1 and column in headers:
            sheet.unreadable[headers[column]] = (
                f"the formula in cell {(letters + line).decode()} has no saved result. "
                "Open the workbook in a spreadsheet and save it again."
            )
    return sheet


def _inspect(archive: ZipFile) -> dict[str, list[tuple[bytes, bytes]]]:
    """For each sheet, the column letters and row of each formula that the library would read as a blank.

    Sizes are checked too: it copies a repeated string into every cell, and dies if memory runs out.
    """
    limits.require_bytes(sum(part.file_size for part in archive.infolist()), "unpacked bytes")
    parts, formulas = {name.lower().removeprefix("xl/"): name for name in archive.namelist()}, {}
    if "workbook.xml" not in parts:
        raise InputError("this is not an .xlsx workbook. Save it as CSV, TSV, .xlsx or .rds.")
    shared = archive.read(parts["sharedstrings.xml"]) if "sharedstrings.xml" in parts else b""
    lengths = np.fromiter(map(len, re.split(rb"</(?:\w+:)?si>|<si/>", shared)), int)
    links = {it.get("Id"): it.attrib for it in fromstring(archive.read("xl/_rels/workbook.xml.rels"))}
    for page in fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
        [target] = (links[value]["Target"] for key, value in page.items() if key.endswith("}id"))
        xml = archive.read(parts[target.lower().removeprefix("/").removeprefix("xl/")])
        strings = np.fromiter((int(cell[1]) for cell in _SHARED.finditer(xml)), int)
        limits.require_bytes(lengths.take(strings, mode="clip").sum(), "bytes of text")
        formulas[page.attrib["name"]] = _UNCALCULATED.findall(xml) if b"</f>" in xml else []
    return formulas


def _candidates(book: Any, chosen: int | str | None) -> list[str]:
    if chosen is None:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        return [page.name for page in book.sheets_metadata if (page.typ, page.visible) == shown]
    titles = {folded(title): title for title in book.sheet_names} | dict(enumerate(book.sheet_names, 1))
    if not (title := titles.get(chosen) or titles.get(folded(chosen))):
        raise unknown("sheet", chosen, book.sheet_names)
    return [title]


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


def _plain(cell: Any) -> Any:
    """As saving to CSV would give it."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 1e15 else cell
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    return cell.value if isinstance(cell, CellError) else cell
