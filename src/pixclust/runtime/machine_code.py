"""Keeps compiled kernels on disk and loads them into the process."""

import contextlib
import ctypes
import functools
import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

#: Whether kernels check their indices, which is for tests.
CHECK_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK") == "1"

#: An entry's status if it was given an array that is not contiguous.
SCATTERED = 2

_C_TYPES: dict[str, Any] = {
    "array": ctypes.py_object,
    "i8": ctypes.c_bool,
    "i64": ctypes.c_int64,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
}
_GENERATORS = ("compiler.py", "translation.py", "lanes_codegen.py", "lanes.py")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class Code(NamedTuple):
    """An object file with one entry, `status entry(&result, *arguments)`. Types are keys of `_C_TYPES`."""

    arguments: list[str]
    result: str | None
    imports: list[str]
    object_file: bytes


@functools.cache
def _llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


@functools.cache
def _processor() -> tuple[str, str]:
    """The processor to compile for: this one, unless Numba's own variables name another."""
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    return _llvm().get_host_cpu_name(), _llvm().get_host_cpu_features().flatten()


def target() -> Any:
    """LLVM's description of this machine, with the code model that Numba uses for loaded code."""
    family = _llvm().Target.from_triple(_llvm().get_process_triple())
    relocation = "static" if family.name.startswith("x86") else "default"
    cpu, features = _processor()
    return family.create_target_machine(cpu, features, 2, relocation, "jitdefault", jit=True)


@functools.cache
def platform_id() -> tuple:
    """Everything beside a kernel's own source that its machine code depends on."""
    sources = (Path(__file__).with_name(name).read_bytes() for name in _GENERATORS)
    generator = hashlib.sha256(b"".join(sources)).hexdigest()
    machine = _llvm().llvm_version_info, _llvm().get_process_triple(), _processor()
    return generator, sys.version, CHECK_BOUNDS, *machine


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "pixclust")
        return
    yield Path(__file__).with_name("__pycache__")
    import platformdirs

    # Without a home folder the path starts with a literal "~".
    if (folder := platformdirs.user_cache_path("pixclust", appauthor=False)).is_absolute():
        yield folder


def fetch(name: str) -> Code | None:
    """The code kept under `name`, if an undamaged copy exists."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            stored = (folder / f"{name}.kernel").read_bytes()
            checksum, body = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(body).digest() == checksum:
                header, _, object_file = body.partition(b"\n")
                return Code._make([*json.loads(header), object_file])
    return None


def keep(name: str, code: Code) -> None:
    """Store `code` in the first folder that takes it. A write that is cut short fails its checksum."""
    body = json.dumps(code[:-1]).encode() + b"\n" + code.object_file
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}.kernel").write_bytes(hashlib.sha256(body).digest() + body)
            return


@functools.cache
def _engine() -> Any:
    return _llvm().create_mcjit_compiler(_llvm().parse_assembly(""), target())


def load(name: str, code: Code) -> Callable[[list], Any]:
    """Link `code` into the process, and return a function of the list of its arguments."""
    engine = _engine()
    if not all(map(_llvm().address_of_symbol, code.imports)):
        # Where the process does not export the C math library, Numba supplies it.
        from pixclust.runtime.translation import register_symbols

        register_symbols()
    engine.add_object_file(_llvm().ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    result_type = _C_TYPES[code.result or "i64"]
    argument_types = [_C_TYPES[kind] for kind in code.arguments]
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.POINTER(result_type), *argument_types)
    entry = prototype(engine.get_function_address(name))

    def call(arguments: list) -> Any:
        result = result_type()
        if status := entry(result, *arguments):
            if status == SCATTERED:
                raise TypeError("A kernel takes only C-contiguous arrays.")
            raise RuntimeError(f"The kernel {name} failed{', or left an array' * CHECK_BOUNDS}.")
        return result.value if code.result else None

    return call
