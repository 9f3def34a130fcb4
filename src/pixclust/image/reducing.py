"""A small view of a raster, for display."""

import numpy as np

from pixclust.image.image import Raster
from pixclust.image.rasters import is_sliceable, slabs, take_plane


def reduced(raster: Raster, planes: tuple[int, ...], step: int) -> np.ndarray:
    """Every `step`-th row and column of the plane at the leading indices `planes`."""
    for taken, index in enumerate(planes):
        raster = take_plane(raster, index, len(planes) - taken + 2)
    if is_sliceable(raster):
        return np.ascontiguousarray(raster[::step, ::step])
    return np.concatenate([slab[::step, ::step].copy() for slab in slabs(raster, 2, rows=step)])
