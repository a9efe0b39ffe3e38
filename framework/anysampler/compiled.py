"""Tools for a model's compiled kernels. Importing this imports numba, so do it on use."""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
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


def kernel(function: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """`numba.njit`, cached beside the source or in the user's cache folder, and dividing as numpy does."""
    if function is None:
        return partial(kernel, **flags)
    dispatcher = numba.njit(**{"error_model": "numpy", "nogil": True, **flags})(function)
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return dispatcher
    _announcer.awaited.add(dispatcher)
    return dispatcher


@intrinsic
def _power_of_two(context: Any, shifted: Any) -> Any:
    """2^k, from a float whose lowest bits hold k + 1023."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], context.get_value_type(numba.int64))
        return builder.bitcast(builder.shl(bits, bits.type(52)), arguments[0].type)

    return numba.float64(numba.float64), build


def _series(degree: int) -> tuple[float, ...]:
    """The polynomial closest to 2^f on [-1/2, 1/2]: a long Taylor series, economised by Chebyshev's."""
    taylor = np.polynomial.Polynomial([math.log(2) ** k / math.factorial(k) for k in range(20)])
    short = taylor.convert(domain=[-0.5, 0.5], kind=np.polynomial.Chebyshev).cutdeg(degree)
    return (1.0, *short.convert(domain=[-1, 1], kind=np.polynomial.Polynomial).coef[1:].tolist())


_C = _series(10)
_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2**52 + 1023


@numba.njit(fastmath={"contract"}, error_model="numpy")
def vector_exp(x: float) -> float:
    """exp(x) for x <= 0, to about 1e-15, in a form that numba vectorises. Below -700 it is 0."""
    y = x * _LOG2_E
    shifted = y + _ROUNDER
    f = y - (shifted - _ROUNDER)
    # Even and odd terms apart, so that the processor overlaps two short chains.
    f2 = f * f
    even = _C[0] + f2 * (_C[2] + f2 * (_C[4] + f2 * (_C[6] + f2 * (_C[8] + f2 * _C[10]))))
    odd = _C[1] + f2 * (_C[3] + f2 * (_C[5] + f2 * (_C[7] + f2 * _C[9])))
    return 0.0 if x < -700.0 else (even + f * odd) * _power_of_two(shifted)  # type: ignore[call-arg]
