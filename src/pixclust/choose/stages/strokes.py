"""Thin strokes of a color of their own, which a thumbnail blurs into their ground."""

import math

import numpy as np

from pixclust.choose.classes import Classes, nearest_means
from pixclust.choose.probing import medians, quantile
from pixclust.choose.stages.pixels import FEWEST_PIXELS, Pixels

#: A pixel of a stroke is this far from every blend of two classes. JPEG's ringing stays nearer.
_FAR = 25.0

#: In a noisy image it is also this many times as far as the median pixel is from its class.
_FAR_IN_MEDIANS = 6.0

#: A further class of strokes needs this share of the pixels. On a blank page, a few pixels are enough.
_LEAST_SHARE = 0.004

#: With more classes than this, their blends cover every color.
MOST_BLENDED = 24


def with_strokes(pixels: Pixels) -> np.ndarray | None:
    """Labels with a class for each color of thin strokes, if there are any."""
    values = pixels.linear
    classes = Classes.of(values, pixels.weights, pixels.labels)
    squares = nearest_means(values, classes.means)[1]
    reach = max(_FAR, _FAR_IN_MEDIANS * math.sqrt(quantile(squares, 0.5)))
    # In the thumbnail, dense strokes and their ground blur into one class, whose pixels differ widely.
    centers = classes.means[(classes.variances < reach**2) | (classes.sizes == classes.sizes.max())]
    k, squares = len(centers), nearest_means(values, centers)[1]
    fewest = max(FEWEST_PIXELS, _LEAST_SHARE * len(squares) * (k > 1))
    far = values[:, squares > reach**2].T.astype(float)
    while len(far) >= fewest and len(centers) <= MOST_BLENDED:
        misses = off_blends(far, centers)
        far, misses = far[misses > reach], misses[misses > reach]
        if len(far) >= fewest:
            # The farthest tenth are the least blended with their ground.
            purest = far[misses.argsort(kind="stable")[-1 - len(far) // 10 :]]
            centers = np.vstack([centers, purest[np.abs(purest - medians(purest)).sum(axis=1).argmin()]])
    return nearest_means(values, centers)[0] if len(centers) > k else None


def off_blends(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Each row's distance from the nearest line segment between two centers."""
    first, second = np.nonzero(np.tri(len(centers)))
    squares = ((rows[:, None] - centers) ** 2).sum(axis=2)
    lengths = ((centers[first] - centers[second]) ** 2).sum(axis=1)
    along = (squares[:, first] + lengths - squares[:, second]) / 2
    share = np.clip(along / np.maximum(lengths, 1e-9), 0, 1)
    return np.sqrt(np.maximum(squares[:, first] - share * (2 * along - share * lengths), 0).min(axis=1))
