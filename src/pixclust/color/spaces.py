"""Working spaces: where the distance between two pixels is measured."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from pixclust.color import transforms
from pixclust.color.band_map import BandMap
from pixclust.color.transforms import Opponent, about_middle
from pixclust.runtime.kernel import Const, Kernel
from pixclust.runtime.properties import cached_property

SPACES = ("auto", "raw", "lab", "oklab", "ycbcr", "standard", "chroma")

#: The spaces that take their input to be gray or sRGB.
COLOR_SPACES = ("lab", "oklab", "ycbcr", "chroma")

_XYZ = np.array(
    [[0.4124564, 0.3575761, 0.1804375], [0.2126729, 0.7151522, 0.072175], [0.0193339, 0.119192, 0.9503041]]
)
LUMINANCE = _XYZ[1]
_LAB_CONES = about_middle(_XYZ / _XYZ.sum(axis=1, keepdims=True))
_LAB_AXES = about_middle([[0.0, 116, 0], [500, -500, 0], [0, 200, -200]], [-16, 0, 0])
_LAB_TOE = np.float32((6 / 29) ** 3), np.float32(841 / 108), np.float32(4 / 29)

#: Björn Ottosson's Oklab, from linear sRGB.
OKLAB_CONES = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
)
OKLAB_AXES = np.array(
    [
        [0.2104542553, 0.793617785, -0.0040720468],
        [1.9779984951, -2.428592205, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.808675766],
    ]
)
NO_TOE = np.float32(0), np.float32(1), np.float32(0)

_OPPONENTS = {
    "lab": (_LAB_CONES, _LAB_TOE, _LAB_AXES),
    "chroma": (_LAB_CONES, _LAB_TOE, _LAB_AXES[1:]),
    "oklab": (about_middle(OKLAB_CONES), NO_TOE, about_middle(OKLAB_AXES)),
}

#: JPEG's full-range YCbCr, from 0 to 255.
_YCBCR = about_middle(
    255 * np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]]),
    [0, 128, 128],
)

#: The distance from black to white, and for "standard" one deviation.
EXTENT = {"lab": 100, "chroma": 100, "oklab": 1, "ycbcr": 255, "standard": 1}

#: The largest value of a 12-bit sensor. As 16-bit brightness it is so dark that even night photos pass it.
SENSOR_TOP = 4095

#: Kernels hold values up to here, so that the squared distance over thousands of bands fits a float32.
LARGEST_LOCAL = 2.0**56

#: Beyond 2 to this power, or its reverse, sums of squares come near the limits of float64.
_SAFE_EXPONENT = 400

#: From here on, float64 cannot hold a mean of integers to a small part of a level.
LARGE_INTEGER = 2.0**44


class Scaling(NamedTuple):
    """Where the float32 *local* values of the kernels lie in the working space.

    The two are the same, unless raw values are too large, too small or too far from 0 for float32.
    """

    origin: np.ndarray | float = 0.0
    unit: float = 1.0

    def local(self, values: np.ndarray) -> np.ndarray:
        local = np.minimum(np.maximum((values - self.origin) / self.unit, -LARGEST_LOCAL), LARGEST_LOCAL)
        return np.ascontiguousarray(local, np.float32)

    def working(self, local: np.ndarray) -> np.ndarray:
        return np.multiply(local, self.unit, dtype=float) + self.origin


class Conversion(NamedTuple):
    """A space as kernels take it: `transform((pixel - offset) * scale, parameters)`."""

    offset: np.ndarray
    scale: np.ndarray
    transform: Kernel
    parameters: Any


@dataclass(frozen=True)
class Space:
    """A working space, settled for some pixels.

    Attributes:
        name: one of `SPACES` but "auto", or "direction", which is "chroma" for bands that are not sRGB.
        offset, scale: for each band, what is subtracted and then multiplied before any transform.
        band_map: what is done to a pixel before that, if anything.
    """

    name: str
    offset: tuple[float, ...]
    scale: tuple[float, ...]
    band_map: BandMap | None = field(default=None, kw_only=True)

    @classmethod
    def for_pictures(cls, name: str, n_bands: int, dtype: np.dtype | type) -> "Space":
        """One of `COLOR_SPACES`, for gray or sRGB pixels of `dtype`."""
        return cls(name, (0.0,) * n_bands, (1 / white_level(dtype),) * n_bands)

    @classmethod
    def for_pixels(
        cls, name: str, pixels: np.ndarray, weights: np.ndarray | None = None, dtype: np.dtype | None = None
    ) -> "Space":
        """Settle the space `name` on (n, bands) finite pixels, which stand for pixels of `dtype`."""
        n_bands = pixels.shape[1]
        if name in COLOR_SPACES:
            return cls.for_pictures(name, n_bands, dtype or pixels.dtype)
        if name != "standard" and pixels.itemsize <= 2:
            return cls(name, (0.0,) * n_bands, (1.0,) * n_bands)
        offset, unit = _scaling_of(pixels, centered=name != "direction")
        is_large = pixels.dtype.kind != "f" and abs(offset).max() > LARGE_INTEGER
        is_extreme = abs(math.frexp(unit)[1]) > _SAFE_EXPONENT
        if is_large or is_extreme:
            band_map = BandMap.of(
                np.arange(n_bands), offset, np.full(n_bands, 1 / unit if is_extreme else 1.0)
            )
            return replace(cls.for_pixels(name, band_map.forward(pixels), weights), band_map=band_map)
        scale = np.full(n_bands, 1 / unit)
        if name == "standard":
            local = (pixels - offset) / unit
            local, first = local - local[0], local[0]  # so that a constant band has no variance at all
            mean = np.average(local, axis=0, weights=weights)
            deviation = np.sqrt(np.average((local - mean) ** 2, axis=0, weights=weights))
            offset, scale = offset + (first + mean) * unit, scale / np.where(deviation > 0, deviation, 1)
        return cls(name, tuple(offset.tolist()), tuple(scale.tolist()))

    @property
    def n_bands(self) -> int:
        return len(self.offset)

    @property
    def n_dims(self) -> int:
        return self.n_bands - (self.name == "chroma")

    @property
    def gain(self) -> float:
        """The factor by which raw values of extreme size were brought into range; otherwise 1."""
        return self.band_map.gain[0] if self.band_map else 1.0

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling(np.array(self.offset), 1 / self.scale[0]) if self.name == "raw" else Scaling()

    @cached_property
    def transform(self) -> tuple[Kernel, Any]:
        """The kernel that converts a group of scaled pixels in place, and its parameters."""
        if self.name in _OPPONENTS:
            cones, toe, axes = _OPPONENTS[self.name]
            sizes = Const(self.n_bands), Const(self.n_dims)
            return transforms.to_opponent, Opponent(cones, *toe, axes[: self.n_dims], *sizes)
        if self.name == "ycbcr":
            return transforms.to_mixture, _YCBCR[: self.n_dims]
        return transforms.to_unit_length if self.name == "direction" else transforms.unchanged, self.n_bands

    def conversion(self, dtype: np.dtype) -> Conversion:
        """The space as kernels take it. Types wider than float32 are centered before they are narrowed."""
        if dtype not in self._conversions:
            wide = np.promote_types(dtype, np.float32)
            offset, scale = np.array(self.offset), np.array(self.scale)
            if self.band_map:  # Its order is left to `blocks.converting`.
                offset, scale = offset / self.band_map.gain + self.band_map.origin, scale * self.band_map.gain
            self._conversions[dtype] = Conversion(offset.astype(wide), scale.astype(wide), *self.transform)
        return self._conversions[dtype]

    @cached_property
    def _conversions(self) -> dict[np.dtype, Conversion]:
        return {}

    def level_step(self, pixels: np.ndarray) -> float:
        """About how far one level of these integer pixels reaches in the working space."""
        if self.name == "direction":
            return 1 / max(1.0, math.sqrt(self.n_bands) * float(np.abs(pixels[:256].astype(float)).mean()))
        return 1.0 if self.name == "raw" else min(self.scale) * EXTENT[self.name]

    def to_image(self, values: np.ndarray) -> np.ndarray | None:
        """(n, dimensions) working values in the image's units; None if the space forgets brightness."""
        if self.name in ("chroma", "direction"):
            return None
        if self.band_map:
            unmapped: Any = replace(self, band_map=None).to_image(values)
            return self.band_map.backward(unmapped)
        if self.name == "raw":
            return values
        if self.name == "ycbcr":
            values = transforms.unmix(self.transform[1], values).clip(0, 1)
        elif self.name != "standard":
            values = transforms.from_opponent(values, self.transform[1])
        return values[:, : self.n_bands] / self.scale + self.offset


def white_level(dtype: np.dtype | type) -> float:
    """The value of white in a picture of this type."""
    return float(np.iinfo(dtype).max) if np.dtype(dtype).kind in "iu" else 1.0


def _scaling_of(pixels: np.ndarray, centered: bool) -> tuple[np.ndarray, float]:
    """An origin and a unit, left at 0 and 1 wherever float32 copes, so that ordinary values stay exact."""
    some = np.sort(pixels[:: max(1, len(pixels) // 256)], axis=0)
    low, middle, high = some[[len(some) // 4, len(some) // 2, 3 * len(some) // 4]].astype(float)
    origin = np.where(centered & (abs(middle) / 256 > high / 2 - low / 2), middle, 0.0)
    extreme = max(abs(float(pixels.max())), abs(float(pixels.min())))
    exponent = math.frexp(extreme)[1]
    # Large values are scaled no further than they must be, as the rest of the pixels may be much smaller.
    if exponent > 50:
        return origin, math.ldexp(1, exponent - 50)
    least = -120 if pixels.itemsize <= 4 else -1000  # The reverse of the unit must fit the pixels' type.
    return origin, math.ldexp(1, max(exponent, least)) if exponent < -8 else 1.0
