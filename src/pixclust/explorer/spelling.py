"""Values as Python and as the command spell them."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Code(NamedTuple):
    """Python that `literal` leaves as it is."""

    text: str


def call(function: str, arguments: list[str], keywords: Mapping[str, Any]) -> str:
    listed = [*arguments, *(f"{name}={literal(value)}" for name, value in keywords.items())]
    return f"pixclust.{function}({', '.join(listed)})"


def literal(value: Any) -> str:
    if isinstance(value, Code):
        return value.text
    has_no_quotes = isinstance(value, str) and not {'"', "'"} & set(value)
    return f'"{repr(value)[1:-1]}"' if has_no_quotes else repr(value)


def flag(name: str, value: Any) -> list[str]:
    word = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{word}" if value else f"--no-{word}"]
    text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()
    return ["-k" if name == "k" else f"--{word}", text]


def as_argument(path: str) -> str:
    """A path that the command will not take for an option."""
    return f"./{path}" if path.startswith("-") and path != "-" else path
