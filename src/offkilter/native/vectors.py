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


def _address(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Of matrix[row, column], unchecked. The matrix is contiguous, and a vector wide if bytes."""
    matrix = context.make_array(kind)(context, builder, matrix)
    height, width = cgutils.unpack_tuple(builder, matrix.shape)
    if kind.layout == "F":
        row, column, width = column, row, height
    start = builder.mul(row, width.type(BYTE_LANES) if kind.dtype.bitwidth == 8 else width)
    return builder.gep(matrix.data, [builder.add(start, column)])


def _load(builder: Any, address: Any, bits: int) -> Any:
    return builder.load(builder.bitcast(address, _VECTORS[bits].as_pointer()), align=1)


def _intrinsic(function: Any) -> Any:
    return intrinsic(function)  # typed as Any, since callers leave out the first argument


@_intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The vector that starts at matrix[row, column]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(builder, _address(context, builder, matrix, *arguments), matrix.dtype.bitwidth)

    return _Vector(matrix.dtype.bitwidth)(matrix, types.intp, types.intp), emit


def _in_every_lane(builder: Any, value: Any, bits: int) -> Any:
    first = builder.insert_element(_VECTORS[bits](None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, first.type.count)(None))


@_intrinsic
def filled(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _in_every_lane(builder, arguments[0], value.bitwidth)

    return _Vector(value.bitwidth)(value), emit


@_intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, matrix, *arguments[:3])
        values = arguments[3]
        builder.store(values, builder.bitcast(address, values.type.as_pointer()), align=1)

    return types.void(matrix, types.intp, types.intp, _Vector(matrix.dtype.bitwidth)), emit


@_intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start fetching matrix[row, column] from memory. It may lie beyond the matrix."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, matrix, *arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[_INDEX] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # read, keep, data

    return types.void(matrix, types.intp, types.intp), emit


@_intrinsic
def subtract(typing: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda _, builder, __, arguments: builder.fsub(*arguments)


@_intrinsic
def multiply(typing: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda _, builder, __, arguments: builder.fmul(*arguments)


def _multiply_add(builder: Any, bits: int, *vectors: Any) -> Any:
    kind = ir.FunctionType(_VECTORS[bits], [_VECTORS[bits]] * 3)
    name = f"llvm.fmuladd.v{_VECTORS[bits].count}f{bits}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), vectors)


@_intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    return left(left, left, left), lambda _, builder, __, a: _multiply_add(builder, left.bits, *a)


@_intrinsic
def add_products(
    typing: Any, sums: Any, left: Any, corner: Any, right: Any, start: Any, count: Any
) -> Any:
    """The register-blocked matrix product: `sums`, a tuple of vectors, plus A @ B.

    A is the block of `left` at `corner`, len(sums) x count. B is that of `right` at `start`,
    count x one vector. `left` may be a transpose.
    """
    bits = right.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def at(matrix: int, down: Any, across: Any) -> Any:
            row, column = cgutils.unpack_tuple(builder, arguments[matrix + 1])
            place = builder.add(row, down), builder.add(column, across)
            return _address(context, builder, signature.args[matrix], arguments[matrix], *place)

        running = cgutils.alloca_once_value(builder, arguments[0])
        with cgutils.for_range(builder, arguments[5]) as loop:
            line = _load(builder, at(3, loop.index, cgutils.intp_t(0)), bits)
            for i in range(len(sums)):
                factor = builder.load(at(1, cgutils.intp_t(i), loop.index))
                own = cgutils.gep_inbounds(builder, running, 0, i)
                terms = _in_every_lane(builder, factor, bits), line, builder.load(own)
                builder.store(_multiply_add(builder, bits, *terms), own)
        return builder.load(running)

    pair = types.UniTuple(types.intp, 2)
    return sums(sums, left, pair, right, pair, types.intp), emit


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
        values = _load(builder, builder.gep(data, [arguments[1]]), 64)
        below = builder.fcmp_ordered("<", values, _in_every_lane(builder, arguments[2], 64))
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
