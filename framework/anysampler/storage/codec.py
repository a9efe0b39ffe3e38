"""Plain data and arrays, as JSON text and raw bytes. A value comes back as it was, or is refused.

Decoding runs no code. numpy's numbers come back as Python's.
"""

import json
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from anysampler.core.arrays import Array
from anysampler.core.errors import ModelError

_COLLECTIONS: dict[str, Callable[[Any], Any]] = {
    "$tuple": tuple,
    "$set": set,
    "$frozenset": frozenset,
    "$dict": dict,
}


class Unstorable(ModelError):
    """A value that would not come back as it was."""


def encode(value: Any) -> tuple[str, bytes]:
    """Each array becomes ``{"$array": [dtype, shape, offset]}``, with its values in the bytes."""
    blob = bytearray()
    return json.dumps(_plain(blob, value)), blob  # type: ignore[return-value]


def _plain(blob: bytearray, item: Any) -> Any:
    kind = type(item)
    if item is None or kind in (bool, int, float, str):
        return item
    if kind is np.ndarray and item.dtype.kind in "biufcmMSU":
        blob.extend(bytes(-len(blob) % 8))
        offset = len(blob)
        blob.extend(item.tobytes())
        return {"$array": [item.dtype.str, item.shape, offset]}
    plain = partial(_plain, blob)
    if kind is dict:
        if all(isinstance(key, str) and not key.startswith("$") for key in item):
            return {key: plain(x) for key, x in item.items()}
        return {"$dict": [[plain(key), plain(x)] for key, x in item.items()]}
    if kind is list:
        return list(map(plain, item))
    if kind in (tuple, set, frozenset):
        return {f"${kind.__name__}": list(map(plain, item))}
    if isinstance(item, np.generic) and item.dtype.kind in "biufU" and kind is not np.longdouble:
        return item.item()
    what = f"an array of {item.dtype}" if kind is np.ndarray else f"a {kind.__name__}"
    raise Unstorable(f"{what} cannot be saved. Use numbers, text, arrays, and lists or dicts of them.")


def storable(value: Any) -> bool:
    try:
        encode(value)
    except Unstorable:
        return False
    return True


def decode(text: str, *pieces: Any) -> Any:
    """Of the bytes, which may come as several blobs, it reads only those of the arrays that `text` names."""

    def array(dtype: str, shape: list[int], offset: int) -> Array:
        parts, size = [], math.prod(shape) * np.dtype(dtype).itemsize
        for piece in pieces:
            parts.append(piece[offset : offset + size])
            offset, size = max(offset - len(piece), 0), size - len(parts[-1])
        return np.ndarray(shape, dtype, b"".join(parts)).copy()

    def revive(item: dict[str, Any]) -> Any:
        tag, content = next(iter(item.items()), ("", None))
        if tag == "$array" and isinstance(content, list):
            return array(*content)
        if tag in _COLLECTIONS and isinstance(content, list):
            return _COLLECTIONS[tag](content)
        # Every fit of a study has the same keys.
        return {sys.intern(key): x for key, x in item.items()}

    return json.loads(text, object_hook=revive)
