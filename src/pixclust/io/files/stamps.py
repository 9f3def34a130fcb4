"""Noticing that a file has changed while its pixels are still read from it."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from pixclust.errors import FileError
from pixclust.image.image import Image, Raster, Window
from pixclust.image.rasters import take_channels, tile_shape_of

T = TypeVar("T")


class Stamp(NamedTuple):
    """A file's size and time of change, as one machine saw them."""

    path: Path
    size: int
    changed: int
    machine: str

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = path.stat()
        return cls(path.absolute(), status.st_size, status.st_mtime_ns, platform.node())

    def reading(self, read: Callable[[], T]) -> T:
        """What `read` gives, if the file is unchanged both before and after it."""
        self._check()
        try:
            return read()
        finally:
            self._check()

    def _check(self) -> None:
        try:
            now = Stamp.of(self.path)
        except OSError as error:
            raise FileError(f"Cannot read {self.path} any longer: {error.strerror}.") from error
        # A Dask worker on another machine may have its own copy, made at another time.
        if now.size != self.size or (now.machine == self.machine and now.changed != self.changed):
            raise FileError(
                f"{self.path} has changed since it was opened, and its pixels were not kept in memory. "
                "Read it again, or save results under another name."
            )


@dataclass(frozen=True, eq=False)
class Stamped:
    """A raster in a file, which refuses to be read once that has changed."""

    raster: Raster
    stamp: Stamp

    @property
    def shape(self) -> tuple[int, ...]:
        return self.raster.shape

    @property
    def dtype(self) -> np.dtype:
        return self.raster.dtype

    @property
    def tile_shape(self) -> tuple[int, ...] | None:
        return tile_shape_of(self.raster, len(self.shape))

    def take_channels(self, channels: Sequence[int]) -> "Stamped":
        return replace(self, raster=take_channels(self.raster, channels))

    def __getitem__(self, window: Window) -> np.ndarray:
        return self.stamp.reading(partial(self.raster.__getitem__, window))


def stamped(image: Image, path: Path) -> Image:
    """Guard the pixels of an image that are still in the file at `path`."""
    if isinstance(image.data, np.ndarray):
        return image
    stamp = Stamp.of(path)
    valid = None if image.valid is None else Stamped(image.valid, stamp)
    return replace(image, data=Stamped(image.data, stamp), valid=valid)
