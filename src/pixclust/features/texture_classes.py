"""Learn the textures of some images, and the linear discriminant that tells them apart.

Blocks of cells are first cut into too many classes. Then two steps take turns: relabel the blocks by linear
discriminant analysis with a Potts prior, and merge the two classes that cost least to merge.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pixclust.cluster.kmeans import KMeans
from pixclust.color.spaces import Space
from pixclust.features.separable import Taps, averaging, blur_radius
from pixclust.features.texture_cells import Bands
from pixclust.image.blocks import to_groups, ungrouped
from pixclust.image.image import Window
from pixclust.image.scene import Scene
from pixclust.runtime.threads import parallel_map
from pixclust.summary.points import Points

#: Many bands are reduced to this many principal components, the *planes*.
_MOST_PLANES = 6

#: A logarithm is taken of each energy plus this share of its mean, and plus this much, to calm flat areas.
_FLOOR_SHARE, _LEAST_FLOOR = 0.1, 1e-3

#: Differences double with their lag in a smooth image, and stay the same in noise. The *grain* is the lag at
#: which they grow by this factor.
_SMOOTH_GROWTH = 1.45

#: No longer grain is looked for, which bounds the margin that a window needs.
_COARSEST_GRAIN = 8

#: The grain is measured on rows and columns this far apart.
_LINE_STEP = 16

#: Merging starts from this many classes, found in this many principal components.
_FIRST_CLASSES, _FIRST_COMPONENTS = 20, 8

#: Each class is a dimension of the features, so there are at most this many. Further ones cut the components.
_MOST_CLASSES = 16

#: This many components are kept as features, for differences that the classes do not show.
_KEPT_COMPONENTS = 4

#: Their size beside the memberships. At this size k-means cuts them only when it has classes to spare.
_COMPONENT_WEIGHT = 0.1

#: Each variance within classes is raised by this share, since few blocks estimate a covariance poorly.
_SHRINKAGE = 0.01

#: It is also raised by this much, or a drawing without noise would have infinitely distinct classes.
_LEAST_VARIANCE = 5e-4

#: A log likelihood counts as at most this far below the best, so a blemish cannot outvote its neighbors.
_MOST_EVIDENCE = 20

#: Descriptors are far from Gaussian, so their log likelihoods are trusted only by this factor.
_TRUST = 0.2

#: The Potts prior: what a class gains in log odds where all the neighbors belong to it.
_COHESION = 7

#: In the cost of a merge, a block counts by how deep it lies in its class, from 0 to 1, to this power.
#: Thin classes, such as those along borders, then go first.
_INTERIOR_POWER = 4

#: A merge costs this much less for each block on the border that it removes.
_BORDER_COST = 5

#: A merge that raises the log determinant of the covariance by less than this only joins parts of a texture.
_SLIGHT_COST = 0.17

#: The jump to a cost is that cost to this power, over the one before. Below 1, it favors more classes.
_JUMP_POWER = 0.8

#: There is just one texture unless some two classes are this many deviations apart.
_DISTINCT = 3.2


class Discriminant(NamedTuple):
    """Linear functions of descriptors: `descriptors @ weights + biases`.

    Attributes:
        weights: (descriptors, classes + components): each class's log likelihood, then the components.
        jumps: how sharply the cost of merging rises at 1 class, at 2, and so on. Empty if K was given.
    """

    weights: np.ndarray
    biases: np.ndarray
    n_classes: int
    jumps: tuple[float, ...]


def principal_bands(
    pixels: np.ndarray, space: Space, tiles: Sequence[tuple[Scene, Window]]
) -> tuple[Bands, float]:
    """The principal planes of (n, bands) pixels, most patterned in `tiles` first, and that one's grain."""
    conversion = space.conversion(np.dtype(float))
    values = ungrouped(to_groups(pixels, space), len(pixels)).astype(float)
    mean = values.mean(axis=0)
    variances, axes = np.linalg.eigh((values - mean).T @ (values - mean) / len(values))
    axes = axes[:, ::-1][:, :_MOST_PLANES] / (math.sqrt(max(variances[-1], 0)) or 1)
    bands = Bands(space.name, conversion.offset, conversion.scale, axes, mean @ axes)
    turn, grain = _grain(parallel_map(lambda tile: bands.planes(*tile), tiles))
    return bands._replace(axes=axes @ turn, mean=bands.mean @ turn), grain


def energy_floors(tiles: Sequence[np.ndarray], n_energies: int) -> np.ndarray:
    """What to add to each energy of these described cells, before taking its logarithm."""
    totals = sum((tile[:n_energies] * tile[-1]).reshape(n_energies, -1).sum(axis=1) for tile in tiles)
    return np.asarray(_FLOOR_SHARE * totals / sum(tile[-1].sum() for tile in tiles) + _LEAST_FLOOR, float)


def discriminant(tiles: Sequence[np.ndarray], k: int | None, seed: int) -> Discriminant:
    """Learn `k` classes, or as many as are distinct.

    Each tile is (descriptors + 1, *shape): the sums of its blocks, and last their counts of valid pixels.
    """
    blocks, fewest = _Blocks(tiles), min(k or 1, _MOST_CLASSES)
    axes, smooth = blocks.components()
    points = Points(np.ascontiguousarray(smooth.T, np.float32), np.ones(smooth.shape[1]))
    centers = KMeans(refine=False).fit(points, _FIRST_CLASSES, seed).fit.centers
    classes = blocks.classes(
        (centers @ smooth - 0.5 * (centers**2).sum(axis=1, keepdims=True)).argmax(axis=0)
    )
    merges: list[_Merge] = []
    while True:
        relabeled = blocks.relabeled(classes)
        # The prior may dissolve a class that the user asked for.
        classes = relabeled if len(relabeled.means) >= fewest else classes
        if len(classes.means) <= fewest:
            break
        merges.append(blocks.cheapest_merge(classes))
        classes = merges[-1].after
    jumps: tuple[float, ...] = ()
    if k is None and merges:
        best, jumps = _sharpest(merges)
        classes = best or classes
    weights = np.hstack([classes.weights, _COMPONENT_WEIGHT * axes[:, :_KEPT_COMPONENTS]])
    biases = -blocks.mean @ weights
    biases[: len(classes.means)] += classes.biases
    return Discriminant(weights, biases, len(classes.means), jumps)


def memberships(scores: np.ndarray, counts: np.ndarray, k: int, spans: Sequence[float]) -> np.ndarray:
    """The features of cells, from their discriminant's (k + components, *shape) values.

    `counts` are the cells' valid pixels, and `spans` the scale in cells along each axis of space.
    """
    near, far = (averaging(counts, [span / part for span in spans]) for part in (4, 2))
    scores = near(scores)
    scores[:k] = odds = _evidence(scores[:k])
    features = far(scores)
    # The last blur keeps the cells from showing as steps along borders.
    features[:k] = near(_mean_field(odds, far(_softmax(features[:k] / _TRUST)), far))
    return features


def memberships_reach(spans: Sequence[float]) -> list[int]:
    """How many cells away, along each axis, a score affects `memberships`."""
    return [2 * blur_radius(span / 4) + 3 * blur_radius(span / 2) for span in spans]


class _Classes(NamedTuple):
    """Labels without gaps; each class's share around each block, its mean, and its linear log likelihood."""

    labels: np.ndarray
    around: np.ndarray
    means: np.ndarray
    weights: np.ndarray

    @property
    def biases(self) -> np.ndarray:
        return np.asarray(-0.5 * (self.means * self.weights.T).sum(axis=1))

    def merged(self, first: int, second: int) -> "_Classes":
        """With a class joined to an earlier one. The covariance is left for the next relabeling to update."""
        numbers = np.arange(len(self.means))
        numbers -= numbers > second
        numbers[second] = first
        joining = _one_hot(numbers, len(numbers) - 1)
        shares = joining * np.bincount(self.labels)
        shares /= shares.sum(axis=1, keepdims=True)
        return _Classes(
            numbers[self.labels], joining @ self.around, shares @ self.means, self.weights @ shares.T
        )


class _Merge(NamedTuple):
    """The classes before and after, the rise in log determinant, and the pair's Mahalanobis distance."""

    before: _Classes
    after: _Classes
    cost: float
    distance: float


class _Blocks:
    """The blocks that are well filled, as centered (descriptors, n) `values`, with their neighbors."""

    def __init__(self, tiles: Sequence[np.ndarray]) -> None:
        least = max(tile[-1].max() for tile in tiles) / 2
        values, neighbors, n = [], [], 0
        for tile in tiles:
            kept = tile[-1] >= least
            values.append(tile[:-1, kept] / tile[-1, kept])
            numbers = np.full(np.add(kept.shape, 2), -1)
            numbers[(slice(1, -1),) * kept.ndim][kept] = np.arange(n, n := n + int(kept.sum()))
            shifts = itertools.product(*([slice(at, at + size) for at in range(3)] for size in kept.shape))
            neighbors.append(np.stack([numbers[shift][kept] for shift in shifts]))
        self.values = np.ascontiguousarray(np.hstack(values), float)
        self.mean = self.values.mean(axis=1)
        self.values -= self.mean[:, None]
        around = np.hstack(neighbors)
        self._averaging = Taps.of(around, 1 / (around >= 0).sum(axis=0), n)

    def average(self, values: np.ndarray) -> np.ndarray:
        """(rows, n) values, averaged over each block and those around it."""
        return self._averaging.along(values.astype(np.float32, copy=False), 1)

    def components(self) -> tuple[np.ndarray, np.ndarray]:
        """The axes of most variance next to the noise, and the smoothed blocks on those axes."""
        smooth = self.average(self.values)
        noise = self.values - smooth
        whitening = np.linalg.inv(np.linalg.cholesky(_regularized(noise @ noise.T / noise.shape[1])))
        smooth = whitening @ smooth
        variances, axes = np.linalg.eigh(smooth @ smooth.T / smooth.shape[1])
        axes = axes[:, ::-1][:, :_FIRST_COMPONENTS] / np.sqrt(max(variances[-1], 1))
        return whitening.T @ axes, axes.T @ smooth

    def classes(self, labels: np.ndarray) -> _Classes:
        """Gaussians with one covariance, fitted to the labels. Mixed blocks on borders count less."""
        labels = ((np.bincount(labels) > 0).cumsum() - 1)[labels]
        members = _one_hot(labels, labels.max() + 1)
        around = self.average(members)
        inside = around[labels, np.arange(len(labels))]
        weighted, sizes = self.values * inside, np.bincount(labels, inside**2)
        means = members * inside @ weighted.T / sizes[:, None]
        within = (weighted @ weighted.T - means.T * sizes @ means) / sizes.sum()
        return _Classes(labels, around, means, np.linalg.solve(_regularized(within), means.T))

    def relabeled(self, classes: _Classes) -> _Classes:
        """The classes after each block has moved to the one that it and its neighbors favor."""
        odds = _evidence((classes.weights.T @ self.values + classes.biases[:, None]).astype(np.float32))
        shares = _mean_field(odds, classes.around, self.average)
        return self.classes(shares.argmax(axis=0))

    def cheapest_merge(self, classes: _Classes) -> _Merge:
        """The merge that raises the covariance's log determinant least, less the border that it removes."""
        labels, around, n = classes.labels, classes.around, len(classes.labels)
        # In a class one block wide, a third of the blocks around are alike. Such a block counts for nothing.
        depths = np.maximum(1.5 * around[labels, np.arange(n)] - 0.5, 0)
        shares = np.bincount(labels, depths**_INTERIOR_POWER) / n + np.finfo(float).eps
        products = classes.means @ classes.weights
        squares = np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)
        costs = np.log1p(squares / (1 / shares[:, None] + 1 / shares))
        net = costs - _BORDER_COST * (around @ _one_hot(labels, len(around)).T) / n
        np.fill_diagonal(net, np.inf)
        pair = divmod(int(net.argmin()), len(net))
        return _Merge(classes, classes.merged(*sorted(pair)), costs[pair], squares[pair] ** 0.5)


def _sharpest(merges: Sequence[_Merge]) -> tuple[_Classes | None, tuple[float, ...]]:
    """The classes before the sharpest jump in cost, or None for one texture; and the jump at each K."""
    costs = np.maximum.accumulate([_SLIGHT_COST, *(merge.cost for merge in merges)])
    counts = np.array([len(merge.before.means) for merge in merges])
    rises = costs[1:] ** _JUMP_POWER / costs[:-1] * (counts <= _MOST_CLASSES)
    best = int(rises.argmax())
    is_distinct = costs[-1] > _SLIGHT_COST and max(merge.distance for merge in merges[best:]) > _DISTINCT
    jumps = np.bincount(counts - 1, rises)[:_MOST_CLASSES]
    return merges[best].before if is_distinct else None, tuple(jumps.tolist())


def _grain(tiles: Sequence[np.ndarray]) -> tuple[np.ndarray, float]:
    """The principal axes of the differences between neighbors in some planes, and the first one's grain."""
    views = [view for tile in tiles for view in (tile, tile.swapaxes(-1, -2))]
    lines = [np.ascontiguousarray(view[..., ::_LINE_STEP, :]) for view in views]

    def differences(lag: int) -> np.ndarray:
        steps = np.hstack([(some[..., lag:] - some[..., :-lag]).reshape(len(some), -1) for some in lines])
        valid = np.hstack([some[-1, ..., lag:].reshape(-1) for some in lines])
        return steps[:-1].compress((valid > 0) & (steps[-1] == 0), axis=1).astype(float)

    near = differences(1)
    axes = np.linalg.eigh(near @ near.T)[1][:, ::-1]
    lag, growth, size = 1, 2.0, _mean_size(axes[:, 0] @ near)
    while lag < _COARSEST_GRAIN and size:
        wider = _mean_size(axes[:, 0] @ differences(2 * lag))
        if wider / size < _SMOOTH_GROWTH:
            return axes, lag * 2 ** ((wider / size - _SMOOTH_GROWTH) / (growth - wider / size))
        lag, growth, size = 2 * lag, wider / size, wider
    return axes, lag


def _mean_size(values: np.ndarray) -> float:
    return float(abs(values).sum() / max(1, values.size))


def _evidence(likelihoods: np.ndarray) -> np.ndarray:
    """What (classes, ...) log likelihoods add to the log odds of each class."""
    return np.asarray(_TRUST * np.maximum(likelihoods - likelihoods.max(axis=0), -_MOST_EVIDENCE))


def _softmax(odds: np.ndarray) -> np.ndarray:
    shares: np.ndarray = np.exp(odds - odds.max(axis=0))
    shares /= sum(shares[1:], shares[0])  # NumPy's own sum picks its order by the shape.
    return shares


def _mean_field(
    odds: np.ndarray, around: np.ndarray, average: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Memberships that weigh each place's log odds against each class's share `around` it, in two rounds."""
    return _softmax(odds + _COHESION * average(_softmax(odds + _COHESION * around)))


def _one_hot(labels: np.ndarray, k: int) -> np.ndarray:
    return np.asarray(labels == np.arange(k)[:, None], np.float32)


def _regularized(covariance: np.ndarray) -> np.ndarray:
    return covariance + np.diag(_SHRINKAGE * covariance.diagonal() + _LEAST_VARIANCE)
