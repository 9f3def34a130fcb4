"""What users may pass as an image or a mask, for type checkers. No list or tuple is an image."""

import os
from typing import Protocol, TypeAlias

import numpy as np

from pixclust.image.image import Image, Raster


class BinaryFile(Protocol):
    def read(self) -> bytes: ...


class SupportsArray(Protocol):
    """A NumPy, Dask or xarray array, or anything else that NumPy can convert."""

    def __array__(self) -> np.ndarray: ...


class PillowImage(Protocol):
    def getbands(self) -> tuple[str, ...]: ...


PathLike: TypeAlias = str | os.PathLike[str]

#: An image file: its path, its bytes, or the open file.
FileLike: TypeAlias = PathLike | bytes | bytearray | memoryview | BinaryFile

ImageLike: TypeAlias = FileLike | SupportsArray | PillowImage | Image

#: An image that is not 0 where pixels count, or what `read_mask` returns.
MaskLike: TypeAlias = ImageLike | Raster
