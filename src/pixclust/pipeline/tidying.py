"""`smooth` and `min_region`, applied to the labels of a scene wherever they are kept."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pixclust.checks import number, whole_number
from pixclust.image.backends.storage import stored
from pixclust.image.image import Image, Raster
from pixclust.image.rasters import WINDOW_PIXELS, mapped, on_whole, require_memory
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.limits import MAX_SMOOTH
from pixclust.pipeline.labeling import Labeling
from pixclust.pipeline.model import BaseModel
from pixclust.summary.sample import summarize

#: The most memory for the soft memberships of one window, in bytes.
_MEMBERSHIP_BYTES = 16 << 20


@dataclass(frozen=True)
class Tidying:
    """The options of `segment` that make labels coherent."""

    smooth: float = 0
    min_region: int = 0

    def __post_init__(self) -> None:
        number("smooth", self.smooth, below=MAX_SMOOTH)
        whole_number("min_region", self.min_region)

    def check_memory(self, scenes: Iterable[Scene]) -> None:
        """Refuse, before any pixel is read, a scene that `tidied` could not hold."""
        if self.min_region <= 1:
            return
        from pixclust.spatial.small import BYTES_PER_PIXEL

        for scene in scenes:
            needed = scene.image.size * BYTES_PER_PIXEL
            require_memory(needed, "min_region", "Use smooth instead.", where=scene.image.data)

    def tidied(self, model: BaseModel, scene: Scene, labeling: Labeling) -> Labeling:
        """The labels after both steps, counted again."""
        labels = labeling.labels
        if not labeling.counts.any():
            return labeling
        if self.smooth:
            labels = self._smoothed(model, scene, labels)
        if self.min_region > 1:
            from pixclust.spatial.small import without_small_regions

            work = partial(without_small_regions, min_region=self.min_region, frames=scene.image.frames)
            labels = on_whole(labels, work)
        if labels is labeling.labels:
            return labeling
        return Labeling(labels, class_counts(labels, model.k), labeling.inertia)

    def _smoothed(self, model: BaseModel, scene: Scene, labels: Raster) -> Raster:
        from pixclust.spatial.smoothing import reach

        image = scene.image
        spacing = image.spacing or (1.0,) * (len(image.shape) - image.frames)
        sigmas = (0.0,) * image.frames + tuple(self.smooth * min(spacing) / size for size in spacing)
        work, size = partial(_smooth_labels, k=model.k, sigmas=sigmas), WINDOW_PIXELS
        if model.is_soft:
            work = partial(_smooth_memberships, model=model, validity=scene.validity, sigmas=sigmas)
            size = min(size, _MEMBERSHIP_BYTES // (4 * len(model.values)))
        else:
            scene = as_scene(labels)
        return stored(scene.map(work, labels.dtype, halo=reach(sigmas)), image, "Smoothing", size)


def regrouped(labeling: Labeling, model: BaseModel, merged: BaseModel) -> Labeling:
    """The labels of `model`, numbered as the classes of `merged`, which groups the same clusters further."""
    if not merged.classes:
        return labeling
    dtype = merged.labeler.dtype
    table = np.full(model.k + 1, np.iinfo(dtype).max, dtype)  # Any label past the classes is nodata.
    table[list(model.classes or range(model.k))] = merged.classes
    scene = as_scene(labeling.labels)
    labels = stored(scene.map(partial(_look_up, table=table), dtype), scene.image, "Merging")
    counts = np.bincount(table[:-1], labeling.counts, merged.k).astype(np.int64)
    return Labeling(labels, counts, labeling.inertia)


def _look_up(piece: Piece, table: np.ndarray) -> np.ndarray:
    return table.take(piece.pixels[..., 0], mode="clip")


def as_scene(labels: Raster) -> Scene:
    """Labels as an image of one band, to be worked on block by block."""
    return Scene.of(Image(mapped(labels, len(labels.shape), _with_channel)))


def class_counts(labels: Raster, k: int) -> np.ndarray:
    """The number of pixels in each class."""
    census = summarize([as_scene(labels)], None, 0)
    return np.bincount(census.pixels[:, 0], census.weights, k)[:k].astype(np.int64)


def _with_channel(labels: np.ndarray) -> np.ndarray:
    return labels[..., None]


def _smooth_labels(piece: Piece, k: int, sigmas: tuple[float, ...]) -> np.ndarray:
    from pixclust.spatial.smoothing import smoothed

    return smoothed(np.ascontiguousarray(piece.pixels[..., 0]), k, sigmas)


def _smooth_memberships(
    piece: Piece, model: BaseModel, validity: Validity, sigmas: tuple[float, ...]
) -> np.ndarray:
    from pixclust.spatial.smoothing import smoothed

    return smoothed(
        model.labeler.labels(piece, validity), model.k, sigmas, model.memberships_of(piece.pixels)
    )
