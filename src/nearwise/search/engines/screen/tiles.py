"""The screen's inner loop: integer scores of six queries against a panel of rows, held in registers.

A *word* is the run of one row's bytes that an instruction reduces into one lane. A *panel* holds the
first word of each of its rows, then the second, and so on. Narrow accumulators are emptied after
every *segment* of columns.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from nearwise.metrics import LARGEST, MAGNITUDES, MISMATCHES, SQUARES
from nearwise.runtime import (
    Vector,
    add_saturating,
    emit_address,
    emit_call,
    emit_convert,
    emit_lanes,
    emit_splat,
    inline,
    item,
    load_like,
    store,
    target_features,
)

QUERIES = 6  # with the rows, their accumulators fill the registers of AVX2 and of AVX-512
_BYTE = ir.IntType(8)


class Layout(NamedTuple):
    """How points are coded. Each tile has a subclass, and that class selects the machine code."""

    norm: int
    word: int  # bytes
    panel: int  # rows
    segment: int = 1 << 24  # columns
    largest_code: float = 127.0
    longest_segment: float = np.inf  # the greatest Euclidean length of a segment, before rounding
    row_offset: int = 0  # added to each code, for instructions that want unsigned bytes
    query_offset: int = 0


@dataclass(frozen=True)
class Tile:
    needs: str | None  # an instruction set
    step: Callable[..., Any]  # emits code for (builder, accumulators, row bytes, query bytes)
    accumulator: Any
    layout: Layout


def _per_register(builder: Any, registers: int, emit: Callable[..., Any], *vectors: Any) -> Any:
    """Apply a machine instruction to each register's worth of some wide vectors."""

    def register(vector: Any, index: int) -> Any:
        lanes = vector.type.count // registers
        return emit_lanes(builder, vector, vector, range(index * lanes, (index + 1) * lanes))

    parts = [emit(*(register(vector, index) for vector in vectors)) for index in range(registers)]
    while len(parts) > 1:
        parts = [emit_lanes(builder, a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2])]
    return parts[0]


def _dot_vnni(builder: Any, sums: Any, rows: Any, query: Any) -> Any:
    def emit(sums: Any, rows: Any, query: Any) -> Any:
        words = [builder.bitcast(codes, sums.type) for codes in (rows, query)]
        return emit_call(builder, "llvm.x86.avx512.vpdpbusd.512", sums.type, sums, *words)

    return _per_register(builder, 4, emit, sums, rows, query)


def _added(instruction: str) -> Callable[..., Any]:
    def step(builder: Any, sums: Any, rows: Any, query: Any) -> Any:
        def emit(sums: Any, rows: Any, query: Any) -> Any:
            return builder.add(sums, emit_call(builder, instruction, sums.type, rows, query))

        return _per_register(builder, 2, emit, sums, rows, query)

    return step


def _dot_portable(builder: Any, sums: Any, rows: Any, query: Any) -> Any:
    return builder.add(sums, builder.mul(builder.sext(rows, sums.type), builder.sext(query, sums.type)))


def _gaps(builder: Any, rows: Any, query: Any) -> Any:
    is_above = builder.icmp_unsigned(">", rows, query)
    return builder.sub(builder.select(is_above, rows, query), builder.select(is_above, query, rows))


def _sum_gaps(builder: Any, sums: Any, rows: Any, query: Any) -> Any:
    return builder.add(sums, builder.zext(_gaps(builder, rows, query), sums.type))


def _largest_gap(builder: Any, peaks: Any, rows: Any, query: Any) -> Any:
    gaps = _gaps(builder, rows, query)
    return builder.select(builder.icmp_unsigned(">", gaps, peaks), gaps, peaks)


def _count_mismatches(builder: Any, counts: Any, rows: Any, query: Any) -> Any:
    return builder.add(counts, builder.zext(builder.icmp_unsigned("!=", rows, query), counts.type))


_unsigned = functools.partial(Layout, row_offset=128, query_offset=128)

# In order of preference.
# Dot products in 16-bit lanes wrap on the way, but end right if the true sum fits. It does when both
# segments are at most 181 long (181² < 2¹⁵); rounding 64 codes adds at most 4 to 177. AVX2 also
# saturates the sum of each two products, which 2 * (90 + 90) * 90 stays under.
TILES = {
    "vnni_dot": Tile(
        "avx512vnni",
        _dot_vnni,
        types.int32,
        Layout(SQUARES, word=4, panel=64, segment=1 << 16, row_offset=128),
    ),
    "avx2_dot": Tile(
        "avx2",
        _added("llvm.x86.avx2.pmadd.ub.sw"),
        types.int16,
        Layout(
            SQUARES, word=2, panel=32, segment=64, longest_segment=177.0, largest_code=90.0, row_offset=90
        ),
    ),
    "portable_dot": Tile(
        None, _dot_portable, types.int16, Layout(SQUARES, word=1, panel=16, segment=64, longest_segment=177.0)
    ),
    "avx2_sum": Tile(
        "avx2", _added("llvm.x86.avx2.psad.bw"), types.int64, _unsigned(MAGNITUDES, word=8, panel=8)
    ),
    "portable_sum": Tile(None, _sum_gaps, types.int16, _unsigned(MAGNITUDES, word=1, panel=16, segment=128)),
    "portable_largest": Tile(None, _largest_gap, types.uint8, _unsigned(LARGEST, word=1, panel=32)),
    "portable_mismatches": Tile(
        None, _count_mismatches, types.uint8, _unsigned(MISMATCHES, word=1, panel=64, segment=248)
    ),
}

# Numba's cache finds a class again by its module and name.
for _name in TILES:
    globals()[_name] = type(_name, (Layout,), {"__slots__": (), "__module__": __name__})


def layout_named(name: str) -> Layout:
    return globals()[name](*TILES[name].layout)


@functools.cache
def best_layout(norm: int) -> Layout:
    """The layout of the fastest tile for a norm that the target can run."""
    available = target_features() | {None}
    return next(
        layout_named(n) for n, tile in TILES.items() if tile.layout.norm == norm and tile.needs in available
    )


def _tile_of(layout_type: Any) -> Tile:
    return TILES[layout_type.instance_class.__name__]


@intrinsic
def norm_in(_: Any, layout: Any) -> Any:
    """`layout.norm` as a constant, so that the code for other norms is compiled away."""
    return types.int64(layout), lambda context, *_: context.get_constant(
        types.int64, _tile_of(layout).layout.norm
    )


@intrinsic
def _accumulators(_: Any, layout: Any, value: Any) -> Any:
    """Accumulators for a panel, all starting at `value`."""
    tile = _tile_of(layout)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_splat(builder, context.cast(builder, args[1], value, tile.accumulator), tile.layout.panel)

    return Vector(tile.accumulator, tile.layout.panel)(layout, value), emit


@intrinsic
def _panel_word(_: Any, layout: Any, codes: Any, index: Any) -> Any:
    """The bytes of one word of every row in a panel. `index` counts such runs."""
    shape = _tile_of(layout).layout
    result = Vector(types.uint8, shape.panel * shape.word)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        offset = builder.mul(args[2], args[2].type(shape.panel))
        address = emit_address(context, builder, codes, args[1], offset, shape.panel)
        return builder.load(builder.bitcast(address, context.get_value_type(result).as_pointer()), align=1)

    return result(layout, codes, types.intp), emit


@intrinsic
def _step(_: Any, layout: Any, sums: Any, rows: Any, query_word: Any) -> Any:
    """Accumulate the rows' scores against one word of a query, which is repeated to fill an integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        repeated = emit_splat(builder, args[3], rows.lanes * 8 // query_word.bitwidth)
        query = builder.bitcast(repeated, ir.VectorType(_BYTE, rows.lanes))
        return _tile_of(layout).step(builder, args[1], args[2], query)

    return sums(layout, sums, rows, query_word), emit


@intrinsic
def _narrowed(_: Any, sums: Any, shift: Any) -> Any:
    """``sums >> shift`` as int16. Byte accumulators need no shift, and get none."""
    result = Vector(types.int16, sums.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        if sums.dtype != types.uint8:
            amount = emit_splat(builder, context.cast(builder, args[1], shift, sums.dtype), sums.lanes)
            value = (builder.lshr if sums.dtype == types.int64 else builder.ashr)(value, amount)
        return emit_convert(builder, value, sums.dtype, types.int16, context.get_value_type(result))

    return result(sums, shift), emit


@intrinsic
def scaled_down(_: Any, values: Any, fraction: Any) -> Any:
    """``values * fraction >> 16`` for 32 lanes of 16 bits that are not negative."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = args[0], emit_splat(builder, args[1], values.lanes)
        if "avx2" in target_features():  # LLVM loses sight of this instruction inside loops
            name = "llvm.x86.avx2.pmulhu.w"
            return _per_register(builder, 2, lambda a, b: emit_call(builder, name, a.type, a, b), *operands)
        wide = ir.VectorType(ir.IntType(32), values.lanes)
        product = builder.mul(*(builder.zext(operand, wide) for operand in operands))
        return builder.trunc(builder.lshr(product, wide([16] * values.lanes)), args[0].type)

    return values(values, types.uint16), emit


@inline
def _empty_into(scores: np.ndarray, at: int, sums: Any, shift: int, segment: int) -> None:
    narrowed = _narrowed(sums, shift)
    store(scores, at, add_saturating(load_like(scores, at, narrowed), narrowed) if segment else narrowed)


class QueryTile(NamedTuple):
    """Six coded queries, and room for their scores."""

    words: np.ndarray  # (words, QUERIES), each word repeated to fill its integer
    initial_sums: np.ndarray  # (segments, QUERIES): what takes the rows' offset out of a dot product
    scores: np.ndarray  # (QUERIES, rows) of int16


@inline
def score_rows(
    layout: Layout, codes: np.ndarray, first: int, count: int, shift: int, queries: QueryTile
) -> None:
    """Score `count` rows, which start at position `first` and fill whole panels."""
    words, scores, initial_sums = queries.words, queries.scores, queries.initial_sums
    per_segment, stride = layout.segment // layout.word, scores.shape[1]
    panel = first // layout.panel
    for row in range(0, count, layout.panel):
        for segment in range(len(initial_sums)):
            at = segment * QUERIES
            a = _accumulators(layout, item(initial_sums, at))
            b = _accumulators(layout, item(initial_sums, at + 1))
            c = _accumulators(layout, item(initial_sums, at + 2))
            d = _accumulators(layout, item(initial_sums, at + 3))
            e = _accumulators(layout, item(initial_sums, at + 4))
            f = _accumulators(layout, item(initial_sums, at + 5))
            for word in range(segment * per_segment, min((segment + 1) * per_segment, len(words))):
                rows, at = _panel_word(layout, codes, panel * len(words) + word), word * QUERIES
                a = _step(layout, a, rows, item(words, at))
                b = _step(layout, b, rows, item(words, at + 1))
                c = _step(layout, c, rows, item(words, at + 2))
                d = _step(layout, d, rows, item(words, at + 3))
                e = _step(layout, e, rows, item(words, at + 4))
                f = _step(layout, f, rows, item(words, at + 5))
            _empty_into(scores, row, a, shift, segment)
            _empty_into(scores, row + stride, b, shift, segment)
            _empty_into(scores, row + 2 * stride, c, shift, segment)
            _empty_into(scores, row + 3 * stride, d, shift, segment)
            _empty_into(scores, row + 4 * stride, e, shift, segment)
            _empty_into(scores, row + 5 * stride, f, shift, segment)
        panel += 1
