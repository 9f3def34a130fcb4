"""Runs kernels as plain Python, for a debugger or for coverage, when NUMBA_DISABLE_JIT=1.

NumPy's arithmetic is not Numba's: `uint8 + 300` overflows, and `float32 * 0.1` stays float32. So a kernel's
operators are rewritten as calls that follow Numba's rules. Its file, lines and variables stay as they are.
"""

import ast
import functools
import linecache
import operator
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from pixclust.runtime import lanes
from pixclust.runtime.compiler.function import Function

_ARITHMETIC = {
    **{"Add": operator.add, "Sub": operator.sub, "Mult": operator.mul, "Div": operator.truediv},
    **{"FloorDiv": operator.floordiv, "Mod": operator.mod, "Pow": operator.pow},
    **{"LShift": operator.lshift, "RShift": operator.rshift},
    **{"BitAnd": operator.and_, "BitOr": operator.or_, "BitXor": operator.xor},
}
_COMPARISONS = {
    **{"Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge},
    **{"Eq": operator.eq, "NotEq": operator.ne},
}
_OPERATORS: dict[str, Callable] = _ARITHMETIC | _COMPARISONS


def run(kernel: Function, args: tuple) -> int | float | None:
    """Call `kernel` from Python, with the result that its machine code would give."""
    with np.errstate(all="ignore"):
        result = _function(kernel)(*map(_argument, args))
    if result is None:
        return None
    return float(result) if isinstance(result, float | np.floating) else int(np.int64(result))


def _argument(value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_argument, value))
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        raise TypeError("A kernel takes only C-contiguous arrays.")
    return np.int64(value) if isinstance(value, np.integer) else value


def _typed(value: Any) -> Any:
    """A value as compiled code sees it: a number has a fixed width, and a kernel is a plain function."""
    return _function(value) if isinstance(value, Function) else lanes.as_number(value)


def _operate(name: str, a: Any, b: Any) -> Any:
    """Apply a binary operator. Kernels have no array expressions, so an array here is a set of lanes."""
    a, b = lanes.as_number(a), lanes.as_number(b)
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        a, b = lanes.as_lanes(a, b)
    elif (
        name in _ARITHMETIC and isinstance(a, np.integer | np.bool_) and isinstance(b, np.integer | np.bool_)
    ):
        kinds = {a.dtype.kind} if name.endswith("Shift") else {a.dtype.kind, b.dtype.kind}
        if not (kinds == {"b"} and name.startswith("Bit")):
            # Integers widen to 64 bits, and are signed unless the operands are not.
            wide = np.uint64 if "u" in kinds and "i" not in kinds else np.int64
            a, b = a.astype(wide), b.astype(wide)
    return _OPERATORS[name](a, b)


class _Target:
    """An array that is assigned to. A value that does not fit wraps around, where NumPy would raise."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    def __setitem__(self, index: Any, value: Any) -> None:
        self.array[index] = np.asarray(value).astype(self.array.dtype)


def _call(helper: Callable, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(f"_kernel{helper.__name__}", ast.Load()), list(args), [])


class _Rewriter(ast.NodeTransformer):
    """Routes operators through `_operate`, assignments through `_Target`, and operands through `_typed`."""

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.AugAssign):
            before = ast.parse(ast.unparse(node.target), mode="eval").body
            for part in ast.walk(before):
                ast.copy_location(part, node)
            value = ast.copy_location(ast.BinOp(before, node.op, node.value), node)
            node = ast.copy_location(ast.Assign([node.target], value), node)
        match self.generic_visit(node):
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op).__name__ in _OPERATORS:
                return ast.copy_location(_call(_operate, ast.Constant(type(op).__name__), a, b), node)
            case ast.UnaryOp() as unary:
                unary.operand = _call(_typed, unary.operand)
            case ast.Call() as call:
                call.func = _call(_typed, call.func)
                call.args = [arg if isinstance(arg, ast.Starred) else _call(_typed, arg) for arg in call.args]
            case ast.Subscript(ctx=ast.Store()) as item:
                item.value = _call(_Target, item.value)
        return node


def _nested(code: CodeType) -> Iterator[CodeType]:
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield value
            yield from _nested(value)


@functools.cache
def _rewritten(filename: str) -> dict[tuple[str, int], CodeType]:
    """The rewritten code of each function in a file, by its name and first line."""
    tree = ast.fix_missing_locations(_Rewriter().visit(ast.parse("".join(linecache.getlines(filename)))))
    functions = _nested(compile(tree, filename, "exec"))  # type: ignore[call-overload]
    return {(code.co_name, code.co_firstlineno): code for code in functions}


@functools.cache
def _function(kernel: Function) -> Callable:
    code = kernel.function.__code__
    # A kernel that was typed at a prompt has no file, and runs as it is.
    code = _rewritten(code.co_filename).get((code.co_name, code.co_firstlineno), code)
    helpers = {f"_kernel{helper.__name__}": helper for helper in (_typed, _operate, _Target)}
    return FunctionType(code, kernel.function.__globals__ | lanes.BUILTINS | helpers)
