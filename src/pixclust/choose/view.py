"""Images as the rules judge them: a thumbnail seen through a `Lens`, with its edges played down."""

from collections.abc import Sequence

import numpy as np

from pixclust.choose.lens import Lens
from pixclust.choose.probing import PROBES, quantile
from pixclust.color.spaces import Space
from pixclust.image.image import Image
from pixclust.summary.points import Points, Summary
from pixclust.summary.sample import Sample
from pixclust.summary.thumbnail import Thumbnail

#: A picture's thumbnail has this many cells, whatever its size, so that size cannot drive K.
_CELLS = 1 << 15
_PIXELS_PER_CELL = 4

#: Frames, volumes and lists get up to this many times as much; many bands get less, to hold this many values.
_MOST_PICTURES = 8
_MOST_VALUES = 1 << 21

#: Noise above this is smoothed, this many times, among neighbors that differ by less than this many times it.
#: Gray, whose classes lie closer together, is smoothed once more.
_QUIET = 1.0
_SMOOTHINGS = 2
_NOISE_REACH = 2.5

#: The median gradient of noise or texture is less than this many times its first decile.
_MEDIAN_IN_DECILES = 5

#: Cells two apart must correlate by this much, plus this many standard errors, for there to be any regions.
_COHERENT = 0.04
_COHERENT_IN_ERRORS = 3

#: A cell lies on an edge if its gradient is above this, and above this many times the median.
_EDGE = 6.0
_EDGE_IN_MEDIANS = 2.0


class View:
    """A summary's images, judged.

    Attributes:
        noise: the median gradient of the thumbnail as it was binned, which is noise or texture.
        coherent: neighbors are more alike than chance would make them, as they are not in pure noise.
        thumbnail: with that smoothed away, but not across edges.
        gradients, grain: the gradients that are left, and their median.
        weights: for each cell, from 1 inside a region to 0 on an edge, where its color is a mixture.
    """

    def __init__(self, summary: Summary, images: Sequence[Image]) -> None:
        sample = summary.sample
        self.lens = Lens.of(summary, images[0].picture)
        size = sample_size(images) if sample.stride == 1 else min(sample_size(images), len(sample.keys))
        thumbnail = Thumbnail.of(sample, summary.groups, images, size // _PIXELS_PER_CELL)
        self.thumbnail = thumbnail._replace(values=self.lens.judged(thumbnail.values))
        self.gradients = self.thumbnail.gradients()
        self.noise = self.grain = _typical(self.gradients)
        values, n_axes = self.thumbnail.values, len(self.thumbnail.neighbors) // 2
        chance = 2 * n_axes * float(values.var(axis=1).sum())
        needed = _COHERENT + _COHERENT_IN_ERRORS / len(self.gradients) ** 0.5
        self.coherent = float(np.square(self.gradients).mean()) < (1 - needed) * chance
        if self.noise > _QUIET:
            for _ in range(_SMOOTHINGS + self.lens.gray):
                self.thumbnail = self.thumbnail.blended(1, _NOISE_REACH * self.noise)
            self.gradients = self.thumbnail.gradients()
            self.grain = _typical(self.gradients)
        steepness = self.gradients / np.float32(max(_EDGE, _EDGE_IN_MEDIANS * self.grain))
        self.weights = (1 / (1 + steepness * steepness) ** 2).astype(float)


def _typical(gradients: np.ndarray) -> float:
    """The median gradient; or, where most cells lie on edges, what the calmest suggest that it would be."""
    step = (1 + len(gradients) // PROBES) | 1  # An even one could stay in a few columns.
    some = gradients[::step]
    return min(quantile(some, 0.5), max(_EDGE, _MEDIAN_IN_DECILES * quantile(some, 0.1)))


def sample_size(images: Sequence[Image]) -> int:
    """How many pixels the thumbnail of these images is made from."""
    planes = sum(image.size / image.shape[-1] / image.shape[-2] for image in images)
    size = min(_CELLS * _PIXELS_PER_CELL * min(planes**0.5, _MOST_PICTURES), _MOST_VALUES / images[0].n_bands)
    return int(max(size, _CELLS))


def points_of(rows: np.ndarray, weights: np.ndarray, width: float) -> Points:
    """(n, dimensions) float32 rows, merged in cells of this width."""
    plain = Space("raw", (0.0,) * rows.shape[1], (1.0,) * rows.shape[1])
    return Summary(Sample(rows, weights, weights), plain).cells(width)
