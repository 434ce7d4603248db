"""A SIMD vector of floats for Numba, so that a kernel can keep its sums in registers.

Numba's own vectoriser keeps them in memory, at a third of the speed. LLVM splits each vector
into as many registers as the processor needs.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

# Six vectors of sums, and one of weights, must fit in the registers.
_FEATURES = numba.config.CPU_FEATURES
_FEATURES = binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES
WIDTH = 64 if "+avx512f" in _FEATURES else 16
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{WIDTH}")


VECTOR = Vector()
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _LLVM_VECTOR))


def kernel(signature: str) -> Callable[[Any], Any]:
    """Compile a function that threads can run side by side."""

    def compiled(function: Any) -> Any:
        options = {"nogil": True, "error_model": "numpy"}
        try:
            return numba.njit(signature, cache=True, **options)(function)
        except (RuntimeError, OSError):  # there is no folder to cache it in
            return numba.njit(signature, **options)(function)

    return compiled


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == VECTOR:
        return value
    value, index = context.cast(builder, value, kind, types.float32), ir.IntType(32)
    first = builder.insert_element(_LLVM_VECTOR(ir.Undefined), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, WIDTH)(None))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Read `WIDTH` floats from a flat offset of a contiguous array, with no check of bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.load(builder.bitcast(address, _LLVM_VECTOR.as_pointer()), align=4)

    return VECTOR(array, types.intp), emit


@intrinsic
def repeat(_: Any, array: Any, offset: Any) -> Any:
    """Read one float into every place of a vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(_address(context, builder, signature, args))
        return _spread(context, builder, types.float32, value)

    return VECTOR(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, _LLVM_VECTOR.as_pointer()), align=4)

    return types.void(array, types.intp, VECTOR), emit


def _emitter(build: Callable[..., Any]) -> Callable[..., Any]:
    """Apply an instruction to vectors. A number stands for a vector of it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(signature.args, args, strict=True)
        return build(builder, *(_spread(context, builder, *pair) for pair in pairs))

    return emit


def _unary(build: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a: (VECTOR(a), _emitter(build)))


def _binary(build: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: (VECTOR(a, b), _emitter(build)))


def _llvm(name: str) -> Callable[..., Any]:
    def build(builder: Any, *args: Any) -> Any:
        kind = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR] * len(args))
        called = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(called, args)

    return build


full = _unary(lambda _, a: a)
absolute, sqrt = _unary(_llvm("fabs")), _unary(_llvm("sqrt"))
larger = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
multiply_add = intrinsic(lambda _, a, b, c: (VECTOR(a, b, c), _emitter(_llvm("fmuladd"))))


def _if_positive(builder: Any, x: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, _LLVM_VECTOR(None)), a, b)


if_positive = intrinsic(lambda _, x, a, b: (VECTOR(x, a, b), _emitter(_if_positive)))


def _define(symbol: Any, instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if VECTOR in (a, b) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
