"""From scenes to a model and its labels: summarize, fit, label, and check that the sample missed nothing."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pixclust.cluster.method import Fit, Method, Run
from pixclust.color.display import darkest_first
from pixclust.color.spaces import COLOR_SPACES, Space, white_level
from pixclust.errors import DataError
from pixclust.image.backends.storage import room_for
from pixclust.image.blocks import as_block, to_working
from pixclust.image.image import Image
from pixclust.image.scene import ALL_VALID, Scene, map_scenes
from pixclust.pipeline.inputs.scenes import check_unit_range
from pixclust.pipeline.inputs.units import settled_space, with_working_lengths
from pixclust.pipeline.labeling import Labeler, Tally, merge_tallies
from pixclust.runtime.properties import cached_property
from pixclust.summary.points import Summary
from pixclust.summary.sample import Sample, merge_samples, summarize

#: An image of this many pixels gets the sample that its method asks for. A larger one gets more, since
#: fitting is then a small part of the time, but never more than `_LARGEST_SAMPLE` values for that reason.
_SMALL_IMAGE = 400_000
_LARGEST_SAMPLE = 400_000

#: Cells are made finer if they hide this many times the share of the error that the method allows.
_TOLERANCE_SLACK = 3

#: Labeling collects about this share of the pixels, those farthest from their centers, up to this many.
_FAR_SHARE = 0.001
_MOST_FAR = 16_384

#: The model is fitted again if the sample misjudged, by this share of the whole error, either the far pixels
#: or the worth of a class that it drew only a few pixels of.
_SURPRISE = 0.02
_FEW_DRAWN = 64

_UNKNOWN_SCALE = 2.0**32


class Labeling(NamedTuple):
    """A scene's labels, its pixels in each class, and their working sum of squares."""

    labels: Any
    counts: np.ndarray
    inertia: float


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fit with its classes in order, and how it sorts the sample that it was made from.

    Attributes:
        values: (K, bands), the centers in the image's units.
        labels, distances: for each pixel of the sample, its class and local squared distance.
        drawn: (K,), how many of the images' pixels the sample suggests for each class.
    """

    summary: Summary
    outcome: Run
    values: np.ndarray
    labels: np.ndarray
    distances: np.ndarray
    drawn: np.ndarray

    @cached_property
    def error(self) -> float:
        """The mean local squared distance."""
        return float((self.distances * self.summary.sample.weights).sum() / self.summary.weight)


def fit_and_label(
    scenes: Sequence[Scene], space: str, method: Method, k: int | None, *, exact: bool, seed: int
) -> tuple[Fitted, list[Labeling]]:
    """Fit one model to the scenes, and label them all."""
    sample = summarize(scenes, None if exact else sample_size(scenes, method, k), seed)
    fit = functools.partial(fit_summary, method=method, k=k, exact=exact, seed=seed)
    space = settled_space(space, sample.pixels, scenes)
    return label_checked(scenes, summary_of(sample, space, scenes[0].image), fit, k)


def sample_size(scenes: Sequence[Scene], method: Method, k: int | None) -> int:
    """How many pixels to fit on."""
    n_bands = scenes[0].image.n_bands
    size = method.sample_size(k, n_bands)
    grown = size * math.sqrt(sum(scene.image.size for scene in scenes) / _SMALL_IMAGE)
    return max(size, int(min(grown, _LARGEST_SAMPLE / n_bands)))


def summary_of(sample: Sample, space: str, image: Image) -> Summary:
    """The sample of an image, in the space of that name."""
    if space in COLOR_SPACES and image.dtype.kind == "f":
        check_unit_range(sample.pixels, space, image)
    return Summary(sample, Space.for_pixels(space, sample.pixels, sample.weights, image.dtype))


def fit_summary(summary: Summary, method: Method, k: int | None, *, exact: bool, seed: int) -> Run:
    """Fit on cells that are fine enough not to matter."""
    space = summary.space
    method = with_working_lengths(method, space)
    if isinstance(init := getattr(method, "init", None), tuple):
        if len(init[0]) != space.n_bands:
            raise DataError(f"init has centers of {len(init[0])} bands, but the image has {space.n_bands}.")
        method = replace(method, init=to_working(np.array(init), space))  # type: ignore[call-arg]
    cell_tolerance = 0 if exact else method.cell_tolerance(space.n_dims, summary.sample.stride == 1)
    points = summary.points(k or 8, cell_tolerance)
    while True:
        outcome = method.fit(points, k, seed)
        hidden = points.hidden * space.scaling.unit**2
        if outcome.error is None or hidden <= _TOLERANCE_SLACK * cell_tolerance * max(outcome.error, 0):
            return outcome
        points = summary.points(
            k or 8, cell_tolerance, min(max(outcome.error, 0), hidden / cell_tolerance / _TOLERANCE_SLACK)
        )


def label_checked(
    scenes: Sequence[Scene], summary: Summary, fit: Callable[[Summary], Run], k: int | None
) -> tuple[Fitted, list[Labeling]]:
    """Fit and label. If that shows pixels which the sample misjudged, do both again with them in it."""
    image, sample = scenes[0].image, summary.sample
    fitted = _ordered(summary, fit(summary), image)
    reach = math.inf if sample.stride == 1 else _reach(fitted)
    labeler = _labeler(fitted, reach)
    labeled, tally = label_scenes(scenes, labeler)
    if reach == math.inf or not _misjudged(fitted, labeler, tally, k):
        return fitted, labeled
    del labeled
    sample, space = _corrected(fitted, labeler, tally), summary.space
    summary = Summary(sample, space) if space.band_map else summary_of(sample, space.name, image)
    return label_with(scenes, summary, fit(summary))


def label_with(scenes: Sequence[Scene], summary: Summary, outcome: Run) -> tuple[Fitted, list[Labeling]]:
    """Label with a finished fit of the summary."""
    fitted = _ordered(summary, outcome, scenes[0].image)
    return fitted, label_scenes(scenes, _labeler(fitted))[0]


def label_scenes(scenes: Sequence[Scene], labeler: Labeler) -> tuple[list[Labeling], Tally]:
    """Label every pixel of every scene."""

    def label(scene: Scene, offset: int) -> tuple[Labeling, Tally]:
        out = room_for(scene.image, labeler.dtype)
        work = functools.partial(
            labeler.tally, validity=scene.validity, shape=scene.image.shape, offset=offset, out=out
        )
        tally = scene.fold(work, merge_tallies, "Labeling")
        inertia = labeler.errors(tally)[0] * labeler.space.scaling.unit**2
        return Labeling(labeler.lazily(scene) if out is None else out, tally.counts, inertia), tally

    labeled, tallies = zip(*map_scenes(label, scenes, "Labeling"), strict=True)
    return list(labeled), merge_tallies(list(tallies))


def _labeler(fitted: Fitted, reach: float = math.inf) -> Labeler:
    space, fit = fitted.summary.space, fitted.outcome.fit
    if space.name == "standard" and reach < math.inf:
        # A band that is constant in the sample has no scale yet: any pixel that differs in it is far.
        varies = (fitted.summary.sample.pixels != fitted.summary.sample.pixels[0]).T.copy().any(axis=1)
        space = replace(space, scale=tuple(np.where(varies, 1, _UNKNOWN_SCALE) * space.scale))
    return Labeler(space, fit.classifier(space.scaling), len(fit.centers), fitted.error, reach)


def _classified(pixels: np.ndarray, space: Space, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    labeler = Labeler(space, fit.classifier(space.scaling), len(fit.centers))
    labels, distances = np.empty(len(pixels), labeler.dtype), np.empty(len(pixels), np.float32)
    labeler.label(as_block(pixels), ALL_VALID, labels, distances)
    return labels, distances


def _ordered(summary: Summary, outcome: Run, image: Image) -> Fitted:
    """Put the darkest class first."""
    sample, space, k = summary.sample, summary.space, len(outcome.fit.centers)
    labels, distances = _classified(sample.pixels, space, outcome.fit)
    drawn = np.bincount(labels, sample.weights, k)
    values = space.to_image(outcome.fit.centers)
    if values is None:
        sums = [np.bincount(labels, sample.weights * band, k) for band in sample.pixels.T]
        values = np.transpose(sums) / np.maximum(drawn, 1e-300)[:, None]
    if space.name != "raw" and image.dtype.kind != "f" and not space.band_map:
        # A class of one color must report that color, not what a round trip through the space makes of it.
        rounded = values.round()
        same = to_working(rounded.astype(sample.pixels.dtype), space) == outcome.fit.centers
        values = np.where(same.all(axis=1, keepdims=True), rounded, values)
    # Centers near 2**60 may be one float64 in the image's units, though not before the space's band map.
    levels = replace(space, band_map=None).to_image(outcome.fit.centers) if space.band_map else None
    order = darkest_first(
        values if levels is None else levels, white_level(image.dtype) if image.picture else None
    )
    ranks = order.argsort().astype(labels.dtype)
    return Fitted(
        summary, outcome.reordered(order), values[order], ranks.take(labels), distances, drawn[order]
    )


def _reach(fitted: Fitted) -> float:
    """The local squared distance that only a few pixels exceed."""
    distances = fitted.distances
    beyond = int(min(len(distances) * _FAR_SHARE, _MOST_FAR / fitted.summary.sample.stride))
    return float(np.partition(distances, -1 - beyond)[-1 - beyond])


def _misjudged(fitted: Fitted, labeler: Labeler, tally: Tally, k: int | None) -> bool:
    stride = fitted.summary.sample.stride
    error, far_error = labeler.errors(tally)
    expected = stride * float(fitted.distances[fitted.distances > labeler.reach].sum(dtype=float))
    excess = np.where(fitted.drawn < _FEW_DRAWN * stride, fitted.drawn - tally.counts, 0)
    centers = labeler.space.scaling.local(fitted.outcome.fit.centers).astype(float)
    # Without a class of their own, its pixels would add their distance to the next center.
    gaps = {
        rare: np.sort(((centers - centers[rare]) ** 2).sum(axis=1))[:2].max()
        for rare in np.flatnonzero(excess > 0)
    }
    overstated = max((excess[rare] * gap for rare, gap in gaps.items()), default=0)
    short = tally.far is not None and len(fitted.drawn) < (k or 0)
    return short or max(overstated, abs(far_error - expected)) > _SURPRISE * error


def _corrected(fitted: Fitted, labeler: Labeler, tally: Tally) -> Sample:
    """The far pixels at their true weight, and the rest of the sample weighted to the true class sizes."""
    sample, near = fitted.summary.sample, fitted.distances <= labeler.reach
    labels, counts = fitted.labels[near], tally.counts
    far = [] if tally.far is None else [tally.far]
    for part in far:
        counts = counts - np.bincount(
            _classified(part.pixels, labeler.space, fitted.outcome.fit)[0], minlength=labeler.k
        )
    weights = (np.maximum(counts, 1) / np.maximum(np.bincount(labels, minlength=labeler.k), 1))[labels]
    joined = merge_samples([Sample(sample.pixels[near], weights, sample.keys[near]), *far])
    return joined._replace(stride=sample.stride)
