"""The types of what the front end and the session send each other."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

Json: TypeAlias = bool | int | float | str | Sequence["Json"] | Mapping[str, "Json"] | None

Request: TypeAlias = Mapping[str, Json]


class Reply(NamedTuple):
    """A JSON object, and the bytes of the arrays or files that are sent beside it."""

    content: dict[str, Json]
    buffers: Sequence[memoryview] = ()
