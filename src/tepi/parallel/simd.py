"""SIMD: sixteen float32 values as one operand, for compiled kernels.

The eikonal kernels run millions of loops of 32 or 48 turns. The compiler's own vectoriser spends longer on
its overlap checks and leftovers than on such a loop, so these kernels state their vectors themselves.
benchmarks/speed_simd.py measures what that gains.
Indices count elements from the start of a C-ordered array, and are not checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

# Numba supplies an intrinsic's first argument itself, which its type hints do not know.
intrinsic: Any = extending.intrinsic
WIDTH = 16
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _Vector(types.Type):
    pass


_VECTOR = _Vector("vector")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _LLVM_VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), _LLVM_VECTOR.as_pointer())


def _is_flat_float32(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_LLVM_VECTOR)

    return (_VECTOR(array, index), emit) if _is_flat_float32(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, index, vector), emit) if _is_flat_float32(array) else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line of an element that will be read soon."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(2), word(1)])

    return types.void(array, index), emit


@intrinsic
def mask_below(_: Any, vector: Any, array: Any, indices: Any, start: Any) -> Any:
    """Return a bit for each element that is less than array[indices[start + element]]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = context.make_array(signature.args[1])(context, builder, arguments[1]).data
        places = context.make_array(signature.args[2])(context, builder, arguments[2]).data
        gathered = _LLVM_VECTOR(ir.Undefined)
        for element in range(WIDTH):
            place = builder.load(builder.gep(places, [builder.add(arguments[3], arguments[3].type(element))]))
            gathered = builder.insert_element(
                gathered, builder.load(builder.gep(values, [place])), ir.IntType(32)(element)
            )
        return builder.zext(
            builder.bitcast(builder.fcmp_ordered("<", arguments[0], gathered), ir.IntType(WIDTH)), ir.IntType(64)
        )

    return (types.int64(vector, array, indices, start), emit) if _is_flat_float32(array) else None


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return bits(bits), emit


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f32"), arguments)

    return _VECTOR(vector), emit


def _binary(instruction: Any) -> Any:
    """Define an operation on two operands, of which one may be a number that stands for every element."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def widened(value: Any, kind: Any) -> Any:
                if kind == _VECTOR:
                    return value
                single = context.cast(builder, value, kind, types.float32)
                first = builder.insert_element(_LLVM_VECTOR(ir.Undefined), single, ir.IntType(32)(0))
                return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

            return instruction(builder, *map(widened, arguments, signature.args))

        return _VECTOR(left, right), emit

    return apply


def _define(function: Any, name: str) -> None:
    apply = _binary(lambda builder, left, right: getattr(builder, name)(left, right, flags=["contract"]))
    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None)


minimum = _binary(lambda builder, left, right: builder.select(builder.fcmp_ordered("<", left, right), left, right))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
