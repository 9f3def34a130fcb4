"""The colors that a person would pick from a picture.

k-means gives most of its centers to the shades of large areas, and a center is a mean that no pixel need
have. So accents replace the centers that are missed least, and then each center moves to a common color of
its class.
"""

from dataclasses import replace

import numpy as np

from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Fit, Run, Step
from pixclust.cluster.nearest import squared_distance
from pixclust.image.blocks import to_working
from pixclust.palettes.accents import accents
from pixclust.pipeline.fitting import fit_summary
from pixclust.pipeline.labeling import Labeler
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, cast, load, splat, total, where
from pixclust.summary.points import Points, Summary

#: With more colors than this, k-means leaves out no hue, and its classes are too small to be muddy.
_MOST_WITH_ACCENTS = 32

#: The error allowed within cells, as a fraction of the fit's. Cells must be wide enough to show which colors
#: are common.
_CELL_TOLERANCE = 0.07

#: Lab is scaled by this, so that two shades of one color are nearer than two hues.
_SCALE = np.array([0.6, 1, 1], np.float32)

#: A color this much lighter or darker than mid gray weighs double, so that white and black keep their places.
_EXTREME = 25

#: Between these chromas in Lab, a color's weight rises by this much, as people notice vivid colors first.
_VIVID_CHROMAS, _VIVID_WEIGHT = (32, 52), 15

#: An accent is taken if it raises the weighted mean squared error by less than this.
_ACCENT_WORTH = 220

#: The iterations in which the other centers make up for the one that an accent replaced.
_STEPS = 3

#: A center looks for a common color within about this fraction of its class's variance.
_SEARCHED = 0.2

#: The variance that is assumed for an accent, which must not move to its dull shades.
_ACCENT_VARIANCE = 40


def fit_prominent(summary: Summary, k: int, exact: bool, seed: int) -> Run:
    """Up to `k` centers, each of them a pixel of a sample that is gray or in Lab."""
    space, pixels = summary.space, summary.sample.pixels
    if space.n_dims == 3 and k <= _MOST_WITH_ACCENTS:
        fit = Fit(_prominent(summary.points(k, _CELL_TOLERANCE), k, seed))
    else:
        fit = fit_summary(summary, KMeans(), k, exact=exact, seed=seed).fit
    nearest = _least_in_each(*Labeler.of(space, fit).classify(pixels))
    return Run((Step(Fit(to_working(pixels[nearest], space)), 0.0),), converged=True)


def _least_in_each(labels: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The index of the first lowest cost in each class that has members."""
    least = np.full(int(labels.max()) + 1, np.inf, costs.dtype)
    np.minimum.at(least, labels, costs)
    best = np.flatnonzero(costs == least.take(labels))
    return best[np.unique(labels[best], return_index=True)[1]]


def _prominent(points: Points, k: int, seed: int) -> np.ndarray:
    """Up to `k` of the points' values."""
    if len(points) <= k:
        return points.values
    shares = points.weights / points.weights.sum()
    lightness, a, b = points.values.T
    vivid = np.interp(np.sqrt(a * a + b * b), _VIVID_CHROMAS, (0, _VIVID_WEIGHT))
    weights = shares * (1 + ((lightness - 50) / _EXTREME) ** 2 + vivid)
    scaled = replace(points, values=points.values * _SCALE, weights=weights)
    centers = KMeans(refine=False).fit_local(scaled, k, seed).fit.centers.astype(np.float32)
    centers, is_accent = _with_accents(scaled, centers, accents(points.values, shares) * _SCALE)
    labels = ((centers**2).sum(axis=1) - 2 * scaled.values @ centers.T).argmin(axis=1)
    distances = ((scaled.values - centers.take(labels, axis=0)) ** 2).sum(axis=1)
    variances = np.bincount(labels, shares * distances)[labels] / np.bincount(labels, shares)[labels]
    variances[is_accent[labels]] = _ACCENT_VARIANCE
    costs = distances / (_SEARCHED * variances + 1e-9) - np.log(shares)
    return points.values[_least_in_each(labels, costs)]


def _with_accents(points: Points, centers: np.ndarray, offered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centers with the accents that are worth their error, and which are accents. One never is."""
    k = len(centers)
    is_accent, sums = np.zeros(k, bool), np.empty((k + 1, 5))
    error = _settle(points.groups, points.weights, centers, is_accent, 0, sums)
    for accent in offered:
        if is_accent.sum() == k - 1:
            break
        trial, fixed = np.concatenate([centers, accent[None]]), is_accent.copy()
        _settle(points.groups, points.weights, trial, fixed, 0, sums)
        replaced = np.where(fixed, np.inf, sums[:k, 4]).argmin()
        trial[replaced], fixed[replaced] = accent, True
        new_error = _settle(points.groups, points.weights, trial[:k], fixed, _STEPS, sums)
        if new_error < error + _ACCENT_WORTH:
            centers, is_accent, error = trial[:k], fixed, new_error
    return centers, is_accent


@kernel
def _settle(
    groups: np.ndarray,
    weights: np.ndarray,
    centers: np.ndarray,
    fixed: np.ndarray,
    steps: int,
    sums: np.ndarray,
) -> float:
    """Take `steps` of Lloyd's iteration in which the `fixed` centers stay, and return the squared error."""
    while True:
        error = _assign(groups, weights, centers, sums)
        if steps == 0:
            return error
        steps -= 1
        for center in range(len(centers)):
            if not fixed[center] and sums[center, 3] > 0:
                for dim in range(3):
                    centers[center, dim] = sums[center, dim] / sums[center, 3]


@inline
def _assign(groups: np.ndarray, weights: np.ndarray, centers: np.ndarray, sums: np.ndarray) -> float:
    """Return the squared error, and fill a row of `sums` for each center.

    A row has the weighted sum of the center's points, their weight, and the error that its removal would add.
    """
    sums[:] = 0
    error = 0.0
    for index in range(len(groups)):
        group, weight = groups[index], cast(load(weights, index * LANES), np.float32)
        label = splat(np.int32(0))
        best = second = splat(np.float32(1e9))
        for center in range(len(centers)):
            distance = squared_distance(group, centers[center])
            label = where(distance < best, center, label)
            best, second = min(best, distance), min(second, max(best, distance))
        error += total(weight * best)
        for center in range(len(centers)):
            own = where(label == center, weight, 0)
            for dim in range(3):
                sums[center, dim] += total(own * load(group, dim))
            sums[center, 3] += total(own)
            sums[center, 4] += total(own * (second - best))
    return error
