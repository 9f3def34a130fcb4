"""Finds distinct colors that form no regions, as in dithered art, where a thumbnail would average them."""

import math

import numpy as np

from pixclust.choose.classes import Classes
from pixclust.choose.lens import RESOLUTION
from pixclust.choose.probing import PROBES
from pixclust.choose.stages.modes import modes
from pixclust.choose.stages.pixels import Pixels
from pixclust.choose.view import View
from pixclust.color.spaces import white_level
from pixclust.summary.points import Summary

#: A color's peak must stand this far above its valley, in mean log density. Peaks of noise are shallower.
_DEPTH = 1.0

#: The peaks replace the classes if they leave less than this share of the classes' squared error.
_BETTER = 0.3

#: Bins are at least this share of the values' standard deviation wide. Finer ones find peaks among the few
#: gray levels of antialiased text.
_NARROWEST = 0.08

#: Bins are at most this share of it wide, so that an image of a few pixels can have peaks.
_WIDEST = 0.3

#: Evenly spaced levels are taken for rounded noise if the first or last is this rare beside the commonest.
_TAIL = 0.05

#: Gaps between levels may miss a whole number of steps by this share of a step, as floats are rounded.
_OFF_STEP = 0.05


def scattered(pixels: Pixels, summary: Summary, view: View) -> np.ndarray | None:
    """Labels from the peaks of the pixels' own colors, if those fit far better than their present labels."""
    values, ones = pixels.judged, np.ones(len(pixels.labels))
    classes = Classes.of(values, ones, pixels.labels)
    variance = classes.error + classes.between
    if classes.error <= _BETTER**2 * variance:
        return None
    # As in Scott's rule for histograms, fewer pixels need wider bins, or they leave gaps by chance.
    share = min(max(1 / math.cbrt(len(ones)), _NARROWEST), _WIDEST)
    width = max(RESOLUTION, share * math.sqrt(variance), _level(summary) / view.lens.unit)
    labels = modes(values, ones, width, 0, _DEPTH)
    few = labels.max() < max(4, math.sqrt(len(labels)) / 2)
    return labels if few and Classes.of(values, ones, labels).error < _BETTER * classes.error else None


def is_noise(summary: Summary, view: View) -> bool:
    """Whether the images have neither regions nor distinct colors."""
    one_class = np.zeros(len(view.weights), np.int32)
    return not view.coherent and scattered(Pixels.of(summary, view, one_class), summary, view) is None


def _level(summary: Summary) -> float:
    """The step to which the values were rounded, in local units, or 0.

    Bins must be at least this wide, or each level of rounded noise would be a peak.
    """
    pixels, space = summary.sample.pixels, summary.space
    levels, counts = np.unique(pixels[:: 1 + len(pixels) // PROBES].astype(float), return_counts=True)
    if len(levels) < 3:
        return 0
    gaps, steps = np.diff(levels), [1, white_level(pixels.dtype) / 255]
    if min(counts[0], counts[-1]) < _TAIL * counts.max() and len(levels) > 3:
        steps.append(gaps.min())
    fitting = [
        step for step in steps if np.abs(gaps / step - np.maximum((gaps / step).round(), 1)).max() < _OFF_STEP
    ]
    return max(fitting, default=0) * space.level_step(pixels) / space.scaling.unit
