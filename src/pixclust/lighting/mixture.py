"""A small Gaussian mixture that stands for an image's materials while its light is estimated.

Unlike the method `GMM`, it lets the classes' shares change from place to place. Otherwise a corner with more
of a bright material would pass for a corner with more light.
"""

import math
from typing import NamedTuple

import numpy as np

from pixclust.lighting.least_squares import dot, sum_of
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, fma, load, splat, store, total

#: A point whose density is under this, about 4 deviations from every class, belongs to none of them.
_OUTLIER_DENSITY = 1e-3

#: Further bands mostly repeat the first few, so together they count as this many independent ones.
MOST_INDEPENDENT = 3

#: exp(-x) is taken as (1 + x / 64) ** -64. A larger base would lead to subnormal floats, which are slow.
_LARGEST_BASE = 1.8


class Mixture(NamedTuple):
    """Gaussian classes: (K, dimensions) `means` and `variances`, and (K,) `shares`."""

    means: np.ndarray
    variances: np.ndarray
    shares: np.ndarray

    @classmethod
    def empty(cls, k: int, n_dims: int) -> "Mixture":
        return cls(np.zeros((k, n_dims)), np.ones((k, n_dims)), np.ones(k))


def equal_slices(values: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    """(k, n) first memberships, times the weights: slices of equal weight, from low values to high."""
    order = values.argsort()
    ranks = np.minimum(weights[order].cumsum() * k, k - 1).astype(np.intp)
    members = np.zeros((k, len(values)), np.float32)
    members[ranks, order] = weights[order]
    return members


@kernel
def update_classes(
    points: np.ndarray, members: np.ndarray, least_variance: float, mixture: Mixture, work: np.ndarray
) -> None:
    """Fit the classes to (dimensions, n) points, given their (K, n) weighted memberships."""
    for index in range(len(members)):
        share = sum_of(members[index]) + 1e-20
        for dim in range(len(points)):
            mean = dot(members[index], points[dim]) / share
            for start in range(0, len(work), LANES):
                gap = load(points[dim], start) - mean
                store(work, start, gap * gap)
            mixture.variances[index, dim] = dot(members[index], work) / share + least_variance
            mixture.means[index, dim] = mean
        mixture.shares[index] = share


@kernel
def update_members(
    points: np.ndarray,
    weights: np.ndarray,
    mixture: Mixture,
    pooling: float,
    members: np.ndarray,
    densities: np.ndarray,
) -> None:
    """Renew the (K, n) weighted memberships, and each point's density.

    Points that follow each other must lie close together in the image. The shares in a run of them are those
    of its present memberships, mixed with the share `pooling` of the mixture's own.
    """
    independent = min(len(points), MOST_INDEPENDENT)
    say = independent / len(points)
    for index in range(len(members)):
        log_variances = 0.0
        for dim in range(len(points)):
            log_variances += math.log(mixture.variances[index, dim])
        peak = math.exp(-0.5 * say * log_variances)
        for start in range(0, len(weights), LANES):
            base = splat(np.float32(1))
            for dim in range(len(points)):
                gap = load(points[dim], start) - mixture.means[index, dim]
                base = fma(gap * (say / 128 / mixture.variances[index, dim]), gap, base)
            power = 1 / min(base, _LARGEST_BASE)
            for _ in range(6):
                power = power * power
            local = total(load(members[index], start)) / (total(load(weights, start)) + 1e-20)
            share = (1 - pooling) * local + pooling * mixture.shares[index]
            store(members[index], start, power * max(share * peak, 1e-12))
    outlier = math.exp(math.log(_OUTLIER_DENSITY) * (independent + 1) / 2)
    for start in range(0, len(weights), LANES):
        density = splat(np.float32(outlier))
        for index in range(len(members)):
            density += load(members[index], start)
        store(densities, start, density)
        scale = load(weights, start) / density
        for index in range(len(members)):
            store(members[index], start, load(members[index], start) * scale)
