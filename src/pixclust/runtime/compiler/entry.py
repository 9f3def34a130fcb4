"""Turns a kernel into an object file. Only a process that finds no cached copy imports this, and Numba.

Python calls the *entry* with the tuple of arguments. It unpacks them, checks that they are of the types
that it was compiled for, releases the GIL and calls the *body*: the optimized kernel. The body takes each
array's data as a parameter of its own, so LLVM works out which arrays it never writes to. The entry lets
only those be read-only, and one compilation serves read-only and writable arrays alike.
"""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult

from pixclust.runtime.compiler import host, machine_code
from pixclust.runtime.compiler.function import Const, Function
from pixclust.runtime.compiler.translation import modules_of, translated
from pixclust.runtime.compiler.unpacking import DIMENSIONS_OFFSET, INDEX, POINTER, STATUS, Unpacker, field


def compile_entry(kernel: Function, args: tuple, name: str) -> machine_code.Code:
    """Compile `kernel` for arguments like `args`, behind a C function called `name`."""
    with _without_collection():
        module, body, arguments, result = optimized(kernel, args, f"{name}_body")
    written = _written(module.get_function(body.name), arguments)
    module.link_in(llvm.parse_assembly(str(_entry(body, args, written, name))))
    module.get_function(body.name).linkage = "internal"
    declared = [function.name for function in module.functions if function.is_declaration]
    imports = [symbol for symbol in declared if not symbol.startswith("llvm.")]
    return machine_code.Code(result, written, imports, host.target().emit_object(module))


def optimized(
    kernel: Function, args: tuple, name: str
) -> tuple[llvm.ModuleRef, ir.Function, list[str], str | None]:
    """The optimized LLVM module, its body (called `name`), and the C types of the arguments and result."""
    compiled = translated(kernel, tuple(map(_type_of, args)))
    body, arguments, result = _body(compiled, name)
    module = llvm.parse_assembly(str(body.module))
    for text in modules_of(compiled.library, set()):
        module.link_in(llvm.parse_assembly(text))
    # Each object file has its own copy of the functions that it calls. Hide them, so that names do not clash.
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != name:
            value.linkage = "internal"
    options = llvm.PipelineTuningOptions(speed_level=2)
    options.loop_unrolling = False  # Lanes already fill several registers; more only slows compiling.
    builder = llvm.create_pass_builder(host.target(), options)
    builder.getModulePassManager().run(module, builder)
    return module, body, arguments, result


def _written(body: llvm.ValueRef, arguments: list[str]) -> list[int]:
    """The positions of the arrays that LLVM could not prove the optimized body to leave unchanged."""
    arrays = [position for position, kind in enumerate(arguments) if kind == "array"]
    data = list(body.arguments)[1 + len(arguments) :]
    return [
        position
        for position, pointer in zip(arrays, data, strict=True)
        if not {b"readonly", b"readnone"} & set(pointer.attributes)
    ]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pause the garbage collector, which would take a sixth of the time of a compilation."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _type_of(arg: object) -> types.Type:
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


def _passed(kinds: Iterable[types.Type]) -> Iterator[types.Type]:
    """The types of the values that a call passes, in order."""
    for kind in kinds:
        if isinstance(kind, types.BaseTuple):
            yield from _passed(kind)
        elif not isinstance(kind, (types.Literal, types.Function)):
            yield kind


def _entry(body: ir.Function, args: tuple, written: list[int], name: str) -> ir.Module:
    """The module of `status entry(&result, arguments, kinds)`, whose last two are Python tuples."""
    module = ir.Module(name)
    module.triple, module.data_layout = body.module.triple, body.module.data_layout
    function = ir.Function(module, ir.FunctionType(STATUS, [POINTER] * 3), name)
    builder, (result, given, kinds) = ir.IRBuilder(function.append_basic_block()), function.args
    unpacker, parameters, data = Unpacker(builder, kinds), [], []
    # Only when every type has matched can an array be at fault.
    for position, (value, like) in enumerate(list(unpacker.leaves(given, args))):
        if isinstance(like, np.ndarray):
            parameters.append(value)
            data.append(unpacker.data(value, position in written))
        else:
            parameters.append(unpacker.number(value, body.ftype.args[1 + position]))
    thread = unpacker.call("PyEval_SaveThread", POINTER)
    status = builder.call(ir.Function(module, body.ftype, body.name), [result, *parameters, *data])
    unpacker.call("PyEval_RestoreThread", ir.VoidType(), thread)
    builder.ret(status)
    return module


def _body(compiled: CompileResult, name: str) -> tuple[ir.Function, list[str], str | None]:
    """Build `status body(&result, *arguments, *data of the arrays)`, which calls Numba's translation."""
    context, signature = compiled.target_context, compiled.signature
    kinds = [
        None if isinstance(kind, types.Array) else context.get_data_type(kind)
        for kind in _passed(signature.args)
    ]
    module = context.create_module(name)
    parameters = [POINTER, *(kind or POINTER for kind in kinds), *(POINTER for kind in kinds if not kind)]
    function = ir.Function(module, ir.FunctionType(STATUS, parameters), name)
    builder = ir.IRBuilder(function.append_basic_block())
    incoming, data = iter(function.args[1:]), iter(function.args[1 + len(kinds) :])

    def give(value: ir.Value) -> None:
        builder.store(value, builder.bitcast(function.args[0], value.type.as_pointer()))

    def receive(kind: types.Type) -> ir.Value:
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [receive(item) for item in kind])
        if isinstance(kind, types.Literal):
            return INDEX(kind.literal_value)
        if isinstance(kind, types.Function):
            return context.get_dummy_value()
        if isinstance(kind, types.Array):
            return _view(context, builder, kind, next(incoming), next(data))
        return context.data_model_manager[kind].from_data(builder, next(incoming))

    status, value = context.call_conv.call_function(
        builder,
        context.declare_function(module, compiled.fndesc),
        signature.return_type,
        signature.args,
        [receive(kind) for kind in signature.args],
    )
    with builder.if_then(status.is_error, likely=False):
        with builder.if_then(status.is_user_exc):
            give(status.excinfoptr)
        builder.ret(STATUS(machine_code.RAISED))
    result = None
    if signature.return_type != types.none:
        wide = types.float64 if isinstance(signature.return_type, types.Float) else types.int64
        value = context.cast(builder, value, signature.return_type, wide)
        give(value)
        result = str(value.type)
    builder.ret(STATUS(0))
    return function, [str(kind or "array") for kind in kinds], result


def _view(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Type, array: ir.Value, data: ir.Value
) -> ir.Value:
    """Numba's view of a C-contiguous NumPy array object, whose items are at `data`."""
    element = context.get_data_type(kind.dtype)
    dimensions = field(builder, array, DIMENSIONS_OFFSET, INDEX.as_pointer())
    shape = [builder.load(builder.gep(dimensions, [INDEX(axis)])) for axis in range(kind.ndim)]
    strides = [INDEX(context.get_abi_sizeof(element))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    view = context.make_array(kind)(context, builder)
    context.populate_array(
        view,
        data=builder.bitcast(data, element.as_pointer()),
        shape=cgutils.pack_array(builder, shape),
        strides=cgutils.pack_array(builder, strides),
        itemsize=strides[-1],
        meminfo=None,
    )
    return view._getvalue()
