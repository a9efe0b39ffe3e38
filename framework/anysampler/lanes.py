"""Several floats that a kernel treats as one number: it adds, subtracts, multiplies and divides them at once.

A kernel that puts one parameter draw in each lane reads like the equations for a single draw, and its running
sums stay in vector registers. LLVM maps the lanes onto whatever vectors the processor has.
"""

import operator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

from anysampler.core.arrays import Array

WIDTH = 16

intrinsic: Any = extending.intrinsic  # Its own type counts the typing context among the arguments.

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _VECTOR)


def empty(*blocks: int) -> list[Array]:
    """Room for these numbers of blocks, aligned, since a store that straddles cache lines is far slower."""
    room = np.empty((sum(blocks) + 1) * WIDTH)
    start = -room.ctypes.data % 64 // 8
    ends = list(accumulate((count * WIDTH for count in blocks), initial=start))
    return [room[first:last] for first, last in pairwise(ends)]


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, Lanes):
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


def _holds_lanes(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float64 and array.layout == "C"


@intrinsic
def full(typing: Any, number: Any) -> Any:
    """A number in every lane."""
    return Lanes()(number), lambda context, builder, _, given: _broadcast(context, builder, given[0], number)


@intrinsic
def load(typing: Any, array: Any, block: Any) -> Any:
    """The `block`-th run of `WIDTH` values in a C-ordered float64 array. Bounds are not checked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return (Lanes()(array, types.intp), build) if _holds_lanes(array) else None


@intrinsic
def store(typing: Any, array: Any, block: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return (types.none(array, types.intp, Lanes()), build) if _holds_lanes(array) else None


def _define(instruction: str, *operators: Any) -> None:
    @intrinsic
    def operate(typing: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            both = (_broadcast(context, builder, *it) for it in zip(arguments, signature.args, strict=True))
            return getattr(builder, instruction)(*both)

        return Lanes()(left, right), build

    def implementation(left, right):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda left, right: operate(left, right)) if Lanes() in (left, right) else None

    for symbol in operators:
        overload(symbol, jit_options={"fastmath": {"contract"}})(implementation)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv, operator.itruediv)
