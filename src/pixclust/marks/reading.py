"""From what users pass as `examples` or as the truth to `Marks`."""

import os
from dataclasses import replace
from functools import partial

import numpy as np

from pixclust.color.names import hex_code
from pixclust.errors import DataError
from pixclust.image.image import Image, Raster, Window, extent
from pixclust.image.places import Coordinates
from pixclust.image.rasters import Lazy
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.image.selection import take_page
from pixclust.io.masks import in_axis_order
from pixclust.io.reading import open_image
from pixclust.io.stacking import on_grid
from pixclust.io.types import ImageLike
from pixclust.limits import MAX_CLASSES, MAX_PIXELS
from pixclust.marks.marks import Marks, MarksLike, Shapes, sorted_keys

VECTOR_SUFFIXES = (".gpkg", ".geojson", ".json", ".shp", ".fgb", ".kml", ".gml", ".shp.zip")

#: A picture of more colors than this was not painted with one color for each class.
_MOST_PAINTS = 32


def read_marks(source: MarksLike, like: Image, role: str) -> Marks:
    """The marks on the grid of `like`. Those of one frame serve for all. `role` names an array in errors."""
    if isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(VECTOR_SUFFIXES):
        source = Shapes(source)
    one = take_page(like, 1) if like.frames else like
    if isinstance(source, Shapes):
        from pixclust.marks.shapes import burned

        marks = burned(source, one)
    else:
        image = in_axis_order(_open(source, like, role), like)
        marks = _from_codes(image)
        grid = one if len(image.shape) < len(like.shape) else like
        marks = replace(marks, numbers=on_grid(marks.numbers, image, grid))
    if marks.numbers.shape == like.shape:
        return marks
    repeated = Lazy(like.shape, marks.numbers.dtype, None, partial(_in_each_frame, marks.numbers))
    return replace(marks, numbers=repeated)


def _open(source: ImageLike, like: Image, role: str) -> Image:
    if hasattr(source, "dims") and hasattr(source, "transpose") and isinstance(like.place, Coordinates):
        source = source.transpose(..., *like.place.dims, missing_dims="ignore")
    if isinstance(source, str | os.PathLike):
        is_bare = os.fspath(source).lower().endswith(".npy")
        limit = max(MAX_PIXELS, like.size)
        image = open_image(source, None if is_bare else "auto", "alpha", codes=True, max_pixels=limit)
    elif isinstance(source, Image):
        image = source
    elif getattr(source, "mode", None) == "P":  # The indices of a Pillow image, and not its colors.
        image = replace(open_image(np.asarray(source), None), name=role)
    else:
        is_bare = len(getattr(source, "shape", ())) in (len(like.shape), len(like.shape) - like.frames)
        image = replace(open_image(source, None if is_bare else "auto", "alpha"), name=role)
    if len(image.shape) == len(like.shape) + 1 and image.shape[0] == 1:
        image = take_page(image, 1, slices=True)
    if image.n_bands != 1 and (image.n_bands, image.dtype) != (3, np.uint8):
        raise DataError(f"{image.name} has {image.n_bands} bands, but class codes take one.")
    return image


def _from_codes(image: Image) -> Marks:
    """Each value but 0 is a class. In a painted picture, each color but black is."""
    scene = Scene.of(image)
    codes = scene.fold(partial(_distinct_codes, scene.validity), _union, "Reading")
    if (odd := codes[(codes < 0) | (codes % 1 != 0)]).size:
        raise DataError(
            f"{image.name} holds {odd[0]:g}, but class codes are whole numbers above 0, and 0 is unmarked."
        )
    keys = sorted_keys({int(code) for code in codes if code}, image.name)
    is_painted = image.n_bands == 3
    if is_painted and len(keys) > _MOST_PAINTS:
        raise DataError(
            f"{image.name} has {len(keys)} colors, so it is a photo or has soft edges. "
            "Paint each class in one color with a hard brush, on a clear or black layer."
        )
    numbers: Raster = scene.map(partial(_numbers, scene.validity, np.array([0, *keys])), np.uint16)
    names = tuple(hex_code(int(key).to_bytes(3)) for key in keys) if is_painted else keys
    return Marks(numbers, names, image.name)


def _codes(validity: Validity, piece: Piece) -> np.ndarray:
    bands = piece.pixels[..., : validity.n_bands]
    codes = bands[..., 0] if validity.n_bands == 1 else bands @ np.array([1 << 16, 1 << 8, 1])
    valid = validity.block(piece.pixels, piece.mask)[1]
    return np.where(valid.reshape(codes.shape), codes, 0) if len(valid) else codes


def _distinct_codes(validity: Validity, piece: Piece) -> np.ndarray:
    codes = _codes(validity, piece)
    return _union([codes[codes != 0]])


def _union(parts: list[np.ndarray]) -> np.ndarray:
    """The distinct values, but no more than are needed to see that there are too many."""
    return np.unique(np.concatenate(parts))[: MAX_CLASSES + 1]


def _numbers(validity: Validity, codes: np.ndarray, piece: Piece) -> np.ndarray:
    return codes.searchsorted(_codes(validity, piece)).astype(np.uint16)


def _in_each_frame(numbers: Raster, window: Window) -> np.ndarray:
    return np.broadcast_to(np.asarray(numbers[window[1:]]), extent(window))
