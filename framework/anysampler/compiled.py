"""Tools for a model's compiled kernels. Importing this imports numba, so do it on use."""

import hashlib
import inspect
import math
import re
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic


class _Announcer(event.Listener):
    """Explains the pause when a kernel is compiled rather than loaded from the cache."""

    def __init__(self) -> None:
        self.awaited: dict[Any, str] = {}
        self.announced: set[str] = set()

    def on_start(self, compiling: Any) -> None:
        name = self.awaited.get(compiling.data["dispatcher"])
        if name and name not in self.announced:
            self.announced.add(name)
            print(f"Compiling {name} for this machine; later runs reuse it.", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


_announcer = _Announcer()
event.register("numba:compile", _announcer)


_TOOLS = ("builtins", "llvmlite", "math", "numba", "numpy", "scipy")


def _frozen(item: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[bytes]:
    """All that numba compiles into a kernel: its code, the values that it names, and so on for its callees.

    `names` are those that the code mentions, and so the attributes that it may take from a module.
    """
    inner: list[Any] = list(getattr(item, "targetoptions", {}).items())
    item = item if isinstance(item, types.ModuleType) else inspect.unwrap(item)
    if isinstance(item, np.ndarray):
        yield repr((item.dtype, item.shape)).encode() + item.tobytes()
    elif isinstance(item, tuple):
        inner = [*item, *getattr(item, "_fields", ())]
    elif isinstance(item, set | frozenset):
        inner = sorted(item, key=repr)
    elif isinstance(item, types.CodeType):
        yield item.co_code + repr(item.co_names).encode()
        inner = list(item.co_consts)
    elif isinstance(item, types.ModuleType):
        if item.__name__.partition(".")[0] not in _TOOLS and (item, names) not in seen:
            seen.add((item, names))
            inner = [vars(item).get(name) for name in names]
    elif isinstance(item, types.FunctionType) and str(item.__module__).partition(".")[0] not in _TOOLS:
        if item not in seen:
            seen.add(item)
            # An overload is compiled in without being named, and lies in the file of what it overloads.
            with suppress(OSError):
                yield Path(item.__code__.co_filename).read_bytes()
            names, cells = _names(item.__code__), [it.cell_contents for it in item.__closure__ or ()]
            inner += [item.__code__, item.__defaults__, *cells, *map(item.__globals__.get, names)]
    elif isinstance(item, type):
        members = [it for it in vars(item).values() if isinstance(it, types.FunctionType | Enum)]
        inner = [item.__name__, *(members if item.__module__.partition(".")[0] not in _TOOLS else ())]
    else:
        yield re.sub(" at 0x[0-9a-fA-F]+", "", repr(item)).encode()
    for it in inner:
        yield from _frozen(it, names, seen)


def _names(code: types.CodeType) -> tuple[str, ...]:
    inner = (name for it in code.co_consts if isinstance(it, types.CodeType) for name in _names(it))
    return *code.co_names, *inner


@cache
def _tools() -> bytes:
    """These are compiled in without being named, as the operators on lanes are."""
    return Path(__file__).read_bytes() + Path(__file__).with_name("lanes.py").read_bytes()


class _Cache(FunctionCache):
    """numba's own notices a change only in the kernel's file."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._function, self._plain_name = function, function.__qualname__

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        digest = hashlib.sha256(b"\0".join([_tools(), *_frozen(self._function, (), set())])).hexdigest()[:16]
        # Machine code is linked by name, so two versions of a kernel in one process need two names.
        self._function.__qualname__ = f"{self._plain_name}_{digest}"
        return sig, codegen.magic_tuple(), digest

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except ImportError:  # It calls a plain numba function from a user's file.
            return None


def kernel(function: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """`numba.njit`, cached beside the source or in the user's cache folder, and dividing as numpy does."""
    if function is None:
        return partial(kernel, **flags)
    package, _, inside = function.__globals__["__name__"].partition(".")
    name = package if inside else Path(function.__code__.co_filename).name
    # Loading cached code imports the kernel's module, and a user's file cannot be imported by name.
    function.__module__ = __name__
    dispatcher: Any = numba.njit(**{"error_model": "numpy", "nogil": True, **flags})(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return dispatcher
    _announcer.awaited[dispatcher] = name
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
