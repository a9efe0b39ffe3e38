"""R's .rds files."""

import io
from collections.abc import Collection

from anysampler.tables.frames import read_frame
from anysampler.tables.sheet import Sheet


def read_rds(data: bytes, origin: str, names: Collection[str]) -> Sheet:
    import rdata

    return read_frame(rdata.read_rds(io.BytesIO(data)), origin, names)
