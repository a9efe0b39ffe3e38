"""What must be known about a workbook before it is opened.

The library that opens it copies a repeated string into every cell, and ends the process if memory runs out.
It also reads a formula that was never calculated as a blank.
"""

import io
import re
import zipfile
from xml.etree.ElementTree import fromstring

import numpy as np

from anysampler.core.errors import InputError
from anysampler.tables import limits

_SHARED = re.compile(rb' t="s"[^>]*><(?:\w+:)?v>([0-9]{1,9})<')
_UNCALCULATED = re.compile(
    rb' r="([A-Z]{1,3})([0-9]{1,9})"(?![^>]* t="str")[^>/]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


def check_workbook(data: bytes) -> dict[str, list[tuple[str, int]]]:
    """For each sheet, the column letters and row of each formula that has no saved result."""
    archive, formulas = zipfile.ZipFile(io.BytesIO(data)), {}
    limits.require_bytes(sum(part.file_size for part in archive.infolist()), "unpacked bytes")
    parts = {name.lower().removeprefix("xl/"): name for name in archive.namelist()}
    if "workbook.xml" not in parts:
        raise InputError("this is not an .xlsx workbook. Save it as CSV, TSV, .xlsx or .rds.")
    shared = archive.read(parts["sharedstrings.xml"]) if "sharedstrings.xml" in parts else b""
    ends = [end.end() for end in re.finditer(rb"</(?:\w+:)?si>|<si/>", shared)]
    lengths = np.diff([0, *ends, len(shared)])
    targets = {
        it.get("Id"): it.attrib["Target"] for it in fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    }
    for page in fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
        [target] = (targets[value] for key, value in page.items() if key.endswith("}id"))
        xml = archive.read(parts[target.lower().removeprefix("/").removeprefix("xl/")])
        strings = np.fromiter((int(cell[1]) for cell in _SHARED.finditer(xml)), int)
        limits.require_bytes(lengths.take(strings, mode="clip").sum(), "bytes of text")
        found = _UNCALCULATED.findall(xml) if b"</f>" in xml else []
        formulas[page.attrib["name"]] = [(letters.decode(), int(row)) for letters, row in found]
    return formulas
