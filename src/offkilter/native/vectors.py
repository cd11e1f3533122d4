"""A vector of doubles, singles or bytes, which lets a kernel keep its values in registers.

numba vectorises only innermost loops, which is too little for small matrix products.
"""

from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES, SINGLE_LANES = 8, 16
BYTE_LANES = 256  # half of AVX2's registers
_VECTORS = {
    64: ir.VectorType(ir.DoubleType(), LANES),
    32: ir.VectorType(ir.FloatType(), SINGLE_LANES),
    8: ir.VectorType(ir.IntType(8), BYTE_LANES),
}
_INDEX = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, bits: int) -> None:
        super().__init__(f"offkilter.Vector{bits}")
        self.bits = bits


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTORS[kind.bits])


def aligned(shape: tuple[int, ...], kind: Any) -> np.ndarray:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    size = prod(shape) * np.dtype(kind).itemsize
    room = np.empty(size + 64, np.int8)
    return room[-room.ctypes.data % 64 :][:size].view(kind).reshape(shape)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of matrix[row, column], unchecked. The matrix is C-ordered; one of bytes is a vector wide."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    width = builder.extract_value(matrix.shape, 1)
    is_bytes = signature.args[0].dtype.bitwidth == 8
    start = builder.mul(arguments[1], width.type(BYTE_LANES) if is_bytes else width)
    return builder.gep(matrix.data, [builder.add(start, arguments[2])])


def _intrinsic(function: Any) -> Any:
    return intrinsic(function)  # typed as Any, since callers leave out the first argument


@_intrinsic
def zeros(typing: Any) -> Any:
    return _Vector(64)(), lambda *_: _VECTORS[64](None)


@_intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The vector that starts at matrix[row, column]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        kind = _VECTORS[matrix.dtype.bitwidth]
        return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)

    return _Vector(matrix.dtype.bitwidth)(matrix, types.intp, types.intp), emit


def _in_every_lane(builder: Any, value: Any, bits: int) -> Any:
    first = builder.insert_element(_VECTORS[bits](None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, first.type.count)(None))


@_intrinsic
def repeat(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.load(_address(context, builder, signature, arguments))
        return _in_every_lane(builder, value, matrix.dtype.bitwidth)

    return _Vector(matrix.dtype.bitwidth)(matrix, types.intp, types.intp), emit


@_intrinsic
def filled(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _in_every_lane(builder, arguments[0], value.bitwidth)

    return _Vector(value.bitwidth)(value), emit


@_intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        values = arguments[3]
        builder.store(values, builder.bitcast(address, values.type.as_pointer()), align=1)

    return types.void(matrix, types.intp, types.intp, _Vector(matrix.dtype.bitwidth)), emit


@_intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start fetching matrix[row, column] from memory. It may lie beyond the matrix."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, arguments), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[_INDEX] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # read, keep, data

    return types.void(matrix, types.intp, types.intp), emit


@_intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda _, builder, __, arguments: builder.fadd(*arguments)


@_intrinsic
def subtract(typing: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda _, builder, __, arguments: builder.fsub(*arguments)


@_intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        kind = ir.FunctionType(vector, [vector] * 3)
        name = f"llvm.fmuladd.v{vector.count}f{left.bits}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return left(left, left, left), emit


@_intrinsic
def lesser(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments), *arguments)

    return left(left, left), emit


@_intrinsic
def choose(typing: Any, ranks: Any, limits: Any, left: Any, right: Any) -> Any:
    """For bytes: `left` where `ranks` are below `limits`, and `right` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.icmp_signed("<", *arguments[:2]), *arguments[2:])

    return left(ranks, limits, left, right), emit


@_intrinsic
def count_below(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """How many of the doubles array[start : start + LANES] are below the value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), _VECTORS[64].as_pointer())
        limits = _in_every_lane(builder, arguments[2], 64)
        below = builder.fcmp_ordered("<", builder.load(address, align=1), limits)
        return builder.ctpop(builder.bitcast(below, ir.IntType(LANES)))

    return types.uint8(array, types.intp, types.float64), emit


@_intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, always in the same order."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (sums,) = arguments
        while (half := sums.type.count // 2) >= 1:
            halves = (ir.VectorType(_INDEX, half)(list(range(at, at + half))) for at in (0, half))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, each) for each in halves))
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(_Vector(64)), emit
