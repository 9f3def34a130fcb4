"""Which pixels of a scene count, as a mask for images that are computed from it."""

from functools import partial

import numpy as np

from pixclust.image.image import Raster
from pixclust.image.rasters import load as load_raster
from pixclust.image.scene import Piece, Scene, Validity


def counted_pixels(scene: Scene) -> Raster | None:
    """True where pixels count, or None if there is nothing that could leave one out."""
    if scene.validity.ranges is None and not scene.masks:
        return None
    counted = scene.map(partial(_counted, validity=scene.validity), bool)
    return load_raster(counted, len(counted.shape)) if isinstance(scene.image.data, np.ndarray) else counted


def _counted(piece: Piece, validity: Validity) -> np.ndarray:
    return validity.block(piece.pixels, piece.mask)[1].reshape(piece.pixels.shape[:-1]) != 0
