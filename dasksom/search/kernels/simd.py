"""Vectors of 16 floats for numba, which LLVM lowers to the widest registers of any processor.

An index into an array is an integer or a tuple of them, and names the first of 16 elements.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from dasksom.search.buffers import LANES

Vector: TypeAlias = Any
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class VectorType(types.Type):
    """numba's type for `LANES` floats in registers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def _lane_numbers(numbers: Sequence[int]) -> Any:
    return ir.Constant(ir.VectorType(_INT32, len(numbers)), list(numbers))


def _splat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, _lane_numbers([0] * LANES))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    if isinstance(index_type, types.BaseTuple):
        typed = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    else:
        typed = zip([arguments[1]], [index_type], strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in typed]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _greater(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        low, high = (_lane_numbers(range(start, start + half)) for start in (0, half))
        halves = (builder.shuffle_vector(vector, vector, lanes) for lanes in (low, high))
        vector = combine(builder, *halves)
    return builder.extract_element(vector, _INT32(0))


def _from_operands(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt ``emit(builder, *operands)`` to the form of code generator that numba asks for."""
    return lambda context, builder, signature, operands: emit(builder, *operands)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read 16 consecutive elements."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer_type = context.get_value_type(signature.return_type).as_pointer()
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, pointer_type), align=1)

    return VectorType(array.dtype)(array, index), emit


@intrinsic
def load_as_double(typing: Any, array: Any, index: Any) -> Any:
    """Read up to 16 elements of a flat array of any real type, never beyond its end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        address = builder.bitcast(
            _address(context, builder, signature, arguments), stored.as_pointer()
        )
        size = context.make_array(array)(context, builder, arguments[0]).nitems
        n_left = builder.sub(size, arguments[1])
        slot = cgutils.alloca_once(builder, stored)
        is_short = builder.icmp_signed("<", n_left, n_left.type(LANES))
        with builder.if_else(is_short, likely=False) as (short, whole):
            with short:
                builder.store(stored(None), slot)
                cgutils.raw_memcpy(builder, slot, address, n_left, array.dtype.bitwidth // 8)
            with whole:
                builder.store(builder.load(address, align=1), slot)
        if isinstance(array.dtype, types.Float):
            widen = builder.fpext
        else:
            widen = builder.sitofp if array.dtype.signed else builder.uitofp
        return widen(builder.load(slot), ir.VectorType(ir.DoubleType(), LANES))

    return VectorType(types.float64)(array, types.intp), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any, bytes_ahead: Any) -> Any:
    """Start to fetch the cache line some way past an element. No address can make this fail."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        element = _address(context, builder, signature, arguments)
        ahead = builder.gep(builder.bitcast(element, cgutils.voidptr_t), [arguments[2]])
        kind = ir.FunctionType(ir.VoidType(), [ahead.type, _INT32, _INT32, _INT32])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, into_all_caches, as_data = _INT32(0), _INT32(3), _INT32(1)
        builder.call(fetch, [ahead, to_read, into_all_caches, as_data])

    return types.void(array, index, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write 16 consecutive elements."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        vector = arguments[2]
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)

    return types.void(array, index, VectorType(array.dtype)), emit


@intrinsic(prefer_literal=True)
def registers(typing: Any, count: Any) -> Any:
    """Make room for float32 vectors, which stay in registers if all indexes become constants."""

    def emit(builder: Any, _: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), LANES)
        return cgutils.alloca_once(builder, vector, count.literal_value)

    return types.CPointer(VectorType(types.float32))(count), _from_operands(emit)


@intrinsic
def broadcast(typing: Any, array: Any, index: Any) -> Any:
    """Read one element into all lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _splat(builder, builder.load(_address(context, builder, signature, arguments)))

    return VectorType(array.dtype)(array, index), emit


@intrinsic
def splat(typing: Any, scalar: Any) -> Any:
    """Put a number into all lanes."""
    return VectorType(scalar)(scalar), _from_operands(_splat)


@intrinsic
def to_single(typing: Any, vector: Any) -> Any:
    """Round float64 lanes to float32."""
    single = ir.VectorType(ir.FloatType(), LANES)
    emit = _from_operands(lambda builder, vector: builder.fptrunc(vector, single))
    return VectorType(types.float32)(vector), emit


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """Compute ``left * right + addend``, in one instruction where the processor has it."""

    def emit(builder: Any, left: Any, right: Any, addend: Any) -> Any:
        return builder.fadd(
            builder.fmul(left, right, flags=["contract"]), addend, flags=["contract"]
        )

    return left(left, left, left), _from_operands(emit)


@intrinsic
def minimum(typing: Any, left: Any, right: Any) -> Any:
    """Take the lesser value in each lane."""
    return left(left, left), _from_operands(_lesser)


@intrinsic
def maximum(typing: Any, left: Any, right: Any) -> Any:
    """Take the greater value in each lane."""
    return left(left, left), _from_operands(_greater)


@intrinsic
def where_positive(typing: Any, condition: Any, vector: Any) -> Any:
    """Keep the lanes where `condition` is positive, and zero the others even if they hold NaN."""

    def emit(builder: Any, condition: Any, vector: Any) -> Any:
        zero = vector.type(None)
        return builder.select(builder.fcmp_ordered(">", condition, zero), vector, zero)

    return vector(vector, vector), _from_operands(emit)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Add the lanes up, always in the same order."""
    emit = _from_operands(lambda builder, vector: _fold(builder, vector, ir.IRBuilder.fadd))
    return vector.dtype(vector), emit


@intrinsic
def any_below(typing: Any, vector: Any, limit: Any) -> Any:
    """Tell whether any lane is less than `limit`."""

    def emit(builder: Any, vector: Any, limit: Any) -> Any:
        below = builder.fcmp_ordered("<", vector, _splat(builder, limit))
        bits = builder.bitcast(below, ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(vector, vector.dtype), _from_operands(emit)


@intrinsic
def near_least_lane(typing: Any, vector: Any) -> Any:
    """Find the least float32 lane, ignoring the last four bits, which carry the lanes' numbers."""

    def emit(builder: Any, vector: Any) -> Any:
        # With those bits set, an infinity would turn into NaN.
        finite = _lesser(builder, vector, _splat(builder, vector.type.element(2.0**127)))
        bits = builder.bitcast(finite, ir.VectorType(_INT32, LANES))
        bits = builder.or_(
            builder.and_(bits, _lane_numbers([-LANES] * LANES)), _lane_numbers(range(LANES))
        )
        least = _fold(builder, builder.bitcast(bits, vector.type), _lesser)
        return builder.zext(builder.and_(builder.bitcast(least, _INT32), _INT32(LANES - 1)), _INT64)

    return types.int64(VectorType(types.float32)), _from_operands(emit)


@intrinsic
def strike_out(typing: Any, vector: Any, lane: Any) -> Any:
    """Set one lane to infinity."""

    def emit(builder: Any, vector: Any, lane: Any) -> Any:
        wanted = _splat(builder, builder.trunc(lane, _INT32))
        is_lane = builder.icmp_unsigned("==", _lane_numbers(range(LANES)), wanted)
        return builder.select(is_lane, _splat(builder, vector.type.element(float("inf"))), vector)

    return vector(vector, types.int64), _from_operands(emit)


@intrinsic
def keep_loops_rolled(typing: Any) -> Any:
    """Stop LLVM from unrolling the caller's loops: short ones would gain only bookkeeping."""

    def emit(builder: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), _from_operands(emit)


def _define_operator(operation: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    @type_callable(operation)
    def infer(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, VectorType) and left == right else None

    lower_builtin(operation, VectorType, VectorType)(_from_operands(instruction))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
