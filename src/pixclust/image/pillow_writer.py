"""Writing rendered pictures as JPEG, WebP and GIF."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import PIL.Image

from pixclust.errors import DataError
from pixclust.image.gif import write_gif
from pixclust.image.image import Timing
from pixclust.runtime.threads import interruptible

#: High, and with full chroma, because a rendering is all hard edges.
_JPEG_OPTIONS = {"quality": 95, "subsampling": 0}

#: Lossless is also the smaller WebP for a picture of few colors. `quality` is then effort.
_WEBP_OPTIONS = {"lossless": True, "quality": 25, "method": 1}


def write_with_pillow(
    stream: BinaryIO, format: str, frames: Iterator[np.ndarray], timing: Timing | None
) -> None:
    """Write (height, width, channels) uint8 `frames` as "jpg", "webp" or "gif"."""
    pictures = (PIL.Image.fromarray(frame[..., 0] if frame.shape[-1] == 1 else frame) for frame in frames)
    if format == "gif":
        _write_exact_gif(stream, pictures, timing)
        return
    first = next(pictures)
    if format == "jpg":
        _on_white(first).save(stream, "JPEG", **_JPEG_OPTIONS)
    elif timing:
        animation = {"save_all": True, "duration": list(timing.durations), "loop": timing.plays}
        first.save(stream, "WEBP", append_images=pictures, **animation, **_WEBP_OPTIONS)
    else:
        encoded = io.BytesIO()
        interruptible(lambda: first.save(encoded, "WEBP", **_WEBP_OPTIONS), first.width * first.height)
        stream.write(encoded.getbuffer())


def _on_white(picture: PIL.Image.Image) -> PIL.Image.Image:
    if not picture.mode.endswith("A"):
        return picture
    page = PIL.Image.new(picture.mode[:-1], picture.size, "white")
    page.paste(picture, mask=picture)
    return page


def _write_exact_gif(stream: BinaryIO, pictures: Iterator[PIL.Image.Image], timing: Timing | None) -> None:
    """Number the colors as they appear. A pixel that is less than half opaque becomes transparent."""
    numbers: dict[int, int] = {}
    frames = []
    for picture in pictures:
        pixels = np.asarray(picture.convert("RGBA")).view("<u4")[..., 0]
        pixels = (pixels | 0xFF000000) * (pixels >> 31)
        colors = np.unique(np.append(pixels[:, 0], pixels[:, 1:][pixels[:, 1:] != pixels[:, :-1]]))
        table = [numbers.setdefault(color, len(numbers)) for color in colors.tolist()]
        if len(numbers) > 256:
            raise DataError("The picture has more colors than the 256 of a GIF. Save as .png.")
        frames.append(np.array(table, np.uint8)[colors.searchsorted(pixels)])
    write_gif(stream, frames, np.array(list(numbers), "<u4").view(np.uint8).reshape(-1, 4), timing)
