"""The instructions with which a kernel's entry reads its arguments, which are Python objects.

Done in Python and ctypes, this would take longer than many kernels run.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from pixclust.runtime.compiler import machine_code
from pixclust.runtime.compiler.function import Const, Function

POINTER = ir.PointerType(ir.IntType(8))
INDEX = ir.IntType(64)
STATUS = ir.IntType(32)

#: Byte offsets in a Python object of its type, and in a tuple of its length and its items.
_TYPE_OFFSET, _LENGTH_OFFSET, _ITEMS_OFFSET = (
    object.__basicsize__ - 8,
    object.__basicsize__,
    tuple.__basicsize__,
)

#: Byte offsets of fields in NumPy's array object, which are part of its stable C interface.
_DATA_OFFSET = object.__basicsize__
_NDIM_OFFSET = object.__basicsize__ + 8
DIMENSIONS_OFFSET = object.__basicsize__ + 16
_DTYPE_OFFSET = object.__basicsize__ + 40
_FLAGS_OFFSET = object.__basicsize__ + 48

#: Bits of an array's flags: NPY_ARRAY_C_CONTIGUOUS and NPY_ARRAY_WRITEABLE.
_CONTIGUOUS, _WRITABLE = 0x1, 0x400


def field(builder: ir.IRBuilder, value: ir.Value, offset: int, kind: ir.Type = POINTER) -> ir.Value:
    """Load a field of a Python object."""
    return builder.load(builder.bitcast(builder.gep(value, [INDEX(offset)]), kind.as_pointer()))


class Unpacker:
    """Emits code that reads arguments, and returns a status from the entry if they will not do.

    The addresses of types differ from process to process, so they come in the tuple `kinds`: see `describe`.
    """

    def __init__(self, builder: ir.IRBuilder, kinds: ir.Value) -> None:
        self._builder = builder
        self._kinds = (self._item(kinds, index) for index in itertools.count())

    def leaves(self, given: ir.Value, args: tuple) -> Iterator[tuple[ir.Value, object]]:
        """The arrays and numbers in a tuple that must be like `args`, each with its counterpart there."""
        builder = self._builder
        self._require(field(builder, given, _LENGTH_OFFSET, INDEX), INDEX(len(args)))
        for index, like in enumerate(args):
            value = self._item(given, index)
            kind = value if isinstance(like, Function) else field(builder, value, _TYPE_OFFSET)
            self._require(kind, next(self._kinds))
            if isinstance(like, np.ndarray):
                self._require(field(builder, value, _DTYPE_OFFSET), next(self._kinds))
                self._require(field(builder, value, _NDIM_OFFSET, STATUS), STATUS(like.ndim))
            if isinstance(like, tuple):
                yield from self.leaves(value, like)
            elif isinstance(like, Const):
                self._require(self.number(value, INDEX), INDEX(int(like)))
            elif not isinstance(like, Function):
                yield value, like

    def data(self, array: ir.Value, is_written: bool) -> ir.Value:
        """The address of an array's items."""
        flags = field(self._builder, array, _FLAGS_OFFSET, STATUS)
        checks = [(_CONTIGUOUS, machine_code.NOT_CONTIGUOUS), (_WRITABLE, machine_code.READ_ONLY)]
        for flag, status in checks[: 1 + is_written]:
            self._require(self._builder.and_(flags, STATUS(flag)), STATUS(flag), status)
        return field(self._builder, array, _DATA_OFFSET)

    def number(self, value: ir.Value, kind: ir.Type) -> ir.Value:
        """A Python or NumPy number as a C one. A byte is a boolean, and a large integer wraps around."""
        if kind == INDEX:
            return self.call("PyLong_AsUnsignedLongLongMask", INDEX, value)
        if kind == ir.IntType(8):
            return self._builder.trunc(self.call("PyObject_IsTrue", STATUS, value), kind)
        return self._builder.fptrunc(self.call("PyFloat_AsDouble", ir.DoubleType(), value), kind)

    def call(self, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
        """Call a function of Python's C interface."""
        prototype = ir.FunctionType(result, [value.type for value in values])
        return self._builder.call(
            cgutils.get_or_insert_function(self._builder.module, prototype, name), values
        )

    def _item(self, items: ir.Value, index: int) -> ir.Value:
        return field(self._builder, items, _ITEMS_OFFSET + 8 * index)

    def _require(self, found: ir.Value, wanted: ir.Value, status: int = machine_code.OTHER_TYPES) -> None:
        with self._builder.if_then(self._builder.icmp_unsigned("!=", found, wanted), likely=False):
            self._builder.ret(STATUS(status))
