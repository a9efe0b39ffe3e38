"""R's .rds files. Each column is converted alone, so that one of a strange type does not stop the rest."""

import bz2
import gzip
import io
import lzma
import struct
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import convert
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectType, parse_data
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR

from anysampler.core.errors import InputError
from anysampler.tables import limits
from anysampler.tables.frames import sheet_of_series
from anysampler.tables.sheet import Sheet

_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_NULL = RObject(parse_r_object_info(RObjectType.NILVALUE.value), None, None)
_BASE_NAMESPACE, _UNBOUND = 250, 252


@limits.parsing("an .rds file")
def read_rds(data: bytes) -> Sheet:
    parsed = _parsed(_unpacked(data))
    frame, encoding = parsed.object, parsed.extra.encoding or "utf-8"
    if "data.frame" not in _attribute(frame, "class", encoding):
        raise InputError("this holds no data frame. In R, use saveRDS(as.data.frame(x), file).")
    names = _attribute(frame, "row.names", encoding)
    rows = abs(int(names[1])) if np.ma.is_masked(names) else len(names)  # R stores 1:n as (NA, -n).
    limits.require_shape(rows, len(frame.value))
    series = [_series(column, rows, encoding) for column in frame.value]
    return sheet_of_series(list(zip(_attribute(frame, "names", encoding), series, strict=True)), rows)


def _unpacked(data: bytes) -> bytes:
    for signature, packing in _PACKINGS.items():
        if data.startswith(signature):
            with packing.open(io.BytesIO(data)) as file:
                data = file.read(limits.BYTES + 1)
            limits.require_bytes(len(data), "unpacked bytes")
            break
    if data.startswith((b"RD", *_PACKINGS)):
        raise InputError("this was not written by saveRDS. In R, load it and use saveRDS(x, file).")
    return data


class _Parser(ParserXDR):
    """Steps over what the library does not know: raw bytes, and two markers within models and functions."""

    def parse_int(self) -> int:
        return struct.unpack(">i", self.file.read(4))[0]  # Several times as fast as the library's.

    def parse_R_object(self, reference_list: Any = None, *more: Any, **named: Any) -> RObject:
        start = self.file.tell()
        try:
            return super().parse_R_object(reference_list, *more, **named)
        except (NotImplementedError, ValueError):
            self.file.seek(start)
            flags = self.parse_int()
            if flags & 0xFF == RObjectType.RAW.value:
                self.parse_string(self.parse_int())
                if parse_r_object_info(flags).attributes:
                    self.parse_R_object(reference_list)
            elif flags not in (_BASE_NAMESPACE, _UNBOUND):
                raise
            return _NULL


def _parsed(data: bytes) -> Any:
    # Any package may add a compact form of its own, which makes only its column unreadable.
    forms: Any = defaultdict(lambda: lambda _: (replace(_NULL.info), None), DEFAULT_ALTREP_MAP)
    forms |= {
        b"compact_intseq": _sequence,
        b"compact_realseq": _sequence,
        b"deferred_string": _numbers_as_text,
    }
    forms[b"wrap_list"] = forms[b"wrap_real"]
    if data.startswith(b"X\n"):
        return _Parser(memoryview(data)[2:], expand_altrep=True, altrep_constructor_dict=forms).parse_all()
    return parse_data(data, altrep_constructor_dict=forms, extension=".rds")


def _sequence(state: Any) -> Any:
    """R stores 1:n as its two ends, however long it is. So does a range, until it proves to be a column."""
    count, start, step = map(int, state.value)
    limits.require_shape(count, 1)
    return replace(state.info), range(start, start + count * step, step)


def _numbers_as_text(state: Any) -> Any:
    """What as.character has yet to convert stays numbers, which read as the same labels."""
    return replace(state.value[0].info, object=False, attributes=False), state.value[0].value


def _attribute(owner: RObject, name: str, encoding: str) -> Any:
    pair = owner.attributes
    while pair is not None and pair.tag is not None:
        if convert(pair.tag) == name:
            return _plain(pair.value[0], encoding)
        pair = pair.value[1]
    return ()


def _plain(vector: RObject, encoding: str) -> Any:
    return convert(replace(vector, attributes=None), default_encoding=encoding)


def _series(column: RObject, rows: int, encoding: str) -> "pd.Series[Any] | None":
    """None unless the column holds one plain value in each row."""
    if column.info.type.name not in ("LGL", "INT", "REAL", "CPLX", "STR") or len(column.value) != rows:
        return None
    values, classes = np.asanyarray(_plain(column, encoding)), _attribute(column, "class", encoding)
    if "factor" in classes:
        levels = ["NA" if level is None else level for level in _attribute(column, "levels", encoding)]
        return pd.Series(np.array([None, *levels], object)[np.ma.filled(values, 0)])
    if "integer64" in classes:  # data.table's long integers, which R keeps in the bits of doubles.
        integers = values.astype(float).view(np.int64)
        return pd.Series(pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min))
    if "Date" in classes:
        try:
            return pd.to_datetime(pd.Series(values, dtype=float), unit="D")
        except (ValueError, OverflowError):
            return None
    series = pd.Series(np.ma.getdata(values), dtype={"i": "Int32", "b": "boolean"}.get(values.dtype.kind))
    return series.mask(np.ma.getmaskarray(values))
