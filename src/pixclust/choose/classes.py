"""The sizes, means and covariances of labeled values."""

from typing import NamedTuple

import numpy as np

from pixclust.cluster.algorithms.lloyd import Lloyd
from pixclust.runtime.kernel import kernel
from pixclust.summary.points import Points


class Classes(NamedTuple):
    """(K,) weights, (K, dimensions) means and (K, dimensions, dimensions) covariances."""

    sizes: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray, labels: np.ndarray, k: int = 0) -> "Classes":
        """From (dimensions, n) float32 values and their int32 labels."""
        n_dims = len(values)
        sums = np.zeros((k or labels.max() + 1, n_dims, n_dims + 2))
        _add_moments(values, weights, labels, sums)
        sizes = sums[:, 0, -1]
        moments = sums / np.maximum(sizes, 1e-300)[:, None, None]
        means, lower = moments[:, :, -2], moments[:, :, :-2]
        squares = lower + (lower * (1 - np.eye(n_dims))).transpose(0, 2, 1)
        return cls(sizes, means, squares - means[:, :, None] * means[:, None, :])

    @property
    def variances(self) -> np.ndarray:
        """Each class's mean squared distance from its mean."""
        return np.maximum(np.einsum("kii->k", self.covariances), 0)

    @property
    def error(self) -> float:
        """The mean squared distance of all the values from their class's mean."""
        return float(self.sizes @ self.variances / self.sizes.sum())

    @property
    def between(self) -> float:
        """The variance of the means."""
        shares = self.sizes / self.sizes.sum()
        return float(shares @ ((self.means - shares @ self.means) ** 2).sum(axis=1))

    def costs(self) -> np.ndarray:
        """(K, K): how much joining two classes would add to `error`."""
        pairs = np.multiply.outer(self.sizes, self.sizes) / np.add.outer(self.sizes, self.sizes)
        return pairs / self.sizes.sum() * self.gaps()

    def gaps(self) -> np.ndarray:
        """(K, K) squared distances between the means, with infinity on the diagonal."""
        gaps = ((self.means[:, None] - self.means) ** 2).sum(axis=2)
        np.fill_diagonal(gaps, np.inf)
        return gaps


def ward_errors(classes: Classes) -> dict[int, float]:
    """The error at each number of classes, as the two that cost least are joined in turn."""
    errors = {len(classes.sizes): classes.error}
    while (k := len(classes.sizes)) > 1:
        costs = classes.costs()
        pair = list(divmod(int(costs.argmin()), k))
        errors[k - 1] = errors[k] + costs.min()
        sizes, means, rest = classes.sizes.copy(), classes.means.copy(), np.arange(k) != pair[1]
        sizes[pair[0]], means[pair[0]] = sizes[pair].sum(), sizes[pair] @ means[pair] / sizes[pair].sum()
        classes = classes._replace(sizes=sizes[rest], means=means[rest])
    return errors


def means_of(values: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The means alone, which with many bands cost far less than `Classes`."""
    sums = np.zeros((labels.max() + 1, len(values) + 1))
    values, weights = np.ascontiguousarray(values), np.ascontiguousarray(weights, float)
    _add_sums(values, weights, labels.astype(np.int32, copy=False), sums)
    return sums[:, :-1] / np.maximum(sums[:, -1:], 1e-300)


def nearest_means(values: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of the (dimensions, n) values, the nearest of the means, and the squared distance to it."""
    lloyd = Lloyd(Points(np.ascontiguousarray(values.T), np.ones(values.shape[1])), means.astype(np.float32))
    lloyd.assign()
    return lloyd.state.labels, lloyd.state.distances


def members_of(labels: np.ndarray, k: int = 0) -> list[np.ndarray]:
    """The rising indices that have each label, for at least `k` labels."""
    return np.split(labels.argsort(kind="stable"), np.bincount(labels, minlength=k).cumsum()[:-1])


def renumbered(groups: np.ndarray) -> np.ndarray:
    """The same grouping, with int32 numbers from 0 and none unused."""
    return (np.cumsum(np.bincount(groups) > 0, dtype=np.int32) - 1).take(groups)


@kernel
def _add_sums(values: np.ndarray, weights: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    for index in range(len(labels)):
        own, dim = sums[np.uint32(labels[index])], 0
        own[len(values)] += weights[index]
        while dim < len(values):
            own[dim] += weights[index] * values[dim, index]
            dim += 1


@kernel
def _add_moments(values: np.ndarray, weights: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    """Row d of a class's sums holds the products with dimensions 0 to d, and ends with the sum and weight."""
    n_dims = len(values)
    for index in range(len(labels)):
        own = sums[np.uint32(labels[index])]
        own[0, n_dims + 1] += weights[index]
        dim = 0
        while dim < n_dims:
            weighted = weights[index] * values[dim, index]
            own[dim, n_dims] += weighted
            other = 0
            while other <= dim:
                own[dim, other] += weighted * values[other, index]
                other += 1
            dim += 1
