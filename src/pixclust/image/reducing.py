"""A small view of a raster, for display."""

from typing import Any

import numpy as np

from pixclust.image.rasters import is_dask, slabs, take_plane


def reduced(raster: Any, planes: tuple[int, ...], step: int) -> np.ndarray:
    """Every `step`-th row and column of the plane at the leading indices `planes`."""
    for taken, index in enumerate(planes):
        raster = take_plane(raster, index, len(planes) - taken + 2)
    if isinstance(raster, np.ndarray) or is_dask(raster):
        return np.ascontiguousarray(raster[::step, ::step])
    return np.concatenate([slab[::step, ::step].copy() for slab in slabs(raster, 2, rows=step)])
