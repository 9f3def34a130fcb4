"""From anything that users call an image to an `Image`."""

import io
import math
import numbers
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pixclust.errors import DataError, FileError, OptionError
from pixclust.image import selection
from pixclust.image.image import Image
from pixclust.image.rasters import IN_MEMORY_BYTES, is_sliceable, load, n_bytes
from pixclust.io.arrays import ChannelAxis, from_array, refuse_channel_axis
from pixclust.io.excerpts.excerpt import Excerpt
from pixclust.io.files.zarr_folders import is_zarr
from pixclust.io.opening import excerpted, read_file
from pixclust.io.source import Source, decoding
from pixclust.io.types import ImageLike
from pixclust.limits import MAX_PIXELS


def read(
    source: ImageLike | Sequence[ImageLike],
    *,
    bands: int | str | Iterable[int | str] | None = None,
    alpha: bool | None = None,
    page: int | None = None,
    stack: Literal["bands", "z", "frames"] | None = None,
    spacing: Iterable[float] | None = None,
    channel_axis: ChannelAxis = "auto",
    max_pixels: int | None = MAX_PIXELS,
    fps: float | None = None,
    start: float | None = None,
    end: float | None = None,
    width: int | None = None,
) -> Image:
    """Read an image. Pictures come out upright and in sRGB, at their own bit depth.

    Args:
        source: a path, bytes or a binary file; a NumPy, Dask or xarray array; a Pillow image; or an `Image`.
            With `stack`, also a list of these, or a folder, whose images are taken in numeric order.
        bands: the bands to keep: by name, such as "B4", or by number, counting from 1.
        alpha: whether the last channel is opacity or a band. By default the file says.
        page: the one page or frame to read, counting from 1.
        stack: join several images, or the pages of one, as "bands", as the slices of a volume ("z"),
            or as "frames".
        spacing: a pixel's size along each axis of space, such as (2.0, 0.5, 0.5) for (z, y, x).
        channel_axis: the axis of an array that holds its bands, or None if it has none.
        max_pixels: a file that must be decoded whole is refused if it declares more. None lifts the limit.
        fps: the frames a second to take from a video or an animation. By default, all its frames.
        start, end: the part of it to read, in seconds from its beginning.
        width: scale a picture or a clip to this many pixels across, keeping its proportions.
    """
    if page is not None and (not isinstance(page, numbers.Integral) or page < 1):
        raise OptionError(f"page counts from 1, so it cannot be {page!r}.")
    if alpha not in (None, True, False):
        raise OptionError(f"alpha must be True, False or None, not {alpha!r}.")
    # Whoever chooses bands has said what the fourth channel is for.
    fourth = "ask" if alpha is None and bands is None else "band"
    options: dict[str, Any] = {
        "page": page,
        "max_pixels": max_pixels,
        "alpha": alpha,
        "all_bands": bands is not None,
    }
    excerpt = Excerpt.of(fps, start, end, width)
    # A video's reader skips and scales as it decodes. A stack must be joined first.
    options["excerpt"] = Excerpt() if stack else excerpt
    open_one: Callable[[object], Image] = partial(
        open_image, channel_axis=channel_axis, fourth=fourth, **options
    )
    if stack is None:
        image = open_one(source)
    elif stack == "frames":
        from pixclust.io.color.gamut_stack import stacked_frames

        image = stacked_frames(source, open_one)
    else:
        from pixclust.io.stacking import stacked

        image = stacked(source, stack, open_one)
    if bands is not None:
        from pixclust.image.band_names import numbered

        image = selection.select_bands(image, numbered(image, bands))
    if spacing is not None:
        image = replace(image, spacing=_checked_spacing(spacing, image))
    # Scaling comes last, as it must know the bands and any opacity.
    image = excerpted(image, excerpt if stack else Excerpt(width=excerpt.width), max_pixels)
    return _settled(image)


def as_image(source: object, channel_axis: ChannelAxis = "auto", *, fourth_is_alpha: bool = False) -> Image:
    """What every public function makes of its `image` argument. An array is viewed, never copied."""
    if isinstance(source, Image):
        refuse_channel_axis(channel_axis, source.name)
        if source.profile:  # The `image` of a `Quantized`, which is in its own gamut.
            from pixclust.io.color.gamut import in_gamut

            return in_gamut(source, None)
        return source
    return _settled(open_image(source, channel_axis, "alpha" if fourth_is_alpha else "ask"))


def read_reduced(path: str | os.PathLike[str], min_side: int) -> Image:
    """The first frame of a file, as small as its decoder can cheaply make it, down to `min_side` pixels."""
    return _settled(open_image(path, fourth="alpha", page=1, min_side=min_side))


def open_image(
    source: object, channel_axis: ChannelAxis = "auto", fourth: str = "ask", **options: Any
) -> Image:
    """One image, as lazy as its format allows. `options` are the fields of `Source`.

    `fourth` says what the fourth channel of a bare uint8 array is: "alpha", "band", or "ask".
    """
    if isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(source, "read"):
        image, is_bare = read_file(_source(source, options | {"channel_axis": channel_axis}))
    else:
        image, is_bare = _from_memory(source, channel_axis)
        image = selection.take_page(image, options.get("page"))
        image = excerpted(image, options.get("excerpt", Excerpt())._replace(width=None), None)
    if options.get("alpha") is not None:
        return selection.with_alpha(image, bool(options["alpha"]))
    if not is_bare or fourth == "band" or image.data.shape[-1] != 4 or image.dtype != np.uint8:
        return image
    if fourth == "alpha":
        return selection.with_alpha(image, True)
    if not selection.is_opaque(image):
        raise DataError(
            f"The fourth channel of {image.name} may be opacity or a band, such as infrared. "
            "Say which with pixclust.read(image, alpha=True) or alpha=False (--alpha or --no-alpha)."
        )
    return selection.without_alpha(selection.with_alpha(image, True))


def _from_memory(source: Any, channel_axis: ChannelAxis) -> tuple[Image, bool]:
    if isinstance(source, np.ndarray):
        return from_array(source, channel_axis), True
    if isinstance(source, Image):
        refuse_channel_axis(channel_axis, source.name)
        return source, False
    if hasattr(source, "getbands"):
        from pixclust.io.formats.pillow import from_pillow

        refuse_channel_axis(channel_axis, "a Pillow image")
        with decoding(getattr(source, "filename", "") or "The Pillow image"):
            return replace(from_pillow(source), x_last=True), False
    if hasattr(source, "dims") and hasattr(source, "coords"):
        from pixclust.io.dataarrays import from_xarray

        return from_xarray(source, channel_axis), True
    if is_sliceable(source):
        return from_array(source, channel_axis), True
    if hasattr(source, "__array__"):
        return from_array(np.asarray(source), channel_axis), True
    if isinstance(source, list | tuple):
        raise OptionError('To make one image of a list, pass it to read with stack="bands", "z" or "frames".')
    raise OptionError(f"An image is a path, an array or a Pillow image, not {type(source).__name__}.")


def _source(file: Any, options: dict[str, Any]) -> Source:
    if not isinstance(file, str | os.PathLike):
        if isinstance(file, io.TextIOBase):
            raise OptionError('An image file must be opened in binary mode, as by open(path, "rb").')
        name = getattr(file, "name", None)
        name = name if isinstance(name, str) and not name.startswith("<") else "the input"
        with decoding(name):
            return Source(name, bytes(file.read() if hasattr(file, "read") else file), **options)
    name, path = os.fspath(file), Path(file).absolute()
    with decoding(name):
        if path.is_dir():
            if is_zarr(path):
                return Source(name, path, **options)
            raise FileError(f"{name} is a folder. To read its images as one, pass stack= (--stack).")
        # A named pipe can be read only once.
        return Source(name, path if path.is_file() else path.read_bytes(), **options)


def _settled(image: Image) -> Image:
    """Bring a small file into memory, and drop the channels that say nothing."""
    stored = image.stored
    if not is_sliceable(image.data) and not image.timing and n_bytes(image.data) <= IN_MEMORY_BYTES:
        n_axes = len(image.shape)
        valid = None if image.valid is None else load(image.valid, n_axes)
        image = replace(image, data=load(image.data, n_axes), valid=valid)
    if image.alpha and isinstance(image.data, np.ndarray) and selection.is_opaque(image):
        image = selection.without_alpha(image)
    if stored:
        image = replace(image, stored=stored._replace(shown=image.data))
    return selection.without_empty_bands(image)


def _checked_spacing(spacing: Iterable[float], image: Image) -> tuple[float, ...]:
    sizes = tuple(spacing) if isinstance(spacing, Iterable) else ()
    if not sizes or not all(isinstance(size, numbers.Real) and 0 < float(size) < math.inf for size in sizes):
        raise OptionError(f"spacing must be one positive number for each axis, not {spacing!r}.")
    n_axes = len(image.shape) - image.frames
    if len(sizes) != n_axes:
        remedy = ' To take its pages as a volume, pass stack="z" (--stack z).' if image.frames else ""
        raise DataError(f"{image.name} has {n_axes} axes in space, but spacing has {len(sizes)}.{remedy}")
    return tuple(map(float, sizes))
