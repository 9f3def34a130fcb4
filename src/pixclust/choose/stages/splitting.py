"""Cutting classes that are too wide to be one thing, though no valley parts them: ink, tissue, photos."""

from typing import NamedTuple

import numpy as np

from pixclust.choose.classes import Classes
from pixclust.runtime.kernel import kernel

#: A class is cut between two of this many bins, which cover this many units either side of its mean.
_BINS = 256
_SPAN = 128.0


class Cuts(NamedTuple):
    """The best cut of each class across its long axis.

    Attributes:
        gains: (K,), by how much each lowers the mean squared error of all the values.
        halves: for each value, twice its class, plus 1 if it lies beyond the cut.
    """

    gains: np.ndarray
    halves: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, labels: np.ndarray) -> "Cuts":
        """Otsu's threshold along each principal axis. Edges count fully, as thin strokes are all edge."""
        classes = Classes.of(values, np.ones(len(labels)), labels)
        axes = np.ascontiguousarray(np.linalg.eigh(classes.covariances)[1][:, :, -1]) * (_BINS / 2 / _SPAN)
        bins, counts = np.empty(len(labels), np.int32), np.zeros((len(axes), _BINS))
        _project(values, labels, axes, _BINS / 2 - (axes * classes.means).sum(axis=1), bins, counts)
        sizes, sums = counts.cumsum(axis=1), (counts * np.arange(_BINS)).cumsum(axis=1)
        size, total = sizes[:, -1:], sums[:, -1:]
        gains = (sums * size - total * sizes) ** 2 / np.maximum(sizes * (size - sizes) * size, 1)
        halves = 2 * labels + (bins > gains.argmax(axis=1).astype(np.int32).take(labels))
        return cls(gains.max(axis=1) * (2 * _SPAN / _BINS) ** 2 / len(labels), halves)

    def made(self, chosen: np.ndarray) -> np.ndarray:
        """The labels after cutting the classes for which `chosen` is true."""
        fresh = np.ones((len(chosen), 2), np.int32)
        fresh[:, 1] = chosen
        return (fresh.cumsum(dtype=np.int32) - 1).take(self.halves)


@kernel
def _project(
    values: np.ndarray,
    labels: np.ndarray,
    axes: np.ndarray,
    shifts: np.ndarray,
    bins: np.ndarray,
    counts: np.ndarray,
) -> None:
    for index in range(len(labels)):
        label = np.uint32(labels[index])
        along, dim = shifts[label], 0
        while dim < len(values):
            along += axes[label, dim] * values[dim, index]
            dim += 1
        place = bins[index] = np.uint32(min(max(along, 0.0), _BINS - 1.0))
        counts[label, place] += 1
