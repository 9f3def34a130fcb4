"""The default rule: as many classes as a person would see.

On a thumbnail, find the peaks of color. If they explain the image, as in artwork, they are its classes. If
not, as in a photo, grow k-means instead. Then add the colors that are too rare or too thin for either.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from pixclust.choose.classes import Classes, means_of, nearest_means, renumbered, ward_errors
from pixclust.choose.finishing import by_kmeans, by_nearest, like_labels
from pixclust.choose.lens import RESOLUTION
from pixclust.choose.rule import Choice, Rule
from pixclust.choose.stages.backdrops import evened
from pixclust.choose.stages.chroma import Chroma
from pixclust.choose.stages.modes import modes
from pixclust.choose.stages.patches import with_patches, with_spots
from pixclust.choose.stages.pixels import Pixels
from pixclust.choose.stages.scattered import scattered
from pixclust.choose.stages.shading import without_shading
from pixclust.choose.stages.splitting import by_splitting, split_once
from pixclust.choose.stages.strokes import with_strokes
from pixclust.choose.view import View
from pixclust.cluster.method import Run
from pixclust.image.image import Image
from pixclust.summary.points import Summary

#: A peak needs this strength: its share of the image times its log height. Noise and JPEG make weaker ones.
_STRENGTH = 0.008


@dataclass(frozen=True, kw_only=True)
class Auto(Rule):
    """As many classes as a person would see, whatever the image's size. The default of `segment`."""

    name: ClassVar[str] = "auto"

    def choose(self, summary: Summary, images: Sequence[Image], seed: int) -> tuple[Run, Choice]:
        view = View(summary, images)
        cells, texture = np.zeros(len(view.weights), np.int32), 0.0
        if view.coherent:
            cells, texture = without_shading(
                view, modes(view.thumbnail.values, view.weights, RESOLUTION, _STRENGTH)
            )
        # In a photo, the variance about the peaks, shading aside, is more than binning and noise explain.
        # A gradient spans two cells, so its square is about twice a variance.
        is_photo = texture > RESOLUTION**2 + view.grain**2 / 2
        if is_photo:
            found = _in_photo(
                summary, view, Chroma.of(summary.space, view.lens, images[0].picture), self.most
            )
        else:
            found = _in_flat_colors(summary, view, cells)
        pixels, run, why = found
        # Dithering has the texture of a photo, but most of its variance is too fine for the thumbnail.
        is_plain_photo = (
            is_photo and pixels.judged.var(axis=1).sum() < 2 * view.thumbnail.values.var(axis=1).sum()
        )
        if not is_plain_photo and (labels := scattered(pixels, summary, view)) is not None:
            pixels, run = pixels._replace(labels=labels), None
            why = "that many colors stand apart, though not as regions"
        pixels = pixels._replace(labels=renumbered(pixels.labels))
        wanted = int(pixels.labels.max()) + 1
        k = min(max(wanted, self.k_min), self.most)
        if run is None or k != wanted or k == 1 or len(run.fit.centers) < self.k_min:
            run = by_kmeans(summary, k, means_of(pixels.local, np.ones(len(pixels.labels)), pixels.labels))
        if wanted == 1:
            why = "nothing stands apart from noise or shading"
        measure = "distance of pixels from their centers (white to black is about 100)"
        return run, self.choice(len(run.fit.centers), why, wanted, measure, _evidence(pixels))


class _Found(NamedTuple):
    """Labeled pixels, their model unless k-means is to make it, and why there are so many classes."""

    pixels: Pixels
    run: Run | None
    why: str


def _in_flat_colors(summary: Summary, view: View, peaks: np.ndarray) -> _Found:
    why = "that many colors stand apart from noise and shading"
    pixels = Pixels.of(summary, view, peaks)
    if not view.coherent:
        return _Found(pixels, None, why)
    if (labels := with_strokes(pixels)) is not None:
        return _Found(pixels._replace(labels=labels), None, f"{why}, counting thin strokes")
    if (spotted := with_spots(view, peaks)).max() > peaks.max():
        pixels, why = Pixels.of(summary, view, spotted), f"{why}, counting small spots"
    return _Found(pixels, like_labels(summary, pixels, view.lens.unit), why)


def _in_photo(summary: Summary, view: View, chroma: Chroma | None, most: int) -> _Found:
    stretch = np.asarray if chroma is None else chroma.stretched
    even = evened(view)
    weights = np.ones(len(view.weights)) if chroma is None else chroma.weights(even)
    broad = by_splitting(stretch(even), weights, most + 1)
    centers, cells = with_patches(view, stretch(view.thumbnail.values), broad)
    why = "the colors vary widely, and another split would gain little"
    if added := len(centers) - len(broad):
        why += f"; small patches of color add {added}"
    # Cells blur fine detail, so the centers are moved to the means of their pixels.
    pixels = Pixels.of(summary, view, cells)
    judged = stretch(pixels.judged)
    labels = renumbered(nearest_means(judged, centers)[0])
    labels = renumbered(nearest_means(judged, means_of(judged, np.ones(len(labels)), labels))[0])
    pixels = pixels._replace(labels=labels)
    return _Found(pixels, by_nearest(summary, pixels, None if chroma is None else chroma.metric), why)


def _evidence(pixels: Pixels) -> dict[int, float]:
    """The root mean square error with these classes, with fewer by merging the closest, and with one more."""
    ones = np.ones(len(pixels.labels))
    errors = ward_errors(Classes.of(pixels.judged, ones, pixels.labels))
    errors[max(errors) + 1] = split_once(pixels.judged, ones, pixels.labels)[1]
    return {n: math.sqrt(max(error, 0)) for n, error in errors.items()}
