"""Reading TIFF: pictures, pages, and the stacks of OME and ImageJ."""

import logging
import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from pixclust.color.spaces import white_level
from pixclust.errors import DataError, FileError
from pixclust.image import profiles
from pixclust.image.arrays import ChannelAxis, from_array, refuse_channel_axis
from pixclust.image.icc import from_icc
from pixclust.image.image import Image
from pixclust.image.orientation import ORIENTATION_TAG, upright
from pixclust.image.places import MICROMETERS, Stack
from pixclust.image.rasters import IN_MEMORY_BYTES, load, mapped, n_bytes, require_memory
from pixclust.image.selection import choose_page, nodata_values, probes, take_page
from pixclust.image.source import Source
from pixclust.image.tiff_planes import planes_raster

#: Pixel scale, tie points, transformation, GeoTIFF keys and rational polynomial coefficients.
GEO_TAGS = (33550, 33922, 34264, 34735, 50844)
NODATA_TAG = 42113

_PHOTOMETRIC = tifffile.PHOTOMETRIC
_GRAY = (_PHOTOMETRIC.MINISBLACK, _PHOTOMETRIC.MINISWHITE)

#: Up to this many pages may equal their height by chance.
_FEW_PAGES = 16

#: The largest value of a 12-bit sensor. As a 16-bit picture, all that it records would look black.
_SENSOR_TOP = 4095

# tifffile logs damage and carries on. What matters of it is raised here, as one line.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(source: Source, channel_axis: ChannelAxis) -> tuple[Image, bool]:
    """Read the file. Also say whether it was taken as a bare array."""
    with tifffile.TiffFile(source.file if isinstance(source.file, Path) else source.open()) as file:
        if _is_for_gdal(file) or source.has_world_file():
            from pixclust.image.geo import read_geo

            refuse_channel_axis(channel_axis, source.name)
            return read_geo(source), False
        _check_complete(file)
        is_stack = file.is_ome or file.is_imagej
        parts = _stacks(file) if is_stack else _pages(file)
        if len(parts) > 1:
            kind = "separate images" if is_stack else "pages that differ in size or type"
            image = _read_part(source, file, *parts[choose_page(source, len(parts), kind)], is_stack)
        else:
            image = take_page(_read_part(source, file, *parts[0], is_stack), source.page, slices=True)
        if is_stack or not image.frames or image.data.shape[-1] > 1:
            refuse_channel_axis(channel_axis, source.name)
            return image, False
        # tifffile and scikit-image save a (height, width, bands) array as pages, one for each row.
        is_array = file.is_shaped and len(file.series) == 1 and "Q" in file.series[0].axes
        shape = file.series[0].shape if is_array else image.shape
    if channel_axis == "auto":
        if is_array and _may_end_in_bands(shape):
            raise DataError(
                f"{source.name} holds an array of shape {shape}, whose last axis may be its bands. "
                "If so, pass channel_axis=-1 (--channel-axis -1). Pass None if it is a volume, "
                'and also stack="frames" (--stack frames) if it is a series.'
            )
        return image, False
    require_memory(n_bytes(image.data), f"Reading {source.name} with channel_axis", "Save it as .npy.")
    cube = from_array(load(image.data, 3).reshape(shape), channel_axis, source.name)
    return replace(cube, nodata=image.nodata and image.nodata * cube.n_bands), True


def _may_end_in_bands(shape: tuple[int, ...]) -> bool:
    """Whether the two axes before the last look more like a picture than the last two do."""
    pages, height, width = shape[-3:]
    return 2 * width <= min(pages, height) or (pages == height > _FEW_PAGES and width != height)


def _is_for_gdal(file: Any) -> bool:
    """Whether it is a map, or has a mask band as only GDAL writes them."""
    has_mask = len(file.pages) > 1 and file.pages[1].aspage().is_mask
    return has_mask or any(tag in file.pages.first.tags for tag in GEO_TAGS)


def _check_complete(file: Any) -> None:
    """tifffile gives the pages before a cut as if they were all."""
    handle, layout = file.filehandle, file.tiff
    handle.seek(file.pages.next_page_offset)
    if handle.read(layout.offsetsize) != bytes(layout.offsetsize):
        raise EOFError("its last pages are missing")


#: Some pages, the length and letter of each axis that they run along, and where contiguous pixels start.
_Part = tuple[list[Any], dict[str, int], int | None]


def _stacks(file: Any) -> list[_Part]:
    """The images of a file whose metadata names their axes."""
    if file.is_imagej and file.series[0].kind != "imagej" and file.imagej_metadata.get("images", 1) > 1:
        raise EOFError("it has fewer images than it declares")
    return [_series(series) for series in file.series]


def _series(series: Any) -> _Part:
    outer = len(series.shape) - len(series.keyframe.shape)
    axes = dict(zip(series.axes[:outer], series.shape[:outer], strict=True))
    return list(series.pages), axes, series.dataoffset


def _pages(file: Any) -> list[_Part]:
    """All full-size pages as one image if they are alike, or else each as its own."""
    if file.is_shaped and len(file.series) == 1 and file.series[0].axes.endswith(file.pages.first.axes):
        pages, axes, offset = _series(file.series[0])
        count = math.prod(file.series[0].shape) // pages[0].size
        return [(pages, {"I": count} if "Q" in axes or math.prod(axes.values()) != count else axes, offset)]
    pages = [page.aspage() for page in file.pages]
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages[:1]
    if len({(page.shape, page.dtype, *_appearance(page)) for page in pages}) > 1:
        return [([page], {}, None) for page in pages]
    return [
        (pages, {"I": len(pages)}, pages[0].dataoffsets[0] if len(pages) == 1 and pages[0].is_final else None)
    ]


def _appearance(page: Any) -> tuple[Any, ...]:
    table = page.colormap.tobytes() if page.photometric == _PHOTOMETRIC.PALETTE else None
    return page.photometric, page.tags.valueof(ORIENTATION_TAG, 1), table


def _read_part(
    source: Source, file: Any, pages: list[Any], axes: dict[str, int], offset: int | None, is_stack: bool
) -> Image:
    if any(page is None for page in pages):
        raise FileError(f"{source.name} lists planes that are missing, or in files that are not beside it.")
    first = pages[0].keyframe
    if first.dtype is None or first.dtype.kind not in "biuf":
        raise FileError(f"{source.name} holds samples of a type that cannot be clustered ({first.dtype}).")
    data, letters = planes_raster(source, pages, axes, offset)
    orientation = first.tags.valueof(ORIENTATION_TAG, 1)
    if n_bytes(data) <= IN_MEMORY_BYTES or orientation != 1:
        source.check_size(*data.shape[:-1])
        data = upright(load(data, len(letters)), orientation)
    image = Image(data, frames=letters[0] == "T", name=source.name)
    if NODATA_TAG in first.tags:
        image = replace(
            image, nodata=nodata_values([float(first.tags.valueof(NODATA_TAG))] * image.n_bands, image.dtype)
        )
    if is_stack:
        image = replace(
            image, place=Stack("imagej" if file.is_imagej else "ome"), **_spacing(file, first, letters)
        )
    if source.codes or axes.get("C", 1) > 1:
        return image
    return _shown(source, image, first, is_stack)


def _shown(source: Source, image: Image, page: Any, is_stack: bool) -> Image:
    """Apply what the tags say about color."""
    photometric, dtype, n_axes = page.photometric, image.dtype, len(image.shape)
    if photometric == _PHOTOMETRIC.PALETTE and is_stack:
        return image  # A microscopist's lookup table colors measurements, and is no part of them.
    is_jpeg = page.compression in (6, 7, 33007, 34892)
    if photometric in (_PHOTOMETRIC.CIELAB, _PHOTOMETRIC.ICCLAB) or (
        photometric == _PHOTOMETRIC.YCBCR and not is_jpeg
    ):
        raise FileError(f"{source.name} is a TIFF in {photometric.name}, which is not read. Save it as RGB.")
    n_bands = {_PHOTOMETRIC.RGB: 3, _PHOTOMETRIC.YCBCR: 3, _PHOTOMETRIC.SEPARATED: 4}.get(photometric, 1)
    n_extra = image.data.shape[-1] - n_bands
    alpha = n_extra == 1 and tuple(page.extrasamples) in ((1,), (2,))
    if n_extra > alpha or dtype.kind == "i" or (dtype.kind == "u" and dtype.itemsize > 2):
        return image
    if alpha and source.alpha is False:
        return image

    steps: list[profiles.Conversion] = []
    if photometric == _PHOTOMETRIC.PALETTE:
        steps.append(partial(_look_up, _color_table(page.colormap), image.nodata))
        n_bands, alpha, image = 3, alpha or bool(image.nodata), replace(image, nodata=None)
    elif dtype.kind == "b":
        steps.append(partial(np.multiply, np.uint8(255)))
    elif dtype.kind == "u" and (n_bands > 1 or dtype.itemsize == 1):
        steps.append(partial(profiles.widen, depth=int(np.max(page.bitspersample))))
    if alpha and page.extrasamples and page.extrasamples[0] == tifffile.EXTRASAMPLE.ASSOCALPHA:
        steps.append(profiles.straighten)
    if photometric == _PHOTOMETRIC.MINISWHITE and dtype.kind != "f":
        steps.append(partial(profiles.convert, conversion=np.invert, alpha=alpha))
    data = image.data
    for step in steps:
        data = mapped(data, n_axes, step)
    if conversion := from_icc(page.iccprofile, n_bands, data.dtype, source.name):
        data = mapped(data, n_axes, partial(profiles.convert, conversion=conversion, alpha=alpha))
    nodata = image.nodata and image.nodata[: data.shape[-1] - alpha]
    image = replace(image, data=data, alpha=alpha, nodata=nodata)
    return replace(image, picture=_is_picture(image, page, is_stack))


def _is_picture(image: Image, page: Any, is_stack: bool) -> bool:
    """Deep gray is nearly always a measurement. So are a sensor's counts, and floats outside 0 to 1."""
    if page.iccprofile:
        return True
    if page.photometric in _GRAY:
        return image.dtype == np.uint8 and not is_stack
    if image.dtype.kind == "f":
        return all(0 <= pixels.min() <= pixels.max() <= 1 for pixels in probes(image))
    if image.dtype.itemsize == 1 or page.photometric != _PHOTOMETRIC.RGB:
        return True
    return any(pixels[..., :3].max() > _SENSOR_TOP for pixels in probes(image))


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


def _spacing(file: Any, page: Any, letters: str) -> dict[str, Any]:
    """The `spacing` and `unit` of a stack, if it gives them."""
    if file.is_ome:
        from xml.etree import ElementTree

        index = next(index for index, series in enumerate(file.series) if series.keyframe is page)
        pixels = ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")[index].attrib
        unit = pixels.get("PhysicalSizeXUnit", "µm") if "PhysicalSizeX" in pixels else None
        sizes = {
            axis: float(pixels.get(f"PhysicalSize{axis}", 0))
            * MICROMETERS.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 1)
            / MICROMETERS.get(unit or "µm", 1)
            for axis in "ZYX"
        }
    else:
        unit = file.imagej_metadata.get("unit")
        unit = "µm" if unit in ("um", "micron", "microns", "\\u00B5m") else unit
        across, down = page.resolution
        sizes = {
            "Z": abs(file.imagej_metadata.get("spacing", 1)),
            "Y": down and 1 / down,
            "X": across and 1 / across,
        }
    if not sizes["X"] > 0 or (unit is None and set(sizes.values()) == {1}):
        return {}
    return {
        "spacing": tuple(float(sizes[axis] or sizes["X"]) for axis in letters.removeprefix("T")),
        "unit": unit,
    }
