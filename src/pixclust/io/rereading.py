"""Keeps the memory of a fit on many files bounded, by decoding them again instead of holding them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np

from pixclust.image.backends.windowed import Reread
from pixclust.image.image import Image, Window
from pixclust.io.files.stamps import Stamp
from pixclust.runtime.process import fork_safe_lock
from pixclust.runtime.threads import parallel_map

#: Decoded pixels are kept up to this size in all.
_KEPT_BYTES = 256 << 20


class Budget:
    """The memory that the images of one fit share. Any thread may draw on it."""

    def __init__(self) -> None:
        self._held, self._lock = 0, fork_safe_lock()

    def within(self, image: Image, source: object, read: Callable[..., Image]) -> Image:
        """The image that `read(source)` gave; past the budget, one that reads the file again instead."""
        data = image.data
        if not (
            isinstance(data, np.ndarray) and isinstance(source, str | os.PathLike) and Path(source).is_file()
        ):
            return image
        with self._lock:
            if not self._held or self._held + data.nbytes <= _KEPT_BYTES:
                self._held += data.nbytes
                return image
        stamp = Stamp.of(Path(source))
        shown = Reread(data.shape, data.dtype, image.shape, partial(_decode, read, stamp, "data"))
        if stored := image.stored:
            fetch = partial(_decode, read, stamp, "stored.data")
            wide = Reread(stored.data.shape, stored.data.dtype, image.shape, fetch)
            stored = stored._replace(data=wide, shown=shown)
        return replace(image, data=shown, stored=stored)


def read_all(sources: Sequence[object], read: Callable[..., Image]) -> list[Image]:
    """`read` each source, on every thread and within one budget."""
    if len(sources) == 1:
        return [read(sources[0])]
    budget = Budget()
    return parallel_map(lambda source: budget.within(read(source), source, read), sources, "Opening")


def _decode(read: Callable[..., Image], stamp: Stamp, raster: str, window: Window) -> np.ndarray:
    return np.asarray(attrgetter(raster)(stamp.reading(partial(read, stamp.path)))[window])
