"""The gray of a color picture."""

from dataclasses import dataclass, replace

import numpy as np

from pixclust.image.blocks import Block, as_block
from pixclust.image.checksum import checksum
from pixclust.image.rasters import load as load_raster
from pixclust.image.scene import Piece, Scene, counted_pixels
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, floor, fma, store

#: The luma of ITU-R 601, in the 16-bit fractions with which Pillow makes gray. 8-bit sums are exact.
_RED, _GREEN, _BLUE = 19595 / 65536, 38470 / 65536, 7471 / 65536


@dataclass(frozen=True, eq=False, kw_only=True)
class Gray(Scene):
    """The gray of the `colored` scene, which is kept with its `checksum` so that tables can measure it."""

    colored: Scene
    checksum: int


def in_color(scene: Scene) -> Scene:
    """The scene that a gray one was made from, if that is unchanged; otherwise the scene itself."""
    if isinstance(scene, Gray) and checksum(scene.colored, complete=False) == scene.checksum:
        return scene.colored
    return scene


def gray_scene(scene: Scene, is_page: bool = False) -> Scene:
    """A color picture, or a page of three bands, in gray, with the same pixels left out. Others stay."""
    image = scene.image
    if not ((image.picture or is_page) and image.n_bands == 3):
        return scene
    data = scene.map(_gray, image.dtype.newbyteorder("="), (1,))
    if isinstance(image.data, np.ndarray):
        data = load_raster(data, len(image.shape))
    gray = replace(
        image,
        data=data,
        alpha=False,
        nodata=None,
        valid=None,
        band_numbers=None,
        band_names=None,
        calibration=None,
    )
    plain = Scene.of(gray, counted_pixels(scene))
    return Gray(gray, plain.validity, plain.masks, colored=scene, checksum=checksum(scene, complete=False))


def _gray(piece: Piece) -> np.ndarray:
    block = as_block(piece.pixels, 3)
    gray = np.empty(block.size, block.flat.dtype)
    _mix(block, gray.dtype.kind != "f", gray)
    return gray.astype(piece.pixels.dtype.newbyteorder("="), copy=False).reshape(*piece.pixels.shape[:-1], 1)


@kernel
def _mix(block: Block, whole: bool, out: np.ndarray) -> None:
    for start in range(0, block.size, LANES):
        gray = cast(block.read(block, start, 0), np.float32) * _RED
        gray = fma(cast(block.read(block, start, 1), np.float32), _GREEN, gray)
        gray = fma(cast(block.read(block, start, 2), np.float32), _BLUE, gray)
        store(out, start, floor(gray + 0.5) if whole else gray)
