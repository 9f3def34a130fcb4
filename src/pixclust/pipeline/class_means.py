"""Classes that were found in features, described and ordered by their means in the images' own bands."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pixclust.color.display import darkest_first
from pixclust.color.spaces import white_level
from pixclust.image.blocks import Block, as_block
from pixclust.image.image import Image, Raster
from pixclust.image.rasters import concatenated, is_sliceable
from pixclust.image.scene import Piece, Scene, Validity, map_scenes
from pixclust.pipeline.fitting import Clustering
from pixclust.pipeline.labeling import Labeler
from pixclust.pipeline.tidying import as_scene
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, bitmask, cast, first_bit, lane_numbers, load, total, where


def class_means(found: Clustering, scenes: Sequence[Scene]) -> np.ndarray:
    """(K, bands), the mean of the scenes' pixels in each class."""
    k, counts = len(found.values), found.counts
    labels = {id(scene): each.labels for scene, each in zip(scenes, found.labelings, strict=True)}
    sums = _added(map_scenes(lambda scene, _: _class_sums(scene, labels[id(scene)], k), scenes, "Measuring"))
    # A class without pixels is given the mean of all.
    means = np.where(counts[:, None], sums / np.maximum(counts, 1)[:, None], sums.sum(axis=0) / counts.sum())
    return means.astype(float)


def in_own_bands(found: Clustering, prepared: Sequence[Scene], scenes: Sequence[Scene]) -> Clustering:
    """A clustering of the `prepared` scenes, with the means of `scenes` as `values` and the darkest first."""
    image, k, values = scenes[0].image, len(found.values), class_means(found, scenes)
    order = darkest_first(values, white_level(image.dtype) if image.picture else None)
    if (order == np.arange(k)).all():
        return replace(found, values=values)
    # Renumbering the labels would not do: a tie goes to the lower number, and `apply` must agree.
    space, run = found.summary.space, found.run.reordered(order)
    labeler = Labeler.of(space, run.fit, found.error / space.scaling.unit**2)
    return replace(
        found,
        run=run,
        values=values[order],
        sample_labels=order.argsort()[found.sample_labels],
        sample_counts=found.sample_counts[order],
        labelings=labeler.label_scenes(prepared),
    )


def _class_sums(scene: Scene, labels: Raster, k: int) -> np.ndarray:
    """(K, bands), the sum of each class's pixels. Any other label is that of pixels left out."""
    data, n_bands = scene.image.data, scene.image.n_bands
    if is_sliceable(labels) and not isinstance(labels, np.ndarray):
        # Dask hands a worker one array's chunk, so the labels travel as a last channel.
        data = concatenated([data, as_scene(labels).image.data])
        work = partial(_piece_sums, None, k, n_bands)
    else:
        work = partial(_piece_sums, labels, k, n_bands)
    return Scene(Image(data), Validity(n_bands, None)).fold(work, _added, "Measuring", shared=False)


def _piece_sums(labels: Raster | None, k: int, n_bands: int, piece: Piece) -> np.ndarray:
    own = piece.pixels[..., -1] if labels is None else labels[piece.window]
    sums = np.zeros((k, n_bands))
    _add_by_class(as_block(piece.pixels, n_bands), np.ascontiguousarray(own, np.uint32).reshape(-1), sums)
    return sums


def _added(parts: list[np.ndarray]) -> np.ndarray:
    # The extra digits hide the order in which threads finish.
    return np.array(parts, np.longdouble).sum(axis=0)


@kernel
def _add_by_class(block: Block, labels: np.ndarray, sums: np.ndarray) -> None:
    """Each group of pixels is summed once for each class in it, which is seldom more than two."""
    for start in range(0, block.size, LANES):
        label = load(labels, start)
        waiting = bitmask((lane_numbers() < min(LANES, block.size - start)) & (label < len(sums)))
        while waiting:
            number = labels[start + first_bit(waiting)]
            members = (label == number) & (lane_numbers() < min(LANES, block.size - start))
            waiting &= ~bitmask(members)
            for band in range(block.n_bands):
                sums[number, band] += total(
                    where(members, cast(block.read(block, start, band), np.float64), 0)
                )
