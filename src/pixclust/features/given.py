"""The user's own features, from an array or a file, on the pixels of an image."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from pixclust.errors import DataError
from pixclust.features.values import Values, ValuesExtractor
from pixclust.image.image import Image, Raster, Window, extent
from pixclust.image.places import Coordinates, check_same_ground, ground_of
from pixclust.image.rasters import Lazy, is_sliceable, load, mapped, resampled
from pixclust.image.scene import Scene
from pixclust.image.selection import without_empty_bands
from pixclust.io.reading import open_image
from pixclust.io.types import ImageLike


@dataclass(frozen=True, eq=False)
class GivenExtractor(ValuesExtractor):
    """Takes the values of the scene that `given_scene` makes, and not those of the image."""

    kind: ClassVar[str] = "given"

    def reads(self, n_bands: int) -> bool:
        return True


@dataclass(frozen=True)
class Given(Values):
    """The user's own features: one array or file for each image."""

    extractor_type: ClassVar[type[ValuesExtractor]] = GivenExtractor
    uses_space: ClassVar[bool] = False

    sources: tuple[ImageLike, ...] = ()


def given_scene(source: ImageLike, like: Image) -> Scene:
    """The features on the grid of `like`. Each pixel takes the nearest, and NaN and nodata are left out."""
    own = _opened(source, like)
    check_same_ground(like, own)
    grounds = ground_of(like), ground_of(own)
    is_placed = all(ground and ground.transform for ground in grounds) and own.shape[:-2] == like.shape[:-2]
    if not (is_placed or _has_extent(own.shape, like)):
        raise DataError(
            f"The features in {own.name} have shape {own.shape}, but {like.name} has {like.shape}. They must "
            "cover the same extent: crop or resize them to its proportions."
        )
    place = partial(_on_grid, shape=own.shape, like=like)
    valid = None if own.valid is None else place(own.valid)
    return Scene.of(Image(place(own.data), alpha=own.alpha, nodata=own.nodata, valid=valid, name=own.name))


def _opened(source: ImageLike, like: Image) -> Image:
    if isinstance(source, Image):
        return source
    is_path = isinstance(source, str | os.PathLike)
    if hasattr(source, "dims") and hasattr(source, "transpose") and isinstance(like.place, Coordinates):
        source = source.transpose(..., *like.place.dims, missing_dims="ignore")
    is_bare = str(source).lower().endswith(".npy") if is_path else not hasattr(source, "dims")
    if is_bare and (is_path or hasattr(source, "__array__")) and not hasattr(source, "getbands"):
        image = _with_best_axis(source, like)
    else:
        image = open_image(source, fourth="band")
    return without_empty_bands(image if is_path else replace(image, name="the array"))


def _with_best_axis(source: ImageLike, like: Image) -> Image:
    """A bare array with no axis of features, or with that axis last or first: whichever fits the image."""
    if (n_axes := getattr(source, "ndim", 2)) < 2:
        raise DataError(f"An array of features needs rows and columns, but this one is {n_axes}-D.")
    plain = open_image(source, None, "band")
    if len(plain.shape) == len(like.shape) + 2 and plain.shape[0] == 1:  # A network's batch of one.
        source = load(plain.data, len(plain.shape))[0, ..., 0]
        plain = open_image(source, None, "band")
    shape = plain.shape
    shapes = {None: shape, -1: shape[:-1], 0: shape[1:]}
    fitting = [axis for axis, rest in shapes.items() if _has_extent(rest, like)]

    def misfit(axis: int | None) -> tuple[bool, float]:
        factors = np.divide(shapes[axis][-2:], like.shape[-2:])
        return shapes[axis] != like.shape, float(factors.max() / factors.min())

    axis = min(fitting, key=misfit, default=-1 if len(shape) > len(like.shape) else None)
    return plain if axis is None else open_image(source, axis, "band")


def _has_extent(shape: tuple[int, ...], like: Image) -> bool:
    """Whether one factor takes `shape` to that of `like`, but for a partial cell at the end of each axis.

    Frames and slices may also be as many as the image's, and features of one frame serve for all.
    """
    wanted = like.shape[like.frames and len(shape) < len(like.shape) :]
    if len(shape) != len(wanted):
        return False
    if shape[:-2] == wanted[:-2]:
        shape, wanted = shape[-2:], wanted[-2:]
    elif like.frames and len(shape) == len(like.shape):
        return False
    coarse, fine = np.array(sorted([shape, wanted], key=sum))
    return bool((fine / (coarse + 1)).max() < (fine / np.maximum(coarse - 1, 1e-9)).min())


def _on_grid(raster: Raster, shape: tuple[int, ...], like: Image) -> Raster:
    """`raster`, whose pixels have `shape`, with those of `like`; in Dask if and only if `like` is."""
    if shape != like.shape[-len(shape) :]:
        raster = resampled(raster, like.shape[-len(shape) :])
    if len(shape) < len(like.shape):
        raster = Lazy((like.shape[0], *raster.shape), raster.dtype, None, partial(_repeated, raster))
    if is_sliceable(like.data) and not isinstance(like.data, np.ndarray):
        return mapped(like.data, len(like.shape), _second, raster)
    if is_sliceable(raster) and not isinstance(raster, np.ndarray):
        return Lazy(raster.shape, raster.dtype, None, partial(_computed, raster))
    return raster


def _repeated(raster: Raster, window: Window) -> np.ndarray:
    frame = np.asarray(raster[window[1:]])
    return np.broadcast_to(frame, (extent(window)[0], *frame.shape))


def _second(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return second


def _computed(raster: Raster, window: Window) -> np.ndarray:
    return np.asarray(raster[window])
