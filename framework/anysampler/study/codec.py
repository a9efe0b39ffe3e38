"""Nested dicts of numbers and arrays, as JSON text and raw bytes. Decoding runs no code."""

import json
import math
from typing import Any

import numpy as np


def encode(value: Any) -> tuple[str, bytes]:
    """Each array becomes ``{"$array": [dtype, shape, offset]}``, with its values in the bytes."""
    blob = bytearray()

    def stand_in(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if not isinstance(item, np.ndarray) or item.dtype.kind not in "biufU":
            return repr(item)
        blob.extend(bytes(-len(blob) % 8))
        offset = len(blob)
        blob.extend(item.tobytes())
        return {"$array": [item.dtype.str, item.shape, offset]}

    return json.dumps(value, default=stand_in), blob  # type: ignore[return-value]


def decode(text: str, blob: bytes) -> Any:
    buffer = bytearray(blob)

    def revive(item: dict[str, Any]) -> Any:
        if not isinstance(item.get("$array"), list):
            return item
        dtype, shape, offset = item["$array"]
        return np.frombuffer(buffer, dtype, math.prod(shape), offset).reshape(shape)

    return json.loads(text, object_hook=revive)
