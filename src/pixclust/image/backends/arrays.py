"""The back end for NumPy arrays, which are in memory and can be sliced."""

import sys
from collections.abc import Callable

import numpy as np

from pixclust.image.backends.windowed import Windowed
from pixclust.image.image import Raster, Window, whole


class Arrays(Windowed[np.ndarray]):
    sliceable = True

    def mapped(
        self, raster: np.ndarray, n_axes: int, function: Callable[..., np.ndarray], *others: Raster
    ) -> Raster:
        return function(raster, *(np.asarray(other[whole(raster.shape[:n_axes])]) for other in others))

    def take_channels(self, raster: np.ndarray, channels: slice | list[int]) -> Raster:
        return raster[..., channels]

    def take_plane(self, raster: np.ndarray, index: int, n_axes: int) -> Raster:
        return raster[index]

    def cropped(self, raster: np.ndarray, window: Window) -> Raster:
        return raster[window]

    def load(self, raster: np.ndarray, window: Window) -> np.ndarray:
        return np.asarray(raster[window])

    def for_user(self, raster: np.ndarray, n_axes: int) -> Raster:
        return raster

    def unmasked(self, array: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The values of an array, and the flags of those that are masked if it is a masked array."""
        # If numpy.ma has not been imported, which takes time, no array can be masked.
        if "numpy.ma" in sys.modules and isinstance(array, np.ma.MaskedArray):
            return np.ma.getdata(array), np.ma.getmaskarray(array)
        return array, None
