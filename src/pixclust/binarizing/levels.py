"""Two classes in one band, fitted on its histogram.

For 8 or 16 bits, class sizes and inertia follow from it too, so labeling is one comparison for each pixel.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Method, Run
from pixclust.image.backends.storage import stored
from pixclust.image.image import Raster, whole
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.pipeline.fitting import (
    Clustering,
    classified,
    fit_and_label,
    fit_summary,
    label_with,
    summary_of,
)
from pixclust.pipeline.labeling import Labeling
from pixclust.summary.histogram import fine_bins
from pixclust.summary.points import Points
from pixclust.summary.sample import Sample, has_histogram, summarize

#: The sample for pixels too wide for a histogram. The error hardly changes near Otsu's threshold, so a sample
#: of the usual size would move it by several levels of 255.
_FINE_SAMPLE = 1 << 19

#: The `cell_tolerance` for that sample, which is small for the same reason.
_FINE_TOLERANCE = 2e-6

#: Floats are binned, and not sampled, in images of these sizes. Fewer pixels would not repay the table.
_BINNED_SIZES = range(1 << 15, 1 << 22)


class FineOtsu(Method):
    """The default k-means, on a summary as fine as a histogram."""

    def sample_size(self, k: int | None, n_bands: int) -> int:
        return _FINE_SAMPLE

    def cell_tolerance(self, n_dims: int, complete: bool) -> float:
        return _FINE_TOLERANCE

    def fit(self, points: Points, k: int, seed: int) -> Run:
        return KMeans().fit(points, k, seed)


def fit_two_classes(
    scenes: Sequence[Scene], space: str, method: Method, *, exact: bool, seed: int
) -> Clustering:
    """What `fit_and_label` gives for K=2."""
    image, is_plain = scenes[0].image, space == "raw" and len(scenes) == 1
    if is_plain and isinstance(method, FineOtsu) and not exact and (bins := _binned(scenes[0])):
        summary = summary_of(bins, space, image)
        return label_with(scenes, summary, fit_summary(summary, method, 2, exact=exact, seed=seed))
    if not (is_plain and has_histogram(image)):
        return fit_and_label(scenes, space, method, 2, exact=exact, seed=seed)
    summary = summary_of(summarize(scenes, None, seed), space, image)
    run = fit_summary(summary, method, 2, exact=exact, seed=seed)
    run = run.reordered(run.fit.centers[:, 0].argsort(kind="stable"))
    found, labeler = classified(summary, run, run.fit.centers.astype(float))
    if (threshold := _threshold(summary.sample, found.sample_labels)) is None:
        return replace(found, labelings=labeler.label_scenes(scenes))
    counts, inertia = found.sample_counts.astype(np.int64), found.error * summary.weight
    return replace(found, labelings=[Labeling(_compared(scenes[0], threshold), counts, inertia)])


def _binned(scene: Scene) -> Sample | None:
    """All the pixels of a small image of floats, in fine bins, unless a few far ones make those coarse."""
    if scene.image.dtype.kind != "f" or scene.image.size not in _BINNED_SIZES:
        return None
    piece = scene.piece(whole(scene.image.shape))
    block, valid = scene.validity.block(piece.pixels, piece.mask)
    values = block.rows()[:, 0]
    bins = fine_bins(values if valid.all() else values[valid.view(bool)])
    return bins and Sample(bins[0][:, None], bins[1], np.arange(len(bins[1])))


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
