"""Joining the pieces of a shaded class, which differ in color only because they lie apart.

Within two classes, color is fitted as one quadratic function of position. If that function also accounts for
the gap between their means, they are one surface under changing light.
"""

import numpy as np

from pixclust.choose.classes import Classes, renumbered
from pixclust.choose.view import View

#: Every so many cells are enough to show a slope.
_EVERY = 3

#: Slopes and curvatures that a small piece cannot show are shrunk toward 0. Positions run from -1 to 1.
_RIDGE = 2e-4

#: A gap must be predicted to within this much, which allows for noise.
_SLACK = 2.5

#: The allowance grows by this share of the gap, since light is not exactly quadratic.
_SHARE = 0.3

#: Gray gets only this part of the allowance: along one axis, a prediction often fits by chance.
_GRAY_PART = 0.4

#: Under patchy light, colors are also one if their gap lies along the direction of their shading, and is
#: within this many standard deviations of the strongest shading.
_DEVIATIONS = 4.0


def without_shading(view: View, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """The labels with such pieces joined, and the variance within classes that is not shading."""
    places, values = view.thumbnail.places[::_EVERY].T, view.thumbnail.values[:, ::_EVERY]
    terms = [*places, *(places[i] * places[j] for i in range(len(places)) for j in range(i + 1))]
    n, groups = len(terms), np.arange(labels.max() + 1)
    weights = view.weights[::_EVERY] ** 2
    classes = Classes.of(np.array([*terms, *values]), weights, labels[::_EVERY].copy(), len(groups))
    gaps = np.sqrt(classes._replace(means=classes.means[:, n:]).gaps())
    seen = classes.sizes > 0
    first, second = np.nonzero(np.triu(seen & seen[:, None], 1))
    shifts = classes.means[first] - classes.means[second]
    pooled = classes.covariances[first] + classes.covariances[second]
    slopes = _slopes(pooled, n)
    misses = np.linalg.norm(shifts[:, n:] - (shifts[:, None, :n] @ slopes)[:, 0], axis=1)
    same = misses < (_SLACK + _SHARE * gaps[first, second]) * (_GRAY_PART if view.lens.gray else 1)
    own = classes.covariances
    drifts = own[:, n:, :n] @ _slopes(own, n)
    drifted = np.einsum("kii->k", drifts)
    if not view.lens.gray:
        axes = np.linalg.eigh(drifts[first] + drifts[second])[1]
        squares = gaps[first, second] ** 2
        aside = np.sqrt(np.maximum(squares - (axes[:, :, -1] * shifts[:, n:]).sum(axis=1) ** 2, 0))
        same |= (aside < _SLACK) & (squares < _DEVIATIONS**2 * drifted.max())
    for kept, gone in zip(first[same], second[same], strict=True):
        groups[groups == groups[gone]] = groups[kept]
    texture = np.einsum("kii->k", own[:, n:, n:]) - drifted
    # A plain background must not hide the texture of what stands on it.
    rest = classes.sizes * (np.arange(len(groups)) != classes.sizes.argmax())
    mean = max(sizes @ texture / (sizes.sum() or 1) for sizes in (classes.sizes, rest))
    return renumbered(groups).take(labels), float(mean)


def _slopes(covariances: np.ndarray, n: int) -> np.ndarray:
    """Regress the colors on the first `n` variables, which are the terms of position."""
    return np.linalg.solve(covariances[:, :n, :n] + _RIDGE * np.eye(n), covariances[:, :n, n:])
