"""Classes too fine for a thumbnail, found among the pixels themselves: thin strokes, and scattered colors."""

import math
from typing import NamedTuple

import numpy as np

from pixclust.choose.classes import Classes, nearest_means
from pixclust.choose.contours import thin_classes
from pixclust.choose.modes import modes
from pixclust.choose.view import View, quantile, rows_of, spread_indices
from pixclust.color.spaces import white_level
from pixclust.summary.points import Summary

#: This many pixels of the sample are looked at.
_PIXELS = 1 << 13

#: Scattered colors are peaks of this depth in a density this share of the pixels' deviation wide. They are
#: sought if the classes leave this share of the variance, and taken if they leave only this share of that.
_DEPTH = 1.0
_WIDTH_IN_DEVIATIONS = 0.08
_NARROWEST = 2.0
_POOR_FIT = 0.12
_BETTER = 0.3
_MOST_SCATTERED = 32

#: Few pixels leave gaps by chance: the width in deviations is at least this over the root of their number.
_FEW_PIXELS_WIDTH = 1.5

#: Evenly spaced levels are rounded noise if one at an end is this rare beside the commonest.
_TAIL = 0.05

#: A pixel is part of a stroke if it is this far from every blend of two classes, and this many times as far
#: as most pixels are from their class, and this many deviations from the nearest class.
_STROKE = 25.0
_STROKE_IN_MEDIANS = 6.0
_STROKE_IN_DEVIATIONS = 3.0

#: In sRGB, edges are straight blends. Chroma counts less than luma, as JPEG smears it.
_LUMA_FIRST = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]]) * [
    [200],
    [110],
    [110],
]

#: A class of strokes needs this share of the pixels, or of those outside the largest class; and this many.
_STROKE_SHARE = 0.004
_FEWEST_PIXELS = 6

#: Artwork, whose pixels mostly lie within this of their class, may gain this many classes. Other images may
#: gain one, and only in place of a blur or as their second.
_FLAT = 2.5
_MOST_STROKES = 4

#: A thin class is a blur of strokes if its pixels differ by this much, and this many times what is usual.
_BLURRED = 12.0
_BLURRED_IN_MEDIANS = 5.0

#: With more classes than this, their blends cover every color. No more pixels than this are held to them.
MOST_BLENDED = 24
_MOST_SUSPECTS = 512


class Pixels(NamedTuple):
    """Some pixels of the sample.

    Attributes:
        local, judged, linear: (dimensions, n) float32 values: in the working space, as a view judges them,
            and in units in which an edge is a straight blend of its sides.
        weights, labels: those of their cells in the thumbnail.
    """

    local: np.ndarray
    judged: np.ndarray
    linear: np.ndarray
    weights: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, summary: Summary, view: View, labels: np.ndarray) -> "Pixels":
        chosen = spread_indices(len(summary.sample.keys), _PIXELS)
        cells = view.thumbnail.cells
        for missed in np.flatnonzero(
            np.bincount(labels.take(cells.take(chosen)), minlength=labels.max() + 1) < _FEWEST_PIXELS
        ):
            own = np.flatnonzero((labels == missed).take(cells))
            chosen = np.union1d(chosen, own[spread_indices(len(own), _FEWEST_PIXELS)])
        local = np.ascontiguousarray(rows_of(summary.groups, chosen).T)
        judged = linear = view.lens.judged(local)
        if summary.space.name in ("lab", "oklab"):
            pixels = summary.sample.pixels.take(chosen, axis=0)
            mixing = _LUMA_FIRST if pixels.shape[1] == 3 else _LUMA_FIRST[:1].sum(keepdims=True)
            linear = (mixing / white_level(pixels.dtype) @ pixels.T).astype(np.float32)
        cells = cells.take(chosen)
        return cls(local, judged, linear, view.weights.take(cells), labels.take(cells))


def scattered(pixels: Pixels, summary: Summary, view: View) -> np.ndarray | None:
    """Labels for pixels whose colors are distinct but not laid out in regions, if these are such."""
    values, ones = pixels.judged, np.ones(len(pixels.labels))
    classes = Classes.of(values, ones, pixels.labels)
    variance = classes.error + classes.between
    if classes.error <= _POOR_FIT * variance:
        return None
    blur = max(_WIDTH_IN_DEVIATIONS, _FEW_PIXELS_WIDTH / math.sqrt(max(len(ones), _MOST_SCATTERED)))
    width = max(_NARROWEST, blur * math.sqrt(variance), _level(summary) / view.lens.unit)
    labels = modes(values, ones, width, 0, _DEPTH)
    few = labels.max() < min(_MOST_SCATTERED, max(4, math.sqrt(len(labels)) / 2))
    return labels if few and Classes.of(values, ones, labels).error < _BETTER * classes.error else None


def is_noise(summary: Summary, view: View) -> bool:
    """Whether the images have neither regions nor distinct colors."""
    one_class = np.zeros(len(view.weights), np.int32)
    return not view.coherent and scattered(Pixels.of(summary, view, one_class), summary, view) is None


def _level(summary: Summary) -> float:
    """The local step between levels, if the values were once rounded: the teeth of a comb are no peaks."""
    pixels, space = summary.sample.pixels, summary.space
    levels, counts = np.unique(pixels[:: 1 + len(pixels) // _MOST_SUSPECTS].astype(float), return_counts=True)
    if len(levels) < 3:
        return 0
    gaps, steps = np.diff(levels), [1, white_level(pixels.dtype) / 255]
    if min(counts[0], counts[-1]) < _TAIL * counts.max() and len(levels) > 3:
        steps.append(gaps.min())
    fitting = [
        step for step in steps if np.abs(gaps / step - np.maximum((gaps / step).round(), 1)).max() < 0.05
    ]
    return max(fitting, default=0) * space.level_step(pixels) / space.frame.unit


def with_strokes(pixels: Pixels, view: View, cell_labels: np.ndarray) -> np.ndarray | None:
    """Labels with a class for each color of thin strokes, if there are any."""
    values = pixels.linear
    classes = Classes.of(values, pixels.weights, pixels.labels, cell_labels.max() + 1)
    if len(classes.sizes) > MOST_BLENDED:
        return None
    usual = math.sqrt(quantile(nearest_means(values, classes.means)[1], 0.5))
    blurred = classes.variances > max(_BLURRED, _BLURRED_IN_MEDIANS * usual) ** 2
    if blurred.any():
        blurred &= thin_classes(view, cell_labels)
    solid = (classes.sizes > 0) & ~blurred
    solid[classes.sizes.argmax()] = True
    centers, reach = classes.means[solid], max(_STROKE, _STROKE_IN_MEDIANS * usual)
    labels, distances = nearest_means(values, centers)
    fewest = max(_FEWEST_PIXELS, _STROKE_SHARE * len(labels) * (len(centers) > 1))
    own = _STROKE_IN_DEVIATIONS**2 * classes.variances[solid]
    far = values[:, distances > np.maximum(own, reach**2).take(labels)].T
    every = 1 + len(far) // _MOST_SUSPECTS
    far = far[::every].astype(float)
    for _ in range(_MOST_STROKES if usual < _FLAT else int(len(centers) == 1 or blurred.any())):
        misses = off_blends(far, centers) if len(far) * every >= fewest else np.zeros(0)
        far, misses = far[misses > reach] if len(misses) else far[:0], misses[misses > reach]
        if len(far) * every < fewest:
            break
        purest = far[misses.argsort(kind="stable")[-1 - len(far) // 10 :]]
        typical = purest[np.abs(purest - np.median(purest, axis=0)).sum(axis=1).argmin()]
        centers = np.vstack([centers, typical])
    return nearest_means(values, centers)[0] if len(centers) > solid.sum() else None


def off_blends(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Each row's distance from the nearest line segment between two centers."""
    first, second = np.nonzero(np.tri(len(centers)))
    squares = ((rows[:, None] - centers) ** 2).sum(axis=2)
    lengths = ((centers[first] - centers[second]) ** 2).sum(axis=1)
    along = (squares[:, first] + lengths - squares[:, second]) / 2
    share = np.clip(along / np.maximum(lengths, 1e-9), 0, 1)
    return np.sqrt(np.maximum(squares[:, first] - share * (2 * along - share * lengths), 0).min(axis=1))
