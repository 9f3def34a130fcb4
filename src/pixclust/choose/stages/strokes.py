"""Thin strokes of a color of their own, which a thumbnail blurs into their ground."""

import math

import numpy as np

from pixclust.choose.classes import Classes, nearest_means
from pixclust.choose.probing import medians, quantile
from pixclust.choose.stages.contours import thin_classes
from pixclust.choose.stages.pixels import FEWEST_PIXELS, Pixels
from pixclust.choose.view import View

#: A pixel is part of a stroke if it is this far from every blend of two classes, and this many times as far
#: as most pixels are from their class, and this many deviations from the nearest class.
_STROKE = 25.0
_STROKE_IN_MEDIANS = 6.0
_STROKE_IN_DEVIATIONS = 3.0

#: A class of strokes needs this share of the pixels, unless there is only one other class.
_STROKE_SHARE = 0.004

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
    fewest = max(FEWEST_PIXELS, _STROKE_SHARE * len(labels) * (len(centers) > 1))
    own = _STROKE_IN_DEVIATIONS**2 * classes.variances[solid]
    far = values[:, distances > np.maximum(own, reach**2).take(labels)].T
    every = 1 + len(far) // _MOST_SUSPECTS
    far = far[::every].astype(float)
    most = _MOST_STROKES if usual < _FLAT else int(len(centers) == 1 or blurred.any())
    for _ in range(most):
        misses = off_blends(far, centers)
        far, misses = far[misses > reach], misses[misses > reach]
        if len(far) * every < fewest:
            break
        purest = far[misses.argsort(kind="stable")[-1 - len(far) // 10 :]]
        typical = purest[np.abs(purest - medians(purest)).sum(axis=1).argmin()]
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
