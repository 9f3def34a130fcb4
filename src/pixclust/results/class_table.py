"""The table of a segmentation: a row for each class in each frame."""

import warnings
from functools import partial
from typing import NotRequired, Protocol, TypedDict, cast

import numpy as np

from pixclust.color.names import hex_code
from pixclust.errors import DataError, PixclustWarning
from pixclust.image.areas import pixel_areas
from pixclust.image.image import Image, Raster
from pixclust.image.rasters import concatenated, take_channels
from pixclust.image.scene import Piece, Scene
from pixclust.pipeline.inputs.gray import in_color
from pixclust.pipeline.model import BaseModel
from pixclust.pipeline.tidying import as_scene
from pixclust.results import sizes
from pixclust.results.rows import Columns, mean_columns, rows_of, texts

#: A row of `Segmentation.table`. The last three keys gather cells, as `Row` describes.
ClassRow = TypedDict(
    "ClassRow",
    {
        "frame": NotRequired[int],
        "class": int,
        "name": NotRequired[str],
        "pixels": int,
        "share": float,
        "area": NotRequired[float],
        "unit": NotRequired[str],
        "color": str,
        "center": list[float],
        "mean": list[float],
        "bands": NotRequired[tuple[int, ...]],
    },
)

#: For each frame of a piece: the piece's corner, the frame, and each class's pixel count and band sums.
_Sums = list[tuple[tuple[int, ...], int, np.ndarray]]


class Classified(Protocol):
    """What the table needs of a `Segmentation`, whose module imports this one."""

    @property
    def scene(self) -> Scene: ...
    @property
    def raster(self) -> Raster: ...
    @property
    def model(self) -> BaseModel: ...
    @property
    def counts(self) -> np.ndarray: ...
    @property
    def colors(self) -> np.ndarray: ...
    def check_unchanged(self) -> None: ...


def class_rows(result: Classified, with_means: bool = True) -> list[ClassRow]:
    """The rows. The image's own means take another pass over its pixels."""

    image, k, bands = result.scene.image, result.model.k, result.model.band_numbers
    counts = sizes.counts_of(result.raster, k, by_frame=True) if image.frames else result.counts[None]
    frames, classes = np.indices(counts.shape).reshape(2, -1)
    columns: Columns = {"frame": frames + 1} if image.frames else {}
    columns["class"] = classes
    if result.model.names:
        columns["name"] = texts(result.model.names)[classes]
    columns["pixels"] = counts.ravel()
    columns["share"] = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).ravel()
    if size := pixel_areas(image):
        columns["area"] = sizes.areas_of(result.raster, counts, size).ravel().astype(float)
        columns["unit"] = texts([size.unit] * counts.size)
    columns["color"] = texts([hex_code(color) for color in result.colors])[classes]
    for index, centers in enumerate(result.model.image_centers.T):
        columns[f"center_{bands[index] if bands else index + 1}"] = centers[classes]
    if with_means and _is_unchanged(result):
        measured = in_color(result.scene).image
        columns |= mean_columns(own_means(measured, result.raster, k), measured)
    return cast("list[ClassRow]", rows_of(columns, bands))


def _is_unchanged(result: Classified) -> bool:
    try:
        result.check_unchanged()
    except DataError as error:
        warnings.warn(f"The table has no means. {error}", PixclustWarning, stacklevel=4)
        return False
    return True


def own_means(image: Image, labels: Raster, k: int) -> np.ndarray:
    """(frames * K, bands): each class's mean in each frame, or NaN where it has no pixels."""
    layers = [take_channels(image.data, range(image.n_bands)), as_scene(labels).image.data]
    work = partial(_sum_piece, k=k, by_frame=image.frames)
    parts = Scene.of(Image(concatenated(layers))).fold(work, _joined, "Measuring", shared=False)
    sums = np.zeros((image.shape[0] if image.frames else 1, k, 1 + image.n_bands))
    for _, frame, part in sorted(parts, key=lambda part: part[0]):  # So that threads cannot change the sums.
        sums[frame] += part
    with np.errstate(invalid="ignore"):
        return (sums[..., 1:] / sums[..., :1]).reshape(-1, image.n_bands)


def _sum_piece(piece: Piece, k: int, by_frame: bool) -> _Sums:
    """The last channel of the piece holds the labels."""
    from pixclust.spatial.cells import add_to_regions

    corner, found = tuple(part.start for part in piece.window), []
    for frame, pixels in enumerate(piece.pixels, corner[0]) if by_frame else [(0, piece.pixels)]:
        sums, labels = np.zeros((k, pixels.shape[-1])), pixels[..., -1]
        add_to_regions(pixels, np.where(labels < k, labels, np.int32(-1)).astype(np.int32, copy=False), sums)
        found.append((corner, frame, sums))
    return found


def _joined(parts: list[_Sums]) -> _Sums:
    return [each for part in parts for each in part]
