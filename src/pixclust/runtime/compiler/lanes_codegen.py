"""Teach Numba each operation that `lanes` names: the type of its result, and its instructions."""

import functools
import math
import operator
from collections.abc import Callable

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.registry import cpu_target
from numba.core.typing import Signature, signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from pixclust.runtime import lanes
from pixclust.runtime.compiler.lanes_values import I32, I64, PIECE, Call, Lanes, by_pieces
from pixclust.runtime.lanes import LANES, TILE_BYTES


def _common(*kinds: types.Type) -> Lanes | None:
    """The type that the lanes among `kinds` share, or None if there are none or they differ."""
    found = {kind for kind in kinds if not isinstance(kind, (types.Number, types.Boolean))}
    return kind if len(found) == 1 and isinstance(kind := found.pop(), Lanes) else None


def _define(function: Callable, typer: Callable, emit: Callable[[Call], ir.Value], *patterns: tuple) -> None:
    """Teach Numba `function`: `typer` gives its result type (None to refuse), and `emit` its code."""

    class Template(AbstractTemplate):
        key = function
        prefer_literal = function in (lanes.load_channels, lanes.scratch)

        def generic(self, args: tuple, kws: dict) -> Signature | None:
            result = typer(*args)
            return None if result is None else signature(result, *args)

    def lower(context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: tuple) -> ir.Value:
        value = emit(Call(context, builder, sig, args))
        return context.get_dummy_value() if sig.return_type == types.none else value

    infer_global(function)(Template)
    for pattern in patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(lower)


def _binary(function: Callable, name: str, comparison: bool = False) -> None:
    def typer(*kinds: types.Type) -> Lanes | None:
        kind = _common(*kinds) if len(kinds) == 2 else None
        return Lanes(types.boolean) if kind and comparison else kind

    def emit(call: Call) -> ir.Value:
        kind: types.Type = _common(*call.kinds)
        operation = call.compare if comparison else call.combine
        return operation(name, call.spread(0, kind), call.spread(1, kind), kind.dtype)

    scalars = (types.Number, types.Boolean)
    mixed = [pair for scalar in scalars for pair in ((Lanes, scalar), (scalar, Lanes))]
    _define(function, typer, by_pieces(emit), (Lanes, Lanes), *mixed)


def _extreme(function: Callable, name: str) -> None:
    def typer(*kinds: types.Type) -> types.Type | None:
        return _common(*kinds) or cpu_target.typing_context.unify_types(*kinds)

    def emit(call: Call) -> ir.Value:
        kind = call.result
        if isinstance(kind, Lanes):
            return call.combine(name, call.spread(0, kind), call.spread(1, kind), kind.dtype)
        # As in Python, the first wins a tie and a comparison with NaN.
        numbers = (call.number(position, kind) for position in range(len(call.args)))
        return functools.reduce(lambda best, other: call.combine(name, other, best, kind), numbers)

    _define(function, typer, emit)


def _reduction(function: Callable, name: str) -> None:
    def emit(call: Call) -> ir.Value:
        vector, width = call.args[0], LANES
        while width := width // 2:
            halves = call.shuffle(vector, range(width)), call.shuffle(vector, range(width, 2 * width))
            vector = call.combine(name, *halves, call.result)
        return call.builder.extract_element(vector, I32(0))

    _define(function, lambda kind: kind.dtype if kind.width == LANES else None, emit)


def _elementwise(function: Callable, name: str, *patterns: tuple) -> None:
    def emit(call: Call) -> ir.Value:
        return call.intrinsic(name, *(call.spread(i, call.result) for i in range(len(call.args))))

    def typer(*kinds: types.Type) -> Lanes | None:
        kind = _common(*kinds)
        return kind if kind and isinstance(kind.dtype, types.Float) else None  # LLVM would abort on integers.

    _define(function, typer, emit, *patterns)


def _load_channels(call: Call) -> ir.Value:
    count = len(call.result)
    vector = call.move(count)
    parts = [call.shuffle(vector, range(channel, LANES * count, count)) for channel in range(count)]
    return call.context.make_tuple(call.builder, call.result, parts)


def _bitmask(call: Call) -> ir.Value:
    builder, bits = call.builder, I64(0)
    for number, piece in enumerate(call.pieces(0)):
        part = builder.zext(builder.bitcast(piece, ir.IntType(PIECE)), I64)
        bits = builder.or_(bits, builder.shl(part, I64(number * PIECE)))
    return bits


def _take(call: Call) -> ir.Value:
    builder = call.builder
    array = call.context.make_array(call.kinds[0])(call.context, builder, call.args[0])
    indices = cgutils.alloca_once_value(builder, call.args[1])
    found = cgutils.alloca_once(builder, call.context.get_value_type(call.result))

    def lane(vector: ir.Value, number: ir.Value) -> ir.Value:
        return builder.gep(builder.bitcast(vector, vector.allocated_type.element.as_pointer()), [number])

    with cgutils.for_range(builder, I64(call.width)) as loop:
        index = builder.load(lane(indices, loop.index))
        index = call.context.cast(builder, index, call.kinds[1].dtype, types.int64)
        if call.context.enable_boundscheck:
            cgutils.do_boundscheck(call.context, builder, index, array.nitems)
        builder.store(builder.load(builder.gep(array.data, [index])), lane(found, loop.index))
    return builder.load(found)


def _transpose(call: Call) -> None:
    """Transpose four squares of pixels and channels at a time, by interleaving their rows repeatedly."""
    builder, side = call.builder, 8 * TILE_BYTES // call.kinds[0].dtype.bitwidth
    array, tile = (
        call.context.make_array(call.kinds[i])(call.context, builder, call.args[i]) for i in (0, 3)
    )
    index, step, width = call.number(1), call.number(2), 4 * side
    if call.context.enable_boundscheck:
        last = builder.add(index, builder.add(builder.mul(step, I64(LANES - 1)), I64(side - 1)))
        cgutils.do_boundscheck(call.context, builder, last, array.nitems)

    def vector_at(data: ir.Value, offset: ir.Value, count: int) -> ir.Value:
        kind = ir.VectorType(call.context.get_data_type(call.kinds[0].dtype), count)
        return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())

    halves = [
        ir.VectorType(I32, width)([i - i % side + half + i % side // 2 + i % 2 * width for i in range(width)])
        for half in (0, side // 2)
    ]
    with cgutils.for_range_slice(builder, I64(0), I64(LANES), I64(width)) as (first, _):
        start, pixels = builder.gep(array.data, [builder.add(index, builder.mul(first, step))]), []
        for _ in range(width):  # From one address to the next, which saves a multiplication for each.
            pixels.append(builder.load(vector_at(start, I64(0), side), align=1))
            start = builder.gep(start, [step])
        rows = [call.joined(pixels[row::side]) for row in range(side)]
        for _ in range(side.bit_length() - 1):
            pairs = zip(rows, rows[side // 2 :], strict=False)
            rows = [builder.shuffle_vector(a, b, half) for a, b in pairs for half in halves]
        for row, vector in enumerate(rows):
            builder.store(vector, vector_at(tile.data, builder.add(first, I64(row * LANES)), width), align=1)


def _prefetch(call: Call) -> None:
    array = call.context.make_array(call.kinds[0])(call.context, call.builder, call.args[0])
    address = call.builder.bitcast(call.builder.gep(array.data, [call.number(1)]), cgutils.voidptr_t)
    prototype = ir.FunctionType(ir.VoidType(), [address.type, I32, I32, I32])
    function = cgutils.get_or_insert_function(call.builder.module, prototype, "llvm.prefetch.p0")
    call.builder.call(function, [address, I32(0), I32(2), I32(1)])  # to read, into the second level, as data


def _scratch_shape(shape: types.Type) -> list[int]:
    return [size.literal_value for size in (shape if isinstance(shape, types.BaseTuple) else [shape])]


def _scratch(call: Call) -> ir.Value:
    shape = _scratch_shape(call.kinds[0])
    element = call.context.get_data_type(call.result.dtype)
    data = cgutils.alloca_once(call.builder, element, size=math.prod(shape))
    data.align = 64
    itemsize = call.context.get_abi_sizeof(element)
    strides = [I64(itemsize * math.prod(shape[axis + 1 :])) for axis in range(len(shape))]
    array = call.context.make_array(call.result)(call.context, call.builder)
    call.context.populate_array(
        array, data=data, shape=[*map(I64, shape)], strides=strides, itemsize=I64(itemsize), meminfo=None
    )
    return array._getvalue()


_ARITHMETIC = {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div"}
_BITWISE = {"and_": "and_", "or_": "or_", "xor": "xor", "lshift": "shl", "rshift": "shr"}
for _python, _llvm in (_ARITHMETIC | _BITWISE).items():
    _binary(getattr(operator, _python), _llvm)
    _binary(getattr(operator, "i" + _python.rstrip("_")), _llvm)
for _python, _llvm in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _binary(getattr(operator, _python), _llvm, comparison=True)
_extreme(lanes.smaller, "<")
_extreme(lanes.larger, ">")
_define(
    lanes.square, lambda kind: kind, lambda call: call.combine("mul", call.args[0], call.args[0], call.result)
)
_reduction(lanes.lowest, "<")
_reduction(lanes.highest, ">")
_reduction(lanes.total, "add")
_elementwise(lanes.fma, "fmuladd")
_elementwise(lanes.sqrt, "sqrt")
_elementwise(lanes.floor, "floor")
_elementwise(abs, "fabs", (Lanes,))
_define(
    operator.invert,
    _common,
    by_pieces(lambda call: call.builder.xor(call.args[0], call.args[0].type(-1))),
    (Lanes,),
)
_define(
    operator.getitem,
    lambda kind, index: kind.dtype if isinstance(kind, Lanes) else None,
    lambda call: call.builder.extract_element(call.whole(0), call.number(1)),
    (Lanes, types.Integer),
)
_define(
    lanes.splat,
    lambda kind: Lanes(types.unliteral(kind)),
    by_pieces(lambda call: call.spread(0, call.result)),
)
_define(lanes.lane_numbers, lambda: Lanes(types.int32), lambda _: ir.VectorType(I32, LANES)([*range(LANES)]))
_define(lanes.load, lambda array, index: Lanes(array.dtype), Call.move)
_define(
    lanes.load_channels,
    lambda array, index, count: types.UniTuple(Lanes(array.dtype), count.literal_value),
    _load_channels,
)
_define(
    lanes.store,
    lambda array, index, kind: types.none if array.mutable else None,
    lambda call: call.move(vector=call.convert(call.whole(2), call.kinds[2].dtype, call.kinds[0].dtype)),
)
_define(lanes.transpose, lambda array, index, step, tile: types.none, _transpose)
_define(lanes.prefetch, lambda array, index: types.none, _prefetch)
_define(lanes.take, lambda array, indices: Lanes(array.dtype), _take)
_define(
    lanes.cast,
    lambda kind, new: Lanes(new.dtype),
    by_pieces(lambda call: call.convert(call.args[0], call.kinds[0].dtype, call.result.dtype)),
)
_define(
    lanes.reinterpret,
    lambda kind, new: Lanes(new.dtype),
    lambda call: call.builder.bitcast(call.args[0], call.context.get_value_type(call.result)),
)
_define(
    lanes.where,
    lambda condition, yes, no: _common(yes, no),
    by_pieces(
        lambda call: call.builder.select(
            call.args[0], call.spread(1, call.result), call.spread(2, call.result)
        )
    ),
)
_define(lanes.bitmask, lambda condition: types.int64 if condition.width == LANES else None, _bitmask)
_define(
    lanes.first_bit,
    lambda bits: types.int64,
    lambda call: call.builder.cttz(call.number(0), cgutils.false_bit),
)
_define(lanes.count_bits, lambda bits: types.int64, lambda call: call.builder.ctpop(call.number(0)))
_define(lanes.scratch, lambda shape, kind: types.Array(kind.dtype, len(_scratch_shape(shape)), "C"), _scratch)
