"""Turns a kernel into an object file. Only a process that finds no cached copy imports this, and Numba."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from pixclust.runtime import machine_code
from pixclust.runtime.kernel import Const, Kernel
from pixclust.runtime.translation import modules_of, translated

_POINTER = ir.PointerType(ir.IntType(8))
_INDEX = ir.IntType(64)
_STATUS = ir.IntType(32)

#: Byte offsets of fields in NumPy's array object, which are part of its stable C interface.
_DATA_OFFSET = object.__basicsize__
_DIMENSIONS_OFFSET = object.__basicsize__ + 16
_FLAGS_OFFSET = object.__basicsize__ + 48


def compile_entry(kernel: Kernel, args: tuple, name: str) -> machine_code.Code:
    """Compile `kernel` for arguments like `args`, behind a C entry called `name`."""
    with _without_collection():
        module, arguments, result = lower(kernel, args, name)
    declared = [function.name for function in module.functions if function.is_declaration]
    imports = [symbol for symbol in declared if not symbol.startswith("llvm.")]
    return machine_code.Code(arguments, result, imports, machine_code.target().emit_object(module))


def lower(kernel: Kernel, args: tuple, name: str) -> tuple[Any, list[str], str | None]:
    """Return the optimized LLVM module, and the C types of its entry's arguments and result."""
    compiled = translated(kernel, tuple(map(_type_of, args)))
    entry, arguments, result = _entry(compiled, name)
    module = llvm.parse_assembly(str(entry))
    for text in modules_of(compiled.library, set()):
        module.link_in(llvm.parse_assembly(text))
    # Every kernel carries its own copy of what it calls, so only the entry may be visible to the others.
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != name:
            value.linkage = "internal"
    options = llvm.PipelineTuningOptions(speed_level=2)
    options.loop_unrolling = False  # Lanes are unrolled enough. More only takes time to compile.
    builder = llvm.create_pass_builder(machine_code.target(), options)
    builder.getModulePassManager().run(module, builder)
    return module, arguments, result


@contextmanager
def _without_collection() -> Iterator[None]:
    """Compiling makes millions of objects, and searching them for cycles would take a sixth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _type_of(arg: Any) -> Any:
    if isinstance(arg, np.ndarray):
        return types.Array(numba.from_dtype(arg.dtype), arg.ndim, "C")
    if isinstance(arg, tuple):
        items = [_type_of(item) for item in arg]
        # Numba's own typing of a named tuple would forget its constants.
        return types.NamedTuple(items, type(arg)) if hasattr(arg, "_fields") else types.Tuple(items)
    if isinstance(arg, Const):
        return types.IntegerLiteral(int(arg))
    if isinstance(arg, (int, np.integer)) and not isinstance(arg, bool):
        return types.int64
    return numba.typeof(arg)


def _passed(kinds: Any) -> Iterator[Any]:
    """The types of the values that a call passes, in order."""
    for kind in kinds:
        if isinstance(kind, types.BaseTuple):
            yield from _passed(kind)
        elif not isinstance(kind, (types.Literal, types.Function)):
            yield kind


def _entry(compiled: Any, name: str) -> tuple[Any, list[str], str | None]:
    """Build the C entry, which takes arrays as Python objects: ctypes passes nothing else as cheaply."""
    context, signature = compiled.target_context, compiled.signature
    kinds = [
        None if isinstance(kind, types.Array) else context.get_data_type(kind)
        for kind in _passed(signature.args)
    ]
    module = context.create_module(name)
    prototype = ir.FunctionType(_STATUS, [_POINTER, *(kind or _POINTER for kind in kinds)])
    function = ir.Function(module, prototype, name)
    builder = ir.IRBuilder(function.append_basic_block())
    incoming = iter(function.args[1:])

    def receive(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [receive(item) for item in kind])
        if isinstance(kind, types.Literal):
            return _INDEX(kind.literal_value)
        if isinstance(kind, types.Function):
            return context.get_dummy_value()
        if isinstance(kind, types.Array):
            return _view(context, builder, kind, next(incoming))
        return context.data_model_manager[kind].from_data(builder, next(incoming))

    status, value = context.call_conv.call_function(
        builder,
        context.declare_function(module, compiled.fndesc),
        signature.return_type,
        signature.args,
        [receive(kind) for kind in signature.args],
    )
    result = None
    if signature.return_type != types.none:
        wide = types.float64 if isinstance(signature.return_type, types.Float) else types.int64
        value = context.cast(builder, value, signature.return_type, wide)
        builder.store(value, builder.bitcast(function.args[0], value.type.as_pointer()))
        result = str(value.type)
    builder.ret(builder.zext(status.is_error, _STATUS))
    return module, [str(kind or "array") for kind in kinds], result


def _view(context: Any, builder: Any, kind: Any, source: Any) -> Any:
    """Numba's view of a C-contiguous NumPy array object."""

    def field(offset: int, pointee: Any) -> Any:
        return builder.load(builder.bitcast(builder.gep(source, [_INDEX(offset)]), pointee.as_pointer()))

    # The lowest flag says that the array is C-contiguous.
    with builder.if_then(builder.not_(builder.trunc(field(_FLAGS_OFFSET, _STATUS), ir.IntType(1)))):
        builder.ret(_STATUS(machine_code.SCATTERED))

    element = context.get_data_type(kind.dtype)
    dimensions = field(_DIMENSIONS_OFFSET, _INDEX.as_pointer())
    shape = [builder.load(builder.gep(dimensions, [_INDEX(axis)])) for axis in range(kind.ndim)]
    strides = [_INDEX(context.get_abi_sizeof(element))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    view = context.make_array(kind)(context, builder)
    context.populate_array(
        view,
        data=field(_DATA_OFFSET, element.as_pointer()),
        shape=cgutils.pack_array(builder, shape),
        strides=cgutils.pack_array(builder, strides),
        itemsize=strides[-1],
        meminfo=None,
    )
    return view._getvalue()
