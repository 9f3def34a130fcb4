"""Converts values to "judged" units, in which 1 is a difference that can just be seen, as in CIELAB.

Black to white is about 100. Data that is not a picture is scaled so that its own range is about that.
"""

from typing import NamedTuple

import numpy as np

from pixclust.choose.probing import PROBES, medians, quantile, rows_of, spread_indices
from pixclust.color.spaces import EXTENT, white_level
from pixclust.summary.points import Summary

#: Densities of color are binned this finely, in judged units, so that colors about 5 apart make two peaks.
RESOLUTION = 2.0

#: Values are clipped at this many units, so that sums of their squares cannot overflow float32.
_WILD = 1e4

#: Many bands are reduced to this many principal components. Further ones hold little but noise.
_MOST_DIMS = 8

#: This share of the values at each end is treated as outliers, so that hot pixels set neither range nor axes.
_OUTLYING = 0.002

#: Differences in a gray image count this many times as much, since its classes differ along one axis only.
_GRAY_GAIN = 1.6

#: Low contrast is stretched to this many units. It is measured by the range of a picture, and by the standard
#: deviation of other bands, whose range is often set by a few clouds.
_CONTRAST = 48

#: Contrast is stretched by at most this factor, so that the noise of a blank image does not become classes.
_MOST_STRETCH = 2.5

#: A picture is gray if its channels differ by less than this share of their level, as in a scanned page.
_TINT = 0.02


class Lens(NamedTuple):
    """From local values to judged ones: `(values - origin) @ axes / unit`. The axes are orthonormal.

    `gray` says that the values vary visibly along the first axis only, and are not a picture's colors.
    """

    origin: np.ndarray
    axes: np.ndarray
    unit: float
    gray: bool

    @classmethod
    def of(cls, summary: Summary, picture: bool) -> "Lens":
        space, sample = summary.space, summary.sample
        some = rows_of(summary.groups, spread_indices(len(sample.weights), PROBES)).astype(float)
        origin = medians(some[:: 1 + len(some) // 128])
        some -= origin
        lengths = np.sqrt((some * some).sum(axis=1))
        longest = quantile(lengths, 1 - 2 * _OUTLYING) or lengths.max() or 1
        clipped = some * (longest / np.maximum(lengths, longest))[:, None]
        clipped -= clipped.mean(axis=0)
        variances, axes = np.linalg.eigh(clipped.T @ clipped / len(clipped))
        axes = axes[:, : -_MOST_DIMS - 1 : -1]
        along = some @ axes[:, 0]
        extent = quantile(along, 1 - _OUTLYING) - quantile(along, _OUTLYING)
        if picture and space.name != "standard":
            white = EXTENT.get(space.name) or _diagonal(sample.pixels) / space.scaling.unit
            unit = white / 100 / np.clip(_CONTRAST / 100 * white / (extent or white), 1, _MOST_STRETCH)
        else:
            unit = (extent or float(np.ptp(summary.values(), axis=0).max()) or 1) / 100
            if variances[:-1].sum() > unit**2:
                unit = np.clip(variances.sum() ** 0.5 / _CONTRAST, unit / _MOST_STRETCH, unit)
        along_gray = space.n_dims == 1 or not picture or _is_gray(sample.pixels)
        gray = along_gray and variances[:-1].sum() < unit**2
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


def _is_gray(pixels: np.ndarray) -> bool:
    some = pixels[:: 1 + len(pixels) // PROBES].astype(float)
    return bool(np.abs(some - some[:, :1]).mean() < _TINT * np.abs(some).mean())
