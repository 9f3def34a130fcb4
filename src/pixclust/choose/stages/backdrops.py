"""Evening out smooth areas, such as a sky or a backdrop, so that they are not split into classes."""

import numpy as np

from pixclust.choose.classes import means_of
from pixclust.choose.view import View
from pixclust.runtime.disjoint_sets import root_of, unite
from pixclust.runtime.kernel import kernel

#: A cell is smooth if its gradient is below this. Blurred edges, which must part areas, are steeper.
_SMOOTH = 3.5


def evened(view: View) -> np.ndarray:
    """The thumbnail's values, with each connected area of smooth cells set to its mean."""
    values, areas = view.thumbnail.values, np.arange(len(view.gradients), dtype=np.int32)
    _connect(view.gradients < _SMOOTH, view.thumbnail.neighbors, areas)
    return means_of(values, np.ones(len(areas)), areas).T.astype(np.float32).take(areas, axis=1)


@kernel
def _connect(smooth: np.ndarray, neighbors: np.ndarray, areas: np.ndarray) -> None:
    for cell in range(len(smooth)):
        for axis in range(len(neighbors) // 2):
            other = neighbors[2 * axis, cell]
            if smooth[cell] and smooth[other]:
                unite(areas, cell, other)
    for cell in range(len(smooth)):
        areas[cell] = root_of(areas, cell)
