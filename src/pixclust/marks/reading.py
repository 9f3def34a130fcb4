"""From what users pass as `examples` or as the truth to `Marks`."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pixclust.color.names import hex_code
from pixclust.errors import DataError, OptionError, PixclustWarning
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
from pixclust.marks.legends import class_names, has_own_color
from pixclust.marks.marks import Key, Marks, MarksLike, Shapes, as_key, sorted_keys

VECTOR_SUFFIXES = (".gpkg", ".geojson", ".json", ".shp", ".fgb", ".kml", ".gml", ".zip")

#: A picture of more colors than this was not painted with one color for each class.
_MOST_PAINTS = 32


class _Found(NamedTuple):
    """The distinct codes other than 0, and the position of a pixel that is 0, or () if none is."""

    codes: np.ndarray
    zero_at: tuple[int, ...]


def read_marks(source: MarksLike, like: Image, role: str, scored: Sequence[str] | None = None) -> Marks:
    """The marks on the grid of `like`. Those of one frame serve for all. `role` names an array in errors.

    For the truth, `scored` has the names of the result's classes. A raster whose only code is none of those
    is a mask, in which 0 is the other class.
    """
    if hasattr(source, "__geo_interface__"):
        raise OptionError(f'Shapes are read from a file. Save {role} first, as with to_file("shapes.gpkg").')
    if isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(VECTOR_SUFFIXES):
        source = Shapes(source)
    one = take_page(like, 1) if like.frames else like
    if isinstance(source, Shapes):
        from pixclust.marks.shapes import burned

        marks = burned(source, one)
    else:
        image = in_axis_order(_open(source, like, role), like)
        path = source if isinstance(source, str | os.PathLike) else None
        marks = _from_codes(image, path, scored)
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


def _from_codes(image: Image, path: str | os.PathLike[str] | None, scored: Sequence[str] | None) -> Marks:
    """Each value is a class, or in a painted picture each color. 0 and black are unmarked, unless named."""
    scene = Scene.of(image)
    found, zero_at = scene.fold(partial(_distinct_codes, scene.validity), _union, "Reading")
    if (odd := found[(found < 0) | (found % 1 != 0)]).size:
        raise DataError(
            f"{image.name} holds {odd[0]:g}, but class codes are whole numbers above 0, and 0 is unmarked."
        )
    codes, is_painted = list(map(int, found)), image.n_bands == 3
    if is_painted and len(codes) > _MOST_PAINTS:
        raise DataError(
            f"{image.name} has {len(codes)} colors, so it is a photo or has soft edges. "
            "Paint each class in one color with a hard brush, on a clear or black layer."
        )
    names = class_names(path) if path and not is_painted else {}

    def key_of(code: int) -> Key:
        return hex_code(code.to_bytes(3)) if is_painted else as_key(names.get(code, str(code)))

    is_mask = scored is not None and len(codes) == 1 and str(key_of(codes[0])) not in scored
    if zero_at and (is_mask or 0 in names):
        codes.insert(0, 0)
    elif zero_at and path and has_own_color(path, image, zero_at):
        warnings.warn(
            f"0 has a color in {image.name}, but is taken as unmarked. "
            "If it is a class, save the labels with codes=1 (--codes 1).",
            PixclustWarning,
            stacklevel=4,
        )
    keys = sorted_keys(set(map(key_of, codes)), image.name)
    number_of = {key: number for number, key in enumerate(keys, 1)}
    table = np.array([0, *(number_of[key_of(code)] for code in codes)], np.uint16)
    numbers: Raster = scene.map(partial(_numbers, scene.validity, np.array(codes), table), np.uint16)
    return Marks(numbers, keys, image.name)


def _codes(validity: Validity, piece: Piece) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's code, and whether it is valid."""
    bands = piece.pixels[..., : validity.n_bands]
    codes = bands[..., 0] if validity.n_bands == 1 else bands @ np.array([1 << 16, 1 << 8, 1])
    valid = validity.block(piece.pixels, piece.mask)[1]
    return codes, valid.reshape(codes.shape) != 0 if len(valid) else np.ones(codes.shape, bool)


def _distinct_codes(validity: Validity, piece: Piece) -> _Found:
    codes, valid = _codes(validity, piece)
    zeros = valid & (codes == 0)
    first = np.unravel_index(zeros.argmax(), zeros.shape) if zeros.any() else ()
    zero_at = tuple(int(at) + part.start for at, part in zip(first, piece.window, strict=False))
    return _union([_Found(codes[valid & ~zeros], zero_at)])


def _union(parts: list[_Found]) -> _Found:
    """It keeps no more codes than are needed to see that there are too many."""
    codes = np.unique(np.concatenate([part.codes for part in parts]))[: MAX_CLASSES + 1]
    return _Found(codes, max(part.zero_at for part in parts))


def _numbers(validity: Validity, classes: np.ndarray, table: np.ndarray, piece: Piece) -> np.ndarray:
    """`table` has the number for a code below all of `classes`, and then the number of each."""
    codes, valid = _codes(validity, piece)
    return table[classes.searchsorted(codes, "right")] * valid


def _in_each_frame(numbers: Raster, window: Window) -> np.ndarray:
    return np.broadcast_to(np.asarray(numbers[window[1:]]), extent(window))
