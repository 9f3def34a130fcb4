"""Masks, from arrays and from files."""

import numbers
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.errors import DataError, OptionError
from pixclust.image.image import Image, Raster, Window
from pixclust.image.places import Coordinates, Scanner, ground_of
from pixclust.image.rasters import (
    IN_MEMORY_BYTES,
    Lazy,
    extent,
    is_sliceable,
    load,
    mapped,
    n_bytes,
)
from pixclust.image.selection import anywhere, is_missing, take_page
from pixclust.io.axis_order import xyz_axes
from pixclust.io.reading import open_image
from pixclust.io.stacking import on_grid
from pixclust.io.types import MaskLike
from pixclust.limits import MAX_PIXELS


def read_mask(source: MaskLike, like: Image, values: Iterable[float] | None = None) -> Raster:
    """A boolean raster of `like`'s shape that is true where pixels count.

    Pixels count where the mask is not 0 or, given `values` such as the codes for cloud, where it has none of
    them. They never count where it is nodata or transparent. A mask for one frame or slice serves for all.
    """
    codes = None if values is None else list(values) if isinstance(values, Iterable) else [values]
    if codes is not None and not (codes and all(isinstance(code, numbers.Real) for code in codes)):
        raise OptionError(f"Mask values must be one or more numbers, such as [3, 8, 9], not {values!r}.")
    is_plain = type(source) in (np.ndarray, Lazy)
    if is_plain and not codes and (ready := cast(Raster, source)).dtype == bool and ready.shape == like.shape:
        return ready
    if hasattr(source, "dims") and hasattr(source, "transpose") and isinstance(like.place, Coordinates):
        source = source.transpose(..., *like.place.dims, missing_dims="ignore")
    mask = _open(source, codes, max(MAX_PIXELS, like.size))
    if mask.n_bands > 1 and (codes or not mask.picture):
        raise DataError(f"{mask.name} has {mask.n_bands} bands, but a mask has one.")
    if len(mask.shape) == len(like.shape) + 1 and mask.shape[0] == 1:
        mask = take_page(mask, 1, slices=True)
    _check_nodata_tag(mask, codes)
    mask = in_axis_order(mask, like)
    counted = _counted(mask, codes)
    if len(mask.shape) >= len(like.shape):
        return on_grid(counted, mask, like)
    if len(mask.shape) == 2 and len(like.shape) - like.frames > 2:
        axes = _slice_axes(mask, like)
        shape = tuple(like.shape[axis] for axis in axes)
        part = Image(
            np.broadcast_to(False, (*shape, 1)), place=ground_of(like), name=f"a slice of {like.name}"
        )
        if isinstance(like.place, Coordinates):
            part = replace(
                part, place=replace(like.place, dims=tuple(like.place.dims[axis] for axis in axes))
            )
    else:
        axes, part = tuple(range(1, len(like.shape))), take_page(like, 1) if like.frames else like
    counted = on_grid(counted, mask, part)
    if isinstance(counted, Lazy):
        return Lazy(like.shape, counted.dtype, None, partial(_repeat, counted, axes))
    return _spread(cast(np.ndarray, counted), axes, like.shape)


def _slice_axes(mask: Image, like: Image) -> tuple[int, ...]:
    """The axes of a volume along which the two axes of a mask run: as a rule, its last two."""
    if isinstance(like.place, Coordinates) and isinstance(mask.place, Coordinates):
        if set(mask.place.dims) <= set(like.place.dims):
            return tuple(like.place.dims.index(dim) for dim in mask.place.dims)
    elif isinstance(like.place, Scanner):
        return tuple(like.frames + axis for axis in xyz_axes(mask))
    return len(like.shape) - 2, len(like.shape) - 1


def _open(source: MaskLike, codes: list[float] | None, max_pixels: int) -> Image:
    if isinstance(source, str | os.PathLike):
        opened = partial(open_image, source, max_pixels=max_pixels)
        if os.fspath(source).lower().endswith(".npy"):
            return opened(None)
        shown = opened(fourth="alpha")
        if os.fspath(source).lower().endswith((".jpg", ".jpeg")) and not codes:
            # Compression leaves a halo of dark grays around every edge.
            return replace(shown, data=np.asarray(shown.data) > white_level(shown.dtype) / 2)
        # Programs number the black and the white of a color table in either order.
        return shown if not codes and _is_black_and_white(shown) else opened(codes=True)
    if isinstance(source, Image):
        return source
    is_described = hasattr(source, "getbands") or hasattr(source, "dims")
    mask = open_image(
        np.asarray(source) if isinstance(source, list) else source, "auto" if is_described else None
    )
    return replace(mask, name="the mask")


def in_axis_order(mask: Image, like: Image) -> Image:
    """Line up a NIfTI mask with an image of another format, or the reverse, if it then fits."""
    shape = like.shape[like.frames :]
    is_mixed = isinstance(mask.place, Scanner) != isinstance(like.place, Scanner)
    if not is_mixed or len(mask.shape) != len(shape):
        return mask
    # The pages of a plain TIFF stand for the slices of the volume.
    own = xyz_axes(replace(mask, frames=False))
    order = [own[rank] for rank in np.argsort(xyz_axes(like))]
    if order == sorted(order) or tuple(mask.shape[axis] for axis in order) != shape:
        return mask
    valid = None if mask.valid is None else load(mask.valid, len(shape)).transpose(order)
    return replace(mask, data=load(mask.data, len(shape)).transpose(*order, -1), valid=valid)


def _is_black_and_white(image: Image) -> bool:
    if not (image.picture and isinstance(image.data, np.ndarray)):
        return False
    bands = image.data[..., : image.n_bands]
    return bool(((bands == 0).all(axis=-1) | (bands == white_level(image.dtype)).all(axis=-1)).all())


def _check_nodata_tag(mask: Image, codes: list[float] | None) -> None:
    """Programs often tag the 0 of a mask of 0 and 1 as nodata, though it stands for clear sky."""
    tagged, untagged = (partial(_decide, image, codes) for image in (mask, replace(mask, nodata=None)))
    if mask.nodata and not anywhere(mask, tagged) and anywhere(mask, untagged):
        raise DataError(
            f"{mask.name} leaves out every pixel, as it tags {mask.nodata[0]:g} as nodata. "
            "If that value should count, remove the tag with gdal_edit -unsetnodata."
        )


def _counted(mask: Image, codes: list[float] | None) -> Raster:
    n_axes, data = len(mask.shape), mask.data
    tags = replace(
        mask, data=np.zeros((1, 1, data.shape[-1])), valid=None
    )  # The pixels are not sent to workers.
    if isinstance(data, np.ndarray):  # By windows, on every thread and with no temporary of the image's size.
        data = Lazy(data.shape, data.dtype, None, data.__getitem__)
    counted = mapped(data, n_axes, partial(_decide, tags, codes))
    if mask.valid is not None:
        counted = mapped(counted, n_axes, np.logical_and, mask.valid)
    is_small = isinstance(mask.data, np.ndarray) or n_bytes(data) <= IN_MEMORY_BYTES
    return load(counted, n_axes) if is_small and not is_sliceable(counted) else counted


def _decide(mask: Image, codes: list[float] | None, pixels: np.ndarray) -> np.ndarray:
    bands = pixels[..., : mask.n_bands]
    counted = ~np.isin(bands, codes) if codes else bands != 0
    counted = (counted & ~is_missing(pixels, mask)).any(axis=-1)
    return counted & (pixels[..., -1] != 0) if mask.alpha else counted


def _repeat(mask: Raster, axes: tuple[int, ...], window: Window) -> np.ndarray:
    return _spread(mask[tuple(window[axis] for axis in axes)], axes, extent(window))


def _spread(mask: np.ndarray, axes: tuple[int, ...], shape: tuple[int, ...]) -> np.ndarray:
    """A view of `shape`, in which `mask` runs along `axes` and is repeated along the others."""
    index = tuple(slice(None) if axis in axes else None for axis in range(len(shape)))
    return np.broadcast_to(mask.transpose(np.argsort(axes).tolist())[index], shape)
