"""Pictures that our own decoders read, with what GDAL finds beside them: a place, a mask and band tags."""

from dataclasses import replace

import numpy as np

from pixclust.image.image import Image, Raster
from pixclust.image.rasters import load
from pixclust.io.formats import png_chunks
from pixclust.io.formats.gdal import maps
from pixclust.io.formats.orientation import ORIENTATION_TAG, exif_orientation, upright
from pixclust.io.formats.resolution import upright_dpi
from pixclust.io.source import Source

#: The two quarter turns undo each other. Every other orientation undoes itself.
_UNDONE_BY = {6: 8, 8: 6}


def with_annotations(image: Image, source: Source, format: str) -> Image:
    """GDAL ignores a picture's orientation, so a map is turned back to lie as it is stored."""
    orientation = _orientation(source, format)
    is_first_page = len(image.shape) == 2 and source.page in (None, 1)  # The only one that GDAL describes.
    with maps.opened(source) as file:
        shown = file.shape[::-1] if 5 <= orientation <= 8 else file.shape
        if shown != image.shape[-2:]:
            return image
        # Nodata is taken as a mask, since a color table or a profile may have changed the values.
        valid = maps.valid_pixels(source, file, with_nodata=True) if is_first_page else None
        if file.count >= image.n_bands and is_first_page and file.colorinterp[0].name != "palette":
            image = maps.with_band_tags(image, file)
        ground = maps.ground_in(file)
    if ground:
        image = maps.on_ground(_turned(image, _UNDONE_BY.get(orientation, orientation)), ground)
    if valid is None:
        return image
    if not isinstance(image.data, np.ndarray):
        return replace(image, valid=valid)
    return replace(image, valid=_turned_mask(valid, 1 if ground else orientation))


def _turned(image: Image, orientation: int) -> Image:
    if not 2 <= orientation <= 8:
        return image
    dpi = upright_dpi(image.dpi, orientation)
    return replace(image, data=upright(load(image.data, len(image.shape)), orientation), dpi=dpi)


def _turned_mask(valid: Raster, orientation: int) -> np.ndarray:
    return upright(load(valid, 2)[..., None], orientation)[..., 0]


def _orientation(source: Source, format: str) -> int:
    with source.open() as stream:
        if format == "tif":
            import tifffile

            with tifffile.TiffFile(stream) as file:
                return int(file.pages.first.tags.valueof(ORIENTATION_TAG, 1))
        if format == "png":
            return exif_orientation(dict(png_chunks.split(stream, (b"IDAT", b"fdAT"))).get(b"eXIf"))
        if format == "jpg":
            from PIL.JpegImagePlugin import JpegImageFile

            return exif_orientation(JpegImageFile(stream).info.get("exif"))
        if format == "webp":
            from PIL.WebPImagePlugin import WebPImageFile

            return exif_orientation(WebPImageFile(stream).info.get("exif"))
    return 1
