"""Rasters that are computed a window at a time, and the ways to bring them into memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pixclust.errors import DataError
from pixclust.image.image import Raster, Window, whole, windows
from pixclust.runtime.progress import report
from pixclust.runtime.resources import memory_bytes
from pixclust.runtime.threads import parallel_map

#: A file up to this size when decoded is read once and kept. A larger one is read again at each pass.
IN_MEMORY_BYTES = 128 << 20

#: Enough pixels to hide the cost of asking for them, and few enough to give every thread some.
WINDOW_PIXELS = 1 << 19

#: How much of a raster `slabs` holds at once, unless one row of its tiles is more.
_SLAB_BYTES = 16 << 20


@dataclass(frozen=True, eq=False)
class Lazy:
    """A raster that calls `fetch` for each window. It pickles if `fetch` does."""

    shape: tuple[int, ...]
    dtype: np.dtype
    tile_shape: tuple[int, ...] | None
    fetch: Callable[[Window], np.ndarray]

    def __getitem__(self, window: Window) -> np.ndarray:
        return self.fetch(window)


def is_dask(raster: object) -> bool:
    return hasattr(raster, "__dask_graph__")


def tile_shape_of(raster: Any, n_axes: int) -> tuple[int, ...] | None:
    """The shape, along its first `n_axes` axes, in which `raster` is cheapest to read."""
    shape = raster.chunksize if is_dask(raster) else getattr(raster, "tile_shape", None)
    return shape and tuple(shape[:n_axes])


def n_bytes(raster: Raster) -> int:
    return math.prod(raster.shape) * raster.dtype.itemsize


def extent(window: Window) -> tuple[int, ...]:
    """The shape of a window."""
    return tuple(part.stop - part.start for part in window)


def mapped(raster: Raster, n_axes: int, function: Callable[[np.ndarray], np.ndarray]) -> Raster:
    """Apply `function`, which treats each pixel by itself: now to an array, on demand to anything else."""
    if isinstance(raster, np.ndarray):
        return function(raster)
    example = function(np.zeros((1,) * n_axes + raster.shape[n_axes:], raster.dtype))
    shape = raster.shape[:n_axes] + example.shape[n_axes:]
    return Lazy(shape, example.dtype, tile_shape_of(raster, n_axes), partial(_apply, function, raster))


def _apply(function: Callable[[np.ndarray], np.ndarray], raster: Raster, window: Window) -> np.ndarray:
    return function(np.asarray(raster[window]))


def take_channels(raster: Any, channels: Sequence[int]) -> Raster:
    """The given entries of the last axis. A raster that can skip the others has a `take_channels` method."""
    channels = list(channels)
    if hasattr(raster, "take_channels"):
        return raster.take_channels(channels)
    is_run = channels == list(range(channels[0], channels[-1] + 1))
    take = partial(_take, slice(channels[0], channels[-1] + 1) if is_run else channels)
    return take(raster) if is_dask(raster) else mapped(raster, len(raster.shape) - 1, take)


def _take(channels: slice | list[int], pixels: np.ndarray) -> np.ndarray:
    return pixels[..., channels]


def take_plane(raster: Any, index: int, n_axes: int) -> Raster:
    """One entry of the first axis."""
    if isinstance(raster, np.ndarray) or is_dask(raster):
        return raster[index]
    tiles = tile_shape_of(raster, n_axes)
    return Lazy(raster.shape[1:], raster.dtype, tiles and tiles[1:], partial(_plane, raster, index))


def _plane(raster: Raster, index: int, window: Window) -> np.ndarray:
    return raster[(slice(index, index + 1), *window)][0]


def resampled(raster: Raster, shape: tuple[int, ...]) -> Raster:
    """Stretch the first axes to `shape`. Each pixel takes its nearest value, so codes and nodata survive."""
    return Lazy((*shape, *raster.shape[len(shape) :]), raster.dtype, None, partial(_nearest, raster, shape))


def _nearest(raster: Raster, shape: tuple[int, ...], window: Window) -> np.ndarray:
    indices = [
        (2 * np.arange(part.start, part.stop) + 1) * stored // (2 * length)
        for part, stored, length in zip(window, raster.shape, shape, strict=False)
    ]
    pixels = np.asarray(raster[tuple(slice(int(index[0]), int(index[-1]) + 1) for index in indices)])
    for axis, index in reversed(list(enumerate(indices))):
        pixels = pixels.take(index - index[0], axis)
    return pixels


def load(raster: Raster, n_axes: int, window: Window | None = None) -> np.ndarray:
    """A window of `raster`, or all of it, as an array, fetched on every thread.

    `n_axes` counts the axes that windows index: all but the channels, if there are any.
    """
    window = window or whole(raster.shape[:n_axes])
    if isinstance(raster, np.ndarray) or is_dask(raster):
        return np.asarray(raster[window])
    pixels = np.empty(extent(window) + tuple(raster.shape[n_axes:]), raster.dtype)

    def fill(part: Window) -> None:
        shifted = (slice(w.start + p.start, w.start + p.stop) for w, p in zip(window, part, strict=True))
        pixels[part] = raster[tuple(shifted)]

    parallel_map(fill, windows(extent(window), WINDOW_PIXELS, tile_shape_of(raster, n_axes)))
    return pixels


def slabs(raster: Raster, n_axes: int, rows: int = 1) -> Iterator[np.ndarray]:
    """Yield all of `raster` in C order, as (rows, width, ...) pieces that never span two planes.

    Each piece but a plane's last is a multiple of `rows` high.
    """
    shape = tuple(raster.shape[:n_axes])
    *depths, height, _ = tile_shape_of(raster, n_axes) or (1,) * n_axes
    tiles = [*depths, -(-height // rows) * rows, shape[-1]]
    for axis in range(1, n_axes - 1):
        if tiles[axis - 1] > 1:  # Tiles that span planes come out in order only if the planes are whole.
            tiles[axis:] = shape[axis:]
    size = _SLAB_BYTES * math.prod(shape) // n_bytes(raster)
    parts = windows(shape, size, tuple(tiles))
    for done, window in enumerate(parts):
        report("Writing", done, len(parts))
        pixels = load(raster, n_axes, window)
        yield from pixels.reshape(-1, *pixels.shape[n_axes - 2 :])
    report("Writing", len(parts), len(parts))


def require_memory(needed: int, job: str, remedy: str = "") -> None:
    """Refuse `job`, which holds `needed` bytes at once, if the machine or container has fewer."""
    if needed <= IN_MEMORY_BYTES:
        return
    memory = memory_bytes()
    if needed > memory:
        raise DataError(
            f"{job} needs the whole image in memory: {needed / 1e9:.1f} GB, "
            f"of which there are {memory / 1e9:.1f}. {remedy}".strip()
        )
