"""Values as Python and as the command spell them."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

#: What cmd or PowerShell acts on even between double quotes: variables, escapes, and quotes of any shape.
_ACTIVE_ON_WINDOWS = re.compile(r'%[\w()]+[%:]|\$[\w{(?^$:]|[`"\u201c-\u201e\x00-\x1f]')


class Code(NamedTuple):
    """Python that `literal` leaves as it is."""

    text: str


def call(function: str, arguments: list[str], keywords: Mapping[str, object]) -> str:
    listed = [*arguments, *(f"{name}={literal(value)}" for name, value in keywords.items())]
    return f"{function}({', '.join(listed)})"


def literal(value: object) -> str:
    if isinstance(value, Code):
        return value.text
    has_no_quotes = isinstance(value, str) and not {'"', "'"} & set(value)
    return f'"{repr(value)[1:-1]}"' if has_no_quotes else repr(value)


def flag(name: str, value: object) -> list[str]:
    word = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{word}" if value else f"--no-{word}"]
    text = ",".join(map(str, value)) if isinstance(value, tuple) else "none" if value is None else str(value)
    return ["-k" if name == "k" else f"--{word}", text]


def command_line(words: Sequence[str], platform: str = sys.platform) -> str | None:
    """The words, quoted for a POSIX shell or, on Windows, for cmd and PowerShell alike.

    None if those two have no safe spelling in common, as a program cannot tell which of them is in use.
    """
    if platform != "win32":
        return shlex.join(words)
    # A backslash before the closing quote would escape it, and Windows takes either slash.
    spelled = (re.sub(r"\\$", "/", word) for word in words)
    line = " ".join(
        word if re.fullmatch(r"\w[\w./\\:-]*|--?[\w-]*", word) else f'"{word}"' for word in spelled
    )
    return None if any(map(_ACTIVE_ON_WINDOWS.search, words)) else line


def as_argument(path: str) -> str:
    """A path that the command will not take for an option."""
    return f"./{path}" if path.startswith("-") and path != "-" else path
