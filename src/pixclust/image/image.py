"""The image type: pixels of any shape and type, and what their file said about them."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from pixclust.image.places import Place

#: One slice, with an explicit start and stop, for each axis of an image but its bands.
Window = tuple[slice, ...]


class Raster(Protocol):
    """An array, or anything that gives an array for a window. Any thread may index it.

    One that is cheapest to read in whole tiles, strips or frames gives their shape as `tile_shape`.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, window: Window, /) -> Any: ...


class Timing(NamedTuple):
    """How an animation plays: each frame's milliseconds, and how many times in all (0 is for ever)."""

    durations: tuple[float, ...]
    plays: int = 0


class Calibration(NamedTuple):
    """What a band's stored numbers mean: each stands for `stored * scale + offset`."""

    scale: float = 1.0
    offset: float = 0.0


class Page(NamedTuple):
    """One page of a file whose pages differ in size or resolution: its (rows, columns), and `Image.dpi`."""

    shape: tuple[int, int]
    dpi: tuple[float, float] | None = None


class Stored(NamedTuple):
    """The RGB or RGBA `data` of a picture in a wide gamut, and their ICC `profile`.

    Attributes:
        shown: the sRGB pixels that `conversion` made of them.
        converted: `Image.converted`, as it was before that.
    """

    data: Raster
    profile: bytes
    conversion: Callable[[np.ndarray], np.ndarray]
    shown: Raster
    converted: bool


class ColorTable(NamedTuple):
    """An indexed picture as it is stored: upright (height, width) `indices` into (K, 4) uint8 `colors`."""

    indices: np.ndarray
    colors: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """What `pixclust.read` returns.

    Attributes:
        data: (*shape, channels), of any strides; always with a channel axis, even for gray.
        picture: the bands are gray or sRGB, from 0 to the type's largest value (1 for floats).
        alpha: the last channel is straight opacity and not a band. Where it is 0, pixels are left out.
        frames: the first axis counts frames or pages, and is not a direction in space.
        nodata: for each band, the value that marks a missing pixel, or None.
        valid: (*shape), false where the file's own mask leaves a pixel out.
        spacing: a pixel's size along each axis of space.
        unit: what `spacing` is measured in, if the file says.
        timing: how the frames play.
        band_numbers: which of the source's bands these are, counting from 1; None if all, in order.
        place: where the pixels lie, in the terms of the format that they came from, for its writer.
        name: what messages call the image.
        dropped: the source's bands that were left out as empty or bad, and not by the user's choice.
        band_names: what the file calls each band, such as "B4"; "" for a band that has no name.
        calibration: each band's scale and offset, if the file gives any.
        dpi: a picture's dots per inch across and down, as it is shown upright.
        frame_interval: the seconds from one frame of a time series to the next.
        pages: set if the frames are pages that differ in size or resolution. Each lies in the top left corner
            of its frame, and `valid` is false over the rest.
        omitted: what the file holds and this image does not, each as a phrase such as "2 of its 3 pages".
        converted: the values differ from the file's, as they were converted from its profile or from CMYK.
        stored: the pixels before that conversion, if it clipped a wide gamut.
        profile: the ICC profile of `data`. None is sRGB, which `read` always gives.
        x_last: the source says that the last two axes are rows and columns, which a bare array does not.
        color_table: for an indexed picture, a function that gives its indices and colors.
    """

    data: Raster
    picture: bool = False
    alpha: bool = False
    frames: bool = False
    nodata: tuple[float | None, ...] | None = None
    valid: Raster | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    timing: Timing | None = None
    band_numbers: tuple[int, ...] | None = None
    place: Place | None = None
    name: str = "the image"
    dropped: tuple[int, ...] = ()
    band_names: tuple[str, ...] | None = None
    calibration: tuple[Calibration, ...] | None = None
    dpi: tuple[float, float] | None = None
    frame_interval: float | None = None
    pages: tuple[Page, ...] | None = None
    omitted: tuple[str, ...] = ()
    converted: bool = False
    stored: Stored | None = None
    profile: bytes | None = None
    color_table: Callable[[], ColorTable] | None = None
    x_last: bool = False

    def __post_init__(self) -> None:
        # A copy with other data, such as fewer bands, must neither use the stored pixels nor hold them.
        if self.stored and self.stored.shown is not self.data:
            object.__setattr__(self, "stored", None)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape without channels."""
        return tuple(self.data.shape[:-1])

    @property
    def size(self) -> int:
        """The number of pixels."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    @property
    def n_bands(self) -> int:
        """The number of channels, not counting alpha."""
        return self.data.shape[-1] - self.alpha

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        """Every pixel, with alpha if there is any; gray has no channel axis."""
        pixels = np.array(self.data[whole(self.shape)], dtype=dtype, copy=copy)
        return pixels[..., 0] if pixels.shape[-1] == 1 else pixels

    def __repr__(self) -> str:
        bands = f"{self.n_bands} band{'s' * (self.n_bands != 1)}{' and alpha' * self.alpha}"
        return f"<Image {self.name}: {'x'.join(map(str, self.shape))}, {bands}, {self.dtype}>"


def whole(shape: tuple[int, ...]) -> Window:
    """The window that covers `shape`."""
    return tuple(slice(0, length) for length in shape)


def extent(window: Window) -> tuple[int, ...]:
    """The shape of a window."""
    return tuple(part.stop - part.start for part in window)


def n_bytes(raster: Raster) -> int:
    return math.prod(raster.shape) * raster.dtype.itemsize


def windows(shape: tuple[int, ...], size: int, tile_shape: tuple[int, ...] | None = None) -> list[Window]:
    """Cut `shape` into windows of whole tiles and about `size` pixels, in reading order."""
    steps = [min(pair) for pair in zip(tile_shape or (1,) * len(shape), shape, strict=True)]
    for axis in reversed(range(len(shape))):
        steps[axis] = min(shape[axis], steps[axis] * max(1, size // math.prod(steps)))
        if steps[axis] < shape[axis]:
            break
    cuts = [
        [slice(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(shape, steps, strict=True)
    ]
    return list(itertools.product(*cuts))
