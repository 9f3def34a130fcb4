"""Making a model of two classes a threshold: where it lies, and what to do if there is not exactly one."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, cast

import numpy as np

from pixclust.cluster.method import Fit
from pixclust.color.spaces import Space, white_level
from pixclust.image.blocks import to_working
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.results.segmentation import Model
from pixclust.summary.sample import Sample

if TYPE_CHECKING:
    from pixclust.cluster.algorithms.gaussians import Mixture

#: A blank picture's two classes differ by less than this share of the lighter one.
BLANK_CONTRAST = 0.25

#: Two classes are distinct if their means are this many within-class deviations apart. Splitting normal
#: noise gives 2.7, and uniform noise 3.5.
APART = 3.7

#: The side of the blocks of pixels that are averaged to look for faint marks under noise.
_BLOCK = 4

#: A second difference of those averages is a mark if it exceeds their noise by this factor.
_BEND_DEVIATIONS = 7

#: It must also exceed this share of white, which rounding and JPEG do not.
_LEAST_BEND = 2.5 / 255

#: A blank picture is all light, unless it is under this share of white.
_DARK = 0.25

#: An array that is not known to be a picture can be a blank page only if it has this share of white.
_PAPER = 0.6

#: Noise ends this many times as far above its 99th percentile as that lies above the 90th. Even an
#: exponential tail has only one pixel in a million beyond.
_TAILS = 4

#: The number of evenly spaced values that each round of the search for a threshold labels.
_PROBES = 257

#: The rounds of that search. Each gains 8 bits, so these exhaust a float32.
_NARROWINGS = 4


def threshold_of(model: Model) -> float | None:
    """The highest value that is dark, in the image's units; None if there are several bands."""
    return None if model.space.n_bands > 1 else _threshold(model)


def _threshold(model: Model) -> float:
    if band_map := model.space.band_map:
        space, values = replace(model.space, band_map=None), band_map.forward(model.values)
        mapped = _threshold(replace(model, space=space, values=values, dtype=np.dtype(float)))
        exact = Fraction(band_map.origin[0]) + Fraction(mapped) / Fraction(band_map.gain[0])
        return float(exact) if model.dtype.kind == "f" else math.floor(exact)
    centers = model.space.to_image(model.centers)
    low, high = (model.values if centers is None else centers)[:, 0]
    whole = model.dtype.kind != "f"
    if whole:
        low, high = math.floor(low), math.ceil(high)
    for _ in range(_NARROWINGS):
        probes = np.linspace(low, high, _PROBES)
        probes = probes.round() if whole else probes.astype(model.dtype)
        first_light = int(_labels(model, probes[:, None]).argmax())
        if not first_light:
            break
        low, high = probes[first_light - 1 : first_light + 1].tolist()
        if whole and high - low == 1:
            break
    return int(low) if whole else float(low)


def with_one_crossing(model: Model, sample: Sample) -> Model:
    """The model, mended if a wide Gaussian wins on both sides of a narrow one."""
    if model.space.n_bands > 1 or model.method != "gmm":
        return model
    threshold, mixture = _threshold(model), cast("Mixture", model.fit)
    if np.array_equal(_labels(model, sample.pixels), sample.pixels[:, 0] > threshold):
        return model
    dark, light = model.centers[:, 0]
    crossing = np.array([[threshold + 0.5 * (model.dtype.kind != "f")]])
    place = to_working(crossing, model.space)[0, 0]
    if not dark < place < light or not 0 < _labels(model, model.values).sum() < 2:
        place = (dark + light) / 2
    # With equal variances there is one crossing, and the weights say where.
    variance = max(float(mixture.weights @ mixture.covariances[:, 0, 0]), (light - dark) ** 2 / 16)
    odds = math.exp(((place - dark) ** 2 - (place - light) ** 2) / (2 * variance))
    weights, covariances = np.array([odds, 1]) / (odds + 1), np.full((2, 1, 1), variance)
    return replace(model, fit=replace(mixture, weights=weights, covariances=covariances, covariance="tied"))


def is_blank(model: Model, scenes: list[Scene]) -> bool:
    """Whether there is one value, or a gray picture with only noise and faint, smooth changes of light."""
    if model.k == 1 or model.space.n_bands > 1 or model.space.band_map:
        return model.k == 1
    dark, light = model.values[:, 0]
    if not (model.picture or _PAPER <= light / white_level(model.dtype) <= 1):
        return False
    if light - dark > BLANK_CONTRAST * light:
        return False
    is_split = (model.centers[1, 0] - model.centers[0, 0]) ** 2 > APART**2 * model.error
    # Pixels of two distinct values in any order are no blank page, though they may look like noise.
    most_noise = (light - dark) / _BLOCK / 2 if is_split else np.inf
    least = _LEAST_BEND * white_level(model.dtype)
    return min(min(scene.image.shape[-2:]) for scene in scenes) >= 4 * _BLOCK and all(
        _is_plain(scene.piece(window), scene.validity, least, most_noise)
        for scene in scenes
        for window in scene.windows(shared=False)
    )


def divided_at(model: Model, threshold: float, means: tuple[float, float], error: float) -> Model:
    """The model with another threshold, between classes of these means and this variance."""
    half = (means[1] - means[0]) / 2
    fit = replace(model.fit, centers=np.array([[threshold - half], [threshold + half]]))
    if model.method == "gmm":
        covariances = np.full((2, 1, 1), error or half**2)
        fit = replace(cast("Mixture", fit), weights=np.full(2, 0.5), covariances=covariances)
    return replace(model, fit=fit, values=np.array(means)[:, None], error=error)


def is_dark_or_unscaled(model: Model, level: float) -> bool:
    """Whether a level is near black, or is of data that do not end at their type's white."""
    white = white_level(model.dtype)
    return level < _DARK * white or (level > white and not model.picture)


def one_sided(model: Model, sample: Sample, dark_frame: bool = False) -> Model:
    """A model of two classes, of which one holds every pixel: the light one, unless the picture is dark.

    In a `dark_frame`, pixels far beyond the noise are light.
    """
    space = Space.for_pixels("raw", sample.pixels)
    pixels = space.band_map.forward(sample.pixels) if space.band_map else sample.pixels.astype(float)
    level, white = np.average(pixels, axis=0, weights=sample.weights), white_level(model.dtype)
    is_dark = dark_frame or (model.picture and level.mean() < _DARK * white)
    # The other center is so far off that the threshold lies well beyond the noise.
    gap = np.maximum(
        4 * abs(pixels - level).max(), white - level if is_dark else np.maximum(abs(level), 1e-3)
    )
    if dark_frame:
        high, higher = np.quantile(pixels, (0.9, 0.99), axis=0, weights=sample.weights, method="inverted_cdf")
        tail = np.maximum(higher - high, (higher - level) / _TAILS)
        gap = 2 * (higher + _TAILS * tail - level) + (model.dtype.kind != "f")  # Between two levels.
    gap = gap if model.dtype.kind == "f" else np.maximum(gap, 2)
    centers = np.array([level, level + gap] if is_dark else [level - gap, level])
    lowest = 0 if model.picture or model.dtype.kind in "bu" else -np.inf
    values = space.band_map.backward(centers) if space.band_map else centers
    values = values.clip(lowest, white if model.picture else np.inf)
    error = float(np.average(np.square(pixels - level).sum(axis=1), weights=sample.weights))
    return replace(model, space=space, fit=Fit(centers), values=values, error=error)


def _labels(model: Model, pixels: np.ndarray) -> np.ndarray:
    wide = pixels if pixels.dtype == model.dtype or model.dtype.itemsize > 2 else pixels.astype(np.float32)
    return model.labeler.classify(wide)[0]


def _is_plain(piece: Piece, validity: Validity, least_bend: float, most_noise: float) -> bool:
    gray: np.ndarray = piece.pixels[..., 0].astype(np.float32)
    if len(valid := validity.block(piece.pixels, piece.mask)[1]):
        gray[valid.reshape(gray.shape) == 0] = np.nan
    for _ in range(2):
        end = gray.shape[-2] // _BLOCK * _BLOCK
        sums = np.add.reduce([gray[..., row:end:_BLOCK, :] for row in range(_BLOCK)])
        gray = sums.swapaxes(-1, -2) / _BLOCK
    bends = np.concatenate([abs(np.diff(gray, 2, axis)).reshape(-1) for axis in (-1, -2)])
    if not len(bends := bends[~np.isnan(bends)]):
        return True
    noise = 1.48 * np.median(bends)  # For normal noise, this is its standard deviation.
    return bool(noise < most_noise and bends.max() < max(least_bend, _BEND_DEVIATIONS * noise))
