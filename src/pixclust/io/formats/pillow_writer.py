"""Writing JPEG, WebP and BMP, and pixels as GIF."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import PIL.Image

from pixclust.errors import DataError
from pixclust.image.paint import paint
from pixclust.io.formats.gif import write_gif
from pixclust.io.formats.resolution import RESOLUTION_UNIT, X_RESOLUTION, Y_RESOLUTION, Aspect, Dpi
from pixclust.io.formats.table import Picture
from pixclust.runtime.threads import interruptible

#: High, and with full chroma, because a rendering is all hard edges.
_JPEG_OPTIONS = {"quality": 95, "subsampling": 0}

#: Lossless is also the smaller WebP for a picture of few colors. `quality` is then effort.
_WEBP_OPTIONS = {"lossless": True, "quality": 25, "method": 1}


def write_jpeg(stream: BinaryIO, picture: Picture) -> None:
    _on_white(next(_images(picture))).save(stream, "JPEG", **_JPEG_OPTIONS, **_jpeg_resolution(picture.dpi))


def write_webp(stream: BinaryIO, picture: Picture) -> None:
    images = _images(picture)
    first = next(images)
    options = {**_WEBP_OPTIONS, "exif": _exif(picture.dpi), "icc_profile": picture.profile}
    if timing := picture.timing:
        animation = {"save_all": True, "duration": list(timing.durations), "loop": timing.plays}
        first.save(stream, "WEBP", append_images=images, **animation, **options)
    else:
        encoded = io.BytesIO()
        interruptible(lambda: first.save(encoded, "WEBP", **options), first.width * first.height)
        stream.write(encoded.getbuffer())


def write_indexed_webp(stream: BinaryIO, picture: Picture, palette: np.ndarray) -> None:
    shown = palette[:, : 3 + (palette[:, 3] < 255).any()]
    write_webp(stream, picture._replace(frames=(paint(frame, shown) for frame in picture.frames)))


def write_bmp(stream: BinaryIO, picture: Picture, palette: np.ndarray) -> None:
    indexed_image(next(picture.frames), palette).save(stream, "BMP", dpi=picture.dpi or (0, 0))


def indexed_image(indices: np.ndarray, palette: np.ndarray) -> PIL.Image.Image:
    """One frame as a Pillow image of mode "P"."""
    picture = PIL.Image.fromarray(indices)
    picture.putpalette(palette[:, :3].tobytes())
    if opacities := palette[:, 3].tobytes().rstrip(b"\xff"):
        is_one_key = opacities.lstrip(b"\xff") == b"\0"
        picture.info["transparency"] = len(opacities) - 1 if is_one_key else opacities
    return picture


def _images(picture: Picture) -> Iterator[PIL.Image.Image]:
    return (PIL.Image.fromarray(frame[..., 0] if frame.shape[-1] == 1 else frame) for frame in picture.frames)


def _jpeg_resolution(dpi: Dpi | None) -> dict[str, Dpi | bytes | None]:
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


def write_exact_gif(stream: BinaryIO, picture: Picture) -> None:
    """Number the colors as they appear. A pixel that is less than half opaque becomes transparent."""
    numbers: dict[int, int] = {}
    frames = []
    for image in _images(picture):
        pixels = np.asarray(image.convert("RGBA")).view("<u4")[..., 0]
        pixels = (pixels | 0xFF000000) * (pixels >> 31)
        colors = np.unique(np.append(pixels[:, 0], pixels[:, 1:][pixels[:, 1:] != pixels[:, :-1]]))
        table = [numbers.setdefault(color, len(numbers)) for color in colors.tolist()]
        if len(numbers) > 256:
            raise DataError("The picture has more colors than the 256 of a GIF. Save as .png.")
        frames.append(np.array(table, np.uint8)[colors.searchsorted(pixels)])
    palette = np.array(list(numbers), "<u4").view(np.uint8).reshape(-1, 4)
    write_gif(stream, picture._replace(frames=iter(frames)), palette)
