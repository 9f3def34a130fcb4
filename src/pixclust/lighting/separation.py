"""Telling light from layers, such as a bright core within darker shells.

A polynomial can follow the steps between nested layers, and so merge their classes. That fit is even likelier
than the true one, since one class costs less to describe than several. But it blurs the histogram's peaks
into one, while taking out real light sharpens them.
"""

import math
from typing import NamedTuple

import numpy as np

from pixclust.lighting.least_squares import Regression, dot, factor, find_residuals, step

#: The histogram reaches this many standard deviations to either side, with this many bins for each.
_REACH, _BINS_PER_DEVIATION = 8, 24

#: It is smoothed over this many standard deviations, so that the sample's noise makes no peaks.
_SMOOTHING = 0.12

#: A smaller difference in separation may be the sample's noise.
_NOISE = 0.02

#: Classes have merged if under this share of the separation is left. Real light can cost some, where it
#: happens to brighten the bright class.
_LEAST_LEFT = 0.85

#: A polynomial misses a little of real light, so the peaks that the light makes may be this many times as
#: separate as the polynomial's.
_MISFIT = 1.4


class Tilt(NamedTuple):
    """The part of some light that is of the first degree, and so cannot follow nested layers."""

    coefficients: np.ndarray
    light: np.ndarray


def tilt_of(pixels: Regression, is_tilt: np.ndarray, light: np.ndarray, weights: np.ndarray) -> Tilt:
    """The weighted fit to `light` of those terms of `pixels` that `is_tilt` marks."""
    problem = Regression.of(pixels.design[is_tilt], light, pixels.ridge[is_tilt])
    problem.weights[:], problem.residuals[:] = weights, light
    slopes, coefficients = np.zeros(len(problem.design)), np.zeros(len(is_tilt))
    factor(problem)
    step(problem, slopes, np.zeros_like(slopes))
    find_residuals(problem, slopes)
    coefficients[is_tilt] = slopes
    return Tilt(coefficients, light - problem.residuals)


def keeping_classes_apart(
    levels: np.ndarray, light: np.ndarray, tilt: np.ndarray, weights: np.ndarray, least_variance: float
) -> np.ndarray | None:
    """The `light`; or, if taking it out merges classes, its `tilt` or None, whichever parts them better.

    The first three are (n,) float32 logarithms, and `levels` are those of the pixels' values.
    """
    evened, tilted = levels - light, levels - tilt
    after, unlit, by_tilt = (_separation(logs, weights, least_variance) for logs in (evened, levels, tilted))
    has_tilt = by_tilt > unlit + _NOISE
    simpler, logs, before = (tilt, tilted, by_tilt) if has_tilt else (None, levels, unlit)
    if after > min(_LEAST_LEFT * before, before - _NOISE):
        return light
    # Light can make peaks too, as a wave does at its crest and trough. But it does so whichever materials it
    # falls on, so those peaks are still there when the materials are shuffled.
    materials = np.random.default_rng(0).permutation(evened)
    shuffled = _separation(materials + (logs - evened), weights, least_variance)
    return simpler if before > _MISFIT * shuffled + _NOISE else light


def _separation(logs: np.ndarray, weights: np.ndarray, least_variance: float) -> float:
    """How distinct the peaks are in the histogram of the values with these logarithms.

    It is the negentropy, in nats, which is 0 for a Gaussian. That is also high for one peak with a long tail,
    so the share of the pixels that it would take to fill the valleys is added.
    """
    values = np.exp(logs)
    gaps = values / dot(weights, values) - 1
    deviation = math.sqrt(dot(weights, gaps * gaps) + least_variance)
    middle = _REACH * _BINS_PER_DEVIATION
    bins = (gaps * (_BINS_PER_DEVIATION / deviation) + middle).clip(0, 2 * middle).astype(np.intp)
    # Whole numbers leave empty bins between them, which are no valleys between classes.
    width = _BINS_PER_DEVIATION * math.hypot(_SMOOTHING, math.sqrt(least_variance) / deviation)
    bell = np.exp(-0.5 * np.square(np.arange(-int(4 * width), int(4 * width) + 1) / width))
    shares = np.convolve(np.bincount(bins, weights), bell / bell.sum()) + 1e-12
    entropy = -(shares * np.log(shares * _BINS_PER_DEVIATION)).sum()
    filled = np.minimum(np.maximum.accumulate(shares), np.maximum.accumulate(shares[::-1])[::-1])
    return float(math.log(2 * math.pi * math.e) / 2 - entropy + (filled - shares).sum())
