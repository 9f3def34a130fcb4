"""The units in which the rules judge values: one is a difference that can just be seen, about 1 in CIELAB.

Data that is not a picture is scaled as if it ran from black to white.
"""

from typing import NamedTuple

import numpy as np

from pixclust.choose.probing import PROBES, medians, quantile, rows_of, spread_indices
from pixclust.color.spaces import EXTENT, white_level
from pixclust.summary.points import Summary

#: Values are clipped at this many units, so that their squares stay far inside float32.
_WILD = 1e4

#: Further principal components of many bands hold little but noise.
_MOST_DIMS = 8

#: This share of the values at each end is outside their range.
_OUTLYING = 0.002

#: Offsets beyond this quantile are shortened, so that a few wild pixels cannot take the axes.
_TAME = 0.98

#: Classes of gray have only one axis to differ along, so its differences count this much more.
_GRAY_GAIN = 1.6
_GRAY_SPREAD = 1.0

#: A picture of low contrast is stretched to this range, but by no more than this factor.
_LOW_CONTRAST = 50
_MOST_STRETCH = 2.5

#: Bands are stretched, by no more than that, until they deviate by this much: a few clouds set their range.
_DEVIATION = 45

#: A picture is gray if its channels differ by less than this share of their level.
_TINT = 0.02


class Lens(NamedTuple):
    """From local values to judged ones: `(values - origin) @ axes / unit`. The axes are orthonormal."""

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
        longest = quantile(lengths, _TAME) or lengths.max() or 1
        tame = some * (longest / np.maximum(lengths, longest))[:, None]
        tame -= tame.mean(axis=0)
        variances, axes = np.linalg.eigh(tame.T @ tame / len(tame))
        axes = axes[:, : -_MOST_DIMS - 1 : -1]
        along = some @ axes[:, 0]
        extent = quantile(along, 1 - _OUTLYING) - quantile(along, _OUTLYING)
        if picture and space.name != "standard":
            white = EXTENT.get(space.name) or _diagonal(sample.pixels) / space.scaling.unit
            unit = white / 100 / np.clip(_LOW_CONTRAST / 100 * white / (extent or white), 1, _MOST_STRETCH)
        else:
            unit = (extent or float(np.ptp(summary.values(), axis=0).max()) or 1) / 100
            if variances[:-1].sum() > (_GRAY_SPREAD * unit) ** 2:
                unit = np.clip(variances.sum() ** 0.5 / _DEVIATION, unit / _MOST_STRETCH, unit)
        along_gray = space.n_dims == 1 or not picture or _is_gray(sample.pixels)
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


def _is_gray(pixels: np.ndarray) -> bool:
    some = pixels[:: 1 + len(pixels) // PROBES].astype(float)
    return bool(np.abs(some - some[:, :1]).mean() < _TINT * np.abs(some).mean())
