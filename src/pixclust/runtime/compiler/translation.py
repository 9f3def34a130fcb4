"""Translates a kernel from Python to LLVM IR with Numba, without optimizing it or generating machine code.

Numba would normally do both for every function, and again inside each caller. `entry` does them once.
"""

import functools
from collections.abc import Iterator
from types import FunctionType

from llvmlite import ir
from numba.core import compiler, types
from numba.core.base import BaseContext
from numba.core.codegen import CodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing import Signature
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin

from pixclust.runtime.compiler import lanes_codegen  # noqa: F401  (teaches Numba the lane operations)
from pixclust.runtime.compiler.function import CHECK_BOUNDS, Function
from pixclust.runtime.compiler.lanes_values import STRIP, WIDTH
from pixclust.runtime.compiler.strips import call_by_strips, with_width
from pixclust.runtime.lanes import BUILTINS, LANES


class _Text(CodeLibrary):
    """A Numba code library that only collects a function's IR, and the libraries of its callees."""

    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)
        self.modules: list[str] = []
        self.callees: list[CodeLibrary] = []

    def add_ir_module(self, module: object) -> None:
        self.modules.append(str(module))

    def add_linking_library(self, library: CodeLibrary) -> None:
        self.callees.append(library)

    def finalize(self) -> None:
        """Do nothing: the IR is optimized later, after it is linked with its callers."""

    # Numba asks for these only to run or show the code.
    get_function = get_llvm_str = get_asm_str = None


@functools.cache
def translated(kernel: Function, kinds: tuple, width: int = LANES) -> compiler.CompileResult:
    """Numba's compile result for arguments of these types, on `width` lanes. Its `library` holds the IR."""
    flags = compiler.Flags()
    flags.error_model, flags.forceinline, flags.boundscheck = "numpy", kernel.inline, CHECK_BOUNDS
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    contexts = cpu_target.typing_context, cpu_target.target_context
    function = FunctionType(kernel.function.__code__, kernel.function.__globals__ | BUILTINS)
    token = WIDTH.set(width)
    try:
        with global_compiler_lock:
            library = _Text(function.__name__)
            return compiler.compile_extra(*contexts, function, kinds, None, flags, {}, library)
    finally:
        WIDTH.reset(token)


def modules_of(library: CodeLibrary, seen: set) -> Iterator[str]:
    """The IR of a function and of every function that it calls, each once."""
    if library not in seen:
        seen.add(library)
        if isinstance(library, _Text):
            yield from library.modules
            for callee in library.callees:
                yield from modules_of(callee, seen)
        else:
            yield library.get_llvm_str()


@functools.cache
def numba_type(kernel: Function) -> types.Function:
    """The type that lets one kernel call another."""

    def callee_for(kinds: tuple) -> tuple[compiler.CompileResult, int]:
        width = STRIP if kernel.in_strips else WIDTH.get()
        return translated(kernel, tuple(with_width(kind, width) for kind in kinds), width), width

    class Template(AbstractTemplate):
        key = kernel

        def generic(self, kinds: tuple, keywords: dict) -> Signature:
            result = callee_for(kinds)[0].signature.return_type
            return with_width(result, WIDTH.get())(*kinds)

    @lower_builtin(kernel, types.VarArg(types.Any))
    def call(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: tuple) -> ir.Value:
        callee, width = callee_for(signature.args)
        context.add_linking_libs([callee.library])
        run = functools.partial(context.call_internal, builder, callee.fndesc, callee.signature)
        return run(args) if width == WIDTH.get() else call_by_strips(context, builder, signature, args, run)

    return types.Function(Template)


def register_symbols() -> None:
    """Make the C functions that Numba's code may call known to LLVM."""
    cpu_target.target_context.refresh()
