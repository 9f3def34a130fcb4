"""The rough-set start: levels closer than a spacing cannot be told apart, so the histogram's peaks give K."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pixclust.checks import number
from pixclust.choose.classes import means_of
from pixclust.choose.finishing import by_kmeans
from pixclust.choose.probing import rows_of, spread_indices
from pixclust.choose.rule import Choice, Rule
from pixclust.choose.stages.scattered import is_noise
from pixclust.choose.view import View
from pixclust.cluster.method import Run
from pixclust.color.spaces import Space
from pixclust.image.blocks import to_working
from pixclust.image.image import Image
from pixclust.image.scene import Scene
from pixclust.summary.points import Summary
from pixclust.summary.sample import Sample, summarize

#: The default spacing cuts the range of the values into this number of intervals.
_INTERVALS = 6
#: The fraction of the values at each end that is left out of that range.
_OUTLYING = 0.001

#: Values that are nearly all distinct have no most frequent one, until they are rounded to this many levels.
_MOST_LEVELS = 256

#: The histogram is of no more pixels or levels than this, which is every level of 16 bits.
_PIXELS = 1 << 16


@dataclass(frozen=True, kw_only=True)
class RoughSet(Rule):
    """K and the starting centers from the histogram, and then k-means. For gray images of low contrast.

    Attributes:
        spacing: levels that differ by less are indiscernible. It is in the image's units for one band, in
            CIELAB lightness for a color picture, and in the bands' mean otherwise. By default, a sixth of
            the occupied range, or all of it if the image is noise.
    """

    name: ClassVar[str] = "roughset"

    spacing: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.spacing is not None:
            number("spacing", self.spacing, above=True)

    def sample(self, scenes: Sequence[Scene], seed: int) -> Sample:
        # A given spacing needs only the histogram. The default must also tell whether the image is noise.
        return summarize(scenes, _PIXELS, seed) if self.spacing else super().sample(scenes, seed)

    def choose(self, summary: Summary, images: Sequence[Image], seed: int) -> tuple[Run, Choice]:
        chosen = spread_indices(len(summary.sample.keys), _PIXELS)
        pixels, weights = summary.sample.pixels.take(chosen, axis=0), summary.sample.weights[chosen]
        band_map, gain = summary.space.band_map, summary.space.gain
        shades = _shades(band_map.forward(pixels) if band_map else pixels, images[0])
        levels, counts = _histogram(shades, weights, pixels)
        spacing = self.spacing and self.spacing * gain
        if spacing is None:
            low, high = _range(levels, counts)
            inside = (low <= levels) & (levels <= high)
            levels, counts = levels[inside], counts[inside]
            spacing = (high - low) / (1 if is_noise(summary, View(summary, images)) else _INTERVALS) or 1.0
        starts = _candidates(levels, counts, spacing)
        gaps: dict[int, float] = {}
        while len(starts) > 1:
            closest = int(np.diff(starts).argmin())
            gaps[len(starts)] = starts[closest + 1] - starts[closest]
            if gaps[len(starts)] >= spacing and len(starts) <= self.most:
                break
            starts[closest] = starts[closest : closest + 2].mean()
            starts = np.delete(starts, closest + 1)
        wanted = max((n for n, gap in gaps.items() if gap >= spacing), default=1)
        outcome = by_kmeans(summary, max(len(starts), self.k_min), _centers(summary, chosen, shades, starts))
        spacing, gaps = spacing / gain, {n: gap / gain for n, gap in gaps.items()}
        why = f"that many peaks of the histogram lie {spacing:.3g} or more apart"
        measure = "gap between the closest peaks"
        return outcome, self.choice(len(outcome.fit.centers), why, wanted, measure, gaps or {1: 0}, spacing)


def _centers(summary: Summary, chosen: np.ndarray, shades: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Local centers. With several bands, each is the mean of the pixels that are nearest a start in shade."""
    space = replace(summary.space, band_map=None)  # The shades are already mapped.
    if space.n_bands == 1:
        return space.scaling.local(to_working(starts[:, None], space))
    labels = np.searchsorted(starts[1:] / 2 + starts[:-1] / 2, shades).astype(np.int32)
    return means_of(rows_of(summary.groups, chosen).T, summary.sample.weights[chosen], labels)


def _shades(pixels: np.ndarray, image: Image) -> np.ndarray:
    if image.picture and image.n_bands == 3:
        return to_working(pixels, Space.for_pictures("lab", 3, image.dtype))[:, 0]
    return pixels.mean(axis=1, dtype=float)


def _range(levels: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The lowest and highest of the rising levels, but for a few stray pixels."""
    running = counts.cumsum()
    low, high = levels[running.searchsorted([_OUTLYING * running[-1], (1 - _OUTLYING) * running[-1]])]
    return (low, high) if low < high else (levels[0], levels[-1])


def _histogram(shades: np.ndarray, weights: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The occupied levels, rising, and their counts."""
    levels, inverse = np.unique(shades, return_inverse=True)
    counts = np.bincount(inverse, weights)
    if len(levels) <= _MOST_LEVELS:
        return levels, counts
    low, high = _range(levels, counts)
    step = (high - low) / _MOST_LEVELS
    step = math.ceil(step) if pixels.shape[1] == 1 and pixels.dtype.kind != "f" else step
    bins = np.unique((levels - low) // step, return_inverse=True)[1]
    return np.bincount(bins, counts * levels) / np.bincount(bins, counts), np.bincount(bins, counts)


def _candidates(levels: np.ndarray, counts: np.ndarray, spacing: float) -> np.ndarray:
    """The most frequent level in each interval that is occupied."""
    last = max(np.ceil((levels[-1] - levels[0]) / spacing) - 1, 0)
    intervals = np.minimum((levels - levels[0]) // spacing, last)
    order = np.lexsort((-counts, intervals))
    return levels[order[np.unique(intervals[order], return_index=True)[1]]]
