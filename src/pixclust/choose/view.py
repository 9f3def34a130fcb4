"""What the rules for K look at: a denoised thumbnail, in which cells on edges have little weight."""

from collections.abc import Sequence

import numpy as np

from pixclust.choose.lens import Lens
from pixclust.choose.probing import PROBES, quantile
from pixclust.color.spaces import Space
from pixclust.image.image import Image
from pixclust.summary.points import Points, Summary
from pixclust.summary.sample import Sample
from pixclust.summary.thumbnail import Thumbnail

#: The thumbnail of one image has this many cells whatever the image's size, so that K does not depend on it.
_CELLS = 1 << 15

#: A cell is the mean of this many sampled pixels, which halves their noise.
_PIXELS_PER_CELL = 4

#: The sample holds at most this many values (pixels times bands), to bound the time for stacks and spectra.
_MOST_VALUES = 1 << 21

#: The passes of edge-preserving smoothing. Gray images, whose classes lie closer together, get one more.
_SMOOTHINGS = 2

#: Smoothing mixes neighbors that differ by less than this multiple of the noise. A larger step is an edge.
_NOISE_REACH = 2.5

#: In noise or texture, the median gradient is less than this multiple of the 10th percentile. If it is more,
#: most cells lie on edges, as in pixel art, and the median would overstate the noise.
_MEDIAN_IN_DECILES = 5

#: An image has regions if cells two apart correlate by more than this. The thumbnail's blur alone gives 0.03.
_COHERENT = 0.04

#: The correlation must exceed that by this many standard errors, since a small image may correlate by chance.
_COHERENT_IN_ERRORS = 3

#: A gradient above this marks an edge, where a cell's color is a mixture of two classes.
_EDGE = 6.0

#: In a noisy or textured image, an edge must also be this many times as steep as the typical gradient.
_EDGE_IN_MEDIANS = 2.0


class View:
    """A thumbnail of a summary's images, in the units of a `Lens`.

    Attributes:
        noise: the typical gradient before smoothing, which measures noise or texture.
        coherent: whether neighbors are more alike than chance would make them. False for pure noise.
        thumbnail: the cells, after edge-preserving smoothing.
        gradients, grain: each cell's gradient after smoothing, and the typical one.
        weights: for each cell, from 1 inside a region to 0 on an edge.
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
        if self.noise > 1:  # Noise below one unit cannot be seen.
            for _ in range(_SMOOTHINGS + self.lens.gray):
                self.thumbnail = self.thumbnail.blended(1, _NOISE_REACH * self.noise)
            self.gradients = self.thumbnail.gradients()
            self.grain = _typical(self.gradients)
        steepness = self.gradients / np.float32(max(_EDGE, _EDGE_IN_MEDIANS * self.grain))
        self.weights = (1 / (1 + steepness * steepness) ** 2).astype(float)


def _typical(gradients: np.ndarray) -> float:
    """The median gradient, or an estimate from the smoothest cells if most cells lie on edges."""
    step = (1 + len(gradients) // PROBES) | 1  # An even step could visit only a few columns.
    some = gradients[::step]
    return min(quantile(some, 0.5), max(_EDGE, _MEDIAN_IN_DECILES * quantile(some, 0.1)))


def sample_size(images: Sequence[Image]) -> int:
    """How many pixels the thumbnail of these images is made from."""
    planes = sum(image.size / image.shape[-1] / image.shape[-2] for image in images)
    size = min(_CELLS * _PIXELS_PER_CELL * planes**0.5, _MOST_VALUES / images[0].n_bands)
    return int(max(size, _CELLS))


def points_of(rows: np.ndarray, weights: np.ndarray, width: float) -> Points:
    """(n, dimensions) float32 rows, merged in cells of this width."""
    plain = Space("raw", (0.0,) * rows.shape[1], (1.0,) * rows.shape[1])
    return Summary(Sample(rows, weights, weights), plain).cells(width)
