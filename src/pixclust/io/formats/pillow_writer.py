"""Writing rendered pictures as JPEG, WebP and GIF."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import PIL.Image

from pixclust.errors import DataError
from pixclust.image.image import Timing
from pixclust.io.formats.gif import write_gif
from pixclust.io.formats.resolution import RESOLUTION_UNIT, X_RESOLUTION, Y_RESOLUTION, Aspect, Dpi
from pixclust.runtime.threads import interruptible

#: High, and with full chroma, because a rendering is all hard edges.
_JPEG_OPTIONS = {"quality": 95, "subsampling": 0}

#: Lossless is also the smaller WebP for a picture of few colors. `quality` is then effort.
_WEBP_OPTIONS = {"lossless": True, "quality": 25, "method": 1}


def write_with_pillow(
    stream: BinaryIO,
    format: str,
    frames: Iterator[np.ndarray],
    timing: Timing | None,
    dpi: Dpi | None = None,
    profile: bytes | None = None,
) -> None:
    """Write (height, width, channels) uint8 `frames` as "jpg", "webp" or "gif". WebP takes a `profile`."""
    pictures = (PIL.Image.fromarray(frame[..., 0] if frame.shape[-1] == 1 else frame) for frame in frames)
    if format == "gif":
        _write_exact_gif(stream, pictures, timing)
        return
    first = next(pictures)
    webp = {**_WEBP_OPTIONS, "exif": _exif(dpi), "icc_profile": profile}
    if format == "jpg":
        _on_white(first).save(stream, "JPEG", **_JPEG_OPTIONS, **_jpeg_resolution(dpi))
    elif timing:
        animation = {"save_all": True, "duration": list(timing.durations), "loop": timing.plays}
        first.save(stream, "WEBP", append_images=pictures, **animation, **webp)
    else:
        encoded = io.BytesIO()
        interruptible(lambda: first.save(encoded, "WEBP", **webp), first.width * first.height)
        stream.write(encoded.getbuffer())


def _jpeg_resolution(dpi: Dpi | None) -> dict[str, Any]:
    """JFIF holds whole dots per inch in 16 bits, and EXIF the rest."""
    fits = dpi and not isinstance(dpi, Aspect) and all(1 <= dots <= 0xFFFF for dots in dpi)
    return {"dpi": dpi} if fits else {"exif": _exif(dpi)}


def _exif(dpi: Dpi | None) -> bytes:
    """An EXIF block that holds the resolution and nothing else."""
    if dpi is None:
        return b""
    exif = PIL.Image.Exif()
    exif[X_RESOLUTION], exif[Y_RESOLUTION] = dpi
    exif[RESOLUTION_UNIT] = 1 if isinstance(dpi, Aspect) else 2  # None, or inches.
    return exif.tobytes()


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
