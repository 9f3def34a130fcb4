"""Dividing an image by its light, a window at a time."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebval

from pixclust.color.spaces import white_level
from pixclust.color.transforms import cube_root, linear_light
from pixclust.image.blocks import Block, as_block, kernel_dtype
from pixclust.image.image import Image, Raster, Window
from pixclust.image.rasters import extent
from pixclust.image.scene import Piece, Scene, Validity, counted_pixels
from pixclust.lighting.shading import Shading
from pixclust.lighting.survey import is_srgb
from pixclust.runtime.kernel import Const, inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    cast,
    floor,
    fma,
    lane_numbers,
    splat,
    sqrt,
    store,
    where,
)

#: Above its knee, sRGB is a power of the light less this offset. Below, it is the light times this slope.
_SRGB_OFFSET, _SRGB_KNEE, _SRGB_SLOPE = 0.055, 0.04045, 12.92


class FrameLight(NamedTuple):
    """The light of one frame: a value becomes `(value - black) / (shading * gain) + new_black`.

    Attributes:
        gains, black, new_black: (bands,). In a color picture, gains apply in linear light.
    """

    shading: Shading | None
    gains: np.ndarray
    black: np.ndarray
    new_black: np.ndarray

    @property
    def is_even(self) -> bool:
        return self.shading is None and bool((self.gains == 1).all() and (self.black == self.new_black).all())


class _Rows(NamedTuple):
    """A shading in a window: (rows, degree + 1) coefficients, and where its columns lie from -1 to 1."""

    coefficients: np.ndarray
    first_column: int
    width: int
    middle: np.float32
    step: np.float32
    low: np.float32
    high: np.float32


class _Levels(NamedTuple):
    """`FrameLight` as the kernel takes it: the factor for each band, and the range of the results."""

    factors: np.ndarray
    black: np.ndarray
    new_black: np.ndarray
    limits: np.ndarray
    is_whole: Const
    is_srgb: Const


@dataclass(frozen=True, eq=False)
class Lighting:
    """The light of one image: an entry for each of its frames, or a single one if it has none."""

    frames: tuple[FrameLight, ...]

    @property
    def is_even(self) -> bool:
        """Whether there is nothing to take out."""
        return all(frame.is_even for frame in self.frames)

    def removed(self, scene: Scene) -> Scene:
        """The scene in even light, lazily, with the same type, units and pixels left out."""
        if self.is_even:
            return scene
        image = scene.image
        dtype = image.dtype.newbyteorder("=")
        work = partial(
            _evened, self.frames, image.frames, image.n_bands, dtype, is_srgb(image), _limits(image)
        )
        data = scene.map(work, dtype, (image.n_bands,))
        evened = replace(image, data=data, alpha=False, nodata=None, valid=None, color_table=None)
        if scene.validity.ranges is None:
            return Scene(evened, scene.validity, scene.masks)
        # Which pixels count is settled by their values as given, so the new ones need no check.
        counted = counted_pixels(scene)
        return Scene(evened, Validity(image.n_bands, None), () if counted is None else (counted,))

    def field(self, scene: Scene) -> Raster:
        """The lazy float32 raster, without bands, that the image was divided by. Casts are not in it."""
        return scene.map(partial(_field, self.frames, scene.image.frames), np.float32)


def _limits(image: Image) -> tuple[float, float]:
    """The lowest and highest values that the evened image may have."""
    if image.picture or image.dtype.kind == "b":
        return 0.0, white_level(image.dtype)
    if image.dtype.kind == "f":
        return -float(np.finfo(image.dtype).max) / 2, float(np.finfo(image.dtype).max) / 2
    # As a float, the largest 64-bit integer rounds up to one that is too large.
    return float(np.iinfo(image.dtype).min), float(np.floor(np.iinfo(image.dtype).max * (1 - 2.0**-52) + 0.5))


def _evened(
    lights: tuple[FrameLight, ...],
    has_frames: bool,
    n_bands: int,
    dtype: np.dtype,
    srgb: bool,
    limits: tuple[float, float],
    piece: Piece,
) -> np.ndarray:
    pixels, window = (piece.pixels, piece.window[1:]) if has_frames else (piece.pixels[None], piece.window)
    lights = lights[piece.window[0]] if has_frames else lights
    wide = np.promote_types(kernel_dtype(dtype), np.float32)
    # Bands come out one after the other, which is how the next kernel reads them fastest.
    out = np.empty((n_bands, *pixels.shape[:-1]), kernel_dtype(dtype))
    for index, light in enumerate(lights):
        if light.is_even:
            out[:, index] = np.moveaxis(pixels[index, ..., :n_bands], -1, 0)
            continue
        factors, black, new_black = np.array([1 / light.gains, light.black, light.new_black], wide)
        levels = _Levels(
            factors, black, new_black, np.array(limits, wide), Const(dtype.kind != "f"), Const(srgb)
        )
        block = as_block(pixels[index], n_bands)
        _divide(block, _rows(light.shading, window), levels, out.reshape(n_bands, -1), index * block.size)
    return np.moveaxis(out if has_frames else out[:, 0], 0, -1).astype(dtype, copy=False)


def _field(lights: tuple[FrameLight, ...], has_frames: bool, piece: Piece) -> np.ndarray:
    """Divide ones by the light, so that the field is exactly what the pixels were divided by."""
    zero = np.zeros(1)
    gray = tuple(
        FrameLight(light.shading, np.exp(np.log(light.gains).mean() + zero), zero, zero) for light in lights
    )
    ones = Piece(piece.window, np.ones((*extent(piece.window), 1), np.float32), None)
    return 1 / _evened(gray, has_frames, 1, np.dtype(np.float32), False, (0, np.inf), ones)[..., 0]


def _rows(shading: Shading | None, window: Window) -> _Rows:
    """Sum the polynomial along all axes but the last. Each number depends only on its own position."""
    shading = shading or Shading.even(len(window))
    coefficients = shading.coefficients
    for part, middle, radius in zip(window[:-1], shading.middle, shading.radius, strict=False):
        places = ((np.arange(part.start, part.stop) - middle) / radius).clip(-1, 1)
        coefficients = chebval(places, coefficients)
    by_row = np.ascontiguousarray(coefficients.reshape(len(coefficients), -1).T, np.float32)
    numbers = np.array([shading.middle[-1], 1 / shading.radius[-1], shading.low, shading.high], np.float32)
    return _Rows(by_row, int(window[-1].start), int(window[-1].stop - window[-1].start), *numbers)


@inline
def _exp(x: Lanes) -> Lanes:
    """exp(x) for lanes, within 0.1% from a fifth to 5."""
    small = x * (1 / 8)
    power = fma(fma(fma(small, 1 / 6, 0.5), small, 1), small, 1)
    for _ in range(3):
        power = power * power
    return power


@inline
def _scaled_srgb(value: Lanes, factor: Lanes, white: float) -> Lanes:
    """Multiply the light that sRGB lanes stand for by `factor ** 2.4`."""
    offset, knee = _SRGB_OFFSET * white, _SRGB_KNEE * white
    scaled = fma(value + offset, factor, -offset)
    darker = min(value, scaled)
    if not bitmask(darker <= knee):
        return scaled
    # Near black the curve is no power law, and must be undone and applied again. 0.4 is about 13 / 32.
    fourth_root = sqrt(sqrt(factor))
    gain = factor * factor * fourth_root * sqrt(fourth_root * sqrt(sqrt(fourth_root)))
    light = linear_light(value * (1 / white)) * gain
    root = cube_root(light)
    curved = fma(root * sqrt(sqrt(root)), white + offset, -offset)
    return where(darker > knee, scaled, where(curved > knee, curved, light * (_SRGB_SLOPE * white)))


@kernel
def _divide(block: Block, rows: _Rows, levels: _Levels, out: np.ndarray, offset: int) -> None:
    """Write the evened pixels into the (bands, n) array `out`, from column `offset` on."""
    for row in range(len(rows.coefficients)):
        first = row * rows.width
        for column in range(0, rows.width, LANES):
            place = cast(lane_numbers() + (rows.first_column + column), np.float32)
            place = min(max((place - rows.middle) * rows.step, -1), 1)
            # Clenshaw's recurrence for a sum of Chebyshev polynomials.
            twice, last, before = place + place, splat(np.float32(0)), splat(np.float32(0))
            for degree in range(rows.coefficients.shape[1] - 1, 0, -1):
                last, before = fma(twice, last, rows.coefficients[row, degree] - before), last
            level = fma(place, last, rows.coefficients[row, 0] - before)
            dimming = cast(_exp(0 - min(max(level, rows.low), rows.high)), levels.factors.dtype)
            for band in range(block.n_bands):
                value = cast(block.read(block, first + column, band), levels.factors.dtype)
                factor = dimming * levels.factors[band]
                if levels.is_srgb:
                    narrow = cast(value, np.float32), cast(factor, np.float32)
                    value = cast(_scaled_srgb(narrow[0], narrow[1], levels.limits[1]), levels.factors.dtype)
                else:
                    value = fma(value - levels.black[band], factor, levels.new_black[band])
                if levels.is_whole:
                    value = floor(value + 0.5)
                value = min(max(value, levels.limits[0]), levels.limits[1])
                # Lanes past the row's end are written over by the next row.
                store(out[band, offset : offset + block.size], first + column, value)
