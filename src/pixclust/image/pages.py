"""Pages that differ in size, type or resolution, as the frames of one image."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.image.image import Image, Page, Raster, Window, whole
from pixclust.image.rasters import Lazy, extent, mapped, take_plane, tile_shape_of


def can_join(pages: Sequence[Image]) -> bool:
    """Whether the pages' values can share one type and keep their meaning."""
    if len({(page.nodata, page.calibration) for page in pages}) > 1:
        return False
    if any(page.picture for page in pages):
        # Among pictures, 16-bit gray is a deeper scan and not a measurement.
        return all(page.picture or (page.n_bands in (1, 3) and page.dtype == np.uint16) for page in pages)
    return len({(page.n_bands, page.alpha) for page in pages}) == 1


def joined(pages: Sequence[Image]) -> Image:
    """One lazy image whose frames hold the pages, in a size and type that has room for each."""
    picture, alpha = any(page.picture for page in pages), any(page.alpha for page in pages)
    n_bands, dtype = max(page.n_bands for page in pages), np.result_type(*(page.dtype for page in pages))
    rasters = [page.data for page in pages]
    if picture:
        rasters = [
            mapped(page.data, 2, partial(as_picture, page.n_bands, n_bands, alpha, dtype)) for page in pages
        ]
    shapes = [page.shape for page in pages]
    shape = (len(pages), *map(max, zip(*shapes, strict=True)))
    rows = max((tile_shape_of(raster, 2) or (1,))[0] for raster in rasters)
    tiles = (1, rows, shape[2])
    data = Lazy((*shape, n_bands + alpha), dtype, tiles, partial(_padded, rasters, dtype))
    valid = None if len(set(shapes)) == 1 else Lazy(shape, np.dtype(bool), tiles, partial(_on_page, shapes))
    model = max(pages, key=lambda page: page.n_bands)
    image = replace(model, data=data, valid=valid, picture=picture, alpha=alpha, frames=True)
    if len({page.spacing for page in pages}) > 1:
        image = replace(image, spacing=None, unit=None)
    return with_pages(image, [Page((page.shape[0], page.shape[1]), page.dpi) for page in pages])


def with_pages(image: Image, pages: Sequence[Page]) -> Image:
    """Record the size and resolution of each frame's page, if they differ."""
    if len({page.dpi for page in pages}) > 1:
        image = replace(image, dpi=None, spacing=None, unit=None)
    return replace(image, pages=tuple(pages)) if len(set(pages)) > 1 else image


def pages_in(image: Image) -> list[Page]:
    """The size and resolution of each frame of a flat image, or of the image itself if it has no frames."""
    if image.frames and image.pages:
        return list(image.pages)
    return [Page((image.shape[-2], image.shape[-1]), image.dpi)] * (image.shape[0] if image.frames else 1)


def has_gaps(image: Image, n_labeled: int, format: str) -> bool:
    """Whether a file of `format` would hold pixels with no label. Only TIFF drops the pages' padding."""
    if image.frames and image.pages and format in ("tif", "ome.tif"):
        return n_labeled < sum(math.prod(page.shape) for page in image.pages)
    return n_labeled < image.size


def cut_frame(raster: Raster, like: Image, index: int) -> Raster:
    """One entry of the first axis of a raster that has the shape of `like`, without any padding."""
    plane = take_plane(raster, index, len(like.shape))
    if not (like.frames and like.pages):
        return plane
    shape = like.pages[index].shape
    if isinstance(plane, Lazy):
        return replace(plane, shape=(*shape, *plane.shape[2:]))
    return plane[whole(shape)]


def as_picture(had: int, n_bands: int, alpha: bool, dtype: np.dtype, pixels: np.ndarray) -> np.ndarray:
    """Give the pixels of a picture with `had` bands this many, with any alpha, in this type."""
    top = white_level(dtype)
    if pixels.dtype != dtype:
        pixels = pixels * dtype.type(top / white_level(pixels.dtype))
    if pixels.shape[-1] == n_bands + alpha and had == n_bands:
        return pixels
    result = np.empty((*pixels.shape[:-1], n_bands + alpha), dtype)
    result[..., :n_bands] = pixels[..., :had]
    result[..., n_bands:] = pixels[..., had:] if pixels.shape[-1] > had else top
    return result


def _clipped(window: Window, shape: tuple[int, ...]) -> Window:
    """The part of a window of rows and columns that lies on a page of this shape."""
    pairs = zip(window, shape, strict=False)
    return tuple(slice(min(part.start, length), min(part.stop, length)) for part, length in pairs)


def _padded(rasters: list[Raster], dtype: np.dtype, window: Window) -> np.ndarray:
    frames = np.zeros((*extent(window), rasters[0].shape[-1]), dtype)
    for frame, raster in zip(frames, rasters[window[0]], strict=True):
        part = _clipped(window[1:], raster.shape)
        if all(extent(part)):
            frame[whole(extent(part))] = raster[part]
    return frames


def _on_page(shapes: list[tuple[int, ...]], window: Window) -> np.ndarray:
    frames = np.zeros(extent(window), bool)
    for frame, shape in zip(frames, shapes[window[0]], strict=True):
        frame[whole(extent(_clipped(window[1:], shape)))] = True
    return frames
