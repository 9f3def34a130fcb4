"""Keeping part of an image: some of its bands, or one of its pages."""

import math
import numbers
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.errors import DataError, OptionError, PixclustWarning
from pixclust.image.image import Calibration, Image, Window, windows
from pixclust.image.pages import cut_frame
from pixclust.image.places import Coordinates
from pixclust.image.rasters import backend_of, take_channels, tile_shape_of

#: The size of the windows in which a file is probed.
_PROBE_PIXELS = 1 << 16


def band_numbers(image: Image) -> tuple[int, ...]:
    """Which bands of its source `image` holds, counting from 1."""
    return image.band_numbers or tuple(range(1, image.n_bands + 1))


def select_bands(image: Image, bands: int | Iterable[int]) -> Image:
    """Keep these bands of the image's source, counting from 1, and its alpha."""
    wanted = tuple(bands) if isinstance(bands, Iterable) else (bands,)
    if not wanted or not all(isinstance(band, numbers.Integral) and band >= 1 for band in wanted):
        raise OptionError(f"bands must be names, or whole numbers that count from 1, not {bands!r}.")
    held = band_numbers(image)
    if wanted == held:
        return image
    if missing := [band for band in wanted if band not in held]:
        raise DataError(f"{image.name} has no band {missing[0]}: it has {describe_bands(held)}.")
    channels = [held.index(band) for band in wanted]
    left_out = [band for band in held if band not in wanted]
    return replace(
        omitting(image, f"its {describe_bands(left_out)}") if left_out else image,
        data=take_channels(image.data, channels + [image.n_bands] * image.alpha),
        picture=image.picture and len(wanted) in (1, 3),
        nodata=image.nodata and tuple(image.nodata[channel] for channel in channels),
        band_numbers=tuple(map(int, wanted)),
        band_names=image.band_names and tuple(image.band_names[channel] for channel in channels),
        calibration=image.calibration and tuple(image.calibration[channel] for channel in channels),
    )


def omitting(image: Image, part: str) -> Image:
    """Record that the file holds a `part`, such as "its bands 5-7", which `image` does not."""
    return replace(image, omitted=(*image.omitted, part))


def one_of_many(image: Image, count: int, kind: str) -> Image:
    """Record that `image` is only one of its file's `count` pages, frames or images."""
    return omitting(image, f"{count - 1} of its {count} {kind}") if count > 1 else image


def drop_bands(image: Image, dropped: Sequence[int], reason: str) -> Image:
    """Leave out these bands of the image's source, with a warning."""
    warnings.warn(
        f"{image.name}: left out {describe_bands(dropped)} ({reason}).", PixclustWarning, stacklevel=2
    )
    kept = select_bands(image, [band for band in band_numbers(image) if band not in dropped])
    return replace(kept, picture=False, dropped=(*image.dropped, *dropped))


def describe_bands(bands: Sequence[int]) -> str:
    """Such as "bands 1-3, 7"."""
    starts = [band for band in sorted(set(bands)) if band - 1 not in bands]
    ends = [band for band in sorted(set(bands)) if band + 1 not in bands]
    runs = (str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))
    return f"band{'s' * (len(bands) > 1)} {', '.join(runs)}"


def without_empty_bands(image: Image) -> Image:
    """Drop the bands that are nodata or NaN everywhere, since they would leave out every pixel.

    The search ends as soon as each band has shown a value, for most images at the first pixel tried.
    """
    if image.n_bands == 1 or not (image.nodata or image.dtype.kind == "f"):
        return image
    if isinstance(image.data, np.ndarray):
        middle = tuple(length // 2 for length in image.shape)
        if not is_missing(image.data[middle], image).any():
            return image
    empty = np.ones(image.n_bands, bool)
    for window in _search_windows(image):
        empty &= np.asarray(is_missing(image.data[window], image).all(axis=tuple(range(len(window)))))
        if not empty.any():
            return image
    if empty.all():
        return image
    return drop_bands(image, np.array(band_numbers(image))[empty].tolist(), "nothing but nodata")


def nodata_values(values: Iterable[float | None], dtype: np.dtype) -> tuple[float | None, ...] | None:
    """A file's nodata tags as `Image.nodata`. A tag that no pixel of this type can equal is dropped."""
    kept = tuple(None if value is None else _as_stored(value, dtype) for value in values)
    return kept if any(value is not None for value in kept) else None


def _as_stored(value: float, dtype: np.dtype) -> float | None:
    if dtype.kind != "f":
        fits = dtype.kind != "b" and np.iinfo(dtype).min <= value <= float(np.iinfo(dtype).max)
        return float(value) if fits else None
    if math.isnan(value):
        return math.nan
    # The largest float32 is often written with too few digits, which rounds it out of range.
    top = float(np.finfo(dtype).max)
    return float(dtype.type(np.clip(value, -top, top))) if abs(float(value)) / 1.00001 <= top else None


def is_missing(pixels: np.ndarray, image: Image) -> np.ndarray:
    """Which of the (..., bands) values of `image` are NaN or nodata."""
    bands = pixels[..., : image.n_bands]
    if not image.nodata:
        return np.isnan(bands)
    return np.isnan(bands) | (
        bands == np.array([np.nan if value is None else value for value in image.nodata])
    )


def probe_windows(image: Image) -> list[Window]:
    """Windows that cover the image, ordered so that the first few are spread all over it."""
    parts = windows(image.shape, _PROBE_PIXELS, tile_shape_of(image.data, len(image.shape)))
    golden_steps = (0.5 + np.arange(len(parts)) * 0.6180339887) % 1
    return [parts[rank] for rank in golden_steps.argsort().argsort()]


def _search_windows(image: Image) -> list[Window]:
    """Like `probe_windows`, for a reduction that runs where the pixels are and may see some twice."""
    return backend_of(image.data).search_windows(probe_windows(image), image.shape)


def anywhere(image: Image, test: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Whether `test` flags any pixel. It may use only what NumPy and Dask both offer."""
    return any(test(image.data[window]).any() for window in _search_windows(image))


def probes(image: Image) -> Iterator[np.ndarray]:
    """All the pixels, a piece at a time, for a search that is likely to end early."""
    return (np.asarray(image.data[window]) for window in probe_windows(image))


def with_alpha(image: Image, alpha: bool) -> Image:
    """Take the last channel as opacity, or as a band, whatever the source said."""
    if alpha == image.alpha:
        return image
    n_bands = image.data.shape[-1] - alpha
    if alpha and n_bands in (0, 2):
        channels = "three channels" if n_bands else "one channel"
        raise DataError(f"{image.name} has {channels} and no alpha, so alpha=True (--alpha) cannot apply.")
    return replace(
        image,
        alpha=alpha,
        picture=alpha and n_bands in (1, 3) and image.dtype == np.uint8,
        nodata=image.nodata and (*image.nodata, None)[:n_bands],
        band_numbers=None,
        band_names=image.band_names and (*image.band_names, "")[:n_bands],
        calibration=image.calibration and (*image.calibration, Calibration())[:n_bands],
    )


def is_opaque(image: Image) -> bool:
    """Whether the last channel is full everywhere."""
    top = white_level(image.dtype)
    is_full = backend_of(image.data).is_full
    return all(is_full(image.data[window][..., -1], top) for window in _search_windows(image))


def without_alpha(image: Image) -> Image:
    return replace(image, data=take_channels(image.data, range(image.n_bands)), alpha=False)


def take_page(image: Image, page: int | None, slices: bool = False) -> Image:
    """Keep one frame, counting from 1. With `slices`, those of a volume count as frames."""
    if page is None:
        return image
    n_axes = len(image.shape)
    has_pages = image.frames or (slices and n_axes > 2)
    index = page_index(page, image.shape[0] if has_pages else 1, image.name)
    if not has_pages:
        return image
    return replace(
        one_of_many(image, image.shape[0], "frames" if image.timing else "pages"),
        data=cut_frame(image.data, image, index),
        valid=None if image.valid is None else cut_frame(image.valid, image, index),
        spacing=image.spacing and image.spacing[1 - n_axes :],
        frames=False,
        timing=None,
        frame_interval=None,
        dpi=image.pages[index].dpi if image.pages else image.dpi,
        pages=None,
        place=image.place.without_first() if isinstance(image.place, Coordinates) else image.place,
    )


def page_index(page: int, count: int, name: str) -> int:
    if page > count:
        raise DataError(f"{name} has no page {page}: it has {count}.")
    return page - 1
