"""A value of 32 floats for numba, which LLVM keeps in the machine's vector registers.

numba's own loops load and store their running sums on every pass. Each function here takes a
C-contiguous float32 array, and a flat position in it with 32 floats from there on.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 32
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_ZEROS = ir.Constant(_VECTOR, None)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _Lanes()


def _address(context: Any, builder: Any, signature: Any, array: Any, position: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, arguments, **flags)


def _instruction(typing: Callable[..., Any]) -> Any:
    """Numba's `intrinsic`, typed for callers: they leave out the first argument."""
    return intrinsic(typing)


@_instruction
def load(_: Any, array: Any, position: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, *arguments), align=4)

    return _LANES(array, types.intp), build


@_instruction
def store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, *arguments[:2]), align=4)

    return types.none(array, types.intp, _LANES), build


@_instruction
def spread(_: Any, number: Any) -> Any:
    """`number` in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        index = ir.IntType(32)
        first = builder.insert_element(_ZEROS, arguments[0], index(0))
        return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(index, WIDTH), None))

    return _LANES(types.float32), build


@_instruction
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", _VECTOR, *arguments)

    return _LANES(_LANES, _LANES, _LANES), build


@_instruction
def relu(_: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", arguments[0], _ZEROS), arguments[0], _ZEROS)

    return _LANES(_LANES), build


@_instruction
def nonzero(_: Any, lanes: Any) -> Any:
    """An integer whose bit i says whether lane i is other than zero."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.fcmp_unordered("!=", arguments[0], _ZEROS)
        return builder.zext(builder.bitcast(bits, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(_LANES), build


@_instruction
def total(_: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = ir.FloatType()(0)
        return _call(
            builder, "vector.reduce.fadd", zero.type, zero, *arguments, fastmath=("reassoc",)
        )

    return types.float32(_LANES), build
