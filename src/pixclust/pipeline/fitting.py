"""From scenes to a model and its labels: summarize, fit, label, and check that the sample missed nothing."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pixclust.cluster.method import Method, Run
from pixclust.color.display import darkest_first
from pixclust.color.spaces import COLOR_SPACES, Space, white_level
from pixclust.errors import DataError
from pixclust.image.blocks import to_working
from pixclust.image.image import Image
from pixclust.image.scene import Scene
from pixclust.pipeline.inputs.units import check_unit_range, settled_space, with_working_lengths
from pixclust.pipeline.labeling import Labeler, Labeling
from pixclust.pipeline.options import initial_centers, with_initial_centers
from pixclust.pipeline.preparation import pixels_behind
from pixclust.pipeline.rare_values import corrected_sample, outlier_distance
from pixclust.runtime.kernel import kernel
from pixclust.summary.points import Summary
from pixclust.summary.sample import Sample, summarize

#: An image of more pixels than this gets a larger sample than its method asks for, since fitting is then a
#: small part of the time.
_SMALL_IMAGE = 400_000

#: The most values (pixels times the method's `costly_bands`) to which a sample grows for that reason.
_LARGEST_SAMPLE = 400_000

#: Cells are made finer if the error within them exceeds the method's `cell_tolerance` by this factor.
_TOLERANCE_SLACK = 3

#: A band that is constant in the sample has no deviation to be standardized by. It is scaled by this large
#: factor instead, so that any pixel that differs in it is an outlier.
_UNKNOWN_SCALE = 2.0**32


@dataclass(frozen=True, eq=False)
class Clustering:
    """A run of a method on the summary of some scenes, with the darkest class first, and the scenes' labels.

    Attributes:
        values: (K, bands), the centers in the image's units.
        sample_labels, sample_distances: the class and local squared distance of each sampled pixel.
        sample_counts: (K,), the pixels in each class as the sample estimates them.
        error: the sample's mean squared distance from its centers, in the working space.
        labelings: one for each scene.
    """

    summary: Summary
    run: Run
    values: np.ndarray
    sample_labels: np.ndarray
    sample_distances: np.ndarray
    sample_counts: np.ndarray
    error: float
    labelings: Sequence[Labeling] = ()

    @property
    def counts(self) -> np.ndarray:
        """(K,), the pixels in each class, in all the scenes."""
        return np.add.reduce([each.counts for each in self.labelings])


def fit_and_label(
    scenes: Sequence[Scene], space: str, method: Method, k: int | None, *, exact: bool, seed: int
) -> Clustering:
    """Fit one model to the scenes, and label them all."""
    sample = summarize(scenes, None if exact else _sample_size(scenes, method, k), seed)
    fit = functools.partial(fit_summary, method=method, k=k, exact=exact, seed=seed)
    space = settled_space(space, sample.pixels, scenes)
    return label_checked(scenes, summary_of(sample, space, scenes[0].image), fit, k)


def _sample_size(scenes: Sequence[Scene], method: Method, k: int | None) -> int:
    """How many pixels to fit on."""
    n_bands, n_pixels = scenes[0].image.n_bands, sum(scene.image.size for scene in scenes)
    size = method.sample_size(k, n_bands)
    grown = size * math.sqrt(n_pixels / _SMALL_IMAGE)
    wanted = max(size, min(grown, _LARGEST_SAMPLE / min(n_bands, method.costly_bands)))
    return n_pixels // max(1, round(n_pixels / wanted))  # the nearest that a whole stride gives


def summary_of(sample: Sample, space: str, image: Image) -> Summary:
    """The sample of an image, in the space of that name."""
    if space in COLOR_SPACES and image.dtype.kind == "f":
        check_unit_range(sample.pixels, space, image)
    return Summary(sample, Space.for_pixels(space, sample.pixels, sample.weights, image.dtype))


def with_sample(summary: Summary, sample: Sample, image: Image) -> Summary:
    """Another sample in the same kind of space. One with a band map is kept, as centers are in its units."""
    space = summary.space
    return Summary(sample, space) if space.band_map else summary_of(sample, space.name, image)


def fit_summary(
    summary: Summary,
    method: Method,
    k: int | None,
    *,
    exact: bool,
    seed: int,
    start: np.ndarray | None = None,
) -> Run:
    """Bin the sample into cells and fit them; again with finer cells if binning lost too much.

    The working centers `start` replace the method's `init`, unless it was told which starts to make.
    """
    space = summary.space
    method = with_working_lengths(method, space)
    if (init := initial_centers(method)) is not None:
        if len(init[0]) != space.n_bands:
            raise DataError(f"init has centers of {len(init[0])} bands, but the image has {space.n_bands}.")
        method = with_initial_centers(method, to_working(init, space))
    cell_tolerance = 0 if exact else method.cell_tolerance(space.n_dims, summary.sample.stride == 1)
    has_default_init = getattr(method, "init", None) == getattr(type(method), "init", "")
    if start is not None and has_default_init and getattr(method, "n_init", 1) == 1:
        method = with_initial_centers(method, start)
    points = summary.points(k or 8, cell_tolerance)
    while True:
        run = method.fit(points, k, seed)
        hidden = points.hidden * space.scaling.unit**2
        if run.error is None or hidden <= _TOLERANCE_SLACK * cell_tolerance * max(run.error, 0):
            return run
        points = summary.points(
            k or 8, cell_tolerance, min(max(run.error, 0), hidden / cell_tolerance / _TOLERANCE_SLACK)
        )


def label_checked(
    scenes: Sequence[Scene], summary: Summary, fit: Callable[[Summary], Run], k: int | None
) -> Clustering:
    """Fit and label. If that shows rare values which the sample misjudged, do both again with them in it."""
    image, sample, space = scenes[0].image, summary.sample, summary.space
    if sample.stride == 1:
        return label_with(scenes, summary, fit(summary))
    found, labeler = _ordered(summary, fit(summary), scenes)
    labels, distances = found.sample_labels, found.sample_distances
    if space.name == "standard":
        varies = (sample.pixels != sample.pixels[0]).T.copy().any(axis=1)
        space = replace(space, scale=tuple(np.where(varies, 1, _UNKNOWN_SCALE) * space.scale))
    labeler = replace(labeler, space=space, outlier_distance=outlier_distance(sample, distances))
    labelings = labeler.label_scenes(scenes)
    corrected = corrected_sample(sample, labels, distances, found.run.fit, labeler, labelings, k)
    if corrected is None:
        return replace(found, labelings=labelings)
    del labelings  # Two sets of labels need not be in memory at once.
    summary = with_sample(summary, corrected, image)
    return label_with(scenes, summary, fit(summary))


def label_with(scenes: Sequence[Scene], summary: Summary, run: Run) -> Clustering:
    """Label with a finished fit of the summary."""
    found, labeler = _ordered(summary, run, scenes)
    return replace(found, labelings=labeler.label_scenes(scenes))


def _ordered(summary: Summary, run: Run, scenes: Sequence[Scene]) -> tuple[Clustering, Labeler]:
    """Put the darkest class first, and classify the sample."""
    sample, space, image = summary.sample, summary.space, scenes[0].image
    pixels, values = sample.pixels, space.to_image(run.fit.centers)
    if behind := pixels_behind(scenes, sample.keys):
        # Classes of features are ordered once they are labeled. A right guess here saves labeling again.
        (image, pixels), values = behind, None
    if values is None:
        labels = Labeler.of(space, run.fit).classify(sample.pixels)[0]
        counts = np.bincount(labels, sample.weights, len(run.fit.centers))
        sums = [np.bincount(labels, sample.weights * band, len(counts)) for band in pixels.T]
        values = np.transpose(sums) / np.maximum(counts, 1e-300)[:, None]
    if space.name != "raw" and image.dtype.kind != "f" and not space.band_map:
        # A class of one color must report that color, not what a round trip through the space makes of it.
        rounded = values.round()
        same = to_working(rounded.astype(sample.pixels.dtype), space) == run.fit.centers
        values = np.where(same.all(axis=1, keepdims=True), rounded, values)
    # Centers near 2**60 may be one float64 in the image's units, though not before the space's band map.
    levels = replace(space, band_map=None).to_image(run.fit.centers) if space.band_map else None
    order = darkest_first(
        values if levels is None else levels, white_level(image.dtype) if image.picture else None
    )
    return classified(summary, run.reordered(order), values.take(order, axis=0))


def classified(summary: Summary, run: Run, values: np.ndarray) -> tuple[Clustering, Labeler]:
    """The clustering whose classes are in the run's order, still without labelings; and what makes those."""
    space, labeler = summary.space, Labeler.of(summary.space, run.fit)
    labels, distances = labeler.classify(summary.sample.pixels)
    counts = np.zeros(labeler.k)
    error = _tally(labels, distances, summary.sample.weights, counts) / summary.weight
    found = Clustering(summary, run, values, labels, distances, counts, error * space.scaling.unit**2)
    return found, Labeler(space, labeler.classifier, labeler.k, error)


@kernel
def _tally(labels: np.ndarray, distances: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> float:
    """Add each weight to its class's count, and return the weighted sum of the distances."""
    error = 0.0
    for pixel in range(len(labels)):
        counts[labels[pixel]] += weights[pixel]
        error += weights[pixel] * distances[pixel]
    return error
