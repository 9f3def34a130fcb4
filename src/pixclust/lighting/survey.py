"""What a sample of each frame says about its light, before any frame is compared with another."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.color.transforms import decode_srgb
from pixclust.image.image import Image
from pixclust.image.scene import Scene
from pixclust.lighting.polynomial import is_volume, terms_for
from pixclust.lighting.shading import Shading, along_curve, find_shading
from pixclust.summary.sample import sample

#: sRGB is a power law with this exponent, but for an offset and a straight part near black.
_SRGB_EXPONENT = 2.4

#: The pixels sampled for each term of the polynomial. A volume needs more to put them as close together.
_PIXELS_PER_TERM, _VOXELS_PER_TERM = 100, 320

#: The fewest and most pixels sampled from a frame.
_FEWEST_PIXELS, _MOST_PIXELS = 2048, 16_384

#: This share of the pixels at either end of a band may be defects, and does not set its range.
_TAIL = 0.01

#: Noise does not shrink with the light, so it rules the logarithms of dark pixels. Those at this share of
#: the range get half the weight.
_DARK = 0.25

#: Values count as at least this share of the range, which keeps the logarithm of black finite.
PEDESTAL = 0.01

#: Even exact values are taken to vary by this share, so that no class is infinitely narrow.
_LEAST_DEVIATION = 1e-3


class Survey(NamedTuple):
    """One frame's light, and its sample with that light taken out.

    Attributes:
        shading: None if the light is even.
        black: (bands,), the stored value that stands for no light.
        logs: (bands, n) float32, the logarithms of the evened values above black; neighbors are adjacent.
        is_clipped: (n,), whether the file's range cut off some band of the pixel.
        least_variance: what rounding alone adds to a logarithm.
        may_have_offset: false for a color picture, whose black is fixed.
    """

    shading: Shading | None
    black: np.ndarray
    logs: np.ndarray
    is_clipped: np.ndarray
    least_variance: float
    may_have_offset: bool = False


def is_srgb(image: Image) -> bool:
    """Whether the values follow sRGB's curve. Gray pictures mostly come from instruments, and are linear."""
    return image.picture and image.n_bands == 3


def ends(values: np.ndarray) -> np.ndarray:
    """(2, bands): the lowest and highest of (bands, n) values, but for a few at either end."""
    tail = int(_TAIL * values.shape[1])
    return np.sort(values, axis=1)[:, [tail, -1 - tail]].T


def trust(brightness: np.ndarray) -> np.ndarray:
    """How much pixels say about the light, from 0 to 1, given their brightness as a share of the range."""
    return brightness**2 / (brightness**2 + _DARK**2)


def survey_frames(scene: Scene, length: float | None) -> list[Survey]:
    """A survey of each frame, or one of the whole image if it has none."""
    image = scene.image
    shape = image.shape[image.frames :]
    n_frames, frame_size = image.size // math.prod(shape), math.prod(shape)
    per_term = _VOXELS_PER_TERM if is_volume(shape) else _PIXELS_PER_TERM
    size = min(max(per_term * len(terms_for(shape, length).detail), _FEWEST_PIXELS), _MOST_PIXELS)
    # The seed is fixed, so that a model finds the same light when it is applied to its own image.
    drawn = sample([scene], size * n_frames, seed=0, required=False)
    ends = drawn.keys.searchsorted(np.arange(n_frames + 1) * frame_size).tolist()
    return [
        _survey(image, drawn.pixels[start:stop], drawn.keys[start:stop] % frame_size, length)
        for start, stop in itertools.pairwise(ends)
    ]


def _survey(image: Image, pixels: np.ndarray, keys: np.ndarray, length: float | None) -> Survey:
    black = _zero_levels(image)
    if not len(keys):
        return Survey(None, black, np.zeros((image.n_bands, 0), np.float32), np.zeros(0, bool), 1.0)
    places = np.array(np.unravel_index(keys, image.shape[image.frames :]))
    order = along_curve(places)
    places, values = places.take(order, axis=1), pixels.T.take(order, axis=1).astype(float)
    is_whole, white = image.dtype.kind != "f", white_level(image.dtype)
    is_clipped = (values == white).any(axis=0) & (is_whole or image.picture)
    if is_srgb(image):
        values = white * decode_srgb((values / white).astype(np.float32)) ** (1 / _SRGB_EXPONENT)
    low, high = ends(values)
    # Values below zero, such as Hounsfield units or standard scores, count from the darkest.
    black = np.minimum(black, low)
    span = np.where(high > black, high - black, 1.0)
    shares = ((values - black[:, None]) / span[:, None]).clip(0, 1 / PEDESTAL).astype(np.float32)
    logs = np.log(np.maximum(shares, PEDESTAL))

    # An empty band, as in a picture of one stain, shows no light.
    is_lit = high > black
    if not is_lit.any():
        return Survey(None, black, logs[:, :0], is_clipped[:0], 1.0)
    brightness = shares[is_lit].mean(axis=0)
    weights = np.where(is_clipped, 0, trust(brightness))
    found, least_variance = None, _LEAST_DEVIATION**2
    if weights.any():
        weights /= weights.sum()
        if is_whole:
            least_variance += float(
                (weights / (brightness + PEDESTAL) ** 2).sum() * np.mean(0.5 / span[is_lit]) ** 2
            )
        found = find_shading(places, logs[is_lit], weights, least_variance, length)
    logs += np.log(span).astype(np.float32)[:, None]
    shading, light = found or (None, 0)
    return Survey(shading, black, logs - light, is_clipped, least_variance, not is_srgb(image))


def _zero_levels(image: Image) -> np.ndarray:
    """For each band, the stored value that stands for 0."""
    if not image.calibration:
        return np.zeros(image.n_bands)
    return np.array([-offset / scale if scale > 0 else 0.0 for scale, offset in image.calibration])
