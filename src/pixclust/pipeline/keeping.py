"""Where computed pixels are kept, so that sampling and labeling need not compute them again."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from pixclust.image.backends.storage import Spill
from pixclust.image.backends.windowed import Lazy, Reread
from pixclust.image.image import Image, Raster, n_bytes, windows
from pixclust.image.rasters import IN_MEMORY_BYTES, WINDOW_PIXELS, is_sliceable, tile_shape_of
from pixclust.image.scene import Scene
from pixclust.runtime.resources import memory_bytes
from pixclust.runtime.threads import parallel_map, thread_count

Place = Literal["memory", "file", "nowhere"]

#: What is computed from arrays in memory may take this share of the machine's memory.
_MEMORY_SHARE = 1 / 8

#: Temporary files may take this share of their disk's free space.
_DISK_SHARE = 1 / 2

#: The most temporary files of one call. Each stays open, and a process may have as few as 256 open.
_MOST_FILES = 64

#: The bytes that are computed at once: few enough that the work on them stays in the cache.
_WINDOW_BYTES = 2 << 20


def place_for(
    rasters: Sequence[Raster], sources: Sequence[Scene], count: int = 1, spill: bool = False
) -> Place:
    """Where `count` times as much as these rasters fits. Without `spill`, a file is not worth writing."""
    size = count * sum(map(n_bytes, rasters))
    are_arrays = all(isinstance(scene.image.data, np.ndarray) for scene in sources)
    if size <= IN_MEMORY_BYTES or (are_arrays and size <= _MEMORY_SHARE * memory_bytes()):
        return "memory"
    if (
        spill
        and len(rasters) <= _MOST_FILES
        and size <= _DISK_SHARE * shutil.disk_usage(tempfile.gettempdir()).free
    ):
        return "file"
    return "nowhere"


def kept(raster: Raster, place: Place, stage: str) -> Raster:
    """A (*shape, channels) raster, computed now. A Dask array is kept by its workers, or not at all."""
    if is_sliceable(raster):
        return raster.persist() if place == "memory" and hasattr(raster, "persist") else raster
    if place == "nowhere":
        return raster
    *shape, n_channels = raster.shape
    # Kernels read channels fastest if each is a plane of its own.
    out = (
        Spill(raster.shape, raster.dtype)
        if place == "file"
        else np.moveaxis(np.empty((n_channels, *shape), raster.dtype), 0, -1)
    )
    window_bytes = min(_WINDOW_BYTES, -(-n_bytes(raster) // thread_count()))
    size = min(WINDOW_PIXELS, -(-window_bytes // (n_channels * raster.dtype.itemsize)))
    parts = windows(tuple(shape), size, tile_shape_of(raster, len(shape)))
    parallel_map(lambda window: out.__setitem__(window, raster[window]), parts, stage)
    return out


def kept_scenes(scenes: Sequence[Scene], sources: Sequence[Scene], count: int) -> list[Scene]:
    """Scenes that are cheap to compute from `sources`, in memory if they fit."""
    place = place_for([scene.image.data for scene in scenes], sources, count)
    return [
        scene
        if scene is source
        else replace(scene, image=replace(scene.image, data=kept(scene.image.data, place, "Flattening")))
        for scene, source in zip(scenes, sources, strict=True)
    ]


def reread_like(image: Image, source: Image) -> Image:
    """`image`, marked so that its labels are not kept if neither it nor its `source` is."""
    data = image.data
    if not (isinstance(source.data, Reread) and isinstance(data, Lazy)):
        return image
    return replace(image, data=Reread(data.shape, data.dtype, data.tile_shape, data.fetch))
