"""What can be done to a raster, whether it is a NumPy array, a file read by windows or a Dask array.

`backend_of` alone tells them apart. `n_axes` counts the axes that windows index: all but any channels.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from pixclust.image.backends.arrays import Arrays
from pixclust.image.backends.windowed import IN_MEMORY_BYTES, WINDOW_PIXELS, Lazy, Windowed
from pixclust.image.image import Raster, Window, extent, n_bytes, whole, windows
from pixclust.runtime.progress import report

#: Callers take these from here, and so need not know the back ends' modules.
__all__ = ["IN_MEMORY_BYTES", "WINDOW_PIXELS", "Lazy"]

#: How much of a raster `slabs` holds at once, unless one row of its tiles is more.
_SLAB_BYTES = 16 << 20

_ARRAYS = Arrays()
_WINDOWED: Windowed[Raster] = Windowed()


def backend_of(raster: object) -> Windowed:
    if isinstance(raster, np.ndarray):
        return _ARRAYS
    if hasattr(raster, "__dask_graph__") and hasattr(raster, "chunksize"):
        from pixclust.image.backends.dask_arrays import DASK_ARRAYS

        return DASK_ARRAYS
    return _WINDOWED


def is_sliceable(raster: object) -> bool:
    """Whether NumPy's functions and any index work on `raster`, and not only windows."""
    return backend_of(raster).sliceable


def tile_shape_of(raster: Raster, n_axes: int) -> tuple[int, ...] | None:
    """The shape, along its first `n_axes` axes, in which `raster` is cheapest to read."""
    return backend_of(raster).tile_shape(raster, n_axes)


def mapped(raster: Raster, n_axes: int, function: Callable[..., np.ndarray], *others: Raster) -> Raster:
    """Apply `function`, which treats each pixel by itself: now to an array, on demand to anything else.

    It is given a window of `raster`, and the same window of each of `others`.
    """
    return backend_of(raster).mapped(raster, n_axes, function, *others)


def on_whole(raster: Raster, function: Callable[[np.ndarray], np.ndarray]) -> Raster:
    """Apply `function`, which needs all the values at once and keeps their shape and type."""
    return backend_of(raster).on_whole(raster, function)


def take_channels(raster: Raster, channels: Sequence[int]) -> Raster:
    """The given entries of the last axis. A raster that can skip the others has a `take_channels` method."""
    channels = list(channels)
    if hasattr(raster, "take_channels"):
        return raster.take_channels(channels)
    is_run = channels == list(range(channels[0], channels[-1] + 1))
    return backend_of(raster).take_channels(
        raster, slice(channels[0], channels[-1] + 1) if is_run else channels
    )


def take_plane(raster: Raster, index: int, n_axes: int) -> Raster:
    """One entry of the first axis."""
    return backend_of(raster).take_plane(raster, index, n_axes)


def cropped(raster: Raster, window: Window) -> Raster:
    """A window of `raster` as a raster of its own. Nothing is read."""
    return backend_of(raster).cropped(raster, window)


def concatenated(layers: Sequence[Raster]) -> Raster:
    """The channels of rasters on one grid, side by side. Nothing is read."""
    joined = backend_of(layers[0]).concatenated(layers)
    return _Bands(layers) if joined is None else joined


class _Bands:
    """The channels of rasters on one grid, side by side. One whose channels are not taken is not read."""

    def __init__(self, layers: Sequence[Raster], dtype: np.dtype | None = None) -> None:
        self._layers = layers
        *size, _ = layers[0].shape
        self.shape = (*size, sum(layer.shape[-1] for layer in layers))
        self.dtype = np.result_type(*(layer.dtype for layer in layers)) if dtype is None else dtype
        tilings = [tiles for layer in layers if (tiles := tile_shape_of(layer, len(size)))]
        self.tile_shape = tuple(map(max, zip(*tilings, strict=True))) or None

    def take_channels(self, channels: Sequence[int]) -> "_Bands":
        homes = [(index, own) for index, layer in enumerate(self._layers) for own in range(layer.shape[-1])]
        runs = itertools.groupby((homes[channel] for channel in channels), key=lambda home: home[0])
        taken = _Bands(
            [take_channels(self._layers[index], [own for _, own in run]) for index, run in runs], self.dtype
        )
        taken.tile_shape = taken.tile_shape or self.tile_shape
        return taken

    def __getitem__(self, window: Window) -> np.ndarray:
        planes = np.empty((self.shape[-1], *extent(window)), self.dtype)
        np.concatenate([np.moveaxis(np.asarray(layer[window]), -1, 0) for layer in self._layers], out=planes)
        return np.moveaxis(planes, 0, -1)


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
    """A window of `raster`, or all of it, as an array, fetched on every thread."""
    return backend_of(raster).load(raster, window or whole(raster.shape[:n_axes]))


def for_user(raster: Raster, n_axes: int) -> Raster:
    """A result as the user gets it: a Dask array stays one, and anything else is a NumPy array."""
    return backend_of(raster).for_user(raster, n_axes)


def any_window(raster: Raster, parts: Iterable[Window], test: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Whether `test` flags anything in these windows. It may use only what NumPy and Dask both offer."""
    return backend_of(raster).any_of(test(raster[window]).any() for window in parts)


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


def require_memory(needed: int, job: str, remedy: str = "", where: Raster | None = None) -> None:
    """Refuse `job`, which holds `needed` bytes at once, if the machine or container has fewer.

    A job on the raster `where` runs where that is computed, which may be a Dask worker.
    """
    backend_of(where).require_memory(needed, job, remedy)
