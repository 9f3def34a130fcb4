"""Where the labels of an image are kept: in memory if its pixels are, otherwise on disk or in Dask."""

import math
import mmap
import os
import weakref

import numpy as np

from pixclust.errors import FileError
from pixclust.image.image import Image, Raster, Window, windows
from pixclust.image.rasters import WINDOW_PIXELS, backend_of, tile_shape_of
from pixclust.runtime.threads import parallel_map

#: The labels of an image that is read by windows go to a temporary file if they take more than this.
_MOST_BYTES_IN_MEMORY = 32 << 20


class Spill:
    """An array in a temporary file, mapped anew for each window so that little of it stays resident."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        import tempfile

        self.shape, self.dtype = shape, dtype
        size = math.prod(shape) * dtype.itemsize
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as this object)
            # At exit the file stays open, as an exit handler may still read it.
            weakref.finalize(self, self._file.close).atexit = False
            self._file.truncate(size)
            if hasattr(os, "posix_fallocate"):  # A disk that fills up under a map kills the process.
                os.posix_fallocate(self._file.fileno(), 0, size)
        except OSError as error:
            raise FileError(
                f"Cannot keep {size / 1e6:,.0f} MB of labels in a temporary file: {error.strerror or error}. "
                "Set TMPDIR to a folder with room."
            ) from error

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        mapped = np.ndarray(self.shape, self.dtype, mmap.mmap(self._file.fileno(), 0))
        return np.array(mapped, dtype, copy=copy)

    def __getitem__(self, window: Window) -> np.ndarray:
        return np.asarray(self)[window].copy()

    def __setitem__(self, window: Window, values: np.ndarray) -> None:
        np.asarray(self)[window] = values


def room_for(image: Image, dtype: np.dtype) -> np.ndarray | Spill | None:
    """An empty array with a value for each pixel; None if the pixels are not held, so results stay lazy."""
    if not backend_of(image.data).keeps_results(image.data):
        return None
    if isinstance(image.data, np.ndarray) or image.size * dtype.itemsize <= _MOST_BYTES_IN_MEMORY:
        return np.empty(image.shape, dtype)
    return Spill(image.shape, dtype)


def stored(raster: Raster, image: Image, stage: str, size: int = WINDOW_PIXELS) -> Raster:
    """Compute a lazy raster of the image's shape, `size` pixels at a time, unless it is to stay lazy."""
    out = room_for(image, raster.dtype)
    if out is None:
        return raster
    parts = windows(image.shape, size, tile_shape_of(raster, len(image.shape)))
    parallel_map(lambda window: out.__setitem__(window, raster[window]), parts, stage)
    return out
