"""Compiled operations on the rows of small matrices, eight columns at a time.

For a few dozen columns, a call to BLAS or the set-up of a vectorised loop costs more than the
arithmetic. Explicit vectors avoid both, and LLVM maps them to whatever the processor has.

Nothing here checks a bound. Every matrix is C-contiguous, and each operation covers whole vectors
from `start` until it has passed `stop`, so a row needs that much room.

Numba's cache watches kernel.py alone: touch that file after changing this one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from kalmanlab.checks import Array
from kalmanlab.compiling import inlined
from kalmanlab.kalman.model import LANES


class _Vector(types.Type):
    """Numba's name for `LANES` floats in registers."""


_VECTOR = _Vector("kalmanlab.vector")
_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, _LLVM_VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, arguments[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return builder.bitcast(pointer, _LLVM_VECTOR.as_pointer())


@intrinsic
def _load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _VECTOR(matrix, types.intp, types.intp), emit


@intrinsic
def _store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)

    return types.void(matrix, types.intp, types.intp, vector), emit


@intrinsic
def _zeros(_: Any) -> Any:
    return _VECTOR(), lambda *_: ir.Constant(_LLVM_VECTOR, None)


@intrinsic
def _multiply_add(_: Any, weight: Any, vector: Any, total: Any) -> Any:
    """weight · vector + total, rounded alike wherever it is used."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        zeros = ir.Constant(_LLVM_VECTOR, None)
        first = builder.insert_element(zeros, arguments[0], ir.IntType(32)(0))
        weights = builder.shuffle_vector(first, zeros, ir.VectorType(ir.IntType(32), LANES)(None))
        kind = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f64")
        return builder.call(fused, [weights, *arguments[1:]])

    return _VECTOR(types.float64, vector, total), emit


@inlined
def combine(
    out: Array, i: int, weights: Array, rows: Array, first: int, last: int, start: int, stop: int
) -> None:
    """out[i] = Σ weights[k] rows[k], for k from `first` up to `last`."""
    # Two sums at once keep the processor busy while each waits for its last term.
    while start + LANES < stop:
        left = right = _zeros()
        for k in range(max(first, 0), last):
            left = _multiply_add(weights[k], _load(rows, k, start), left)
            right = _multiply_add(weights[k], _load(rows, k, start + LANES), right)
        _store(out, i, start, left)
        _store(out, i, start + LANES, right)
        start += 2 * LANES
    if start < stop:
        left = _zeros()
        for k in range(max(first, 0), last):
            left = _multiply_add(weights[k], _load(rows, k, start), left)
        _store(out, i, start, left)


@inlined
def assign(out: Array, i: int, weight: float, rows: Array, k: int, start: int, stop: int) -> None:
    """out[i] = weight · rows[k]."""
    while start < stop:
        _store(out, i, start, _multiply_add(weight, _load(rows, k, start), _zeros()))
        start += LANES


@inlined
def add(out: Array, i: int, weight: float, rows: Array, k: int, start: int, stop: int) -> None:
    """out[i] += weight · rows[k]."""
    while start < stop:
        _store(out, i, start, _multiply_add(weight, _load(rows, k, start), _load(out, i, start)))
        start += LANES


@inlined
def subtract_outer(
    out: Array, count: int, column: int, rows: Array, k: int, start: int, stop: int
) -> None:
    """out[:count] -= outer(out[:count, column], rows[k]). `column` is in the first vector."""
    # From the right, so that the column changes last.
    at = start + (stop - 1 - start) // LANES * LANES
    weights = out[:, column]
    while at > start:
        left, right = _load(rows, k, at - LANES), _load(rows, k, at)
        for i in range(count):
            weight = -weights[i]
            _store(out, i, at - LANES, _multiply_add(weight, left, _load(out, i, at - LANES)))
            _store(out, i, at, _multiply_add(weight, right, _load(out, i, at)))
        at -= 2 * LANES
    if at == start:
        left = _load(rows, k, at)
        for i in range(count):
            _store(out, i, at, _multiply_add(-weights[i], left, _load(out, i, at)))
