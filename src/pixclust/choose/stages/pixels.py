"""The pixels themselves, in which the rules look for what a thumbnail is too coarse to show."""

from typing import NamedTuple

import numpy as np

from pixclust.choose.probing import rows_of, spread_indices
from pixclust.choose.view import View
from pixclust.color.spaces import white_level
from pixclust.summary.points import Summary

#: This many pixels of the sample are looked at: a class of 0.1% then has about 8.
_PIXELS = 1 << 13

#: A rarer class gets this many, so that it has a mean.
FEWEST_PIXELS = 6

#: In sRGB, edges are straight blends. Chroma counts less than luma, as JPEG smears it.
_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])
_LUMA_FIRST = _YCBCR * np.array([200, 110, 110])[:, None]


class Pixels(NamedTuple):
    """Some pixels of the sample.

    Attributes:
        local, judged, linear: (dimensions, n) float32 values: in the working space, as a view judges them,
            and in units in which an edge is a straight blend of its sides.
        weights, labels: those of their cells in the thumbnail.
    """

    local: np.ndarray
    judged: np.ndarray
    linear: np.ndarray
    weights: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, summary: Summary, view: View, labels: np.ndarray) -> "Pixels":
        chosen = spread_indices(len(summary.sample.keys), _PIXELS)
        cells = view.thumbnail.cells
        counts = np.bincount(labels.take(cells.take(chosen)), minlength=labels.max() + 1)
        for missed in np.flatnonzero(counts < FEWEST_PIXELS):
            own = np.flatnonzero((labels == missed).take(cells))
            chosen = np.union1d(chosen, own[spread_indices(len(own), FEWEST_PIXELS)])
        local = np.ascontiguousarray(rows_of(summary.groups, chosen).T)
        judged = linear = view.lens.judged(local)
        if summary.space.name in ("lab", "oklab"):
            pixels = summary.sample.pixels.take(chosen, axis=0)
            mixing = _LUMA_FIRST if pixels.shape[1] == 3 else _LUMA_FIRST[:1].sum(keepdims=True)
            linear = (mixing / white_level(pixels.dtype) @ pixels.T).astype(np.float32)
        cells = cells.take(chosen)
        return cls(local, judged, linear, view.weights.take(cells), labels.take(cells))
