"""--scheduler with many files: workers read and write them, and only names and figures come back."""

import functools
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import numpy as np

from pixclust.errors import PixclustWarning
from pixclust.image.image import Image, Raster
from pixclust.runtime.threads import using_threads

if TYPE_CHECKING:
    from distributed import Client, Future

T = TypeVar("T")

#: Files in flight for each of the cluster's threads, so that none waits on the round trip for its next.
_FILES_PER_THREAD = 2

_warned: ContextVar[list[str] | None] = ContextVar("warned", default=None)


class _Answer(NamedTuple):
    value: object
    warned: list[str]


class _Outline(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype


class Workers:
    """Calls functions on the workers of a Dask client, which must see the same files at the same paths."""

    def __init__(self, client: "Client") -> None:
        self._client = client
        self.capacity = _FILES_PER_THREAD * sum(client.nthreads().values())

    def read(self, read: Callable[[str], Image], name: str) -> tuple["Future", Image]:
        """A handle on the image that a worker reads, and an image like it that holds no pixels."""
        handle = self._client.submit(_answer, read, str(Path(name).absolute()), pure=False)
        return handle, self.call(_without_pixels, handle)

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """`function(*arguments)` on a worker, where a handle stands for its image. Its warnings come here."""
        answer = self._client.submit(_answer, function, *arguments, pure=False).result()
        for message in answer.warned:
            warnings.warn(message, PixclustWarning, stacklevel=2)
        return cast(T, answer.value)


def _answer(function: Callable[..., object], *arguments: object) -> _Answer:
    _collect_warnings()
    warned = [message for each in arguments if isinstance(each, _Answer) for message in each.warned]
    token = _warned.set(warned)
    try:
        with using_threads(1):  # Dask gives a task one thread.
            value = function(*(each.value if isinstance(each, _Answer) else each for each in arguments))
    finally:
        _warned.reset(token)
    return _Answer(value, warned)


@functools.cache
def _collect_warnings() -> None:
    """Route each task's warnings to its own list, which `catch_warnings` cannot do among threads."""
    show = warnings.showwarning

    def collect(message: Warning | str, *rest: Any, **more: Any) -> None:
        if (warned := _warned.get()) is None:
            show(message, *rest, **more)
        else:
            warned.append(str(message))

    warnings.simplefilter("always", PixclustWarning)
    warnings.showwarning = collect


def _without_pixels(image: Image) -> Image:
    outline = cast(Raster, _Outline(tuple(image.data.shape), image.dtype))
    return replace(image, data=outline, valid=None)
