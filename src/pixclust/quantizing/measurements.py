"""Measurements, whose type does not say which value is white: refusing them, or stretching them."""

from dataclasses import replace
from functools import partial

import numpy as np

from pixclust.color.spaces import SENSOR_TOP, white_level
from pixclust.errors import DataError
from pixclust.image.image import Image, Window
from pixclust.image.places import ground_of
from pixclust.image.rasters import mapped
from pixclust.image.scene import Scene
from pixclust.image.selection import is_missing, probe_windows
from pixclust.summary.sample import sample

#: The percentage of values that a stretch clips at each end, so that hot pixels do not darken the rest.
_CLIPPED_PERCENT = 0.5

#: The pixels of each image on which those percentiles are taken.
_SAMPLE_SIZE = 100_000


def refuse_measurements(image: Image) -> None:
    """Raise if the image would come out black or dim, because its values are not brightness."""
    if image.dtype.itemsize == 1:
        return
    is_scene = ground_of(image) is not None or (image.band_numbers is not None and not image.picture)
    if image.dtype.kind == "f":
        is_refused, what = is_scene and not image.picture, "a scene's bands"
    elif is_scene:
        # A finished 16-bit orthophoto reaches the upper half of its range, and a sensor's counts do not.
        half = 0xFFFF // 2
        is_refused, what = not image.picture or _peak(image, half) <= half, "a scene's bands"
    else:
        peak = _peak(image, SENSOR_TOP)
        is_refused, what = 0 < peak <= SENSOR_TOP, f"16-bit values that reach only {peak} of 65535"
    if is_refused:
        raise DataError(
            f"{image.name} holds measurements ({what}), which would come out dark or black. "
            "To spread them from black to white, pass stretch=True (--stretch)."
        )


def _peak(image: Image, enough: int) -> int:
    """The largest valid value, or the first that is found above `enough`. Stray values do not count.

    Values above `enough` are stray if they are few and form no lights, as with hot pixels and bad columns.
    """
    peak = peak_below = n_above = n_nonzero = 0
    for window in probe_windows(image):
        values = _valid_values(image, window)
        is_above = values > enough
        peak = max(peak, int(values.max(initial=0)))
        if is_above.any() and _has_lights(values, is_above):
            return peak
        peak_below = max(peak_below, int(values.max(initial=0, where=~is_above)))
        n_above += int(np.count_nonzero(is_above))
        n_nonzero += int(np.count_nonzero(values))
    return peak if 100 * n_above > _CLIPPED_PERCENT * n_nonzero else peak_below


def _valid_values(image: Image, window: Window) -> np.ndarray:
    """The bands of a window's pixels, with 0 for those that are missing, masked or transparent."""
    pixels = np.asarray(image.data[window])
    valid = ~is_missing(pixels, image).any(axis=-1)
    if image.alpha:
        valid &= pixels[..., -1] > 0
    if image.valid is not None:
        valid &= np.asarray(image.valid[window], bool)
    return pixels[..., : image.n_bands] * np.expand_dims(valid, -1)


def _has_lights(values: np.ndarray, is_bright: np.ndarray) -> bool:
    """Whether some 2 x 2 pixels are bright and unequal, as in a star or a lamp. A label has one value."""
    is_tall = is_bright[..., 1:, :, :] & is_bright[..., :-1, :, :]
    is_shaded = values[..., 1:, :, :] != values[..., :-1, :, :]
    return bool((is_tall[..., 1:, :] & is_tall[..., :-1, :] & is_shaded[..., 1:, :]).any())


def stretched(images: list[Image]) -> list[Image]:
    """The images as 8-bit pictures. All bands and images share one scale, which keeps hues and brightness."""
    values = np.concatenate([_sampled_values(image) for image in images])
    low, high = np.percentile(values, (_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT))
    is_whole = all(image.dtype.kind != "f" for image in images)
    if low == high or (is_whole and np.ptp(values) <= 255):  # Then every value can have its own level.
        low, high = values.min(), values.max()
    return [_stretched(image, low, (high - low) or 1) for image in images]


def _sampled_values(image: Image) -> np.ndarray:
    """The values that set the scale. A map's collar of zeros would wash out the scene, so it has no part."""
    from pixclust.pipeline.inputs.collar import has_collar

    scene = Scene.of(image)
    pixels = sample([scene], _SAMPLE_SIZE, 0).pixels[:, : image.n_bands]
    is_zero = ~pixels.any(axis=1)
    if not is_zero.all() and has_collar(scene):
        pixels = pixels[~is_zero]
    return pixels.reshape(-1).astype(float)


def _stretched(image: Image, low: float, span: float) -> Image:
    data = mapped(image.data, len(image.shape), partial(_to_bytes, image, low, span))
    return replace(image, data=data, picture=True, alpha=True, nodata=None, calibration=None, converted=True)


def _to_bytes(image: Image, low: float, span: float, pixels: np.ndarray) -> np.ndarray:
    """Stretch the bands, and follow them with an alpha that is 0 where a value is missing."""
    result = np.empty((*pixels.shape[:-1], image.n_bands + 1), np.uint8)
    for band in range(image.n_bands):
        result[..., band] = np.nan_to_num((pixels[..., band] - low) / span).clip(0, 1) * 255 + 0.5
    opacity = np.nan_to_num(pixels[..., -1] / white_level(pixels.dtype)).clip(0, 1) if image.alpha else 1
    bands = pixels[..., : image.n_bands]
    is_valid = (np.isfinite(bands) & ~is_missing(pixels, image)).all(axis=-1)
    result[..., -1] = is_valid * (opacity * 255 + 0.5)
    return result
