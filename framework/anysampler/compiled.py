"""Tools for a model's compiled kernels. Importing this imports numba, so do it on use."""

import hashlib
import math
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.extending import intrinsic


class _Announcer(event.Listener):
    """Explains the pause when a kernel is compiled rather than loaded from the cache."""

    def __init__(self) -> None:
        self.awaited: set[Any] = set()
        self.announced: set[str] = set()

    def on_start(self, compiling: Any) -> None:
        dispatcher = compiling.data["dispatcher"]
        if dispatcher in self.awaited:
            package = dispatcher.py_func.__module__.partition(".")[0]
            if package not in self.announced:
                self.announced.add(package)
                print(f"Compiling {package} for this machine; later runs reuse it.", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


_announcer = _Announcer()
event.register("numba:compile", _announcer)


@cache
def _digest(package: Path | None) -> str:
    """Of the other code that a kernel may have compiled into it: these tools, and the files beside it."""
    files = [
        Path(__file__),
        Path(__file__).with_name("lanes.py"),
        *(sorted(package.glob("*.py")) if package else ()),
    ]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]


def kernel(function: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """`numba.njit`, cached beside the source or in the user's cache folder, and dividing as numpy does."""
    if function is None:
        return partial(kernel, **flags)
    # numba notices changes to a kernel's own file only, but names its cache after the function.
    function.__qualname__ += "_" + _digest(
        Path(function.__code__.co_filename).parent if "." in function.__module__ else None
    )
    dispatcher = numba.njit(**{"error_model": "numpy", "nogil": True, **flags})(function)
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return dispatcher
    _announcer.awaited.add(dispatcher)
    return dispatcher


@intrinsic
def _scaled(typing: Any, value: Any, shifted: Any, x: Any) -> Any:
    """value 2^k, where the lowest bits of `shifted` hold k + 1023; or 0 where x < -700."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats, count = arguments[0].type, getattr(arguments[0].type, "count", 0)
        integers = ir.VectorType(ir.IntType(64), count) if count else ir.IntType(64)
        power = builder.bitcast(builder.shl(builder.bitcast(arguments[1], integers), integers(52)), floats)
        vanishes = builder.fcmp_ordered("<", arguments[2], floats(-700.0))
        return builder.select(vanishes, floats(0.0), builder.fmul(arguments[0], power))

    return value(value, shifted, x), build


def _series(degree: int) -> tuple[float, ...]:
    """The polynomial closest to 2^f on [-1/2, 1/2]: a long Taylor series, economised by Chebyshev's."""
    taylor = np.polynomial.Polynomial([math.log(2) ** k / math.factorial(k) for k in range(20)])
    short = taylor.convert(domain=[-0.5, 0.5], kind=np.polynomial.Chebyshev).cutdeg(degree)
    return (1.0, *short.convert(domain=[-1, 1], kind=np.polynomial.Polynomial).coef[1:].tolist())


_C = _series(10)
_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2**52 + 1023


@numba.njit(fastmath={"contract"}, error_model="numpy")
def vector_exp(x: Any) -> Any:
    """exp(x) for x <= 0, to 1e-15, of lanes or of a float in a loop that numba vectorises. 0 below -700."""
    y = x * _LOG2_E
    shifted = y + _ROUNDER
    f = y - (shifted - _ROUNDER)
    # Even and odd terms apart, so that the processor overlaps two short chains.
    f2 = f * f
    even = _C[0] + f2 * (_C[2] + f2 * (_C[4] + f2 * (_C[6] + f2 * (_C[8] + f2 * _C[10]))))
    odd = _C[1] + f2 * (_C[3] + f2 * (_C[5] + f2 * (_C[7] + f2 * _C[9])))
    return _scaled(even + f * odd, shifted, x)  # type: ignore[call-arg]
