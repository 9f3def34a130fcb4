"""Black and white at one bit a pixel, as PNG or TIFF."""

import numpy as np

from pixclust.image.image import Image, Raster
from pixclust.image.pages import cut_frame, has_gaps, pages_in
from pixclust.image.rasters import slabs
from pixclust.io.files.atomic import Target
from pixclust.io.formats import png_chunks
from pixclust.io.formats.tiff.resolution import Tags, resolution_tags, tags_hold_spacing
from pixclust.io.writing import saving, timing_of

#: There is an eighth as much to compress as in other labels, so a thorough level costs little.
_LEVEL = 6


def holds_bits(format: str, like: Image, n_labeled: int) -> bool:
    """Whether a 1-bit file of `format` loses nothing of `like`, of which `n_labeled` pixels have a label."""
    if len(like.shape) != 2 + like.frames or like.place or has_gaps(like, n_labeled, format):
        return False
    return format == "png" or (format == "tif" and tags_hold_spacing(like) and not like.frame_interval)


def write_bits(target: Target, labels: Raster, like: Image, format: str) -> None:
    """Save `labels` of 0, which is black, and 1, which is white."""
    height, width = like.shape[-2:]
    planes = [cut_frame(labels, like, index) for index in range(like.shape[0])] if like.frames else [labels]
    pages = (np.concatenate([np.packbits(slab, axis=1) for slab in slabs(plane, 2)]) for plane in planes)
    with saving(target, format, like) as stream:
        if format == "png":
            frames = (
                png_chunks.CompressedFrame(png_chunks.compress_rows(page, _LEVEL), width, height)
                for page in pages
            )
            resolution = png_chunks.resolution_chunk(like.dpi)
            png_chunks.write_frames(stream, frames, 1, png_chunks.GRAY, resolution, timing_of(like))
            return
        import imagecodecs
        import tifffile

        with tifffile.TiffWriter(tifffile.FileHandle(stream, "wb", name="output.tif")) as file:
            strips = (bytes(imagecodecs.deflate_encode(page.tobytes(), level=_LEVEL)) for page in pages)
            tags: Tags = {
                "compression": "zlib",
                "photometric": "minisblack",
                "software": "pixclust",
                "metadata": None,
            }
            for strip, (shape, dpi) in zip(strips, pages_in(like), strict=True):
                resolution_of_page = resolution_tags(like, dpi)
                file.write(
                    iter([strip]), shape=shape, dtype=bool, rowsperstrip=shape[0], **tags | resolution_of_page
                )
