"""The small picture that a signature is taken from, which is the same whatever the size of the original."""

import io
import math
import os
from dataclasses import replace
from typing import Any

import numpy as np
import PIL.Image

from pixclust.color.spaces import white_level
from pixclust.errors import DataError
from pixclust.image.image import Image, Window
from pixclust.image.rasters import take_plane
from pixclust.image.reading import as_image, read_reduced
from pixclust.image.scene import Scene
from pixclust.image.source import decoding
from pixclust.quantizing.dominant import as_picture
from pixclust.runtime.threads import parallel_map

#: The size of a thumbnail of a 3:2 photo. Other shapes get the same area.
_SIDE, _AREA = 128, 128 * 192

#: A strip is widened to this, so that each pixel that is measured has its neighbors.
_NARROWEST = 16

#: Pixels are skipped only while this many are left along each side of a thumbnail's pixel.
_SAMPLES = 8


def thumbnail_of(source: Any, shortest: int = _SIDE) -> np.ndarray:
    """(height, width, 3 or 4) uint8 sRGB, of the first frame. A 3:2 photo is `shortest` high."""
    image = as_picture(_read(source, shortest))
    if len(image.shape) > 2 + image.frames:
        raise DataError(f"{image.name} is a volume, not a picture.")
    if image.frames:
        valid = None if image.valid is None else take_plane(image.valid, 0, 3)
        image = replace(image, data=take_plane(image.data, 0, 3), valid=valid, frames=False, timing=None)
    area = _AREA * (shortest / _SIDE) ** 2
    scale = math.sqrt(area / image.size)
    height, width = (round(min(max(side * scale, _NARROWEST), area / _NARROWEST)) for side in image.shape)
    pixels = _shown(image, max(1, min(image.shape[0] // height, image.shape[1] // width) // _SAMPLES))
    if pixels.shape[:2] == (height, width):
        return np.ascontiguousarray(pixels)
    return np.asarray(PIL.Image.fromarray(pixels).resize((width, height), PIL.Image.Resampling.BILINEAR))


def _read(source: Any, shortest: int) -> Image:
    if not isinstance(source, str | os.PathLike):
        return as_image(source, fourth_is_alpha=True)
    file: Any = os.fspath(source)
    if file.lower().endswith((".jpg", ".jpeg")):
        # Every system call hands the GIL to another thread. Given a path, the reader makes dozens, as it looks
        # for map files beside it, and on small pictures a second core would gain nothing.
        with decoding(file), open(file, "rb", buffering=0) as stream:  # noqa: PTH123
            file = io.BytesIO(stream.read())
        file.name = os.fspath(source)
    return read_reduced(file, shortest)


def _shown(image: Image, step: int) -> np.ndarray:
    """Every `step`th pixel as 8-bit RGB, with alpha if any pixel may be left out."""
    scene = Scene.of(image)
    has_gaps = bool(scene.masks) or scene.validity.ranges is not None
    if isinstance(image.data, np.ndarray) and image.dtype == np.uint8 and image.n_bands == 3 and not has_gaps:
        return image.data[::step, ::step]
    shown = np.full((*(-(-side // step) for side in image.shape), 3 + has_gaps), 255, np.uint8)
    scale = np.float32(255 / white_level(image.dtype))

    def fill(window: Window) -> None:
        piece = scene.piece(window)
        picked = tuple(slice(-part.start % step, None, step) for part in window)
        out = shown[tuple(slice(-(-part.start // step), -(-part.stop // step)) for part in window)]
        if not out.size:
            return
        pixels = piece.pixels[picked]
        values = pixels if image.dtype == np.uint8 else _rounded(pixels, scale)
        out[..., :3] = values[..., : image.n_bands]
        if image.alpha:
            out[..., 3] = values[..., -1]
        if has_gaps:
            valid = scene.validity.block(pixels, None if piece.mask is None else piece.mask[picked])[1]
            out[..., 3] *= valid.reshape(out.shape[:2]) != 0

    parallel_map(fill, scene.windows())
    return shown


def _rounded(pixels: np.ndarray, scale: np.float32) -> np.ndarray:
    return np.rint(np.nan_to_num(pixels).clip(0, 255 / scale) * scale).astype(np.uint8)
