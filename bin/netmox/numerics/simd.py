"""Portable 16-lane SIMD vectors for numba kernels.

numba keeps a loop over lanes in memory, if it vectorises it at all. These intrinsics keep the lanes in registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"{dtype} x {LANES}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _register_operator(operation: Callable[..., Any], emit_ir: Callable[..., Any], result_dtype: Any = None) -> None:
    """Overload the binary `operation` for two vectors of the same type, with the LLVM code from `emit_ir`."""

    def infer_result_type(left: Any, right: Any) -> _Vector | None:
        return _Vector(result_dtype or left.dtype) if isinstance(left, _Vector) and left == right else None

    type_callable(operation)(lambda _: infer_result_type)
    lower_builtin(operation, _Vector, _Vector)(lambda _, builder, __, operands: emit_ir(builder, *operands))


_register_operator(operator.add, ir.IRBuilder.fadd)
_register_operator(operator.sub, ir.IRBuilder.fsub)
_register_operator(operator.mul, ir.IRBuilder.fmul)
_register_operator(operator.truediv, ir.IRBuilder.fdiv)
_register_operator(operator.and_, ir.IRBuilder.and_)
_register_operator(operator.or_, ir.IRBuilder.or_)
_register_operator(operator.lshift, ir.IRBuilder.shl)
_register_operator(operator.lt, lambda builder, *integers: builder.icmp_unsigned("<", *integers), types.boolean)
_register_operator(operator.gt, lambda builder, *floats: builder.fcmp_ordered(">", *floats), types.boolean)
_register_operator(operator.eq, lambda builder, *integers: builder.icmp_unsigned("==", *integers), types.boolean)


def _get_row_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    """Emit LLVM code for a vector pointer to `row` of the contiguous `array`, which has LANES columns."""
    vector_type = context.get_value_type(_Vector(array_type.dtype))
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, vector_type.as_pointer()), [row])


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Load `row` of a contiguous `array` with LANES columns as a vector."""

    def emit_load(context: Any, builder: Any, _: Any, operands: Any) -> Any:
        return builder.load(_get_row_pointer(context, builder, array, *operands), align=1)

    return _Vector(array.dtype)(array, types.int64), emit_load


@intrinsic
def store(_: Any, array: Any, row: Any, vector: Any) -> Any:
    """Store `vector` in `row` of a contiguous `array` with LANES columns."""

    def emit_store(context: Any, builder: Any, _: Any, operands: Any) -> None:
        builder.store(operands[2], _get_row_pointer(context, builder, array, *operands[:2]), align=1)

    return types.none(array, types.int64, _Vector(array.dtype)), emit_store


@intrinsic
def broadcast(_: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""

    def emit_broadcast(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        zeros = context.get_value_type(signature.return_type)(None)
        first_lane = builder.insert_element(zeros, operands[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first_lane, zeros, ir.VectorType(ir.IntType(32), LANES)(None))

    return _Vector(scalar)(scalar), emit_broadcast


@intrinsic
def where(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Select lanes from the vectors `if_true` and `if_false` by `mask`, like `np.where`."""
    return if_true(mask, if_true, if_true), lambda _, builder, __, operands: builder.select(*operands)


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left` x `right` + `addend` for float vectors, as one instruction where the CPU has it."""

    def emit_multiply_add(_: Any, builder: Any, __: Any, operands: Any) -> Any:
        ir_type, name = operands[0].type, f"llvm.fmuladd.v{LANES}f{left.dtype.bitwidth}"
        function = get_or_insert_function(builder.module, ir.FunctionType(ir_type, [ir_type] * 3), name)
        return builder.call(function, operands)

    return left(left, left, left), emit_multiply_add


@intrinsic
def sum_lanes(_: Any, float_vector: Any) -> Any:
    def emit_pairwise_sum(_: Any, builder: Any, __: Any, operands: Any) -> Any:
        vector = operands[0]
        while half := vector.type.count // 2:
            masks = (ir.VectorType(ir.IntType(32), half)([*range(start, start + half)]) for start in (0, half))
            vector = builder.fadd(*[builder.shuffle_vector(vector, vector, mask) for mask in masks])
        return builder.extract_element(vector, ir.IntType(32)(0))

    return float_vector.dtype(float_vector), emit_pairwise_sum


@intrinsic
def is_any_lane_set(_: Any, mask: Any) -> Any:
    def emit_nonzero_mask_test(_: Any, builder: Any, __: Any, operands: Any) -> Any:
        return builder.icmp_unsigned("!=", builder.bitcast(operands[0], ir.IntType(LANES)), ir.IntType(LANES)(0))

    return types.boolean(mask), emit_nonzero_mask_test


@intrinsic
def convert_to_float64(_: Any, float_vector: Any) -> Any:
    ir_type = ir.VectorType(ir.DoubleType(), LANES)
    return _Vector(types.float64)(float_vector), lambda _, builder, __, operands: builder.fpext(operands[0], ir_type)


@intrinsic
def convert_to_float32(_: Any, int_vector: Any) -> Any:
    ir_type = ir.VectorType(ir.FloatType(), LANES)
    return _Vector(types.float32)(int_vector), lambda _, builder, __, operands: builder.sitofp(operands[0], ir_type)


@intrinsic
def load_uint16(_: Any, array: Any, start: Any) -> Any:
    """Load LANES values of a contiguous uint16 `array` from the flat index `start`, as a uint32 vector."""

    def emit_load(context: Any, builder: Any, _: Any, operands: Any) -> Any:
        pointer = builder.gep(context.make_array(array)(context, builder, operands[0]).data, [operands[1]])
        shorts = builder.load(builder.bitcast(pointer, ir.VectorType(ir.IntType(16), LANES).as_pointer()), align=1)
        return builder.zext(shorts, ir.VectorType(ir.IntType(32), LANES))

    return _Vector(types.uint32)(array, types.int64), emit_load


@intrinsic
def compare_exchange(_: Any, array: Any, low_row: Any, high_row: Any) -> Any:
    """Store the lane-wise minimum of two rows of an unsigned `array` in `low_row`, and the maximum in `high_row`."""

    def emit_min_max(context: Any, builder: Any, _: Any, operands: Any) -> None:
        pointers = [_get_row_pointer(context, builder, array, operands[0], row) for row in operands[1:]]
        left, right = (builder.load(pointer, align=1) for pointer in pointers)
        is_less = builder.icmp_unsigned("<", left, right)
        builder.store(builder.select(is_less, left, right), pointers[0], align=1)
        builder.store(builder.select(is_less, right, left), pointers[1], align=1)

    return types.none(array, types.int64, types.int64), emit_min_max
