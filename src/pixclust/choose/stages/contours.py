"""Which classes are one surface: the line between them is no edge, or one is the other's fringe."""

from typing import NamedTuple

import numpy as np

from pixclust.choose.classes import Classes, renumbered
from pixclust.choose.view import View
from pixclust.runtime.kernel import kernel

#: Gradients are counted in this many bins of this width, the last of which is open.
_BINS = 24
_BIN = 0.25

#: A contour is an edge if it is this many times as steep as the smoother class is inside, within bounds.
_STEEPER = 1.5
_FAINTEST_EDGE = 1.0
_SURE_EDGE = 4.0

#: Two classes touch if their contour is this many times the root of the smaller one's area.
_TOUCHING = 0.5

#: Classes are one if this share of their contour is no edge.
_SOFT_SHARE = 0.2

#: A class is thin if less than this share of its cells' neighbors are its own. It is then a fringe, as JPEG
#: leaves along edges, if joining a larger class adds less than this to the mean squared error.
_THIN = 0.75
_FRINGE = 2.0

#: Any class joins a larger one if that adds less than this share of the texture's variance, and less than
#: this. Among the wide classes of a photo, such peaks come and go with the compression.
_SLIGHT = 0.25
_NEVER_SLIGHT = 8.0


class Contours(NamedTuple):
    """`counts[i, j, b]`: how many pairs of neighbors in classes i and j have a mean gradient in bin b."""

    counts: np.ndarray

    @classmethod
    def of(cls, view: View, labels: np.ndarray, k: int) -> "Contours":
        counts = np.zeros((k, k, _BINS), np.int32)
        _count_pairs(labels, view.thumbnail.neighbors, view.gradients, counts)
        return cls(counts + counts.transpose(1, 0, 2))

    def softness(self) -> np.ndarray:
        """(K, K): the share of each contour that is no edge; -1 for classes that hardly touch."""
        running = self.counts.cumsum(axis=2)
        inside, lengths = np.einsum("iib->ib", running), running[:, :, -1]
        medians = ((2 * inside < inside[:, -1:]).sum(axis=1) + 0.5) * _BIN
        edges = np.clip(_STEEPER * np.minimum.outer(medians, medians), _FAINTEST_EDGE, _SURE_EDGE)
        soft = np.take_along_axis(running, (edges / _BIN - 0.5).astype(int)[:, :, None], 2)[:, :, 0]
        areas = lengths.sum(axis=1) / 4
        touching = lengths > _TOUCHING * np.sqrt(np.minimum.outer(areas, areas))
        shares = np.where(touching, soft / np.maximum(lengths, 1), -1)
        np.fill_diagonal(shares, -1)
        return shares

    def join(self, kept: int, gone: int) -> None:
        for counts in (self.counts, self.counts.transpose(1, 0, 2)):
            counts[kept] += counts[gone]
            counts[gone] = 0


def surfaces(view: View, labels: np.ndarray) -> np.ndarray:
    """The labels, with the classes that no edge parts joined."""
    groups = np.arange(labels.max() + 1)
    contours = Contours.of(view, labels, len(groups))
    while (softness := contours.softness()).max() >= _SOFT_SHARE:
        kept, gone = divmod(int(softness.argmax()), len(groups))
        contours.join(kept, gone)
        groups[groups == gone] = kept
    return renumbered(groups).take(labels)


def thin_classes(view: View, labels: np.ndarray) -> np.ndarray:
    """For each class, whether it is mostly lines and specks."""
    before = view.thumbnail.neighbors[::2]
    alike = (labels.take(before) == labels).sum(axis=0, dtype=np.int8)
    return np.bincount(labels, alike * view.weights) < _THIN * len(before) * np.bincount(labels, view.weights)


def without_slight(view: View, labels: np.ndarray, texture: float) -> np.ndarray:
    """The labels, with each class that is too slight to count joined to a larger one."""
    classes = Classes.of(view.thumbnail.values, view.weights, labels)
    costs = np.where(classes.sizes > classes.sizes[:, None], classes.costs(), np.inf)
    groups = np.arange(len(costs))
    is_thin = costs.min() < _FRINGE and thin_classes(view, labels)
    needed = np.maximum(is_thin * _FRINGE, min(_SLIGHT * texture, _NEVER_SLIGHT))
    for slight in np.flatnonzero(costs.min(axis=1) < needed):
        groups[groups == groups[slight]] = groups[costs[slight].argmin()]
    return renumbered(groups).take(labels)


@kernel
def _count_pairs(
    labels: np.ndarray, neighbors: np.ndarray, gradients: np.ndarray, counts: np.ndarray
) -> None:
    for axis in range(len(neighbors) // 2):
        for cell in range(len(labels)):
            other = np.uint32(neighbors[2 * axis, cell])
            steepness = min(
                (gradients[cell] + gradients[other]) * np.float32(0.5 / _BIN), np.float32(_BINS - 1)
            )
            counts[np.uint32(labels[cell]), np.uint32(labels[other]), np.uint32(steepness)] += 1
