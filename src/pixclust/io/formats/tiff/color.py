"""From a TIFF's stored samples to the picture that its tags describe."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import tifffile

from pixclust.color.spaces import SENSOR_TOP, white_level
from pixclust.errors import FileError
from pixclust.image.image import ColorTable, Image
from pixclust.image.rasters import mapped
from pixclust.image.selection import probes
from pixclust.io.color import profiles
from pixclust.io.color.icc import from_icc
from pixclust.io.source import Source

if TYPE_CHECKING:
    from tifffile import TiffPage

_PHOTOMETRIC = tifffile.PHOTOMETRIC
_N_BANDS: dict[int, int] = {_PHOTOMETRIC.RGB: 3, _PHOTOMETRIC.YCBCR: 3, _PHOTOMETRIC.SEPARATED: 4}
_GRAY = (_PHOTOMETRIC.MINISBLACK, _PHOTOMETRIC.MINISWHITE)


def shown(source: Source, image: Image, page: TiffPage, is_stack: bool) -> Image:
    """Apply what the tags say about color."""
    photometric, dtype, n_axes = page.photometric, image.dtype, len(image.shape)
    if photometric == _PHOTOMETRIC.PALETTE and is_stack:
        return image  # A microscopist's lookup table colors measurements, and is no part of them.
    is_jpeg = page.compression in (6, 7, 33007, 34892)
    if photometric in (_PHOTOMETRIC.CIELAB, _PHOTOMETRIC.ICCLAB) or (
        photometric == _PHOTOMETRIC.YCBCR and not is_jpeg
    ):
        raise FileError(
            f"{source.name} is a TIFF in {_PHOTOMETRIC(photometric).name}, which is not read. Save it as RGB."
        )
    n_bands = _N_BANDS.get(photometric, 1)
    n_extra = image.data.shape[-1] - n_bands
    alpha = n_extra == 1 and tuple(page.extrasamples) in ((1,), (2,))
    if n_extra > alpha or dtype.kind == "i" or (dtype.kind == "u" and dtype.itemsize > 2):
        return image
    if alpha and source.alpha is False:
        return image

    steps: list[profiles.Conversion] = []
    if photometric == _PHOTOMETRIC.PALETTE:
        table = _color_table(np.asarray(page.colormap))
        steps.append(partial(_look_up, table, image.nodata))
        if isinstance(image.data, np.ndarray) and table.dtype == np.uint8:
            colors = np.insert(table, 3, 255, axis=1)
            image = replace(image, color_table=partial(ColorTable, image.data[..., 0], colors))
        n_bands, alpha, image = 3, alpha or bool(image.nodata), replace(image, nodata=None)
    elif dtype.kind == "b":
        steps.append(partial(np.multiply, np.uint8(255)))
    elif dtype.kind == "u" and (n_bands > 1 or dtype.itemsize == 1):
        steps.append(partial(profiles.widen, depth=int(np.max(page.bitspersample))))
    if alpha and page.extrasamples and page.extrasamples[0] == tifffile.EXTRASAMPLE.ASSOCALPHA:
        steps.append(profiles.straighten)
    # In a measurement, min-is-white is only a way to display it, such as ImageJ's inverting lookup table.
    is_scan = not is_stack and (dtype.itemsize == 1 or bool(page.iccprofile))
    if photometric == _PHOTOMETRIC.MINISWHITE and dtype.kind != "f" and is_scan:
        steps.append(partial(profiles.convert, conversion=np.invert, alpha=alpha))
    data = image.data
    for step in steps:
        data = mapped(data, n_axes, step)
    conversion = from_icc(page.iccprofile, n_bands, data.dtype, source.name)
    image = profiles.to_srgb(replace(image, data=data, alpha=alpha), conversion)
    image = replace(image, nodata=image.nodata and image.nodata[: image.n_bands])
    return replace(image, picture=_is_picture(image, page, is_stack))


def _is_picture(image: Image, page: TiffPage, is_stack: bool) -> bool:
    """Deep gray is nearly always a measurement. So are a sensor's counts, and floats outside 0 to 1."""
    if page.iccprofile:
        return True
    if page.photometric in _GRAY:
        return image.dtype == np.uint8 and not is_stack
    if image.dtype.kind == "f":
        return all(0 <= pixels.min() <= pixels.max() <= 1 for pixels in probes(image))
    if image.dtype.itemsize == 1 or page.photometric != _PHOTOMETRIC.RGB:
        return True
    return any(pixels[..., :3].max() > SENSOR_TOP for pixels in probes(image))


def _color_table(colormap: np.ndarray) -> np.ndarray:
    """The table has 16 bits, but most hold 8-bit colors: times 257, times 256, or as they are."""
    high, low = np.divmod(colormap.T, 256)
    if not high.any():
        return low.astype(np.uint8)
    return high.astype(np.uint8) if not low.any() or (low == high).all() else colormap.T


def _look_up(table: np.ndarray, nodata: tuple[float | None, ...] | None, pixels: np.ndarray) -> np.ndarray:
    colors = table.take(pixels[..., 0], axis=0, mode="clip")
    if not nodata and pixels.shape[-1] == 1:
        return colors
    opacity = (pixels[..., :1] != nodata[0]) if nodata else pixels[..., 1:] / white_level(pixels.dtype)
    return np.concatenate([colors, np.round(opacity * white_level(table.dtype)).astype(table.dtype)], -1)
