"""Reading TIFF: pictures, pages, and the stacks of OME, ImageJ and MetaMorph."""

from __future__ import annotations

import logging
import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import tifffile

from pixclust.errors import DataError, FileError
from pixclust.image.image import Image, Page
from pixclust.image.pages import can_join, joined, with_pages
from pixclust.image.rasters import IN_MEMORY_BYTES, load, n_bytes, require_memory
from pixclust.image.selection import nodata_values, omitting, one_of_many, take_page
from pixclust.io.arrays import ChannelAxis, from_array, refuse_channel_axis
from pixclust.io.formats.orientation import upright
from pixclust.io.formats.tiff import parts, sequence
from pixclust.io.formats.tiff.color import shown
from pixclust.io.formats.tiff.parts import Part, part_of
from pixclust.io.formats.tiff.planes import arranged, planes_raster
from pixclust.io.formats.tiff.resolution import dpi_of, orientation_of, with_resolution
from pixclust.io.source import Source

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage, TiffPageSeries

#: Pixel scale, tie points, transformation, GeoTIFF keys and rational polynomial coefficients.
GEO_TAGS = (33550, 33922, 34264, 34735, 50844)

#: GDAL's own tags.
METADATA_TAG, NODATA_TAG = 42112, 42113

#: A count of pages that equals their height suggests an array's rows, unless it is at most this.
_FEW_PAGES = 16

# tifffile logs damage and carries on. What matters of it is raised here, as one line.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(source: Source) -> Image:
    channel_axis = source.channel_axis
    with parts.open_tiff(source) as file:
        if sequence.next_file(source, file) is not None:
            from pixclust.io.formats.animation import read_sequence

            refuse_channel_axis(channel_axis, source.name)
            frames = read_sequence(replace(source, page=None), "TIFF", sequence.files, read_tiff)
            return take_page(frames, source.page)
        if _is_for_gdal(file):
            from pixclust.io.formats.gdal.maps import read_geo

            refuse_channel_axis(channel_axis, source.name)
            return replace(read_geo(source), dpi=dpi_of(file.pages.first))
        _check_complete(file)
        is_stack = parts.is_stack(file)
        if not is_stack and parts.has_axes_across_pages(file):
            return _read_by_axes(source, file.series[0], channel_axis)
        image = _read_image(source, file)
        if is_stack or image.pages or not image.frames or image.data.shape[-1] > 1:
            refuse_channel_axis(channel_axis, source.name)
            return image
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
        return image
    require_memory(n_bytes(image.data), f"Reading {source.name} with channel_axis", "Save it as .npy.")
    cube = from_array(load(image.data, 3).reshape(shape), channel_axis, source.name)
    return replace(cube, nodata=image.nodata and image.nodata * cube.n_bands)


def _may_end_in_bands(shape: tuple[int, ...]) -> bool:
    """Whether the two axes before the last look more like a picture than the last two do."""
    pages, height, width = shape[-3:]
    return 2 * width <= min(pages, height) or (pages == height > _FEW_PAGES and width != height)


def _is_for_gdal(file: TiffFile) -> bool:
    """Whether it is a map, or has a mask band or a nodata color as only GDAL writes them."""
    has_mask = len(file.pages) > 1 and file.pages[1].aspage().is_mask
    tags = file.pages.first.tags
    return (
        has_mask or "NODATA_VALUES" in str(tags.valueof(METADATA_TAG)) or any(tag in tags for tag in GEO_TAGS)
    )


def _check_complete(file: TiffFile) -> None:
    """tifffile gives the pages before a cut as if they were all."""
    handle, layout = file.filehandle, file.tiff
    handle.seek(file.pages.next_page_offset or 0)
    if handle.read(layout.offsetsize) != bytes(layout.offsetsize):
        raise EOFError("its last pages are missing")


def _read_image(source: Source, file: TiffFile) -> Image:
    """All that one image can hold of the file, or the page or image that was asked for."""
    images = parts.separate_images(file)
    if len(images) > 1:
        part = images[source.choose_page(len(images), "separate images")]
        return one_of_many(_read_part(source, file, part), len(images), "images")
    if only := images[0] if images else parts.saved_array(file):
        return take_page(_read_part(source, file, only), source.page, slices=True)
    pages = parts.full_pages(file)
    image = _read_pages(source, file, pages)
    return omitting(image, "the images in its SubIFDs") if parts.count_nested(pages) else image


def _read_pages(source: Source, file: TiffFile, pages: list[TiffPage]) -> Image:
    if source.page is None:
        if len({_kind(page) for page in pages}) == 1:
            image = _read_part(source, file, part_of(pages))
            return with_pages(
                image, [Page((image.shape[-2], image.shape[-1]), dpi_of(page)) for page in pages]
            )
        images = [_read_part(source, file, part_of([page]), lazy=True) for page in pages]
        if can_join(images):
            return joined(images)
    page = pages[source.choose_page(len(pages), "pages whose bands cannot be compared")]
    return one_of_many(_read_part(source, file, part_of([page])), len(pages), "pages")


def _kind(page: TiffPage) -> tuple[object, ...]:
    """What pages must share to be decoded and shown in one way."""
    table = np.asarray(page.colormap).tobytes() if page.photometric == tifffile.PHOTOMETRIC.PALETTE else None
    samples = page.shaped, page.dtype, page.bitspersample, page.extrasamples
    return *samples, page.photometric, orientation_of(page), table, page.iccprofile


def _read_by_axes(source: Source, series: TiffPageSeries, channel_axis: ChannelAxis) -> Image:
    """Read whole an array whose named axes do not end in the rows and columns of its pages."""
    source.check_size(*(series.sizes[name] for name in ("height", "width")))
    require_memory(series.nbytes, f"Reading {source.name}, whose axes are {series.axes},", "Save it as .npy.")
    if channel_axis != "auto":
        return take_page(from_array(series.asarray(), channel_axis, source.name), source.page)
    data, letters = arranged(series.asarray().reshape(series.shape), series.axes)
    image = replace(from_array(data, -1, source.name), frames=letters[0] == "T")
    image = with_resolution(_with_band_tags(image, series.keyframe), series.keyframe)
    return take_page(image, source.page, slices=True)


def _read_part(source: Source, file: TiffFile, part: Part, lazy: bool = False) -> Image:
    if any(page is None for page in part.pages):
        raise FileError(f"{source.name} lists planes that are missing, or in files that are not beside it.")
    first = part.pages[0].keyframe
    if first.photometric == tifffile.PHOTOMETRIC.CFA:
        raise FileError(
            f"{source.name} is a camera's raw mosaic, with one color at each pixel. "
            "Develop it to a TIFF or PNG first, as darktable and RawTherapee do."
        )
    if first.dtype is None or first.dtype.kind not in "biuf":
        raise FileError(f"{source.name} holds samples of a type that cannot be clustered ({first.dtype}).")
    data, letters = planes_raster(source, part.pages, part.axes, part.offset)
    orientation = orientation_of(first)
    if (n_bytes(data) <= IN_MEMORY_BYTES and not lazy) or orientation != 1:
        source.check_size(*data.shape[:-1])
        data = upright(load(data, len(letters)), orientation)
    image = stored = _with_band_tags(Image(data, frames=letters[0] == "T", name=source.name), first)
    is_stack = parts.is_stack(file)
    if not source.codes and math.prod(part.axes.get(axis, 1) for axis in "CS") == 1:
        image = shown(source, image, first, is_stack)
    if image.alpha and image.data.shape[-1] == stored.n_bands:
        names, calibration = image.band_names, image.calibration
        image = replace(image, band_names=names and names[:-1], calibration=calibration and calibration[:-1])
    elif image.n_bands != stored.n_bands:  # A color table or profile has made other bands.
        image = replace(image, band_names=None, calibration=None)
    if is_stack:
        from pixclust.io.formats.tiff.stacks import with_stack_metadata

        image = with_stack_metadata(image, file, first, part.series)
    return with_resolution(image, first)


def _with_band_tags(image: Image, page: TiffPage) -> Image:
    """Apply the tags that GDAL has for bands: nodata, names, scales and offsets."""
    if NODATA_TAG in page.tags:
        values = [float(page.tags.valueof(NODATA_TAG))] * image.n_bands
        image = replace(image, nodata=nodata_values(values, image.dtype))
    if text := page.tags.valueof(METADATA_TAG):
        from pixclust.io.formats.tiff.gdal_metadata import with_gdal_metadata

        image = with_gdal_metadata(image, text)
    return image
