"""How pixels of any kind are shown on a screen."""

from dataclasses import dataclass

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.image.image import Image
from pixclust.image.scene import Piece, Validity

#: Data that is no picture is stretched between these percentiles, so that hot pixels do not darken it.
_STRETCH = (1, 99.5)


@dataclass(frozen=True, eq=False)
class Tones:
    """The bands that are shown as red, green and blue, and the values of each that are black and white."""

    bands: tuple[int, ...]
    black: np.ndarray
    white: np.ndarray

    @classmethod
    def of(cls, image: Image, pixels: np.ndarray) -> "Tones":
        """A picture as it is; other data stretched over the range of its (n, bands) valid `pixels`."""
        count = image.n_bands
        bands = {1: (0, 0, 0), 2: (0, 1, 0), 3: (0, 1, 2)}.get(count)
        # Sensors list their bands from blue to infrared.
        bands = bands or (2 * count // 3, count // 3, count // 12)
        if image.picture:
            return cls(bands, np.zeros(3), np.full(3, white_level(image.dtype)))
        shown = pixels[:, bands].astype(float)
        black, white = np.percentile(shown, _STRETCH, axis=0)
        is_flat = black == white
        black, white = np.where(is_flat, shown.min(0), black), np.where(is_flat, shown.max(0), white)
        return cls(bands, black, np.where(white > black, white, np.inf))

    def rgb(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 3) uint8 for (..., channels) pixels."""
        shown = pixels[..., self.bands]
        if shown.dtype == np.uint8 and not self.black.any() and (self.white == 255).all():
            return shown
        with np.errstate(all="ignore"):  # Nodata may be the largest float.
            levels = (shown - self.black) * (255 / (self.white - self.black))
        return np.nan_to_num(levels).clip(0, 255).round().astype(np.uint8)

    def rgba(self, image: Image, piece: Piece) -> np.ndarray:
        """(..., 4) uint8 for a piece of `image`, clear wherever the piece leaves a pixel out."""
        out = np.empty((*piece.pixels.shape[:-1], 4), np.uint8)
        out[..., :3] = self.rgb(piece.pixels)
        out[..., 3] = opacity(image, piece.pixels)
        if len(valid := Validity.of(image).block(piece.pixels, piece.mask)[1]):
            out.reshape(-1, 4)[valid == 0] = 0
        return out


def opacity(image: Image, pixels: np.ndarray) -> np.ndarray | int:
    """The 8-bit alpha of (..., channels) pixels of `image`."""
    if not image.alpha:
        return 255
    return (np.nan_to_num(pixels[..., -1] / white_level(image.dtype)).clip(0, 1) * 255).round()
