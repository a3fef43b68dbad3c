"""Fixed-width vectors for kernels.

A vector may be wider than the machine's registers: LLVM splits it to suit the target, so one kernel
serves every CPU. The operators ``+ - * & | >>`` and the comparisons work lane by lane, and a
scalar on the right stands for that value in every lane. The arithmetic operators, `minimum` and
`maximum` also take two scalars, so one helper can serve a vector loop and its scalar tail.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LINE = 64  # bytes in a cache line
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_with_constant_lanes = intrinsic(prefer_literal=True)


class Vector(types.Type):
    """The Numba type of `lanes` values of one scalar type."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


# Building blocks of LLVM code, for the intrinsics here and in other modules.


def emit_call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def emit_generic(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic that exists for every vector type."""
    vector = arguments[0].type
    return emit_call(
        builder, f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}", result, *arguments
    )


def emit_lanes(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """Pick `lanes` out of two vectors laid end to end."""
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def emit_splat(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _I32(0))
    return emit_lanes(builder, single, single, [0] * lanes)


def emit_convert(builder: Any, value: Any, source: Any, target: Any, result: Any) -> Any:
    """Convert each lane from one Numba scalar type to another, as NumPy's ``astype`` does."""
    if value.type == result:
        return value
    widening = target.bitwidth > source.bitwidth
    if isinstance(source, types.Float):
        to_float = builder.fpext if widening else builder.fptrunc
        return (to_float if isinstance(target, types.Float) else builder.fptosi)(value, result)
    if isinstance(target, types.Float):
        return (builder.sitofp if source.signed else builder.uitofp)(value, result)
    return ((builder.sext if source.signed else builder.zext) if widening else builder.trunc)(value, result)


def emit_address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: int) -> Any:
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (offset, builder.add(offset, offset.type(lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [offset], inbounds=True)


def _emit_operand(context: Any, builder: Any, value: Any, kind: Any, like: Any) -> Any:
    """`value` as the type `like`: a scalar is converted and, for a vector, copied to every lane."""
    if isinstance(kind, Vector):
        return value
    if isinstance(like, Vector):
        return emit_splat(builder, context.cast(builder, value, kind, like.dtype), like.lanes)
    return context.cast(builder, value, kind, like)


def _emit_compare(builder: Any, symbol: str, dtype: Any, left: Any, right: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.fcmp_ordered(symbol, left, right)
    return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, left, right)


def _emit_extreme(builder: Any, symbol: str, dtype: Any, left: Any, right: Any) -> Any:
    return builder.select(_emit_compare(builder, symbol, dtype, left, right), left, right)


def _lane_type(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, Vector) else kind


# Memory. Offsets count elements from the start of a C-contiguous array of any shape.


def _emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = signature.return_type
    address = emit_address(context, builder, signature.args[0], args[0], args[1], vector.lanes)
    return builder.load(builder.bitcast(address, context.get_value_type(vector).as_pointer()), align=1)


@_with_constant_lanes
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """``array.flat[offset : offset + lanes]``."""
    return Vector(array.dtype, lanes.literal_value)(array, types.intp, lanes), _emit_load


@intrinsic
def load_like(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """`load`, for as many lanes as `vector` has."""
    return Vector(array.dtype, vector.lanes)(array, types.intp, vector), _emit_load


@intrinsic
def per_cache_line(_: Any, array: Any) -> Any:
    """How many of an array's values fill a cache line, as a constant: `itemsize` would cost a division."""
    return types.int64(array), lambda *_: _I64(8 * LINE // array.dtype.bitwidth)


@intrinsic
def load_line(_: Any, array: Any, offset: Any) -> Any:
    """`load`, for as many lanes as fill a cache line."""
    return Vector(array.dtype, 8 * LINE // array.dtype.bitwidth)(array, types.intp), _emit_load


@_with_constant_lanes
def load_first(_: Any, array: Any, offset: Any, count: Any, lanes: Any) -> Any:
    """`load`, but only the first `count` lanes touch memory. The rest are zero."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, numbers = context.get_value_type(vector), ir.VectorType(_I32, vector.lanes)
        limit = emit_splat(builder, builder.trunc(args[2], _I32), vector.lanes)
        mask = builder.icmp_signed("<", numbers(list(range(vector.lanes))), limit)
        address = emit_address(context, builder, array, args[0], args[1], 1)
        name = f"llvm.masked.load.v{vector.lanes}{kind.element.intrinsic_name}.p0"
        return emit_call(builder, name, kind, address, mask, kind(None))

    return vector(array, types.intp, types.intp, lanes), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """``array.flat[offset : offset + lanes] = vector``."""
    if vector.dtype != array.dtype:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = emit_address(context, builder, array, args[0], args[1], vector.lanes)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic
def item(_: Any, array: Any, offset: Any) -> Any:
    """``array.flat[offset]``, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.unpack_value(
            builder, array.dtype, emit_address(context, builder, array, args[0], args[1], 1)
        )

    return array.dtype(array, types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring ``array.flat[offset]`` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(
            emit_address(context, builder, array, args[0], args[1], 1), cgutils.voidptr_t
        )
        emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, types.intp), emit


# Making and converting vectors.


@_with_constant_lanes
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane."""
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_splat(builder, args[0], vector.lanes)

    return vector(vector.dtype, lanes), emit


@_with_constant_lanes
def lane_numbers(_: Any, lanes: Any) -> Any:
    """0, 1, 2, ... as int32."""
    count = lanes.literal_value
    return Vector(types.int32, count)(lanes), lambda *_: ir.VectorType(_I32, count)(list(range(count)))


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """``vector.astype(dtype)``."""
    result = Vector(dtype.dtype, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_convert(builder, args[0], vector.dtype, result.dtype, context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def reinterpret(_: Any, value: Any, dtype: Any) -> Any:
    """The bits of a scalar or vector as another type of the same width."""
    result = Vector(dtype.dtype, value.lanes) if isinstance(value, Vector) else dtype.dtype

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(value, dtype), emit


# Lane by lane.


def _define_operator(function: Any, result: Callable[[Vector], Vector], emit: Callable[..., Any]) -> None:
    @type_callable(function)
    def _(_context: Any) -> Any:
        def typer(left: Any, right: Any) -> Vector | None:
            fits = isinstance(left, Vector) and (right == left or isinstance(right, types.Number))
            return result(left) if fits else None

        return typer

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        return emit(builder, left.dtype, args[0], _emit_operand(context, builder, args[1], right, left))


def _define_arithmetic(name: str, for_integers: str, for_floats: str = "") -> None:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        return getattr(builder, for_floats if isinstance(dtype, types.Float) else for_integers)(left, right)

    for spelling in (f"__{name}__", f"__i{name}__"):
        _define_operator(getattr(operator, spelling), lambda vector: vector, emit)


def _define_comparison(function: Any, symbol: str) -> None:
    _define_operator(
        function,
        lambda vector: Vector(types.boolean, vector.lanes),
        lambda builder, *operands: _emit_compare(builder, symbol, *operands),
    )


_define_arithmetic("add", "add", "fadd")
_define_arithmetic("sub", "sub", "fsub")
_define_arithmetic("mul", "mul", "fmul")
_define_arithmetic("and", "and_")
_define_arithmetic("or", "or_")
_define_arithmetic("rshift", "ashr")
_define_comparison(operator.lt, "<")
_define_comparison(operator.le, "<=")
_define_comparison(operator.gt, ">")
_define_comparison(operator.eq, "==")


def _define_extreme(symbol: str) -> Any:
    @intrinsic
    def extreme(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            other = _emit_operand(context, builder, args[1], right, left)
            return _emit_extreme(builder, symbol, _lane_type(left), args[0], other)

        return left(left, right), emit

    return extreme


minimum = _define_extreme("<")
maximum = _define_extreme(">")


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where `mask` holds, `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], _emit_operand(context, builder, args[2], otherwise, chosen))

    return chosen(mask, chosen, otherwise), emit


def _define_on_floats(name: str) -> Any:
    @intrinsic
    def function(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if isinstance(value, Vector):
                return emit_generic(builder, name, args[0].type, *args)
            return emit_call(builder, f"llvm.{name}.{args[0].type.intrinsic_name}", args[0].type, *args)

        return value(value), emit

    return function


magnitude = _define_on_floats("fabs")
square_root = _define_on_floats("sqrt")


@intrinsic
def nonzero(_: Any, value: Any) -> Any:
    """1.0 where a float or a vector of floats is not zero, else 0.0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.uitofp(builder.fcmp_ordered("!=", args[0], args[0].type(None)), args[0].type)

    return value(value), emit


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """``left * right + addend``, fused where the CPU can. For screens only: rounding varies by CPU."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factor = _emit_operand(context, builder, args[1], right, left)
        return emit_generic(builder, "fmuladd", factor.type, args[0], factor, args[2])

    return left(left, right, addend), emit


def _define_saturating(name: str) -> Any:
    @intrinsic
    def function(_: Any, left: Any, right: Any) -> Any:
        return left(left, right), lambda _c, builder, _s, args: emit_generic(
            builder, name, args[0].type, *args
        )

    return function


add_saturating = _define_saturating("sadd.sat")
subtract_saturating = _define_saturating("ssub.sat")


# Across lanes.


def _define_reduction(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def reduction(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            # A tree reduction, by halves: the order is fixed, so a sum of floats is the same on any CPU.
            value, lanes = args[0], vector.lanes
            while lanes > 1:
                lanes //= 2
                halves = [emit_lanes(builder, value, value, range(at, at + lanes)) for at in (0, lanes)]
                value = combine(builder, vector.dtype, *halves)
            return builder.extract_element(value, _I32(0))

        return vector.dtype(vector), emit

    return reduction


total = _define_reduction(
    lambda builder, dtype, *halves: (builder.fadd if isinstance(dtype, types.Float) else builder.add)(*halves)
)
smallest = _define_reduction(lambda builder, *operands: _emit_extreme(builder, "<", *operands))
largest = _define_reduction(lambda builder, *operands: _emit_extreme(builder, ">", *operands))


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask of fewer than 64 lanes as an integer, lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), _I64)

    return types.int64(mask), emit


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.cttz(args[0], cgutils.true_bit)
