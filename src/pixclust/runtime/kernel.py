"""`@kernel`: a function that Numba compiles once, and that later processes run without importing Numba.

Importing Numba takes longer than segmenting a photo, so its machine code is kept on disk and loaded by
llvmlite alone. That code must stand by itself, which sets the rules for a kernel:

- It takes C-contiguous arrays, numbers, `Const`s, other kernels, and (named) tuples of those. Called from
  Python, it returns one number or nothing. Each new mix of types is one more compilation.
- It allocates nothing: no array expressions, lists or slice-to-slice copies. Work space is passed in, or
  comes from `lanes.scratch`.
- It names other kernels and constants directly, not as attributes of a module, so that the cache sees them.

A kernel whose first argument is a plain Python function runs as plain Python. So one loop serves both a small
job, in a single call, and a large one whose steps that function shares among threads.

Kernels release the GIL, and division by zero follows NumPy. Writing to a read-only array is a ValueError.
With NUMBA_BOUNDSCHECK=1 kernels check indices, and with NUMBA_DISABLE_JIT=1 they run as plain Python.
"""

import functools
import hashlib
import os
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from pixclust.runtime.compiler import cache, host, machine_code
from pixclust.runtime.compiler.function import Const as Const
from pixclust.runtime.compiler.function import Function, describe
from pixclust.runtime.process import fork_safe_lock
from pixclust.runtime.progress import COMPILING, report
from pixclust.runtime.properties import cached_property
from pixclust.runtime.threads import aside, stop_if_interrupted

#: Whether kernels run as plain Python, for a debugger or for coverage.
INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT") == "1"

#: Held during all use of Numba and LLVM, so that a forked child never inherits their own locks in use.
_building = fork_safe_lock()


class Kernel(Function):
    """A compiled function, callable from Python and from other kernels."""

    def __init__(self, function: Callable, inline: bool, in_strips: bool = False) -> None:
        functools.update_wrapper(self, function)
        super().__init__(function, inline, in_strips)
        self._entries: dict[tuple, machine_code.Entry] = {}
        self._latest: tuple[machine_code.Entry, tuple] = (lambda args, kinds: NotImplemented, ())

    def __call__(self, *args: object) -> Any:
        stop_if_interrupted()
        entry, kinds = self._latest  # Most calls have the types of the one before.
        result = entry(args, kinds)
        return self._dispatch(args) if result is NotImplemented else result

    def _dispatch(self, args: tuple) -> Any:
        if args and type(args[0]) is FunctionType:
            return self.function(*args)
        if INTERPRETED:
            from pixclust.runtime.compiler.interpreter import run

            return run(self, args)
        described: list = []
        kinds: list = []
        describe(args, described, kinds)
        signature = tuple(described)
        entry = self._entries.get(signature) or self._build(signature, args)
        self._latest = latest = entry, tuple(kinds)
        return entry(args, latest[1])

    def __reduce__(self) -> str:
        return str(self.function.__qualname__)

    def __repr__(self) -> str:
        return f"<kernel {self.function.__qualname__} {self.fingerprint}>"

    @property
    def _numba_type_(self) -> object:
        from pixclust.runtime.compiler.translation import numba_type

        return numba_type(self)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the code, and of every kernel and constant that it names, in whatever file."""
        contents = _contents(self.function.__code__, self.function.__globals__)
        return _digest(self.inline, self.in_strips, *contents)

    def assembly(self, *args: object) -> str:
        """The machine code for such arguments, as text."""
        with _building:
            return str(host.target().emit_assembly(_compiler().optimized(self, args, "body")[0]))

    def _build(self, signature: tuple, args: tuple) -> machine_code.Entry:
        with _building:
            name = f"{self.function.__name__.strip('<>')}_{_digest(self, signature)}"
            if signature not in self._entries and (kept := cache.fetch(machine_code.version(), name)):
                code = machine_code.Code.from_bytes(kept)
                self._entries[signature] = machine_code.load(name, code, self.title)
        if signature not in self._entries:
            # A KeyboardInterrupt inside Numba leaves it broken for the rest of the session, such as a
            # notebook's. So compile on another thread, where none is raised.
            aside(lambda: self._compile(name, signature, args))
        return self._entries[signature]

    def _compile(self, name: str, signature: tuple, args: tuple) -> None:
        with _building:
            if signature not in self._entries:
                report(COMPILING, 0, 1)
                try:
                    code = _compiler().compile_entry(self, args, name)
                except Exception as error:
                    cause = f"{type(error).__name__}: {error}"
                    raise RuntimeError(f"The kernel {self.title} failed to compile with {cause}") from error
                cache.keep(machine_code.version(), name, code.to_bytes())
                report(COMPILING, 1, 1)
                self._entries[signature] = machine_code.load(name, code, self.title)


def can_keep_kernels() -> bool:
    """Whether later processes will find what this one compiles."""
    with _building:
        return cache.is_writable(machine_code.version())


def kernel(function: Callable) -> Kernel:
    """Compile `function` when it is first needed."""
    return Kernel(function, inline=False)


def inline(function: Callable) -> Kernel:
    """A kernel that is always merged into the kernels that call it, as those that pass lanes should be."""
    return Kernel(function, inline=True)


def in_strips(function: Callable) -> Kernel:
    """An inline kernel that is run on a strip of the lanes at a time, where all would not fit the registers.

    It must treat each lane alike and by itself: no `total`, `bitmask` or `lane_numbers`, in it or in what it
    calls. Its first argument is a group, or a tuple of groups, and it loads from and stores to those alone.
    Its other arguments may be lanes, and it returns lanes, a tuple of lanes or nothing; but no masks.
    """
    return Kernel(function, inline=True, in_strips=True)


def _compiler() -> ModuleType:
    from pixclust.runtime.compiler import entry

    return entry


def _contents(code: CodeType, names: dict[str, object]) -> list:
    """The bytecode, constants and global values that determine what `code` compiles to."""
    parts: list = [code.co_code, code.co_names]
    for value in (*code.co_consts, *(names[name] for name in code.co_names if name in names)):
        if isinstance(value, CodeType):
            parts += _contents(value, names)
        elif isinstance(value, np.ndarray):
            parts.append((value.dtype, value.shape, value.tobytes()))
        elif isinstance(value, (ModuleType, FunctionType)):
            parts.append(value.__name__)
        else:
            parts.append(value)
    return parts


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
