"""The types of what the front end and the session send each other."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO, NamedTuple, TypeAlias

from pixclust.controls.reports import noting

Json: TypeAlias = bool | int | float | str | Sequence["Json"] | Mapping[str, "Json"] | None

Request: TypeAlias = Mapping[str, Json]


class File(NamedTuple):
    """A result as it is saved, and what the user should know of that, such as a frame that was left out."""

    content: bytes
    notes: Sequence[str]

    @classmethod
    def of(cls, save: Callable[[BinaryIO], object]) -> "File":
        with noting() as notes:
            save(stream := io.BytesIO())
        return cls(stream.getvalue(), notes)


class Reply(NamedTuple):
    """A JSON object, and the bytes of the arrays or files that are sent beside it."""

    content: dict[str, Json]
    buffers: Sequence[memoryview] = ()
