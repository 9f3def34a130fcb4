"""A small Gaussian mixture that stands for an image's materials while its light is estimated.

Unlike the method `GMM`, it lets the classes' shares change from place to place. Otherwise a corner with more
of a bright material would pass for a corner with more light.
"""

import math
from typing import NamedTuple

import numpy as np

from pixclust.lighting.least_squares import dot
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, fma, load, splat, store, total

#: A point whose density is under this, about 4 deviations from every class, belongs to none of them.
_OUTLIER_DENSITY = 1e-3

#: exp(-x) is taken as (1 + x / 64) ** -64. Beyond this base the power would leave the range of float32.
_LARGEST_BASE = 2.0


class Mixture(NamedTuple):
    """Round Gaussian classes: (K, dimensions) `means`, and (K,) `variances` and `shares`."""

    means: np.ndarray
    variances: np.ndarray
    shares: np.ndarray

    @classmethod
    def empty(cls, k: int, n_dims: int) -> "Mixture":
        return cls(np.zeros((k, n_dims)), np.ones(k), np.ones(k))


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
        share = 1e-20
        for start in range(0, len(work), LANES):
            share += total(load(members[index], start))
        squares = 0.0
        for dim in range(len(points)):
            mean = dot(members[index], points[dim]) / share
            for start in range(0, len(work), LANES):
                gap = load(points[dim], start) - mean
                store(work, start, gap * gap)
            squares += dot(members[index], work)
            mixture.means[index, dim] = mean
        mixture.shares[index] = share
        mixture.variances[index] = squares / share / len(points) + least_variance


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
    for start in range(0, len(weights), LANES):
        weight = load(weights, start)
        local = (1 - pooling) / (total(weight) + 1e-20)
        density = splat(np.float32(_OUTLIER_DENSITY))
        for index in range(len(members)):
            squares = splat(np.float32(0))
            for dim in range(len(points)):
                gap = load(points[dim], start) - mixture.means[index, dim]
                squares = fma(gap, gap, squares)
            variance = mixture.variances[index]
            power = 1 / min(fma(squares, 1 / (128 * variance * len(points)), 1), _LARGEST_BASE)
            for _ in range(6):
                power = power * power
            share = local * total(load(members[index], start)) + pooling * mixture.shares[index]
            power = power * (share / math.sqrt(variance))
            store(members[index], start, power)
            density += power
        store(densities, start, density)
        scale = weight / density
        for index in range(len(members)):
            store(members[index], start, load(members[index], start) * scale)
