"""An image with the pixels that count, read block by block."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pixclust.image.backends.windowed import Piece
from pixclust.image.blocks import Block, as_block, first_bits, kernel_dtype
from pixclust.image.image import Image, Raster, Window, windows
from pixclust.image.rasters import backend_of, tile_shape_of
from pixclust.image.rasters import load as load_raster
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, bitmask, highest, lane_numbers, load, lowest, splat, store
from pixclust.runtime.progress import without_stages
from pixclust.runtime.threads import parallel_map, thread_count

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

T = TypeVar("T")

#: The size of a block: large enough that Python's overhead is small, and small enough to stay in the cache.
BLOCK_BYTES = 3 << 20

#: Waking a thread for fewer bytes than this costs more than it saves.
_SMALLEST_BLOCK_BYTES = 1 << 17

#: What netCDF leaves in floats that were never written.
_NETCDF_FILL = 9.969209968386869e36

#: The lowest and the highest value of each band.
Box = tuple[Sequence[float], Sequence[float]]

#: What kernels are given in place of flags when every pixel counts.
ALL_VALID = np.zeros(0, np.uint8)


@dataclass(frozen=True, eq=False)
class Validity:
    """Which pixels count, going by their values.

    Attributes:
        ranges: (6, channels), the lowest and highest values that are finite, that are nodata, and that are
            ignored. A pixel is left out if any channel is not finite or is nodata, or if all are ignored.
            None if every value counts.
    """

    n_bands: int
    ranges: np.ndarray | None

    @classmethod
    def of(cls, image: Image, ignored: Box | None = None) -> "Validity":
        """The image's own rules, and the lowest and highest band values of a color to leave out."""
        dtype = kernel_dtype(image.dtype)
        if not (dtype.kind == "f" or image.alpha or image.nodata or ignored):
            return cls(image.n_bands, None)
        # Programs mark gaps with the largest float, rounded in various ways, and do not always say so.
        finite = (-0.99 * np.finfo(dtype).max, 0.99 * np.finfo(dtype).max) if dtype.kind == "f" else _ANY
        unmarked = _NETCDF_FILL if dtype.kind == "f" else None
        nodata = [
            unmarked if value is None or value != value else value
            for value in image.nodata or [None] * image.n_bands
        ]
        nodata += [0] * image.alpha
        boxes = [*(zip(*ignored, strict=True) if ignored else [_NONE] * image.n_bands), *[_ANY] * image.alpha]
        columns = [
            [_inside(span, dtype) for span in (finite, _NONE if value is None else (value, value), box)]
            for value, box in zip(nodata, boxes, strict=True)
        ]
        return cls(image.n_bands, np.array(columns, dtype).reshape(-1, 6).T.copy())

    def block(self, pixels: np.ndarray, mask: np.ndarray | None = None) -> tuple[Block, np.ndarray]:
        """The pixels as a block, and a uint8 flag for each that is 0 if it is left out (or `ALL_VALID`)."""
        block = as_block(pixels, self.n_bands)
        valid = ALL_VALID if mask is None else np.ascontiguousarray(mask, bool).reshape(-1).view(np.uint8)
        if self.ranges is not None:
            given, valid = valid, np.empty(block.size, np.uint8)
            _flag_valid(block, self.ranges, given, valid)
        return block, valid


@dataclass(frozen=True, eq=False)
class Scene:
    """An image, the rules for its values, and any masks that are true where pixels count."""

    image: Image
    validity: Validity
    masks: tuple[Raster, ...] = ()

    @classmethod
    def of(cls, image: Image, *masks: Raster | None, ignored: Box | None = None) -> "Scene":
        present = tuple(mask for mask in (image.valid, *masks) if mask is not None)
        return cls(image, Validity.of(image, ignored), present)

    def piece(self, window: Window) -> Piece:
        return Piece.of(self.image.data, self.masks, window)

    def windows(self, shared: bool = True, stride: int = 1) -> list[Window]:
        """Windows that cover the image. With `shared`, even a small image gives every thread one.

        For work that reads only one pixel in `stride`, they are larger if the others cost nothing.
        """
        image = self.image
        pixel_bytes = image.data.shape[-1] * image.dtype.itemsize
        n_bytes = BLOCK_BYTES * (stride if isinstance(image.data, np.ndarray) and not self.masks else 1)
        if shared:
            n_bytes = min(n_bytes, max(_SMALLEST_BLOCK_BYTES, -(-image.size * pixel_bytes // thread_count())))
        return windows(
            image.shape, max(1, n_bytes // pixel_bytes), tile_shape_of(image.data, len(image.shape))
        )

    def map(
        self,
        work: Callable[[Piece], np.ndarray],
        dtype: "DTypeLike",
        channels: tuple[int, ...] = (),
        halo: tuple[int, ...] = (),
    ) -> Raster:
        """The lazy raster, of the image's shape and then `channels`, whose windows `work` computes.

        Each piece is widened by `halo` pixels along each axis, and the result is cut back.
        """
        shape = self.image.shape
        halo = tuple(map(min, halo, shape)) or (0,) * len(shape)
        data = self.image.data
        return backend_of(data).map(data, self.masks, work, np.dtype(dtype), channels, halo)

    def fold(
        self,
        work: Callable[[Piece], T],
        merge: Callable[[list[T]], T],
        stage: str,
        shared: bool = True,
        stride: int = 1,
    ) -> T:
        """Merge the results of `work` on every piece. `merge` must accept any grouping and order."""
        data, cut = self.image.data, functools.partial(self.windows, shared, stride)
        return backend_of(data).fold(data, self.masks, work, merge, cut, stage)


def map_scenes(work: Callable[[Scene, int], T], scenes: Sequence[Scene], stage: str) -> list[T]:
    """`work(scene, offset)` for each scene, where `offset` counts the pixels of those before it."""
    if len(scenes) == 1:
        return [work(scenes[0], 0)]
    offsets = [0, *itertools.accumulate(scene.image.size for scene in scenes)]

    def visit(index: int) -> T:
        with without_stages():
            return work(scenes[index], offsets[index])

    return parallel_map(visit, range(len(scenes)), stage)


_ANY, _NONE = (-math.inf, math.inf), (1, 0)


def _inside(span: tuple[float, float], dtype: np.dtype) -> tuple[float, float]:
    """The lowest and highest values of `dtype` in `span`, or an empty span."""
    info: Any = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    kind = float if dtype.kind == "f" else int
    low, high = max(span[0], kind(info.min)), min(span[1], kind(info.max))
    if not low <= high:
        return _NONE
    return (low, high) if dtype.kind == "f" else (math.ceil(low), math.floor(high))


def counted_pixels(scene: Scene) -> Raster | None:
    """True where pixels count, or None if there is nothing that could leave one out."""
    if scene.validity.ranges is None and not scene.masks:
        return None
    counted = scene.map(functools.partial(_counted, validity=scene.validity), bool)
    return load_raster(counted, len(counted.shape)) if isinstance(scene.image.data, np.ndarray) else counted


def _counted(piece: Piece, validity: Validity) -> np.ndarray:
    return validity.block(piece.pixels, piece.mask)[1].reshape(piece.pixels.shape[:-1]) != 0


@inline
def live_lanes(block: Block, start: int, valid: np.ndarray) -> Any:
    """Which of the pixels from `start` on are in the block, and count."""
    live = lane_numbers() < min(LANES, block.size - start)
    return live & (load(valid, start) != 0) if len(valid) else live


@inline
def live_bits(block: Block, start: int, valid: np.ndarray) -> int:
    """The bitmask of `live_lanes`, found at less cost."""
    return bitmask(load(valid, start) != 0) if len(valid) else first_bits(block.size - start)


@kernel
def _flag_valid(block: Block, ranges: np.ndarray, mask: np.ndarray, valid: np.ndarray) -> None:
    n_checked = 0 if _all_count(block.flat, ranges) else ranges.shape[1]
    for start in range(0, block.size, LANES):
        ignored = splat(n_checked) > 0  # It stays true while every channel is in the ignored range.
        kept = load(mask, start) != 0 if len(mask) else lane_numbers() >= 0
        for channel in range(n_checked):
            value = block.read(block, start, channel)
            kept &= (value >= ranges[0, channel]) & (value <= ranges[1, channel])
            kept &= (value < ranges[2, channel]) | (value > ranges[3, channel])
            ignored &= (value >= ranges[4, channel]) & (value <= ranges[5, channel])
        store(valid, start, kept & ~ignored)


@inline
def _all_count(values: np.ndarray, ranges: np.ndarray) -> bool:
    """Whether the extremes show that no pixel is left out. They are taken over all channels at once."""
    if len(values) < LANES:
        return False
    low = high = load(values, 0)
    for start in range(0, len(values), LANES):
        value = load(values, min(start, len(values) - LANES))
        if bitmask(value != value):
            return False
        low, high = min(low, value), max(high, value)
    least, most = lowest(low), highest(high)
    may_be_ignored = True
    for channel in range(ranges.shape[1]):
        if least < ranges[0, channel] or most > ranges[1, channel]:
            return False
        if max(least, ranges[2, channel]) <= min(most, ranges[3, channel]):
            return False
        may_be_ignored &= max(least, ranges[4, channel]) <= min(most, ranges[5, channel])
    return not may_be_ignored
