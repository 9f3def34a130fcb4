"""Patches of a color that no class is near: too small to make a peak or a split, but plain to see."""

from collections.abc import Iterator

import numpy as np

from pixclust.choose.classes import Classes, nearest_means, renumbered
from pixclust.choose.probing import spread_indices
from pixclust.choose.stages.strokes import MOST_BLENDED, off_blends
from pixclust.choose.view import View
from pixclust.runtime.lanes import LANES

#: In a photo, a patch is this far from every class: 23 in CIELAB's a and b, which count three times.
_FAR = 70.0

#: There, the patches of one color must cover this share of the image, since every photo has colored specks.
_LEAST_AREA = 0.001

#: Among flat colors, a spot of any size counts if it is this far from them, and from the blends of them that
#: JPEG leaves along edges.
_FAR_FROM_FLAT = 35.0


def with_patches(view: View, values: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centers of a photo's `values`, with one more for each color of patches, and the cells' labels."""
    labels, squares = nearest_means(values, centers)
    far = _eroded(view, squares > _FAR**2)
    for group in _groups(values, far, _FAR, _LEAST_AREA * len(labels)):
        labels[group] = len(centers)
        centers = np.vstack([centers, values[:, group].mean(axis=1)])
    return centers, renumbered(labels)


def with_spots(view: View, labels: np.ndarray) -> np.ndarray:
    """The labels of cells of flat colors, with a further class for each color of spots."""
    values, labels = view.thumbnail.values, labels.copy()
    classes = Classes.of(values, view.weights, labels)
    if len(classes.means) > MOST_BLENDED:
        return labels
    # Shading takes a class's own cells up to two standard deviations from its mean.
    reach = _FAR_FROM_FLAT + 2 * classes.error**0.5
    far = _eroded(view, nearest_means(values, classes.means)[1] > reach**2)
    far = far[off_blends(values[:, far].T, classes.means) > _FAR_FROM_FLAT]
    for label, group in enumerate(_groups(values, far, _FAR_FROM_FLAT, 1), len(classes.means)):
        labels[group] = label
    return renumbered(labels)


def _eroded(view: View, marked: np.ndarray) -> np.ndarray:
    """The marked cells whose neighbors are all marked too. Lines and specks have none."""
    cells = np.flatnonzero(marked)
    return cells[marked.take(view.thumbnail.neighbors[:, cells]).all(axis=0)]


def _groups(values: np.ndarray, cells: np.ndarray, reach: float, fewest: float) -> Iterator[np.ndarray]:
    """Groups of at least `fewest` of the cells, whose values lie within `reach` of one, the largest first."""
    while len(cells) >= fewest:
        rows = values[:, cells].T
        alike = np.square(rows[spread_indices(len(rows), LANES), None] - rows).sum(axis=2) < reach**2
        group = alike[alike.sum(axis=1).argmax()]
        if group.sum() < fewest:
            return
        yield cells[group]
        cells = cells[~group & (np.square(rows - rows[group].mean(axis=0)).sum(axis=1) >= reach**2)]
