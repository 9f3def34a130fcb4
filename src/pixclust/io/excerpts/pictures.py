"""Applying `fps`, `start`, `end` and `width` to a picture or an animation that is not a video."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.errors import DataError
from pixclust.image.image import Image, Timing, whole
from pixclust.io.color.profiles import straighten
from pixclust.io.excerpts.excerpt import Excerpt
from pixclust.io.formats.animation import Frames
from pixclust.io.formats.resolution import Aspect
from pixclust.io.source import Source
from pixclust.io.writing import DEFAULT_FRAME_MS


def cut_and_scaled(image: Image, excerpt: Excerpt, max_pixels: int | None) -> Image:
    """The chosen frames of `image`, at the chosen width."""
    if excerpt.is_timed and not image.frames:
        raise DataError(f"fps, start and end cannot apply: {image.name} is not a video or an animation.")
    shape = excerpt.shape(*image.shape[-2:]) if len(image.shape) > 1 else image.shape
    if shape == image.shape[-2:] and not excerpt.is_timed:
        return image
    is_plain = len(image.shape) == 2 + image.frames and image.n_bands in (1, 3)
    if not is_plain or image.place or image.nodata or image.valid is not None:
        raise DataError(
            f"fps, start, end and width are for plain pictures, but {image.name} is a map or a volume, "
            "or has other bands, missing pixels or pages of several sizes."
        )
    Source(image.name, b"", max_pixels=max_pixels).check_size(*shape)
    scale, dpi, spacing = shape[1] / image.shape[-1], image.dpi, image.spacing
    result = replace(
        image,
        color_table=None,
        dpi=dpi if dpi is None or isinstance(dpi, Aspect) else (dpi[0] * scale, dpi[1] * scale),
        spacing=spacing and tuple(step / scale for step in spacing),
    )
    if not image.frames:
        return replace(result, data=_resized(np.asarray(image.data[whole(image.shape)]), shape, image.alpha))
    shown = np.arange(image.shape[0])
    if excerpt.is_timed:
        shown, timing = _retimed(image, excerpt)
        n_lost = image.shape[0] - len(set(shown.tolist()))
        omitted = (f"{n_lost} of its {image.shape[0]} frames",) * bool(n_lost)
        result = replace(result, timing=timing, frame_interval=None, omitted=image.omitted + omitted)
    play = partial(_play, image, shown, shape)
    first = next(play())[0]
    data = Frames(image.name, play, (len(shown), *first.shape), first.dtype, {0: first})
    return replace(result, data=data)


def _retimed(image: Image, excerpt: Excerpt) -> tuple[np.ndarray, Timing]:
    """Frames that have no timing of their own all play, at `fps`."""
    each = 1000 / excerpt.fps if excerpt.fps else DEFAULT_FRAME_MS
    timing = image.timing or Timing((each,) * image.shape[0])
    # Browsers show a frame of no duration for the default time.
    times = np.cumsum([0, *(duration or DEFAULT_FRAME_MS for duration in timing.durations)]) / 1000
    shown, durations = excerpt.frames(times[:-1], times[-1], image.name)
    return shown, timing._replace(durations=durations)


def _play(image: Image, shown: np.ndarray, shape: tuple[int, ...]) -> Iterator[tuple[np.ndarray, float]]:
    for index in shown.tolist():
        frame = np.asarray(image.data[(slice(index, index + 1), *whole(image.shape[1:]))])[0]
        yield _resized(frame, shape, image.alpha), 0


def _resized(pixels: np.ndarray, shape: tuple[int, ...], alpha: bool) -> np.ndarray:
    """Scale (height, width, channels) pixels of any type with a Lanczos filter."""
    import PIL.Image

    def scaled(plane: np.ndarray) -> np.ndarray:
        picture = PIL.Image.fromarray(plane).resize((shape[1], shape[0]), PIL.Image.Resampling.LANCZOS)
        return np.asarray(picture)

    if pixels.shape[:2] == shape:
        return pixels
    if pixels.dtype == np.uint8 and pixels.shape[-1] == 3:
        return scaled(pixels).copy()
    if pixels.dtype == bool:
        pixels = pixels * np.uint8(255)
    # Weighting by opacity keeps the hidden colors of transparent pixels out of the edges.
    weight = pixels[..., -1] / np.float32(white_level(pixels.dtype)) if alpha else 1
    bands = [pixels[..., band] * weight for band in range(pixels.shape[-1] - alpha)]
    planes = [*bands, pixels[..., -1]] if alpha else bands
    result = np.dstack([scaled(plane.astype(np.float32)) for plane in planes])
    if alpha:
        top = white_level(pixels.dtype)
        result = straighten(result / top) * top
    # The filter overshoots at edges.
    result = result.clip(np.nanmin(pixels, axis=(0, 1)), np.nanmax(pixels, axis=(0, 1)))
    return (result if pixels.dtype.kind == "f" else result.round()).astype(pixels.dtype)
