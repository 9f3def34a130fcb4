"""A kernel's machine code: what it depends on, and loading it into the process."""

import ctypes
import functools
import hashlib
import importlib.util
import json
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pixclust.runtime.compiler.function import CHECK_BOUNDS, Const, Function, describe, nested
from pixclust.runtime.compiler.host import binding, processor, target

if TYPE_CHECKING:
    from llvmlite.binding import ExecutionEngine

#: An entry's status if the kernel raised. The result then holds the address of an `_Exception`.
RAISED = 1

#: An entry's status if it was given an array that is not contiguous.
NOT_CONTIGUOUS = 2

#: An entry's status if it was given a read-only array that the kernel might write to.
READ_ONLY = 3

#: An entry's status if the arguments are not of the types that it was compiled for.
OTHER_TYPES = 4

#: `entry(arguments, kinds)` returns the kernel's result, or `NotImplemented` for arguments of other types.
#: `kinds` is from `describe`.
Entry = Callable[[tuple, tuple], Any]

#: The source files that decide what machine code a kernel becomes.
_GENERATORS = (
    "entry.py",
    "unpacking.py",
    "function.py",
    "translation.py",
    "lanes_codegen.py",
    "lanes_values.py",
    "strips.py",
    "../lanes.py",
)


class Code(NamedTuple):
    """An object file with one function, the *entry*.

    Attributes:
        result: the LLVM type of the kernel's result, or None.
        written: the arrays that it might write to, as positions among the arrays and numbers that it takes.
        imports: the C functions that it calls.
    """

    result: str | None
    written: list[int]
    imports: list[str]
    object_file: bytes

    def to_bytes(self) -> bytes:
        return json.dumps(self[:-1]).encode() + b"\n" + self.object_file

    @classmethod
    def from_bytes(cls, content: bytes) -> "Code":
        header, _, object_file = content.partition(b"\n")
        return cls._make([*json.loads(header), object_file])


class _Exception(ctypes.Structure):
    """The start of Numba's record of a `raise`: a pickle of the exception's class, arguments and place."""

    _fields_ = (("pickle", ctypes.c_void_p), ("size", ctypes.c_int32))


@functools.cache
def version() -> str:
    """A name for everything beside a kernel's own source that its machine code depends on."""
    import llvmlite

    # Importing Numba or `importlib.metadata` would slow every start, so read the file with Numba's version.
    numba = importlib.util.find_spec("numba")
    files = [Path(__file__).parent / name for name in _GENERATORS]
    files += [Path(numba.origin).with_name("_version.py")] if numba and numba.origin else []
    libraries = sys.version, np.__version__, llvmlite.__version__, binding().llvm_version_info
    machine = binding().get_process_triple(), processor(), CHECK_BOUNDS
    digest = hashlib.sha256(b"".join([*map(Path.read_bytes, files), repr((libraries, machine)).encode()]))
    return f"{sys.implementation.cache_tag}-{digest.hexdigest()[:16]}"


@functools.cache
def _engine() -> "ExecutionEngine":
    return binding().create_mcjit_compiler(binding().parse_assembly(""), target())


def load(name: str, code: Code, title: str) -> Entry:
    """Link `code` into the process. `name` is the entry's symbol, and `title` is what errors call it."""
    engine = _engine()
    for symbol in code.imports:
        if symbol.startswith("Py"):
            binding().add_symbol(symbol, ctypes.cast(ctypes.pythonapi[symbol], ctypes.c_void_p).value)
    if not all(map(binding().address_of_symbol, code.imports)):
        # Where the process does not export the C math library, Numba supplies it.
        from pixclust.runtime.compiler.translation import register_symbols

        register_symbols()
    engine.add_object_file(binding().ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    result_type = ctypes.c_double if code.result == "double" else ctypes.c_int64
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.POINTER(result_type), *[ctypes.py_object] * 2)
    entry = prototype(engine.get_function_address(name))

    def call(args: tuple, kinds: tuple) -> Any:
        result = result_type()
        if status := entry(result, args, kinds):
            if status == OTHER_TYPES:
                return NotImplemented
            if status == READ_ONLY:
                return call_on_copies(args)
            if status == NOT_CONTIGUOUS:
                raise TypeError(f"The kernel {title} takes only C-contiguous arrays.")
            raise RuntimeError(f"The kernel {title} failed with {_describe_exception(result)}")
        return result.value if code.result else None

    def call_on_copies(args: tuple) -> Any:
        """A kernel that might write to an array need not do so. Only a real change is an error."""
        passed = [arg for arg in nested(args) if not isinstance(arg, (tuple, Const, Function))]
        arrays = [passed[at] for at in code.written if not passed[at].flags.writeable]
        copies = {id(array): array.copy() for array in arrays}
        args, kinds = _replaced(args, copies), list[object]()
        describe(args, [], kinds)
        result = call(args, tuple(kinds))
        for array in arrays:
            if copies[id(array)].tobytes() != array.tobytes():
                what = f"{array.dtype} array of shape {array.shape}"
                raise ValueError(f"The kernel {title} cannot write to a read-only {what}.")
        return result

    return call


def _replaced(args: tuple, by_id: dict[int, np.ndarray]) -> tuple:
    """The arguments with some arrays exchanged. An entry reads plain tuples as it does named ones."""
    return tuple(_replaced(arg, by_id) if isinstance(arg, tuple) else by_id.get(id(arg), arg) for arg in args)


def _describe_exception(result: Any) -> str:
    """The type and message of the exception whose record a failed entry left in `result`."""
    record = ctypes.POINTER(_Exception).from_buffer(result)
    if not record:
        return "an unknown error"
    kind, arguments, _ = pickle.loads(ctypes.string_at(record.contents.pickle, record.contents.size))
    return f"{kind.__name__}: {kind(*arguments or ())}"
