"""The back end for rasters that give one window at a time, as large files do.

It needs nothing but `Raster`, so the other back ends derive from it and override what they do better.
"""

import functools
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from pixclust.errors import DataError
from pixclust.image.image import Raster, Window, extent, n_bytes, whole, windows
from pixclust.runtime.resources import memory_bytes
from pixclust.runtime.threads import parallel_map

T = TypeVar("T")
R = TypeVar("R", bound=Raster)

#: A file up to this size when decoded is read once and kept. A larger one is read again at each pass.
IN_MEMORY_BYTES = 128 << 20

#: The pixels in a window: enough that a read's overhead is small, and few enough to share among threads.
WINDOW_PIXELS = 1 << 19

#: Partial results are merged whenever this many wait, so memory does not grow with the image.
_MOST_PARTS = 64

#: A window is at least this many halos wide, so that little is computed twice.
_HALOS_PER_WINDOW = 8


@dataclass(frozen=True, eq=False)
class Lazy:
    """A raster that calls `fetch` for each window. It pickles if `fetch` does."""

    shape: tuple[int, ...]
    dtype: np.dtype
    tile_shape: tuple[int, ...] | None
    fetch: Callable[[Window], np.ndarray]

    def __getitem__(self, window: Window) -> np.ndarray:
        return self.fetch(window)


class Reread(Lazy):
    """The pixels of a file that is decoded whenever they are asked for, to save memory."""


class Piece(NamedTuple):
    """The (..., channels) pixels of a window, and their mask if there is one."""

    window: Window
    pixels: np.ndarray
    mask: np.ndarray | None

    @classmethod
    def of(cls, data: Raster, masks: Sequence[Raster], window: Window) -> "Piece":
        flags = [np.asarray(mask[window], bool) for mask in masks]
        return cls(
            window, np.asarray(data[window]), functools.reduce(np.logical_and, flags) if flags else None
        )


class Windowed(Generic[R]):
    """The operations of `image/rasters.py` and `Scene`, which describe them, on rasters of type `R`."""

    sliceable = False

    def tile_shape(self, raster: R, n_axes: int) -> tuple[int, ...] | None:
        shape = getattr(raster, "tile_shape", None)
        return shape and tuple(shape[:n_axes])

    def keeps_results(self, raster: R) -> bool:
        """Whether labels are computed once and stored, and not each time that they are asked for."""
        return not isinstance(raster, Reread)

    def mapped(self, raster: R, n_axes: int, function: Callable[..., np.ndarray], *others: Raster) -> Raster:
        shape, dtype = result_type(function, n_axes, raster, *others)
        return Lazy(
            shape, dtype, self.tile_shape(raster, n_axes), partial(_apply, function, (raster, *others))
        )

    def take_channels(self, raster: R, channels: slice | list[int]) -> Raster:
        return self.mapped(raster, len(raster.shape) - 1, partial(_take, channels))

    def take_plane(self, raster: R, index: int, n_axes: int) -> Raster:
        tiles = self.tile_shape(raster, n_axes)
        return Lazy(raster.shape[1:], raster.dtype, tiles and tiles[1:], partial(_plane, raster, index))

    def cropped(self, raster: R, window: Window) -> Raster:
        shape = extent(window) + tuple(raster.shape[len(window) :])
        return Lazy(
            shape, raster.dtype, self.tile_shape(raster, len(window)), partial(_within, raster, window)
        )

    def concatenated(self, layers: Sequence[Raster]) -> Raster | None:
        """The layers' channels side by side, if this back end can join them without copying."""
        return None

    def load(self, raster: R, window: Window) -> np.ndarray:
        pixels = np.empty(extent(window) + tuple(raster.shape[len(window) :]), raster.dtype)
        parts = windows(extent(window), WINDOW_PIXELS, self.tile_shape(raster, len(window)))
        parallel_map(lambda part: pixels.__setitem__(part, _within(raster, window, part)), parts)
        return pixels

    def for_user(self, raster: R, n_axes: int) -> Raster:
        self.require_memory(n_bytes(raster), "An array of the result", "Save it to a .tif file instead.")
        return self.load(raster, whole(raster.shape[:n_axes]))

    def on_whole(self, raster: R, function: Callable[[np.ndarray], np.ndarray]) -> Raster:
        return function(self.load(raster, whole(raster.shape)))

    def search_windows(self, parts: list[Window], shape: tuple[int, ...]) -> list[Window]:
        return parts

    def any_of(self, flags: Iterable[np.bool_]) -> bool:
        return any(flags)

    def is_full(self, values: np.ndarray, top: float) -> bool:
        return bool(values.min() == top)

    def require_memory(self, needed: int, job: str, remedy: str) -> None:
        if needed > IN_MEMORY_BYTES and needed > (memory := memory_bytes()):
            raise DataError(
                f"{job} needs the whole image in memory: {needed / 1e9:.1f} GB, "
                f"of which there are {memory / 1e9:.1f}. {remedy}".strip()
            )

    def map(
        self,
        data: R,
        masks: Sequence[Raster],
        work: Callable[[Piece], np.ndarray],
        dtype: np.dtype,
        channels: tuple[int, ...],
        halo: tuple[int, ...],
    ) -> Raster:
        tiles = zip(self.tile_shape(data, len(halo)) or (1,) * len(halo), halo, strict=True)
        tile_shape = tuple(tile * max(1, -(-_HALOS_PER_WINDOW * reach // tile)) for tile, reach in tiles)
        fetch = partial(_with_halo, data, masks, work, halo)
        return Lazy(tuple(data.shape[:-1]) + channels, dtype, tile_shape, fetch)

    def fold(
        self,
        data: R,
        masks: Sequence[Raster],
        work: Callable[[Piece], T],
        merge: Callable[[list[T]], T],
        cut: Callable[[], list[Window]],
        stage: str,
    ) -> T:
        """`cut` gives the windows to visit, for a back end that has no chunks of its own."""
        parts: list[T] = []
        lock = threading.Lock()

        def visit(window: Window) -> None:
            part = work(Piece.of(data, masks, window))
            with lock:
                parts.append(part)
                if len(parts) == _MOST_PARTS:
                    parts[:] = [merge(parts)]

        parallel_map(visit, cut(), stage)
        return merge(parts)


def result_type(
    function: Callable[..., np.ndarray], n_axes: int, *rasters: Raster
) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and type of what a function of pixels gives for `rasters`, found by trying one pixel."""
    example = function(*(np.zeros((1,) * n_axes + raster.shape[n_axes:], raster.dtype) for raster in rasters))
    return rasters[0].shape[:n_axes] + example.shape[n_axes:], example.dtype


def _apply(function: Callable[..., np.ndarray], rasters: Sequence[Raster], window: Window) -> np.ndarray:
    return function(*(np.asarray(raster[window]) for raster in rasters))


def _take(channels: slice | list[int], pixels: np.ndarray) -> np.ndarray:
    return pixels[..., channels]


def _plane(raster: Raster, index: int, window: Window) -> np.ndarray:
    return raster[(slice(index, index + 1), *window)][0]


def _within(raster: Raster, outer: Window, inner: Window) -> np.ndarray:
    """The window `inner`, counted from the corner of `outer`."""
    pairs = zip(outer, inner, strict=True)
    return raster[tuple(slice(own.start + part.start, own.start + part.stop) for own, part in pairs)]


def _with_halo(
    data: Raster,
    masks: Sequence[Raster],
    work: Callable[[Piece], np.ndarray],
    halo: tuple[int, ...],
    window: Window,
) -> np.ndarray:
    wide = tuple(
        slice(max(0, part.start - reach), min(length, part.stop + reach))
        for part, reach, length in zip(window, halo, data.shape[:-1], strict=True)
    )
    pairs = zip(window, wide, strict=True)
    inner = tuple(slice(part.start - outer.start, part.stop - outer.start) for part, outer in pairs)
    return work(Piece.of(data, masks, wide))[inner]
