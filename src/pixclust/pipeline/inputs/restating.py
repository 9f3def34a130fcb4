"""Scenes whose values are converted as they are read, so that they can be compared with others."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pixclust.color.band_map import BandMap
from pixclust.color.spaces import white_level
from pixclust.image.ignore import Ignore
from pixclust.image.image import Image
from pixclust.image.scene import Piece, Scene, counted_pixels


@dataclass(frozen=True, eq=False, kw_only=True)
class Restated(Scene):
    """A scene of a list, in the bands and units in which the list is fitted.

    Attributes:
        given, ignore: the scene and what it leaves out, in its own bands and units.
        band_map: from those to the list's.
    """

    given: Scene
    band_map: BandMap
    ignore: Ignore | None


def shared_dtype(images: list[Image], band_maps: list[BandMap]) -> np.dtype:
    """A type that holds all the images after their maps. Pictures keep theirs, which says what is white."""
    dtypes = [image.dtype for image in images]
    if any(band_map.rescales for band_map in band_maps) and not all(image.picture for image in images):
        dtypes.append(np.dtype(np.float32))
    return np.result_type(*dtypes)


def restated(
    scene: Scene, band_map: BandMap, ignore: Ignore | None, reference: Image, dtype: np.dtype
) -> Restated:
    """The scene in the bands and units of `reference`, to which `band_map` leads."""
    plain = converted(scene, partial(_mapped, band_map, dtype), dtype)
    image = replace(
        plain.image,
        picture=reference.picture,
        band_numbers=reference.band_numbers,
        band_names=reference.band_names,
        calibration=reference.calibration,
    )
    return Restated(image, plain.validity, plain.masks, given=scene, band_map=band_map, ignore=ignore)


def converted(scene: Scene, convert: Callable[[Piece], np.ndarray], dtype: np.dtype) -> Scene:
    """The scene with other values in as many bands, and the same pixels left out."""
    data = scene.map(convert, dtype, (scene.image.n_bands,))
    image = replace(scene.image, data=data, alpha=False, nodata=None, valid=None)
    return Scene.of(image, counted_pixels(scene))


def _mapped(band_map: BandMap, dtype: np.dtype, piece: Piece) -> np.ndarray:
    if not band_map.rescales:
        return piece.pixels[..., list(band_map.order)].astype(dtype, copy=False)
    values = band_map.forward(piece.pixels)
    with np.errstate(over="ignore"):  # Only in pixels that are left out.
        return (values if dtype.kind == "f" else values.round().clip(0, white_level(dtype))).astype(dtype)
