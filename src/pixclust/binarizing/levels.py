"""Two classes in one band of 8 or 16 bits, fitted on its histogram.

Class sizes and inertia follow from the histogram too, so labeling is one comparison for each pixel.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pixclust.cluster.method import Method
from pixclust.image.backends.storage import stored
from pixclust.image.image import Raster
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.pipeline.fitting import Clustering, fit_and_label, fit_summary, summary_of
from pixclust.pipeline.labeling import Labeler, Labeling
from pixclust.summary.sample import Sample, has_histogram, summarize


def fit_two_classes(
    scenes: Sequence[Scene], space: str, method: Method, *, exact: bool, seed: int
) -> Clustering:
    """What `fit_and_label` gives for K=2."""
    image = scenes[0].image
    if not (has_histogram(image) and space == "raw" and len(scenes) == 1):
        return fit_and_label(scenes, space, method, 2, exact=exact, seed=seed)
    summary = summary_of(summarize(scenes, None, seed), space, image)
    run = fit_summary(summary, method, 2, exact=exact, seed=seed)
    run = run.reordered(run.fit.centers[:, 0].argsort(kind="stable"))
    histogram, labeler = summary.sample, Labeler.of(summary.space, run.fit)
    labels, distances = labeler.classify(histogram.pixels)
    counts = np.bincount(labels, histogram.weights, labeler.k)
    inertia = float((distances * histogram.weights).sum())
    if (threshold := _threshold(histogram, labels)) is None:
        raster = labeler.label_scene(scenes[0]).labels
    else:
        raster = _compared(scenes[0], threshold)
    labeling = Labeling(raster, counts.astype(np.int64), inertia)
    values = run.fit.centers.astype(float)
    return Clustering(summary, run, values, labels, distances, counts, inertia / summary.weight, [labeling])


def _threshold(histogram: Sample, labels: np.ndarray) -> int | None:
    """The highest dark level, if all the light ones are above it. Gaussians may cross twice."""
    levels = histogram.pixels[:, 0]
    highest = levels.max(where=labels == 0, initial=levels.min())
    return int(highest) if np.array_equal(levels > highest, labels) else None


def _compared(scene: Scene, threshold: int) -> Raster:
    """The scene's labels. Those of an array are written in place, as a copy would double the time."""
    compare = partial(_compare, validity=scene.validity, threshold=threshold)
    if not isinstance(scene.image.data, np.ndarray):
        return stored(scene.map(compare, np.uint8), scene.image, "Labeling")
    labels = np.empty(scene.image.shape, np.uint8)
    scene.fold(lambda piece: compare(piece, out=labels[piece.window]), lambda _: labels, "Labeling")
    return labels


def _compare(piece: Piece, validity: Validity, threshold: int, out: np.ndarray | None = None) -> np.ndarray:
    block, valid = validity.block(piece.pixels, piece.mask)
    gray = np.ascontiguousarray(block.rows()[:, 0]).reshape(piece.pixels.shape[:-1])
    labels = np.empty(gray.shape, np.uint8) if out is None else out
    np.greater(gray, threshold, out=labels.view(bool))
    if len(valid):
        # The label for nodata has all its bits set, as -1 does.
        labels |= -(valid.reshape(gray.shape) == 0).view(np.uint8)
    return labels
