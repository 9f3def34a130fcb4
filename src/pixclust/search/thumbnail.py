"""The small picture that a signature is taken from, which is the same whatever the size of the original."""

import io
import math
import os
from typing import Any

import numpy as np
import PIL.Image

from pixclust.errors import DataError
from pixclust.image.image import Image
from pixclust.io.reading import read_reduced
from pixclust.io.source import TooManyPixelsError, decoding
from pixclust.limits import MAX_PIXELS
from pixclust.pipeline.pictures import OPAQUE, open_picture, packed_frames, unpacked

#: The size of a thumbnail of a 3:2 photo. Other shapes get the same area.
_SIDE, _AREA = 128, 128 * 192

#: A strip is widened to this, so that each pixel that is measured has its neighbors.
_NARROWEST = 16

#: Rows and columns of the original are skipped only while each pixel of the thumbnail still averages this
#: number of them.
_SAMPLES = 8


def thumbnail_of(source: Any, shortest: int = _SIDE) -> np.ndarray:
    """(height, width, 3 or 4) uint8 sRGB, of the first frame. A 3:2 photo is `shortest` high."""
    image = open_picture(_reduced(source, shortest) if isinstance(source, str | os.PathLike) else source)
    full_height, full_width = shape = image.shape[-2:]
    area = _AREA * (shortest / _SIDE) ** 2
    scale = math.sqrt(area / (full_height * full_width))
    height, width = (round(min(max(side * scale, _NARROWEST), area / _NARROWEST)) for side in shape)
    pixels = _shown(image, max(1, min(full_height // height, full_width // width) // _SAMPLES))
    if pixels.shape[:2] != (height, width):
        pixels = np.asarray(
            PIL.Image.fromarray(pixels).resize((width, height), PIL.Image.Resampling.BILINEAR)
        )
    return np.ascontiguousarray(pixels) if pixels.ndim == 3 else np.dstack([pixels] * 3)


def _reduced(source: str | os.PathLike[str], shortest: int) -> Image:
    file: Any = os.fspath(source)
    if file.lower().endswith((".jpg", ".jpeg")):
        # Every system call hands the GIL to another thread. Given a path, the reader makes dozens, as it
        # looks for map files beside it, and on small pictures a second core would gain nothing.
        with decoding(file), open(file, "rb", buffering=0) as stream:  # noqa: PTH123
            file = io.BytesIO(stream.read())
        file.name = os.fspath(source)
    try:
        image = read_reduced(file, shortest)
    except TooManyPixelsError:  # Its remedy is no option here.
        raise DataError(f"{source} declares more than {MAX_PIXELS:,} pixels. Use a smaller copy.") from None
    if image.n_bands not in (1, 3):
        raise DataError(f"{image.name} has {image.n_bands} bands, so it is not a gray or color picture.")
    return image


def _shown(image: Image, step: int) -> np.ndarray:
    """Every `step`th pixel as 8-bit gray or RGB; with alpha if any is transparent or left out."""
    data, has_gaps = image.data, image.alpha or image.nodata or image.valid is not None
    if isinstance(data, np.ndarray) and data.dtype == np.uint8 and not (has_gaps or image.frames):
        return data[::step, ::step, 0] if image.n_bands == 1 else data[::step, ::step]
    colors = next(packed_frames(image))[::step, ::step]
    return unpacked(colors)[..., : 3 if colors.min() >= OPAQUE else 4]
