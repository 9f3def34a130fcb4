"""Making images comparable, so that one model can serve them all."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.errors import DataError
from pixclust.image.image import Calibration, Image
from pixclust.image.rasters import mapped
from pixclust.image.selection import band_numbers, drop_bands, select_bands


class PixelKind(NamedTuple):
    """What pixels must be like. The fields are those of `Image`."""

    n_bands: int
    dtype: np.dtype
    picture: bool
    band_numbers: tuple[int, ...] | None
    band_names: tuple[str, ...] | None = None
    calibration: tuple[Calibration, ...] | None = None


def alike(images: list[Image]) -> list[Image]:
    """The images with one type and the same bands. Gray pictures join color ones, and 8 bits join 16."""
    if len(images) == 1:
        return images
    images = without_dropped(images)
    picture = all(image.picture for image in images)
    model = (max if picture else min)(images, key=lambda image: image.n_bands)
    kind = PixelKind(
        model.n_bands, np.result_type(*(image.dtype for image in images)), picture, model.band_numbers
    )
    images = [replace(conformed(image, kind, f"{model.name} has"), picture=picture) for image in images]
    return [image if image.dtype == kind.dtype else _converted(image, kind.dtype, 1, 1) for image in images]


def conformed(image: Image, kind: PixelKind, other: str) -> Image:
    """The bands of `image` that match `kind`; of a picture, also its depth. `other` says whose kind it is."""
    held, wanted = band_numbers(image), kind.band_numbers
    if lost := set(image.dropped) & set(wanted or range(1, kind.n_bands + 1)):
        raise DataError(f"Band {min(lost)} of {image.name} is empty or bad, but is among those that {other}.")
    if wanted and wanted != held and set(wanted) <= set(held):
        image = select_bands(image, wanted)
    elif wanted and image.band_numbers not in (None, wanted):
        missing = min(set(wanted) - set(held))
        raise DataError(f"{image.name} lacks band {missing}, which is among those that {other}.")
    if image.picture and kind.picture and image.n_bands <= kind.n_bands:
        factor = white_level(kind.dtype) / white_level(image.dtype)
        if factor != 1 or image.n_bands < kind.n_bands:
            image = _converted(image, kind.dtype, factor, kind.n_bands // image.n_bands)
    if image.n_bands != kind.n_bands:
        example = ",".join(map(str, held[: kind.n_bands]))
        remedy = f" Choose bands with bands= (--bands {example})." if image.n_bands > kind.n_bands else ""
        raise DataError(
            f"{image.name} has {image.n_bands} band{'s' * (image.n_bands > 1)}, "
            f"but {other} {kind.n_bands}.{remedy}"
        )
    return image


def without_dropped(images: list[Image]) -> list[Image]:
    """Each image without the band numbers that any of them lost as empty."""
    dropped = {band for image in images for band in image.dropped}
    return [_without(image, dropped) for image in images] if dropped else images


def _without(image: Image, dropped: set[int]) -> Image:
    extra = sorted(dropped & set(band_numbers(image)))
    return drop_bands(image, extra, "empty in another image") if 0 < len(extra) < image.n_bands else image


def _converted(image: Image, dtype: np.dtype, factor: float, copies: int) -> Image:
    channels = [*range(image.n_bands)] * copies + [image.n_bands] * image.alpha
    convert = partial(_convert, channels=channels, dtype=dtype, factor=factor)
    nodata = image.nodata and tuple(value and value * factor for value in image.nodata * copies)
    data = mapped(image.data, len(image.shape), convert)
    names = image.band_names if copies == 1 else None
    calibration = image.calibration if copies == 1 and factor == 1 else None
    return replace(image, data=data, nodata=nodata, band_names=names, calibration=calibration)


def _convert(pixels: np.ndarray, channels: list[int], dtype: np.dtype, factor: float) -> np.ndarray:
    return rescaled(pixels, dtype, factor)[..., channels]


def rescaled(pixels: np.ndarray, dtype: np.dtype, factor: float) -> np.ndarray:
    """The pixels times `factor`, as `dtype`. Integers are rounded, and clipped to black and white."""
    if factor != 1:
        pixels = pixels * np.float32(factor)
        if dtype.kind != "f":
            pixels = np.nan_to_num(pixels).round().clip(0, white_level(dtype))
    return pixels.astype(dtype, copy=False)
