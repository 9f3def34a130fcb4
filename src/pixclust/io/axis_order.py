"""NIfTI counts its axes as x, y, z. Pictures, TIFF stacks and `spacing` count them as z, y, x."""

from dataclasses import replace

import numpy as np

from pixclust.image.image import Image, Raster, Window
from pixclust.image.places import Coordinates, Scanner
from pixclust.image.rasters import Lazy


def xyz_axes(image: Image) -> tuple[int, ...]:
    """The axes of space in NIfTI's order, counting from the first that is not frames.

    A bare array does not say which is which, and may well come from nibabel, so it keeps its order.
    """
    axes = tuple(range(len(image.shape) - image.frames))
    if isinstance(image.place, Coordinates):
        dims = [str(dim).lower() for dim in image.place.dims[image.frames :]]
        if set(dims) <= set("xyz"):
            return tuple(sorted(axes, key=dims.__getitem__))
    is_reversed = (image.x_last or image.spacing) and not isinstance(image.place, Scanner)
    return axes[::-1] if is_reversed else axes


def with_x_last(raster: Raster, like: Image) -> tuple[Raster, Image]:
    """NIfTI's axes of space run x, y, z, and those of TIFF and OME-Zarr z, y, x."""
    n_axes = len(like.shape)
    order = (*range(like.frames), *reversed(range(like.frames, n_axes)))

    def turned(original: Raster) -> Raster:
        def fetch(window: Window) -> np.ndarray:
            pixels = np.asarray(original[tuple(window[axis] for axis in order)])
            return pixels.transpose(*order, *range(n_axes, pixels.ndim))

        return Lazy(
            (*(original.shape[axis] for axis in order), *original.shape[n_axes:]), original.dtype, None, fetch
        )

    return turned(raster), replace(like, data=turned(like.data), spacing=like.spacing and like.spacing[::-1])
