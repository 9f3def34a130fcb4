"""Small, solid patches of a color of their own: too light for a peak, but plain to see in a flat image."""

import numpy as np

from pixclust.choose.classes import Classes, nearest_means
from pixclust.choose.stages.strokes import MOST_BLENDED, off_blends
from pixclust.choose.view import View

#: Spots are sought if the other cells deviate from their classes by less than this. Photos are full of them.
_FLAT = 3.0

#: A spot is this far from every class, and from their blends, which JPEG smears along edges. In its core, no
#: cell differs from a neighbor by this share of its distance, as in a line, on an edge or at a hot pixel.
_APART = 35.0
_EVEN = 0.25

#: With more such colors than this, they are the detail of a picture and not classes.
_MOST_SPOTS = 4


def with_spots(view: View, labels: np.ndarray) -> np.ndarray:
    """The cells' labels, with a further class for the cores of each color of spots."""
    values, neighbors = view.thumbnail.values, view.thumbnail.neighbors
    classes = Classes.of(values, view.weights, labels)
    squares = nearest_means(values, classes.means)[1]
    near = squares <= _APART**2
    if len(classes.sizes) > MOST_BLENDED or np.sum(view.weights * near * (squares - _FLAT**2)) >= 0:
        return labels
    far = np.flatnonzero(~near)
    around = neighbors[:, far]
    steps = np.square(values[:, around] - values[:, None, far]).sum(axis=0).max(axis=0)
    cores = far[(steps < _EVEN**2 * squares[far]) & (around != far).all(axis=0)]
    cores = cores[off_blends(values[:, cores].T, classes.means) > _APART]
    spotted = labels.copy()
    for spot in range(_MOST_SPOTS):
        if not len(cores):
            break
        purest = cores[squares[cores].argmax()]
        alike = np.square(values[:, cores] - values[:, [purest]]).sum(axis=0) < _APART**2
        spotted[cores[alike]], cores = len(classes.sizes) + spot, cores[~alike]
    return labels if len(cores) else spotted
