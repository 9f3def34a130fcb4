"""One image from several: as its bands, as the slices of a volume, or as its frames."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pixclust.checks import one_of
from pixclust.errors import DataError, OptionError, PixclustWarning
from pixclust.image.image import Calibration, Image, Raster, Window, whole
from pixclust.image.pages import as_picture
from pixclust.image.places import Coordinates, check_same_ground, ground_of
from pixclust.image.rasters import (
    IN_MEMORY_BYTES,
    Lazy,
    concatenated,
    extent,
    n_bytes,
    resampled,
    tile_shape_of,
)
from pixclust.image.selection import (
    band_numbers,
    is_missing,
    is_opaque,
    nodata_values,
    select_bands,
    take_page,
    without_alpha,
)
from pixclust.io import band_tags
from pixclust.io.files.folders import Listing, in_numeric_order
from pixclust.io.files.stamps import Stamp
from pixclust.io.files.zarr_folders import is_zarr
from pixclust.io.types import ImageLike
from pixclust.runtime.threads import parallel_map

T = TypeVar("T")

#: Opens one source. It pickles.
Opener = Callable[[ImageLike], Image]


def stacked(source: ImageLike | Sequence[ImageLike], stack: str, open_one: Opener) -> Image:
    """Join a list of sources, the images in a folder, or the pages of one file."""
    one_of("stack", stack, ("bands", "z", "frames"))
    sources: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise OptionError("There are no images to stack.")
    name = None
    is_one_path = len(sources) == 1 and isinstance(sources[0], str | os.PathLike)
    if is_one_path and Path(sources[0]).is_dir() and not is_zarr(sources[0]):
        name = os.fspath(sources[0])
        sources = _images_in(name)
    first = open_one(sources[0])
    if len(sources) == 1 and (first.frames or len(first.shape) > 2):
        return _restacked(first, stack)
    name = name or (first.name if len(sources) == 1 else f"the stack of {len(sources)} images")
    if stack == "bands":
        return replace(_as_bands([first, *parallel_map(open_one, sources[1:])]), name=name)
    return replace(_as_planes(first, sources, open_one, frames=stack == "frames"), name=name)


def _images_in(folder: str) -> list[str]:
    listing = Listing.of(folder)
    originals = listing.originals()
    if results := sorted(set(listing.images) - set(originals)):
        message = f"The stack leaves out the earlier results in {folder}, such as {results[0]}."
        warnings.warn(message, PixclustWarning, stacklevel=2)
    return in_numeric_order(listing, originals)


def _restacked(image: Image, stack: str) -> Image:
    """Give the first axis of one image another meaning."""
    if stack == "bands":
        pages = [take_page(image, page + 1, slices=True) for page in range(image.shape[0])]
        return replace(_as_bands(pages), omitted=image.omitted)
    if stack == "frames":
        return replace(image, frames=True, spacing=image.spacing and image.spacing[1 - len(image.shape) :])
    if not image.frames:
        return image
    return replace(image, frames=False, timing=None, frame_interval=None, spacing=_with_depth(image.spacing))


def _with_depth(spacing: tuple[float, ...] | None) -> tuple[float, ...] | None:
    """Slices do not say how far apart they are, so voxels are taken to be as deep as they are wide."""
    return spacing and (spacing[-1], *spacing)


def _as_bands(parts: Sequence[Image]) -> Image:
    finest = max(parts, key=lambda part: (part.size, part.place is not None))
    layers = []
    masks = []
    for part in parts:
        layers.append(on_grid(without_alpha(part).data if part.alpha else part.data, part, finest))
        if part.valid is not None:
            masks.append(on_grid(part.valid, part, finest))
        if part.alpha:
            opacity = Lazy(part.shape, np.dtype(bool), None, partial(_is_visible, part.data))
            masks.append(on_grid(opacity, part, finest))
    nodata = tuple(value for part in parts for value in part.nodata or (None,) * part.n_bands)
    names = (name for part in parts for name in part.band_names or ("",) * part.n_bands)
    tagged = [band for part in parts for band in part.calibration or (Calibration(),) * part.n_bands]
    data = concatenated(layers)
    tiles = tile_shape_of(data, len(finest.shape))
    return replace(
        finest,
        data=data,
        valid=Lazy(finest.shape, np.dtype(bool), tiles, partial(_join_masks, masks)) if masks else None,
        nodata=nodata if any(value is not None for value in nodata) else None,
        picture=False,
        alpha=False,
        band_numbers=None,
        band_names=band_tags.band_names(names),
        calibration=band_tags.calibration(*zip(*tagged, strict=True)),
        dpi=_shared(part.dpi for part in parts if part.shape == finest.shape),
        omitted=_all_omitted(parts),
    )


def _shared(values: Iterable[T]) -> T | None:
    """The value that all have, or None if they differ."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _all_omitted(parts: Sequence[Image]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(phrase for part in parts for phrase in part.omitted))


def on_grid(raster: Raster, owner: Image, like: Image) -> Raster:
    """`raster`, which has the pixels of `owner`, on those of `like`. Only maps may differ in pixel size."""
    check_same_ground(like, owner)
    if owner.shape == like.shape:
        return raster
    grounds = [ground_of(owner), ground_of(like)]
    if owner.shape[:-2] != like.shape[:-2] or not all(ground and ground.transform for ground in grounds):
        raise DataError(f"{owner.name} has shape {owner.shape}, but {like.name} has {like.shape}.")
    return resampled(raster, like.shape)


def _is_visible(data: Raster, window: Window) -> np.ndarray:
    return np.asarray(data[window])[..., -1] != 0


def _join_masks(masks: list[Raster], window: Window) -> np.ndarray:
    return np.logical_and.reduce([np.asarray(mask[window]) for mask in masks])


def _as_planes(first: Image, sources: Sequence[ImageLike], open_one: Opener, frames: bool) -> Image:
    """Check every source. Decoded ones are kept if all fit in memory, and else decoded again when needed."""
    keep = len(sources) * n_bytes(first.data) <= IN_MEMORY_BYTES

    if first.band_names:
        open_one = partial(_open_in_order, open_one, first.band_names)

    def survey(index: int) -> tuple[ImageLike | Stamp, Image, bool, bool]:
        part = open_one(sources[index]) if index else first
        _check_plane(part, index, first, frames)
        is_read_once = not isinstance(sources[index], str | os.PathLike | bytes)
        kept: ImageLike | Stamp = (
            part if keep or is_read_once or not isinstance(part.data, np.ndarray) else sources[index]
        )
        if isinstance(kept, str | os.PathLike):
            kept = Stamp.of(Path(kept))
        tags = replace(part, data=np.empty((0, part.data.shape[-1])), valid=None)
        return kept, tags, part.alpha and not is_opaque(part), part.valid is not None

    planes, tags, alphas, masked = zip(*parallel_map(survey, range(len(sources)), "Reading"), strict=True)
    shape = (len(planes), *first.shape)
    tiles = (1, *(tile_shape_of(first.data, len(first.shape)) or first.shape))
    fetch = partial(_join_planes, planes, open_one)
    n_bands, dtype = max(part.n_bands for part in tags), first.dtype
    pixels = partial(_plane_pixels, n_bands, any(alphas))
    if any(part.calibration != first.calibration for part in tags):
        # The same stored number means something else in each image, so the stack holds what they mean.
        dtype = np.result_type(dtype, np.float32)
        pixels = partial(_calibrated, pixels, dtype)
        first = replace(first, calibration=None, nodata=None, picture=False)
    is_alike = first.n_bands == n_bands
    return replace(
        first,
        band_names=_shared(part.band_names for part in tags if part.band_names) if is_alike else None,
        calibration=first.calibration if is_alike else None,
        dpi=_shared(part.dpi for part in tags),
        omitted=_all_omitted(tags),
        data=Lazy((*shape, n_bands + any(alphas)), dtype, tiles, partial(fetch, pixels)),
        valid=Lazy(shape, np.dtype(bool), tiles, partial(fetch, _plane_valid)) if any(masked) else None,
        alpha=any(alphas),
        frames=frames,
        x_last=True,
        spacing=first.spacing if frames else _with_depth(first.spacing),
        place=ground_of(first) if isinstance(first.place, Coordinates) else first.place,
    )


def _open_in_order(open_one: Opener, names: tuple[str, ...], source: ImageLike) -> Image:
    """Open a source, and put its bands in the order of `names` if it has the same ones in another."""
    part = open_one(source)
    own = part.band_names or names
    if not any(name and name in names and name != other for name, other in zip(own, names, strict=False)):
        return part
    if sorted(own) != sorted(names) or len(set(names)) < len(names):
        raise DataError(
            f"{part.name} has the bands {', '.join(own)}, but the first of the stack has {', '.join(names)}."
        )
    numbers = band_numbers(part)
    ordered = select_bands(part, [numbers[own.index(name)] for name in names])
    return replace(ordered, band_numbers=part.band_numbers)


def _check_plane(part: Image, index: int, first: Image, frames: bool) -> None:
    name = f"Image {index + 1}" if part.name == first.name and index else part.name
    if part.frames or len(part.shape) > 2 + frames:
        raise DataError(f"{name} has {part.shape[0]} frames or slices of its own, so it cannot be stacked.")
    are_pictures = part.picture and first.picture
    for what, own, expected in (
        ("shape", part.shape, first.shape),
        ("type", part.dtype.name, first.dtype.name),
        ("bands", are_pictures or band_numbers(part), are_pictures or band_numbers(first)),
        ("nodata", _marks(part), _marks(first)),
    ):
        if own != expected:
            raise DataError(f"{name} has {what} {own}, but the first of the stack has {expected}.")
    if bool(part.calibration) != bool(first.calibration):
        tagged, untagged = (name, first.name) if part.calibration else (first.name, name)
        raise DataError(
            f"{tagged} has a scale and offset, but {untagged} has none, so their values cannot be compared. "
            "Tag both with gdal_edit -scale and -offset."
        )
    check_same_ground(first, part)


def _join_planes(
    planes: Sequence[Image | Stamp | bytes],
    open_one: Opener,
    take: Callable[[Image, Window], np.ndarray],
    window: Window,
) -> np.ndarray:
    parts = (_opened_again(plane, open_one) for plane in planes[window[0]])
    return np.stack([take(part, window[1:] or whole(part.shape)) for part in parts])


def _opened_again(plane: Image | Stamp | bytes, open_one: Opener) -> Image:
    if isinstance(plane, Stamp):
        return plane.reading(partial(open_one, plane.path))
    return plane if isinstance(plane, Image) else open_one(plane)


def _plane_pixels(n_bands: int, alpha: bool, part: Image, window: Window) -> np.ndarray:
    """Gray frames among colored ones become RGB, and opaque ones among transparent ones gain alpha."""
    return as_picture(part.n_bands, n_bands, alpha, part.dtype, np.asarray(part.data[window]))


def _calibrated(
    take: Callable[[Image, Window], np.ndarray], dtype: np.dtype, part: Image, window: Window
) -> np.ndarray:
    """The pixels with their scale and offset applied, and NaN for nodata."""
    stored = take(part, window)
    scales, offsets = np.transpose(part.calibration or [Calibration()])
    pixels = stored.astype(dtype)
    values = stored[..., : part.n_bands] * scales + offsets
    pixels[..., : part.n_bands] = np.where(is_missing(stored, part), np.nan, values)
    return pixels


def _plane_valid(part: Image, window: Window) -> np.ndarray:
    return np.ones(extent(window), bool) if part.valid is None else np.asarray(part.valid[window])


def _marks(image: Image) -> tuple[float | None, ...] | None:
    """The nodata tags, without those of NaN, which marks a gap whether or not it is tagged."""
    return nodata_values((value if value == value else None for value in image.nodata or ()), image.dtype)
