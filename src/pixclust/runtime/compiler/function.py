"""What the compiler and the interpreter know of a kernel and of its arguments."""

import os
from collections.abc import Callable
from types import FunctionType
from typing import cast

#: Whether kernels check their indices, which is for tests.
CHECK_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK") == "1"


class Const(int):
    """A whole number that is compiled into the kernel that it is passed to."""


class Function:
    """The Python function of a kernel, and how other kernels call it: see `inline` and `in_strips`."""

    def __init__(self, function: Callable, inline: bool, in_strips: bool) -> None:
        self.function, self.inline, self.in_strips = cast(FunctionType, function), inline, in_strips
        self.title = f"{function.__module__}.{function.__qualname__}"
