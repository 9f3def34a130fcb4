"""The call of a kernel that is marked `in_strips`: a loop that hands it `STRIP` of the lanes at a time."""

from collections.abc import Callable, Sequence

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature

from pixclust.runtime.compiler.lanes_values import I64, STRIP, Lanes
from pixclust.runtime.lanes import LANES


def with_width(kind: types.Type, width: int) -> types.Type:
    """The type with that many lanes, if it is lanes or a plain tuple of them."""
    if isinstance(kind, Lanes):
        return Lanes(kind.dtype, width)
    if isinstance(kind, (types.Tuple, types.UniTuple)) and len(kind) and isinstance(kind[0], Lanes):
        return types.BaseTuple.from_types([with_width(item, width) for item in kind])
    return kind


def call_by_strips(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: Signature,
    args: Sequence[ir.Value],
    run: Callable[[Sequence[ir.Value]], ir.Value],
) -> ir.Value:
    """Emit `run` on each strip of `args`, and return the results joined. Lanes pass through the stack."""
    result = signature.return_type
    results = (
        [] if result == types.none else list(result) if isinstance(result, types.BaseTuple) else [result]
    )
    outputs = [cgutils.alloca_once(builder, context.get_value_type(kind)) for kind in results]
    inputs = {
        position: cgutils.alloca_once_value(builder, args[position])
        for position, kind in enumerate(signature.args)
        if isinstance(kind, Lanes)
    }
    with cgutils.for_range(builder, I64(LANES // STRIP)) as loop:

        def strip_of(lanes: ir.Value) -> ir.Value:
            strip = ir.VectorType(lanes.allocated_type.element, STRIP)
            return builder.gep(builder.bitcast(lanes, strip.as_pointer()), [loop.index])

        given = [builder.load(strip_of(inputs[at])) if at in inputs else arg for at, arg in enumerate(args)]
        given[0] = _shifted(context, builder, signature.args[0], args[0], builder.mul(loop.index, I64(STRIP)))
        found = run(given)
        parts = cgutils.unpack_tuple(builder, found) if isinstance(result, types.BaseTuple) else [found]
        for part, output in zip(parts, outputs, strict=False):
            builder.store(part, strip_of(output))
    joined = [builder.load(output) for output in outputs]
    if isinstance(result, types.BaseTuple):
        return context.make_tuple(builder, result, joined)
    return joined[0] if joined else context.get_dummy_value()


def _shifted(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Type, groups: ir.Value, lane: ir.Value
) -> ir.Value:
    """A group, or a tuple of them, whose rows start at `lane`."""
    if isinstance(kind, types.BaseTuple):
        items = zip(kind, cgutils.unpack_tuple(builder, groups), strict=True)
        return context.make_tuple(builder, kind, [_shifted(context, builder, *item, lane) for item in items])
    group = context.make_array(kind)(context, builder, groups)
    group.data = builder.gep(group.data, [lane])
    return group._getvalue()
