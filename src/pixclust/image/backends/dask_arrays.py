"""`Scene.fold` and `Scene.map` for a Dask array: the same work on each chunk, wherever the chunk is."""

import functools
import itertools
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import dask
import dask.array as da
import dask.threaded
import numpy as np

from pixclust.image.image import Image, Raster, Window, windows
from pixclust.image.rasters import extent, is_dask, tile_shape_of
from pixclust.image.scene import Piece, Scene

T = TypeVar("T")

#: How many partial results one task merges.
_FAN_IN = 16

#: A file is cut into chunks of about this size, on which the scheduler's millisecond per task is small.
_CHUNK_BYTES = 32 << 20

# A forked child inherits Dask's pool without its threads, and would wait on it for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(dask.threaded, "default_pool", None))


def fold_chunks(scene: Scene, work: Callable[[Piece], T], merge: Callable[[list[T]], T]) -> T:
    """Merge the chunks' results in a tree. Only the root comes back."""
    data, mask = _aligned(scene)
    edges = [itertools.pairwise([0, *itertools.accumulate(sizes)]) for sizes in data.chunks[:-1]]
    places = list(itertools.product(*([slice(*pair) for pair in axis] for axis in edges)))
    masks = [None] * len(places) if mask is None else mask.to_delayed().flat
    visit, join = dask.delayed(functools.partial(_visit, work)), dask.delayed(merge)
    parts = [visit(*chunk) for chunk in zip(places, data.to_delayed().flat, masks, strict=True)]
    while len(parts) > 1:
        parts = [join(parts[start : start + _FAN_IN]) for start in range(0, len(parts), _FAN_IN)]
    # Dask's own thread pool refuses work once the main script has ended.
    is_late = not threading.main_thread().is_alive() and not dask.config.get("scheduler", None)
    result: T = parts[0].compute(scheduler="synchronous" if is_late else None)
    return result


def map_chunks(
    scene: Scene,
    work: Callable[[Piece], np.ndarray],
    dtype: np.dtype,
    channels: tuple[int, ...],
    halo: tuple[int, ...],
) -> Raster:
    """A Dask array of the chunks' results."""
    data, mask = _aligned(scene)
    depth = dict(enumerate(halo))
    # The numbers of each axis are cut and widened as the pixels are, and so tell each chunk where it lies.
    rulers = [da.arange(sum(sizes), chunks=(sizes,)) for sizes in data.chunks[:-1]]
    if any(halo):
        rulers = [da.overlap.overlap(ruler, reach, "none") for ruler, reach in zip(rulers, halo, strict=True)]
        data = da.overlap.overlap(data, depth, "none")
        mask = None if mask is None else da.overlap.overlap(mask, depth, "none")
    axes = tuple(range(len(halo)))
    added = dict(enumerate(channels, len(axes) + 1))
    result = da.blockwise(
        functools.partial(_visit_at, work),
        (*axes, *added),
        *(data, (*axes, len(axes))),
        *(mask, None if mask is None else axes),
        *(part for axis, ruler in enumerate(rulers) for part in (ruler, (axis,))),
        new_axes=added,
        concatenate=True,
        meta=np.empty((0,) * (len(axes) + len(added)), dtype),
        name=f"pixclust-{np.random.default_rng().bytes(16).hex()}",
    )
    return da.overlap.trim_internal(result, depth, "none") if any(halo) else result


def as_dask(image: Image) -> Image:
    """The image as a Dask array. Workers read their own chunks of a large file, at the same path."""
    if is_dask(image.data):
        return image
    size = _CHUNK_BYTES // (image.data.shape[-1] * image.dtype.itemsize)
    chunks = extent(windows(image.shape, size, tile_shape_of(image.data, len(image.shape)))[0])
    return replace(image, data=_chunked(image.data, (*chunks, -1), len(chunks)))


def _visit(work: Callable[[Piece], T], window: Window, pixels: Any, mask: Any) -> T:
    return work(Piece(window, np.asarray(pixels), None if mask is None else np.asarray(mask, bool)))


def _visit_at(work: Callable[[Piece], T], pixels: Any, mask: Any, *rulers: np.ndarray) -> T:
    return _visit(work, tuple(slice(int(ruler[0]), int(ruler[-1]) + 1) for ruler in rulers), pixels, mask)


def _aligned(scene: Scene) -> tuple[Any, Any]:
    """The pixels with all bands in each chunk and no chunk empty, and the masks as one, cut the same way."""
    data: Any = scene.image.data
    chunks = tuple(tuple(size for size in sizes if size) for sizes in data.chunks[:-1])
    masks = [_chunked(mask, chunks, len(chunks)) for mask in scene.masks]
    return data.rechunk((*chunks, -1)), functools.reduce(da.logical_and, masks) if masks else None


def _chunked(raster: Any, chunks: tuple, n_axes: int) -> Any:
    if is_dask(raster):
        return raster.rechunk(chunks)
    if isinstance(raster, np.ndarray):
        return da.from_array(raster, chunks, name=False)
    meta = np.empty((0,) * len(raster.shape), raster.dtype)
    chunks = da.core.normalize_chunks(chunks, raster.shape)
    return da.map_blocks(functools.partial(_fetch, raster, n_axes), chunks=chunks, meta=meta)


def _fetch(raster: Raster, n_axes: int, block_info: Any = None) -> np.ndarray:
    return raster[tuple(slice(*ends) for ends in block_info[None]["array-location"][:n_axes])]
