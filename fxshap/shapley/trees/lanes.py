"""Vectors of eight numbers as values in kernels, with + - * / for floats and + & | ^ for words.

numba vectorises only long loops, and these kernels have short ones. LLVM maps each operation to
the widest instructions that the processor has. A scalar operand stands for eight copies of itself.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8

_INT = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def vectors(count: int, dtype: type) -> np.ndarray:
    """Zeros for `count` vectors of 64-bit numbers, flat, with each vector in one cache line."""
    spare: np.ndarray = np.zeros((count + 1) * LANES, dtype)
    start = -spare.ctypes.data // 8 % LANES
    return spare[start : start + count * LANES]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    vector = context.get_value_type(Lanes(array.dtype))
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [index])


def _spread(context: Any, builder: Any, value: Any, kind: Any, wanted: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    empty = context.get_value_type(wanted)(None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, wanted.dtype), _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, LANES)(None))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Vector number `index` of a C-contiguous array of any shape."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return Lanes(array.dtype)(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value = _spread(context, builder, arguments[2], vector, Lanes(array.dtype))
        builder.store(value, _address(context, builder, signature, arguments), align=8)

    return types.none(array, index, vector), emit


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """Eight copies of an int64 or a float64."""
    kind = Lanes(types.unliteral(number))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(context, builder, arguments[0], number, kind)

    return kind(number), emit


@intrinsic
def bit_counts(_: Any, words: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [arguments[0].type])
        count = cgutils.get_or_insert_function(builder.module, kind, "llvm.ctpop.v8i64")
        return builder.call(count, arguments)

    return words(words), emit


@intrinsic
def floats(_: Any, counts: Any) -> Any:
    """Counts below 2**31 as floats."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        narrow = builder.trunc(arguments[0], ir.VectorType(_INT, LANES))
        return builder.sitofp(narrow, context.get_value_type(signature.return_type))

    return Lanes(types.float64)(counts), emit


@intrinsic
def where_left(_: Any, vector: Any, cells: Any, cut: Any, missing: Any) -> Any:
    """The lanes of `vector` whose cell is at most `cut` or is `missing`, and zeros elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        value, cell, limit, other = (_spread(context, builder, *pair, vector) for pair in pairs)
        tests = builder.fcmp_ordered("<=", cell, limit), builder.fcmp_ordered("==", cell, other)
        return builder.select(builder.or_(*tests), value, value.type(None))

    return vector(vector, cells, cut, missing), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, added in pairs in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (value,), add = arguments, builder.fadd if vector.dtype == types.float64 else builder.add
        for half in 4, 2, 1:
            picks = (ir.VectorType(_INT, half)(list(range(at, at + half))) for at in (0, half))
            value = add(*(builder.shuffle_vector(value, value, pick) for pick in picks))
        return builder.extract_element(value, _INT(0))

    return vector.dtype(vector), emit


def _define(operations: tuple[Callable[..., Any], ...], for_floats: str, for_words: str) -> None:
    def result(left: Any, right: Any) -> Any:
        return next((kind for kind in (left, right) if isinstance(kind, Lanes)), None)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = signature.return_type
        pairs = zip(arguments, signature.args, strict=True)
        operands = [_spread(context, builder, *pair, kind) for pair in pairs]
        if kind.dtype == types.float64:
            return getattr(builder, for_floats)(*operands, flags=["contract"])
        return getattr(builder, for_words)(*operands)

    for operation in operations:
        type_callable(operation)(lambda _: result)
        for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
            lower_builtin(operation, *kinds)(emit)


_define((operator.add, operator.iadd), "fadd", "add")
_define((operator.sub,), "fsub", "sub")
_define((operator.mul,), "fmul", "mul")
_define((operator.truediv,), "fdiv", "")
_define((operator.and_, operator.iand), "", "and_")
_define((operator.or_, operator.ior), "", "or_")
_define((operator.xor,), "", "xor")
