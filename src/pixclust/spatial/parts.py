"""Parts: the small connected pieces of one class from which merging starts.

The merging networks were fitted with these settings, so changing one calls for a new fit.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pixclust.image.image import Image
from pixclust.image.scene import Scene
from pixclust.spatial.cells import region_means
from pixclust.spatial.components import components
from pixclust.spatial.cues import cue_graph
from pixclust.spatial.graph import Graph, connect, crossings, merged
from pixclust.spatial.small import large_components
from pixclust.spatial.smoothing import smoothed

#: Parts are found on a grid of about this many cells, for pictures and for volumes. So the result is the same
#: at any resolution.
GRID_CELLS = {2: 154_000, 3: 1_200_000}

#: The usual number of classes.
CLASSES = 16

#: Values are scaled to this deviation, a photo's in Lab, unless one level would then count for more than 1.
DEVIATION = 24

#: The sigma, in cells, with which the classes are smoothed.
_SIGMA = 1.2

#: The smallest part, in cells of a full grid.
_SMALLEST_PART = 24

#: In placing a border, differences under this share of the image's deviation are taken for noise.
_NOISE = 0.1


class Sizes(NamedTuple):
    """The sizes that suit a grid. They shrink if it has fewer valid cells than usual.

    Attributes:
        fullness: the valid cells as a share of the usual number, square-rooted as noise does not shrink.
        unit, smallest_part: the cells in a typical region, and the fewest in a part.
    """

    fullness: float
    unit: float
    smallest_part: int

    @classmethod
    def of(cls, valid: np.ndarray, zoom: float = 1) -> "Sizes":
        """For a grid that was made `zoom` times as large as usual."""
        usual = GRID_CELLS[valid.ndim]
        fullness = math.sqrt(np.count_nonzero(valid) / zoom / usual)
        return cls(fullness, fullness * usual / 100, round(_SMALLEST_PART * min(1, 2 * fullness)))


def find_parts(
    classes: np.ndarray, k: int, values: np.ndarray, sizes: Sizes, is_noisy: bool = False
) -> tuple[np.ndarray, Graph]:
    """Each cell's part or -1, and the graph of the parts. `classes` and `values` are as for `cue_graph`.

    Where the classes mostly divide noise, all their pieces are small. If each joined the neighbor with the
    longest border, parts would lie across real edges, so there they join the one that is most alike.
    """
    sigmas = (_SIGMA * min(1, 8 * sizes.fullness),) * classes.ndim
    if is_noisy:
        pieces, count = components(smoothed(classes, k, sigmas))
        numbers = absorbed(pieces, count, np.moveaxis(values, 0, -1), sizes.smallest_part)
        parts, count = np.append(numbers, -1).astype(np.int32)[pieces], int(numbers.max()) + 1
    else:
        parts, count = large_components(smoothed(classes, k, sigmas), sizes.smallest_part)
    return parts, cue_graph(parts, count, values, classes, k)


def absorbed(parts: np.ndarray, count: int, pixels: np.ndarray, smallest: float) -> np.ndarray:
    """Each part's number after those of fewer than `smallest` cells join their most alike neighbors."""
    sizes, means = region_means(Scene.of(Image(pixels)), parts, count)
    padded = np.pad(parts, [(0, 1)] * parts.ndim, constant_values=-1)
    pairs = padded.reshape(-1)[crossings(padded)]
    sums = np.column_stack([sizes, means * sizes[:, None]])
    graph = connect(sums, pairs, np.ones((len(pairs), 1), np.float32))
    return merged(graph, partial(_unlikeness, smallest=smallest), np.inf)[0]


def _unlikeness(graph: Graph, smallest: float) -> np.ndarray:
    """The squared distance of the means across each border of a small region, and infinity at the others."""
    means = graph.sums[:, 1:] / graph.sums[:, :1]
    one, other = graph.pairs.T
    small = np.minimum(graph.sums[one, 0], graph.sums[other, 0]) < smallest
    return np.where(small, np.square(means[one] - means[other]).sum(axis=1), np.inf)


def noise_floor(means: np.ndarray, sizes: np.ndarray) -> float:
    """A squared difference too small to place a border by, from the means and sizes of the parts."""
    return _NOISE**2 * variance_of(means, sizes) or 1.0


def variance_of(rows: np.ndarray, weights: np.ndarray) -> float:
    """The variance of weighted rows, summed over their columns."""
    return float(np.average(np.square(rows - np.average(rows, 0, weights)), 0, weights).sum())
