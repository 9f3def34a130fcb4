"""Images as the rules judge them: a thumbnail in units of visible difference, with its edges played down.

One unit is about 1 in CIELAB. Data that is not a picture is scaled as if it ran from black to white.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixclust.color.spaces import Space, white_level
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

#: Values are clipped at this many units, so that their squares stay far inside float32.
_WILD = 1e4

#: Noise above this is smoothed, this many times, among neighbors that differ by less than this many times it.
#: Gray, whose classes lie closer together, is smoothed once more.
_QUIET = 1.0
_SMOOTHINGS = 2
_NOISE_REACH = 2.5

#: The median gradient of noise or texture is less than this many times its first decile.
_MEDIAN_IN_DECILES = 5

#: Further principal components of many bands hold little but noise.
_MOST_DIMS = 8

#: This many pixels show the axes and the range of the values; this share at each end is outside the range.
_PROBES = 2048
_OUTLYING = 0.002

#: Offsets beyond this quantile are shortened, so that a few wild pixels cannot take the axes.
_TAME = 0.98

#: From black to white in each color space.
_WHITE = {"lab": 100, "chroma": 100, "oklab": 1, "ycbcr": 255}

#: Classes of gray have only one axis to differ along, so its differences count this much more.
_GRAY_GAIN = 1.6
_GRAY_SPREAD = 1.0

#: A picture of low contrast is stretched to this range, but by no more than this factor.
_LOW_CONTRAST = 50
_MOST_STRETCH = 2.5

#: Bands are stretched, by no more than that, until they deviate by this much: a few clouds set their range.
_DEVIATION = 45

#: Cells two apart must correlate by this much, plus this many standard errors, for there to be any regions.
_COHERENT = 0.04
_COHERENT_IN_ERRORS = 3

#: A cell lies on an edge if its gradient is above this, and above this many times the median.
_EDGE = 6.0
_EDGE_IN_MEDIANS = 2.0


class Lens(NamedTuple):
    """From local values to judged ones: `(values - origin) @ axes / unit`. The axes are orthonormal."""

    origin: np.ndarray
    axes: np.ndarray
    unit: float
    gray: bool

    @classmethod
    def of(cls, summary: Summary, picture: bool) -> "Lens":
        space, sample = summary.space, summary.sample
        some = rows_of(summary.groups, spread_indices(len(sample.weights), _PROBES)).astype(float)
        origin = np.median(some[:: 1 + len(some) // 128], axis=0)
        some -= origin
        lengths = np.sqrt((some * some).sum(axis=1))
        longest = quantile(lengths, _TAME) or lengths.max() or 1
        tame = some * (longest / np.maximum(lengths, longest))[:, None]
        tame -= tame.mean(axis=0)
        variances, axes = np.linalg.eigh(tame.T @ tame / len(tame))
        axes = axes[:, : -_MOST_DIMS - 1 : -1]
        along = some @ axes[:, 0]
        extent = quantile(along, 1 - _OUTLYING) - quantile(along, _OUTLYING)
        if picture and space.name != "standard":
            white = _WHITE.get(space.name) or _diagonal(sample.pixels) / space.frame.unit
            unit = white / 100 / np.clip(_LOW_CONTRAST / 100 * white / (extent or white), 1, _MOST_STRETCH)
        else:
            unit = (extent or float(np.ptp(summary.values(), axis=0).max()) or 1) / 100
            if variances[:-1].sum() > (_GRAY_SPREAD * unit) ** 2:
                unit = np.clip(variances.sum() ** 0.5 / _DEVIATION, unit / _MOST_STRETCH, unit)
        along_gray = space.n_dims == 1 or not picture or is_gray(sample.pixels)
        gray = along_gray and variances[:-1].sum() < (_GRAY_SPREAD * unit) ** 2
        return cls(origin, axes, float(unit / _GRAY_GAIN if gray else unit), bool(gray))

    def judged(self, values: np.ndarray) -> np.ndarray:
        """(dimensions, n) local values as judged ones."""
        centered = values - self.origin.astype(np.float32)[:, None]
        reach = np.float32(_WILD * self.unit)
        return (self.axes.T / self.unit).astype(np.float32) @ centered.clip(-reach, reach, out=centered)

    def local(self, judged: np.ndarray) -> np.ndarray:
        """(n, dimensions) judged values as local ones."""
        return (judged * self.unit @ self.axes.T + self.origin).astype(np.float32)


def _diagonal(pixels: np.ndarray) -> float:
    return white_level(pixels.dtype) * pixels.shape[1] ** 0.5


def is_gray(pixels: np.ndarray) -> bool:
    some = pixels[:: 1 + len(pixels) // _PROBES].astype(float)
    return bool(np.abs(some - some[:, :1]).mean() < 0.02 * np.abs(some).mean())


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
    some = gradients[:: 1 + len(gradients) // _PROBES | 1]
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


def spread_indices(size: int, most: int) -> np.ndarray:
    """Up to `most` rising indices below `size`, spread evenly but too irregular to alias with stripes."""
    if size <= most:
        return np.arange(size)
    steps = np.arange(most)
    starts = steps * size // most
    return starts + (steps * steps * 0.6180339887 % 1 * (size // most)).astype(np.int64)


def rows_of(groups: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Some lanes of groups, as (n, dimensions) rows."""
    return groups[indices >> 6, :, indices & 63]


def quantile(values: np.ndarray, share: float) -> float:
    """The value that this share of them lie below, without NumPy's slow interpolation."""
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])
