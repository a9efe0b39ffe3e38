"""R's .rds files."""

import bz2
import gzip
import io
import lzma
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

from anysampler.core.errors import InputError, within
from anysampler.tables import limits
from anysampler.tables.frames import read_frame
from anysampler.tables.sheet import Sheet

_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_PIECE = 1 << 22


def read_rds(data: bytes, origin: str, names: Collection[str]) -> Sheet:
    from pandas import DataFrame

    with within(origin), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # One for each class that it does not know, such as a tibble's.
        try:
            frame = _converted(_unpacked(data))
        except (InputError, MemoryError):
            raise
        except Exception as error:  # The parser has no error of its own.
            raise InputError(f"cannot be read as an .rds file ({type(error).__name__}: {error}).") from None
        if not isinstance(frame, DataFrame):
            raise InputError("this holds no data frame. In R, use saveRDS(as.data.frame(x), file).")
    return read_frame(frame, origin, names)


def _unpacked(data: bytes) -> bytes:
    for signature, packing in _PACKINGS.items():
        if data.startswith(signature):
            with packing.open(io.BytesIO(data)) as file:
                while file.read(_PIECE):
                    limits.require_bytes(file.tell(), "unpacked bytes")
            data = packing.decompress(data)
            break
    if data.startswith((b"RD", *_PACKINGS)):
        raise InputError("this was not written by saveRDS. In R, load it and use saveRDS(x, file).")
    return data


def _converted(data: bytes) -> Any:
    from rdata.conversion import DEFAULT_CLASS_MAP, convert
    from rdata.parser import DEFAULT_ALTREP_MAP, parse_data

    cells = 0

    def bounded(expand: Any) -> Any:
        def expand_sequence(state: Any) -> Any:
            nonlocal cells
            cells += int(state.value[0])
            limits.require_shape(int(state.value[0]), 1)
            limits.require_cells(cells)
            return expand(state)

        return expand_sequence

    def data_frame(columns: Any, attributes: Any) -> Any:
        headers = list(attributes["names"])
        if len(columns) < len(headers):
            repeated = next(name for name in headers if headers.count(name) > 1)
            raise InputError(f"two columns are both headed {str(repeated)!r}. Rename one.")
        return DEFAULT_CLASS_MAP["data.frame"](columns, attributes)

    # R stores 1:n as its two ends, however long it is.
    sequences = {name: bounded(DEFAULT_ALTREP_MAP[name]) for name in (b"compact_intseq", b"compact_realseq")}
    parsed = parse_data(data, altrep_constructor_dict={**DEFAULT_ALTREP_MAP, **sequences}, extension=".rds")
    classes: dict[Any, Any] = {"data.frame": data_frame, "Date": _dates, "integer64": _long_integers}
    return convert(
        parsed, {**DEFAULT_CLASS_MAP, **classes}, default_encoding=parsed.extra.encoding or "utf-8"
    )


def _dates(days: Any, _: Any) -> Any:
    from pandas import to_datetime

    return to_datetime(np.ma.filled(days.astype(float), np.nan), unit="D").array


def _long_integers(values: Any, _: Any) -> Any:
    """data.table's long integers, which R keeps in the bits of doubles."""
    from pandas.arrays import IntegerArray

    integers = values.astype(float).view(np.int64)
    return IntegerArray(integers, integers == np.iinfo(np.int64).min)
