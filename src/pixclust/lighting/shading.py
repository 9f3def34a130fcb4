"""Estimating the smooth light in one image from a sample of its pixels.

Light multiplies, so its logarithm is a polynomial that is added to the pixels' logarithms. It is first fitted
to the differences between nearby pixels, leaving out those that an edge parts, which works however strong the
light is. It is then refined in turn with a mixture of classes (Van Leemput et al., 1999), which compares
distant pixels of one material. It is kept only if it is large beside the classes' spread and if nearby pixels
of every class and band confirm it, so that an evenly lit image stays exactly as it is. Nor may it merge
classes: see `separation`.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from pixclust.lighting.least_squares import Regression, dot, factor, find_residuals, step, sum_of
from pixclust.lighting.mixture import Mixture, equal_slices, update_classes, update_members
from pixclust.lighting.polynomial import is_volume, terms_for
from pixclust.lighting.separation import keeping_classes_apart, tilt_of
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, fma, load, splat, square, store, total

#: With fewer pixels than this for each term, a polynomial could follow the pixels themselves.
_FEWEST_PER_TERM = 8

#: Pixels are paired with those this many places further along a curve through the image. The nearest pairs
#: measure the noise, and the others span enough distance for light to show above it.
_LAGS = (1, 10)

#: A pair whose squared difference is this many times the median gets a quarter of the weight.
_EDGE = 4.0

#: Rounds of fitting the pairs, the classes alone, and classes and light in turn. More change little.
_PAIR_ROUNDS, _FIRST_ROUNDS, _JOINT_ROUNDS = 5, 8, 20

#: Up to this change in the total weight, a step with older normal equations still does not overshoot.
_STALE = 0.05

#: Fitting in turn converges slowly, so each step of the light is lengthened by this factor (over-relaxation).
_STRIDE = 1.6

#: A ground and two materials. With more, the classes would take up the light themselves.
_CLASSES = 3

#: How much of a class's share near a pixel comes from the whole image.
_POOLING = 0.55

#: Keeps the polynomial tame where there are no pixels, as in the corners around a mask. Differences within
#: pairs are far smaller than values, so they get less.
_RIDGE, _PAIR_RIDGE = 1e-5, 3e-7

#: The most detailed terms must each explain this many deviations of a class, over the root of their number,
#: since materials vary that much by themselves. The threshold falls with this power of a term's detail.
_THRESHOLD, _STEEPNESS = 2.0, 10

#: Light of fewer deviations of a class than this is no more than materials show in even light.
_LEAST_EFFECT = 0.75

#: Nearby pixels must show this share of the light's slope. A staircase of noisy materials shows less.
_LEAST_CONFIRMED = 0.45

#: Within a class, the pairs outside it count this much, so that a class of few pixels cannot deny the light.
_OTHER_PAIRS = 0.02

#: Terms up to this detail are broad. By default they are those up to the second degree.
_BROAD = 0.5

#: The pairs' own fit is used if its loss on them is under this share of that of the classes' fit.
_CLEARLY_LESS = 0.93

#: A greater ratio from brightest to darkest is not light, but the outline of a blurred thing on black.
_WIDEST_RATIO = 30

#: Beyond the sampled pixels, the light may pass its extremes among them by this share of its range.
_OVERSHOOT = 0.1


class Shading(NamedTuple):
    """The logarithm of the light in one image or frame.

    Attributes:
        coefficients: of Chebyshev polynomials, with one axis for each axis of the image.
        middle, radius: (axes,), the box of pixels that is their range from -1 to 1.
        low, high: the limits to which the sum is clipped.
    """

    coefficients: np.ndarray
    middle: np.ndarray
    radius: np.ndarray
    low: float = 0.0
    high: float = 0.0

    @classmethod
    def even(cls, n_axes: int) -> "Shading":
        return cls(np.zeros((1,) * n_axes), np.zeros(n_axes), np.ones(n_axes))


def along_curve(places: np.ndarray) -> np.ndarray:
    """The order of (axes, n) pixel positions along a Z-order curve, which keeps neighbors together."""
    spread = _spread_bits(len(places))
    offsets = places - places.min(axis=1, keepdims=True)
    codes = spread[offsets * len(spread) // (offsets.max() + 1)]
    return sum(code << axis for axis, code in enumerate(codes)).argsort(kind="stable")  # type: ignore[union-attr]


@functools.cache
def _spread_bits(n_axes: int) -> np.ndarray:
    """Each number with `n_axes - 1` zeros between its bits, for as many as fit 16 bits, which sort fast."""
    numbers = np.arange(1 << min(16 // n_axes, 8), dtype=np.uint16)
    return sum((numbers >> bit & 1) << bit * n_axes for bit in range(min(16 // n_axes, 8)))  # type: ignore[return-value]


def find_shading(
    places: np.ndarray, logs: np.ndarray, weights: np.ndarray, least_variance: float, length: float | None
) -> tuple[Shading, np.ndarray] | None:
    """The light and its logarithm at the given pixels, whose mean is 0; or None if the light is even.

    Args:
        places: (axes, n) positions, in the order of `along_curve`.
        logs: (bands, n) float32 logarithms of the pixels' values.
        weights: (n,) float32, how far to trust each pixel. They sum to 1.
        least_variance: what rounding alone adds to a logarithm.
        length: see `terms_for`.
    """
    first, last = places.min(axis=1), places.max(axis=1)
    extent = tuple((last - first + 1).tolist())
    terms = terms_for(extent, length)
    n_terms = len(terms.detail)
    if n_terms == 1 or np.count_nonzero(weights) < _FEWEST_PER_TERM * n_terms:
        return None
    middle, radius = (first + last) / 2, np.maximum(last - first, 1) / 2
    design = terms.at(((places - middle[:, None]) / radius[:, None]).astype(np.float32))
    levels, roughness = logs.mean(axis=0), terms.powers.sum(axis=1) ** 2 + 1.0

    pairs = Regression.of(_differences(design), _differences(levels), _PAIR_RIDGE * roughness)
    band_gaps = _differences(logs - levels)
    color_gaps = np.square(band_gaps).mean(axis=0)
    pair_weights = np.sqrt(np.concatenate([weights[lag:] * weights[:-lag] for lag in _LAGS]))
    by_pairs = np.zeros(n_terms)
    edge = _fit_pairs(
        pairs, color_gaps, pair_weights, len(levels) - 1, least_variance, by_pairs, np.zeros(n_terms)
    )

    pixels, coefficients = Regression.of(design, levels, _RIDGE * roughness), by_pairs.copy()
    find_residuals(pixels, coefficients)
    members = equal_slices(pixels.residuals, weights, _CLASSES)
    thresholds = _THRESHOLD / math.sqrt(n_terms) * terms.detail**_STEEPNESS
    mixture, points = Mixture.empty(_CLASSES, 1), pixels.residuals[None]
    effect = _fit_classes(pixels, points, weights, members, mixture, least_variance, thresholds, coefficients)

    def pair_loss(trial: np.ndarray) -> float:
        find_residuals(pairs, trial)
        squares = np.square(pairs.residuals) + color_gaps
        return dot(pair_weights, squares / (squares + np.float32(edge)))

    confirmed, alike = _confirmed(pairs, coefficients, band_gaps, members / (weights + 1e-20))
    if not is_volume(extent):
        # In a plane, a few large things can imitate a polynomial, though seldom in its broad terms alone.
        broad = pixels.rotated[1:][terms.detail[1:] <= (1 if length else _BROAD)]
        effect *= (alike * np.square(broad).sum() / (effect**2 + 1e-30)) ** 2
    is_light = confirmed > _LEAST_CONFIRMED and effect > _LEAST_EFFECT
    if pair_loss(by_pairs) < _CLEARLY_LESS * pair_loss(coefficients * is_light):
        # There are more materials than classes, and they are plain enough for the pairs to be exact.
        coefficients = by_pairs
        find_residuals(pixels, coefficients)
    elif not is_light:
        return None
    light, low, high = _limited(levels - pixels.residuals, weights)
    if high - low > (1 + 2 * _OVERSHOOT) * math.log(_WIDEST_RATIO):
        return None
    tilt = tilt_of(pixels, terms.powers.sum(axis=1) <= 1, light, weights)
    chosen = keeping_classes_apart(levels, light, tilt.light, weights, least_variance)
    if chosen is None:
        return None
    if chosen is tilt.light:
        coefficients, (light, low, high) = tilt.coefficients, _limited(tilt.light, weights)
    # Haze on a dark ground looks like light, but it adds. Dividing by it would spread the bright class.
    if coefficients is not by_pairs and _two_class_error(levels - light) > _two_class_error(levels):
        return None
    mean = dot(weights, light)
    coefficients[0] -= mean
    return Shading(terms.tensor(coefficients), middle, radius, low - mean, high - mean), light - mean


def _limited(light: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The light clipped to about its range among the trusted pixels, and those limits."""
    # The polynomial means nothing where there are only dark pixels, such as around a specimen.
    trusted = light[weights > weights.mean() / 10]
    low, high = float(trusted.min()), float(trusted.max())
    low, high = low - _OVERSHOOT * (high - low), high + _OVERSHOOT * (high - low)
    return light.clip(low, high), low, high


def _confirmed(
    pairs: Regression, coefficients: np.ndarray, band_gaps: np.ndarray, members: np.ndarray
) -> tuple[float, float]:
    """The share of this light's slope that the pairs show: all if it is light, none if it is materials.

    The second number is what all classes and bands show, since light dims them alike and a sky does not.
    `band_gaps` has each band's differences less their mean, and `members` the (K, n) memberships.
    """
    find_residuals(pairs, coefficients)
    slopes = pairs.targets - pairs.residuals
    weighted = pairs.weights * slopes
    shown, expected = weighted * pairs.targets, weighted * slopes
    all_shown, all_expected = float(shown.sum()), float(expected.sum()) + 1e-30
    inside = np.concatenate([members[:, lag:] * members[:, :-lag] for lag in _LAGS], axis=1) + _OTHER_PAIRS
    by_class = np.einsum("kn,n->k", inside, shown) / (np.einsum("kn,n->k", inside, expected) + 1e-30)
    by_band = np.einsum("bn,n->b", band_gaps, weighted) / all_expected
    whole = min(all_shown / all_expected, 1)
    return whole, max(min(by_class.min(), whole - by_band.std()), 0)


def _two_class_error(logs: np.ndarray) -> float:
    """The squared error of the best split into dark and light, as a share of the values' own squares."""
    values = np.exp(np.sort(logs)).astype(float)
    sums, counts = values.cumsum(), np.arange(1, len(values))
    explained = sums[:-1] ** 2 / counts + (sums[-1] - sums[:-1]) ** 2 / counts[::-1]
    return float(1 - explained.max() / np.square(values).sum())


def _differences(values: np.ndarray) -> np.ndarray:
    """The difference within each pair, along the last axis."""
    n = values.shape[-1]
    out, start = np.empty((*values.shape[:-1], len(_LAGS) * n - sum(_LAGS)), np.float32), 0
    for lag in _LAGS:
        np.subtract(values[..., lag:], values[..., :-lag], out=out[..., start : start + n - lag])
        start += n - lag
    return out


@kernel
def _fit_pairs(
    pairs: Regression,
    color_gaps: np.ndarray,
    weights: np.ndarray,
    n_nearest: int,
    least_variance: float,
    coefficients: np.ndarray,
    thresholds: np.ndarray,
) -> float:
    """Fit the differences with the robust loss of Geman and McClure, and return the square of its scale."""
    squares, scale, factored = pairs.work, 1.0, 0.0
    for _ in range(_PAIR_ROUNDS):
        find_residuals(pairs, coefficients)
        for start in range(0, len(weights), LANES):
            residual = load(pairs.residuals, start)
            store(squares, start, fma(residual, residual, load(color_gaps, start)))
        scale = _EDGE * _soft_median(squares[:n_nearest], weights[:n_nearest], least_variance)
        for start in range(0, len(weights), LANES):
            kept = 1 / fma(load(squares, start), 1 / scale, 1)
            store(pairs.weights, start, load(weights, start) * kept * kept)
        weight = sum_of(pairs.weights)
        if abs(weight - factored) > _STALE * factored:
            factor(pairs)
            factored = weight
        step(pairs, coefficients, thresholds)
    return scale


@kernel
def _soft_median(values: np.ndarray, weights: np.ndarray, least: float) -> float:
    """The m, from `least` to 1, at which the weighted mean of m / (m + value) is a half. Needs no sorting."""
    low, high = least, 1.0
    for _ in range(7):
        middle = math.sqrt(low * high)
        balance = splat(np.float32(0))
        for start in range(0, len(values), LANES):
            value = load(values, start)
            balance = fma(load(weights, start), (middle - value) / (middle + value), balance)
        low, high = (low, middle) if total(balance) > 0 else (middle, high)
    return high


@kernel
def _fit_classes(
    pixels: Regression,
    points: np.ndarray,
    weights: np.ndarray,
    members: np.ndarray,
    mixture: Mixture,
    least_variance: float,
    thresholds: np.ndarray,
    coefficients: np.ndarray,
) -> float:
    """Fit the classes and the light in turn. Returns the light's effect, in deviations of a class.

    `points` is a view of the residuals, with one row.
    """
    explained, factored = 0.0, 0.0
    for turn in range(_FIRST_ROUNDS + _JOINT_ROUNDS):
        update_classes(points, members, least_variance, mixture, pixels.work)
        update_members(points, weights, mixture, _POOLING, members, pixels.work)
        if turn < _FIRST_ROUNDS:
            continue
        # A class's say is its share over its deviation. By precision alone, one narrow class would rule, and
        # its own changes from place to place would pass for light. The total is the classes' precision.
        precision, all_say = 0.0, 0.0
        for index in range(len(members)):
            precision += mixture.shares[index] / mixture.variances[index, 0]
            all_say += square(mixture.shares[index]) / math.sqrt(mixture.variances[index, 0])
        for start in range(0, len(weights), LANES):
            level = load(pixels.residuals, start)
            weight, pull = splat(np.float32(1e-20)), splat(np.float32(0))
            for index in range(len(members)):
                say = mixture.shares[index] / math.sqrt(mixture.variances[index, 0])
                part = load(members[index], start) * (say * precision / all_say)
                weight += part
                pull = fma(part, level - mixture.means[index, 0], pull)
            store(pixels.weights, start, weight)
            store(pixels.residuals, start, _STRIDE * pull / weight)
        # The normal equations take most of the time, so they are kept while the weights change little.
        if abs(precision - factored) > _STALE * factored:
            factor(pixels)
            factored = precision
        explained = step(pixels, coefficients, thresholds)
        find_residuals(pixels, coefficients)
    return math.sqrt(explained)
