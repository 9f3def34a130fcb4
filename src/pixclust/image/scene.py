"""An image with the pixels that count, read block by block."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from pixclust.image.backends.windowed import Piece
from pixclust.image.blocks import Block, as_block, first_bits, kernel_dtype
from pixclust.image.image import Image, Raster, Window, windows
from pixclust.image.rasters import backend_of, tile_shape_of
from pixclust.image.rasters import load as load_raster
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, bitmask, lane_numbers, load, splat, store
from pixclust.runtime.progress import without_stages
from pixclust.runtime.properties import cached_property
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

#: An integer and a float that are seldom nodata. Pixels on their side of it are checked faster.
_USUAL = (100, 0.5)

#: The lowest and the highest value of each band.
Box = tuple[Sequence[float], Sequence[float]]

#: What kernels are given in place of flags when every pixel counts.
ALL_VALID = np.zeros(0, np.uint8)


class Flags(NamedTuple):
    """The flags `valid` of a block's pixels, which `flag_group` finds from a mask and `Validity.ranges`.

    A kernel that finds them as it goes reads the pixels from memory only once.
    """

    block: Block
    ranges: np.ndarray
    ordinary: np.ndarray
    mask: np.ndarray
    valid: np.ndarray

    @classmethod
    def known(cls, block: Block, valid: np.ndarray = ALL_VALID) -> "Flags":
        """Flags that need not be found."""
        return cls(block, block.flat[:0, None], block.flat[:0], ALL_VALID, valid)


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
        flags = self.flags(pixels, mask)
        if self.ranges is not None:
            _flag_all(flags)
        return flags.block, flags.valid

    def flags(self, pixels: np.ndarray, mask: np.ndarray | None = None) -> Flags:
        """`block`, for a kernel that calls `flag_group` itself."""
        block = as_block(pixels, self.n_bands)
        given = ALL_VALID if mask is None else np.ascontiguousarray(mask, bool).reshape(-1).view(np.uint8)
        if self.ranges is None:
            return Flags.known(block, given)
        return Flags(block, self.ranges, self._ordinary, given, np.empty(block.size, np.uint8))

    @cached_property
    def _ordinary(self) -> np.ndarray:
        """Two values such that a pixel counts if all its channels lie between them."""
        ranges: Any = self.ranges
        low, high, usual = ranges[0].max(), ranges[1].min(), _USUAL[ranges.dtype.kind == "f"]
        # One channel outside the ignored box is enough.
        for first, last in {*zip(*ranges[2:4].tolist(), strict=True), tuple(ranges[4:, 0].tolist())}:
            if first <= last:
                low, high = (max(low, last), high) if last < usual else (low, min(high, first))
        return np.array([low, high], ranges.dtype)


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
        """Windows that cover the image. With `shared`, the threads get equal parts, even of a small image.

        For work that reads only one pixel in `stride`, they are larger if the others cost nothing.
        """
        image = self.image
        pixel_bytes = image.data.shape[-1] * image.dtype.itemsize
        n_bytes = BLOCK_BYTES * (stride if isinstance(image.data, np.ndarray) and not self.masks else 1)
        size = max(1, n_bytes // pixel_bytes)
        if shared:
            turns, row = -(-image.size // (size * thread_count())), math.prod(image.shape[1:])
            even = -(-image.size // (turns * thread_count()))
            even += -even % row if even > row else 0
            size = max(even, min(size, _SMALLEST_BLOCK_BYTES // pixel_bytes))
        return windows(image.shape, size, tile_shape_of(image.data, len(image.shape)))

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
def _flag_all(flags: Flags) -> None:
    for start in range(0, flags.block.size, LANES):
        flag_group(flags, start)


@inline
def flag_group(flags: Flags, start: int) -> None:
    """Find the flags of the pixels from `start` on, unless they are known."""
    block, ranges, mask = flags.block, flags.ranges, flags.mask
    if not len(ranges):
        return
    n_checked = 0 if _are_ordinary(flags, start) else ranges.shape[1]
    ignored = splat(n_checked) > 0  # It stays true while every channel is in the ignored range.
    kept = load(mask, start) != 0 if len(mask) else lane_numbers() >= 0
    for channel in range(n_checked):
        value = block.read(block, start, channel)
        kept &= (value >= ranges[0, channel]) & (value <= ranges[1, channel])
        kept &= (value < ranges[2, channel]) | (value > ranges[3, channel])
        ignored &= (value >= ranges[4, channel]) & (value <= ranges[5, channel])
    store(flags.valid, start, kept & ~ignored)


@inline
def _are_ordinary(flags: Flags, start: int) -> bool:
    """A quick test of a whole group, which takes the values as they lie and does not sort them by channel."""
    block = flags.block
    if start + LANES > block.size:
        return False
    is_planar, inside = block.pixel_step == 1, lane_numbers() >= 0
    n_runs, step = (flags.ranges.shape[1], block.channel_step) if is_planar else (block.pixel_step, LANES)
    for run in range(n_runs):
        value = load(block.flat, start * block.pixel_step + run * step)
        inside &= (value > flags.ordinary[0]) & (value < flags.ordinary[1])
    return bitmask(inside) == -1
