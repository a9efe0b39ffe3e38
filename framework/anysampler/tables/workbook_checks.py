"""What must be known about a workbook before it is opened.

The library that opens it copies a repeated string into every cell, and ends the process if memory runs out.
It also reads a formula that was never calculated as a blank.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import InputError
from anysampler.tables import limits

_SHARED = re.compile(rb' t="s"[^>]*><(?:\w+:)?v>([0-9]{1,9})<')
_UNCALCULATED = re.compile(
    rb' r="([A-Z]{1,3})([0-9]{1,9})"(?![^>]* t="str")[^>/]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_PIECE = 1 << 22


def check_workbook(data: bytes) -> list[tuple[str, int]]:
    """The column letters and row of each formula, on any sheet, that has no saved result."""
    formulas: list[tuple[str, int]] = []
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.require_bytes(sum(part.file_size for part in archive.infolist()), "unpacked bytes")
            parts = archive.namelist()
            if "xl/workbook.xml" not in parts:
                raise InputError("this is not an .xlsx workbook. Save it as CSV, TSV, .xlsx or .rds.")
            shared = b"".join(archive.read(part) for part in parts if part.lower() == "xl/sharedstrings.xml")
            lengths = np.diff([0, *(end.end() for end in re.finditer(rb"</(?:\w+:)?si>|<si/>", shared))])
            for part in parts:
                if part.startswith("xl/worksheets/") and part.endswith(".xml"):
                    formulas += _check_sheet(_pieces(archive, part), np.append(lengths, 0))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"cannot be read as a workbook: {error}.") from None
    return formulas


def _check_sheet(pieces: Iterator[bytes], lengths: Array) -> Iterator[tuple[str, int]]:
    characters = 0
    for piece in pieces:
        characters += int(lengths.take(list(map(int, _SHARED.findall(piece))), mode="clip").sum())
        limits.require_bytes(characters, "bytes of text")
        if b"</f>" in piece:
            yield from ((letters.decode(), int(row)) for letters, row in _UNCALCULATED.findall(piece))


def _pieces(archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    """A sheet's XML, cut between rows where it has them."""
    rest = b""
    with archive.open(part) as file:
        while more := file.read(_PIECE):
            piece, end, rest = (rest + more).rpartition(b"row>")
            if not end:
                piece, rest = rest, b""
            yield piece
    yield rest
