"""Black and white at one bit a pixel, as PNG or Group 4 TIFF."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from pixclust.image.image import Image, Raster
from pixclust.image.pages import cut_frame, has_gaps, pages_in
from pixclust.image.rasters import slabs
from pixclust.io.files.atomic import Target
from pixclust.io.formats import png_chunks
from pixclust.io.formats.tiff.resolution import resolution_tags, tags_hold_spacing
from pixclust.io.writing import saving, timing_of

#: There is an eighth as much to compress as in other labels, so a thorough level costs little.
_LEVEL = 6

#: The values of a TIFF's ResolutionUnit tag.
_UNIT_CODES = {"INCH": 2, "CENTIMETER": 3}


def holds_bits(format: str, like: Image, n_labeled: int) -> bool:
    """Whether a 1-bit file of `format` loses nothing of `like`, of which `n_labeled` pixels have a label."""
    if len(like.shape) != 2 + like.frames or like.place or has_gaps(like, n_labeled, format):
        return False
    return format == "png" or (format == "tif" and tags_hold_spacing(like) and not like.frame_interval)


def write_bits(target: Target, labels: Raster, like: Image, format: str) -> None:
    """Save `labels` of 0, which is black, and 1, which is white."""
    planes = [cut_frame(labels, like, index) for index in range(like.shape[0])] if like.frames else [labels]
    pages = (np.concatenate([np.packbits(slab, axis=1) for slab in slabs(plane, 2)]) for plane in planes)
    with saving(target, format, like) as stream:
        (_write_png if format == "png" else _write_group4)(stream, pages, like)


def _write_png(stream: BinaryIO, pages: Iterable[np.ndarray], like: Image) -> None:
    height, width = like.shape[-2:]
    frames = (
        png_chunks.CompressedFrame(png_chunks.compress_rows(page, _LEVEL), width, height) for page in pages
    )
    resolution = png_chunks.resolution_chunk(like.dpi)
    png_chunks.write_frames(stream, frames, 1, png_chunks.GRAY, resolution, timing_of(like))


def _write_group4(stream: BinaryIO, pages: Iterable[np.ndarray], like: Image) -> None:
    """Pillow has an encoder of CCITT Group 4, which tifffile lacks."""
    from PIL import Image as Pillow
    from PIL.TiffImagePlugin import AppendingTiffWriter

    file = AppendingTiffWriter(stream)
    for bits, ((height, width), dpi) in zip(pages, pages_in(like), strict=True):
        tags = resolution_tags(like, dpi)
        if tags:
            across, down = tags["resolution"]
            unit = _UNIT_CODES[tags["resolutionunit"]]
            tags = {"x_resolution": across, "y_resolution": down, "resolution_unit": unit}
        page = Pillow.frombytes("1", (width, height), bits.tobytes())
        # A page in one strip can go into a PDF without being decoded.
        page.save(file, "tiff", compression="group4", software="pixclust", strip_size=bits.size, **tags)
        file.newFrame()
