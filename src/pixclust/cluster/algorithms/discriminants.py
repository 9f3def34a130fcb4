"""Fast labels for colors under Gaussians that share one weight and one covariance, as `Auto` makes them.

The quadratic term of the log density is then the same in every class, so linear functions decide.
"""

from typing import NamedTuple

import numpy as np

from pixclust.runtime.kernel import inline
from pixclust.runtime.lanes import Lanes, fma, load, splat, where

#: Up to this constant term, float32 rounds a function's value by less than 0.001. Means that lie more
#: standard deviations from the origin need the general formula.
_LARGEST_OFFSET = 1e4


class Discriminants(NamedTuple):
    """(K, 3) local means, and (K, 4) coefficients of linear functions. The lowest function wins."""

    means: np.ndarray
    planes: np.ndarray

    @classmethod
    def of(cls, means: np.ndarray, whitener: np.ndarray) -> "Discriminants | None":
        """From a (3, 3) whitener, or its (3, 1) diagonal. None if they would be imprecise."""
        square = whitener if whitener.shape[1] == 3 else np.diag(whitener[:, 0])
        white = means.astype(float) @ square.T
        offsets = np.square(white).sum(axis=1)
        if offsets.max() > _LARGEST_OFFSET:
            return None
        return cls(means, np.column_stack([-2 * white @ square, offsets]).astype(np.float32))


@inline
def lowest_discriminant(group: np.ndarray, discriminants: Discriminants) -> tuple[Lanes, Lanes]:
    """Each lane's class, and its squared distance to that class's mean."""
    means, planes = discriminants.means, discriminants.planes
    x, y, z = load(group, 0), load(group, 1), load(group, 2)
    label, best = splat(np.int32(0)), splat(np.float32(np.inf))
    for which in range(len(means)):
        cost = fma(x, planes[which, 0], fma(y, planes[which, 1], fma(z, planes[which, 2], planes[which, 3])))
        label, best = where(cost < best, which, label), min(cost, best)
    # For so few classes, selecting each lane's mean is faster than gathering it with `take`.
    mean_x = mean_y = mean_z = splat(np.float32(0))
    for which in range(len(means)):
        own = label == which
        mean_x = where(own, means[which, 0], mean_x)
        mean_y = where(own, means[which, 1], mean_y)
        mean_z = where(own, means[which, 2], mean_z)
    x, y, z = x - mean_x, y - mean_y, z - mean_z
    return label, fma(x, x, fma(y, y, z * z))
