"""Colors that are distinct though not laid out in regions, as in dithered art. Noise has neither."""

import math

import numpy as np

from pixclust.choose.classes import Classes
from pixclust.choose.stages.modes import modes
from pixclust.choose.stages.pixels import Pixels
from pixclust.choose.view import View
from pixclust.color.spaces import white_level
from pixclust.summary.points import Summary

#: Scattered colors are peaks of this depth in a density this share of the pixels' deviation wide. They are
#: sought if the classes leave this share of the variance, and taken if they leave only this share of that.
_DEPTH = 1.0
_WIDTH_IN_DEVIATIONS = 0.08
_NARROWEST = 2.0
_POOR_FIT = 0.12
_BETTER = 0.3
_MOST_SCATTERED = 32

#: Few pixels leave gaps by chance: the width in deviations is at least this over the root of their number.
_FEW_PIXELS_WIDTH = 1.5

#: Evenly spaced levels are rounded noise if one at an end is this rare beside the commonest.
_TAIL = 0.05

#: This many pixels show the levels, whose gaps may miss a whole number of steps by this share of one.
_LEVEL_PROBES = 512
_OFF_STEP = 0.05


def scattered(pixels: Pixels, summary: Summary, view: View) -> np.ndarray | None:
    """Labels for pixels whose colors are distinct but not laid out in regions, if these are such."""
    values, ones = pixels.judged, np.ones(len(pixels.labels))
    classes = Classes.of(values, ones, pixels.labels)
    variance = classes.error + classes.between
    if classes.error <= _POOR_FIT * variance:
        return None
    blur = max(_WIDTH_IN_DEVIATIONS, _FEW_PIXELS_WIDTH / math.sqrt(max(len(ones), _MOST_SCATTERED)))
    width = max(_NARROWEST, blur * math.sqrt(variance), _level(summary) / view.lens.unit)
    labels = modes(values, ones, width, 0, _DEPTH)
    few = labels.max() < min(_MOST_SCATTERED, max(4, math.sqrt(len(labels)) / 2))
    return labels if few and Classes.of(values, ones, labels).error < _BETTER * classes.error else None


def is_noise(summary: Summary, view: View) -> bool:
    """Whether the images have neither regions nor distinct colors."""
    one_class = np.zeros(len(view.weights), np.int32)
    return not view.coherent and scattered(Pixels.of(summary, view, one_class), summary, view) is None


def _level(summary: Summary) -> float:
    """The local step between levels, if the values were once rounded: the teeth of a comb are no peaks."""
    pixels, space = summary.sample.pixels, summary.space
    levels, counts = np.unique(pixels[:: 1 + len(pixels) // _LEVEL_PROBES].astype(float), return_counts=True)
    if len(levels) < 3:
        return 0
    gaps, steps = np.diff(levels), [1, white_level(pixels.dtype) / 255]
    if min(counts[0], counts[-1]) < _TAIL * counts.max() and len(levels) > 3:
        steps.append(gaps.min())
    fitting = [
        step for step in steps if np.abs(gaps / step - np.maximum((gaps / step).round(), 1)).max() < _OFF_STEP
    ]
    return max(fitting, default=0) * space.level_step(pixels) / space.scaling.unit
