"""What the compiler and the interpreter know of a kernel and of its arguments."""

import os
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, cast

import numpy as np

#: Whether kernels check their indices, which is for tests.
CHECK_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK") == "1"


class Const(int):
    """A whole number that is compiled into the kernel that it is passed to."""


class Function:
    """The Python function of a kernel, and how other kernels call it: see `inline` and `in_strips`."""

    def __init__(self, function: Callable, inline: bool, in_strips: bool) -> None:
        self.function, self.inline, self.in_strips = cast(FunctionType, function), inline, in_strips
        self.title = f"{function.__module__}.{function.__qualname__}"


def nested(args: tuple) -> Iterator[Any]:
    """Each argument, followed by its items if it is a tuple."""
    for arg in args:
        yield arg
        if isinstance(arg, tuple):
            yield from nested(arg)


def describe(args: tuple, signature: list, kinds: list) -> None:
    """Append to `signature` what the machine code depends on, and to `kinds` the objects by which its entry
    knows such arguments again: each kernel, each other argument's type, and each array's dtype."""
    for arg in args:
        kind = type(arg)
        kinds.append(arg if isinstance(arg, Function) else kind)
        if isinstance(arg, np.ndarray):
            signature += (arg.dtype, arg.ndim)
            kinds.append(arg.dtype)
        elif isinstance(arg, tuple):
            signature += (getattr(kind, "_fields", None), len(arg))
            describe(arg, signature, kinds)
        else:
            signature.append(arg if kind is Const else kinds[-1])
