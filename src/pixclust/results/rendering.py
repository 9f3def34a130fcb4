"""The lazy rasters that follow from a scene's labels: its picture and its memberships."""

from dataclasses import replace
from functools import partial

import numpy as np

from pixclust.color.display import distinct_colors
from pixclust.color.spaces import white_level
from pixclust.image.image import Image, Raster
from pixclust.image.paint import paint
from pixclust.image.rasters import mapped
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.pipeline.model import BaseModel
from pixclust.pipeline.tidying import as_scene

#: The formats that hold only what a viewer can show.
_PICTURE_FORMATS = ("png", "jpg", "webp", "gif")

#: Colors that differ by fewer levels than this in every channel are hard to tell apart in a map.
_ALIKE = 12

#: More classes than this cannot be told apart by any colors.
_MOST_TOLD_APART = 64


def rendered(centers: np.ndarray, image: Image, labels: Raster, alpha: bool) -> Raster:
    """(*shape, channels) centers in the image's type; with `alpha`, clear wherever it is left out."""
    dtype = image.dtype.newbyteorder("=")
    if dtype.kind != "f":
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind != "b" else (0, 1)
        centers = centers.round().clip(low, np.nextafter(high + 1.0, 0))
    gap = [np.nan if dtype.kind == "f" else value or 0 for value in image.nodata or [0] * image.n_bands]
    table = np.vstack([centers, gap])
    if alpha:
        table = np.column_stack([table, [white_level(dtype)] * len(centers) + [0]])
    painted = _painted(labels, table.astype(dtype))
    return mapped(painted, len(image.shape), _with_opacity, image.data) if alpha and image.alpha else painted


def for_saving(
    centers: np.ndarray, colors: np.ndarray, image: Image, labels: Raster, gaps: bool, format: str
) -> tuple[Raster, Image]:
    """The pixels to write as `format`, and an image like them. Other data than pictures shows its colors."""
    if image.picture:
        return rendered(centers, image, labels, image.alpha or gaps), image
    if format in _PICTURE_FORMATS:
        pixels = _painted(labels, color_table(colors)[:, : 3 + gaps])
        return pixels, replace(image, data=pixels, picture=True, alpha=gaps, nodata=None)
    untagged = gaps and not image.nodata and image.dtype.kind != "f"
    return rendered(centers, image, labels, image.alpha or untagged), image


def told_apart(colors: np.ndarray) -> np.ndarray:
    """The (K, 3) colors; or distinct ones if most have a look-alike, as the means of textures often do."""
    if len(colors) > _MOST_TOLD_APART:
        return colors
    are_alike = abs(colors[:, None].astype(int) - colors).max(axis=-1) < _ALIKE
    return distinct_colors(len(colors)) if (are_alike.sum(axis=1) > 1).mean() > 0.5 else colors


def color_table(colors: np.ndarray) -> np.ndarray:
    """(K + 1, 4) uint8: each class's color, then a clear one for the pixels left out."""
    table = np.zeros((len(colors) + 1, 4), np.uint8)
    table[:-1, :3], table[:-1, 3] = colors, 255
    return table


def memberships(model: BaseModel, scene: Scene, labels: Raster) -> Raster:
    """(*shape, K) float32. Those of a hard method follow the labels, smoothed or not."""
    if model.is_soft:
        return scene.map(partial(_soft, model=model, validity=scene.validity), np.float32, (model.k,))
    return _painted(labels, np.vstack([np.eye(model.k), np.full(model.k, np.nan)]).astype(np.float32))


def _painted(labels: Raster, table: np.ndarray) -> Raster:
    return as_scene(labels).map(partial(_paint_piece, table=table), table.dtype, table.shape[1:])


def _paint_piece(piece: Piece, table: np.ndarray) -> np.ndarray:
    return paint(piece.pixels[..., 0], table)


def _soft(piece: Piece, model: BaseModel, validity: Validity) -> np.ndarray:
    shares = model.memberships_of(piece.pixels)
    if len(valid := validity.block(piece.pixels, piece.mask)[1]):
        shares.reshape(-1, model.k)[valid == 0] = np.nan
    return shares


def _with_opacity(painted: np.ndarray, original: np.ndarray) -> np.ndarray:
    painted = painted.copy()
    painted[..., -1] = np.minimum(painted[..., -1], original[..., -1])
    return painted
