"""How compiled code holds lanes, and the LLVM instructions that their operations are built from."""

import copy
from collections.abc import Callable, Sequence
from contextvars import ContextVar

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import models, register_model

from pixclust.runtime.compiler.host import binding, processor
from pixclust.runtime.lanes import LANES

I32, I64 = ir.IntType(32), ir.IntType(64)

_HAS_AVX512 = "+avx512bw" in processor()[1]

#: A mask (lanes of booleans) is held in pieces of this many lanes. Only AVX-512 has registers for all 64.
#: Elsewhere LLVM would carry it past a branch one lane at a time, while 16 lanes fit a vector of bytes.
PIECE = LANES if _HAS_AVX512 else 16

#: The lanes of a strip: four registers of float32, which hold 16 each with AVX-512, 8 with AVX2 and 4 with
#: NEON. Fewer would leave the processor waiting for each result, and more would not fit beside other values.
STRIP = LANES if _HAS_AVX512 else 32 if binding().get_process_triple().startswith("x86") else 16

#: The number of lanes in the function that is being translated: `LANES`, or `STRIP`.
WIDTH = ContextVar("width", default=LANES)


class Lanes(types.Type):
    """Numbers of one type: by default, as many as the function that is being translated works on."""

    def __init__(self, dtype: types.Type, width: int | None = None) -> None:
        self.dtype, self.width = dtype, width or WIDTH.get()
        super().__init__(f"Lanes({dtype}, {self.width})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: Lanes) -> None:
        element = manager[kind.dtype].get_value_type()
        pieces = ir.ArrayType(ir.VectorType(element, PIECE), kind.width // PIECE)
        super().__init__(manager, kind, pieces if _is_mask(kind) else ir.VectorType(element, kind.width))


class Call:
    """One use of an operation: its arguments, their types, and the means to emit instructions."""

    def __init__(self, context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: tuple) -> None:
        self.context, self.builder, self.args = context, builder, args
        self.kinds, self.result = sig.args, sig.return_type
        self.width = WIDTH.get()

    def pieces(self, position: int) -> list[ir.Value]:
        """An argument for each piece of the lanes. Any but lanes is the same for all."""
        value, kind, starts = self.args[position], self.kinds[position], range(0, self.width, PIECE)
        if _is_mask(kind):
            return [self.builder.extract_value(value, start // PIECE) for start in starts]
        if isinstance(kind, Lanes):
            return [self.shuffle(value, range(start, start + PIECE)) for start in starts]
        return [value] * len(starts)

    def joined(self, pieces: list[ir.Value]) -> ir.Value:
        """The pieces end to end."""
        while len(pieces) > 1:
            width = 2 * pieces[0].type.count
            order = ir.VectorType(I32, width)([*range(width)])
            pieces = [
                self.builder.shuffle_vector(a, b, order)
                for a, b in zip(pieces[::2], pieces[1::2], strict=True)
            ]
        return pieces[0]

    def whole(self, position: int) -> ir.Value:
        """An argument as one vector, even if it is a mask."""
        return self.joined(self.pieces(position)) if _is_mask(self.kinds[position]) else self.args[position]

    def number(self, position: int, kind: types.Type = types.int64) -> ir.Value:
        """An argument as a number of `kind`."""
        return self.context.cast(self.builder, self.args[position], self.kinds[position], kind)

    def spread(self, position: int, kind: Lanes) -> ir.Value:
        """An argument as lanes of `kind`."""
        if isinstance(self.kinds[position], Lanes):
            return self.args[position]
        value = self.number(position, kind.dtype)
        single = self.builder.insert_element(ir.VectorType(value.type, self.width)(None), value, I32(0))
        return self.shuffle(single, [0] * self.width)

    def shuffle(self, vector: ir.Value, order: Sequence[int]) -> ir.Value:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(order))(list(order)))

    def intrinsic(self, name: str, *values: ir.Value) -> ir.Value:
        kind = values[0].type
        prototype = ir.FunctionType(kind, [value.type for value in values])
        suffix = f"v{kind.count}{kind.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(self.builder.module, prototype, f"llvm.{name}.{suffix}")
        return self.builder.call(function, values)

    def compare(self, symbol: str, a: ir.Value, b: ir.Value, dtype: types.Type) -> ir.Value:
        if isinstance(dtype, types.Float):
            return (self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered)(
                symbol, a, b
            )
        return (self.builder.icmp_signed if _signed(dtype) else self.builder.icmp_unsigned)(symbol, a, b)

    def combine(self, name: str, a: ir.Value, b: ir.Value, dtype: types.Type) -> ir.Value:
        if name in ("<", ">"):
            return self.builder.select(self.compare(name, a, b, dtype), a, b)
        if name == "shr":
            name = "ashr" if _signed(dtype) else "lshr"
        return getattr(self.builder, "f" + name if isinstance(dtype, types.Float) else name)(a, b)

    def convert(self, vector: ir.Value, old: types.Type, new: types.Type) -> ir.Value:
        kind = ir.VectorType(self.context.get_value_type(new), vector.type.count)
        if isinstance(old, types.Float) and isinstance(new, types.Float):
            name = "fpext" if new.bitwidth > old.bitwidth else "fptrunc"
        elif isinstance(old, types.Float):
            name = "fptosi" if new.signed else "fptoui"
        elif isinstance(new, types.Float):
            name = "sitofp" if _signed(old) else "uitofp"
        elif kind.element.width < vector.type.element.width:
            name = "trunc"
        else:
            name = "sext" if _signed(old) else "zext"
        return vector if kind == vector.type else getattr(self.builder, name)(vector, kind)

    def move(self, channels: int = 1, vector: ir.Value = None) -> ir.Value:
        """Read the vector at (array, index), or write `vector` there, staying inside a 1-D array."""
        builder, kind = self.builder, self.kinds[0]
        array = self.context.make_array(kind)(self.context, builder, self.args[0])
        wide = ir.VectorType(self.context.get_data_type(kind.dtype), self.width * channels)
        start = builder.mul(self.number(1), I64(LANES if kind.ndim == 2 else channels))
        address = builder.gep(array.data, [start])
        pointer = builder.bitcast(address, wide.as_pointer())
        if self.context.enable_boundscheck:
            last = builder.add(start, I64(self.width - 1)) if kind.ndim == 2 else start
            cgutils.do_boundscheck(self.context, builder, last, array.nitems)
        if kind.ndim == 2:
            return (
                builder.load(pointer, align=1) if vector is None else builder.store(vector, pointer, align=1)
            )
        # Near the array's end a whole vector does not fit, so the items pass through a buffer on the stack.
        left = builder.sub(array.nitems, start)
        short = builder.icmp_signed("<", left, I64(wide.count))
        spare = cgutils.alloca_once(builder, wide)
        itemsize = kind.dtype.bitwidth // 8
        if vector is not None:
            builder.store(vector, builder.select(short, spare, pointer), align=1)
        with builder.if_then(short, likely=False):
            if vector is None:
                builder.store(wide(None), spare)
                cgutils.raw_memcpy(builder, spare, address, left, itemsize)
            else:
                cgutils.raw_memcpy(builder, address, spare, left, itemsize)
        return builder.load(builder.select(short, spare, pointer), align=1) if vector is None else None


def _is_mask(kind: types.Type) -> bool:
    return isinstance(kind, Lanes) and kind.dtype == types.boolean


def by_pieces(emit: Callable[[Call], ir.Value]) -> Callable[[Call], ir.Value]:
    """Let an operation that treats each lane alike take and give masks."""

    def emit_all(call: Call) -> ir.Value:
        if not any(map(_is_mask, (*call.kinds, call.result))):
            return emit(call)
        piece, results = copy.copy(call), []
        piece.width = PIECE
        for args in zip(*map(call.pieces, range(len(call.args))), strict=True):
            piece.args = args
            results.append(emit(piece))
        return cgutils.pack_array(call.builder, results) if _is_mask(call.result) else call.joined(results)

    return emit_all


def _signed(dtype: types.Type) -> bool:
    return bool(getattr(dtype, "signed", False))
