"""Telling a dark frame, which holds only a sensor's noise, from a dark picture of something.

Any threshold divides noise, at whatever level or contrast. It is noise if the values have one peak and
are scattered as by chance.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pixclust.binarizing.thresholds import is_dark_or_unscaled
from pixclust.image.scene import Piece, Scene
from pixclust.results.segmentation import Model
from pixclust.summary.sample import Sample

#: Pixels are summed in square blocks of these sides. A fainter subject shows in a larger one.
_SIDES = (4, 8, 16, 32, 64)

#: The side of the tiles that are read in turn. An ordinary picture is settled by the first.
_TILE = 2 * _SIDES[-1]

#: An image with a shorter side has too few blocks to tell.
_SHORTEST_SIDE = 32

#: Demosaicing and JPEG make pixels alike that are nearer than these distances. A texture makes these alike.
_LAGS = (3, 4, 7)

#: The largest correlation at those distances in noise: along rows and columns, where a sensor has banding,
#: and along diagonals.
_ALIKE = (0.1, 0.01)

#: A block whose sum is this many standard deviations from the expected one holds a subject.
_SUBJECT_DEVIATIONS = 7

#: The median of the square of a standard normal value.
_MEDIAN_SQUARE = 0.455

#: Densities of values differ if their ratio is above this. Between a normal peak and its halves' means it is
#: 1.35.
_DENSER = 1.15

#: The densities are measured on about this many of the sample's values.
_MOST_VALUES = 1 << 16


class _Line(NamedTuple):
    """Places on the line from the dark class's mean, at 0, to the light one's, at 1."""

    means: np.ndarray

    @property
    def band(self) -> int:
        """The band in which the means differ most."""
        return int(abs(self.means[1] - self.means[0]).argmax())

    @property
    def gap(self) -> float:
        return float(self.means[1, self.band] - self.means[0, self.band])

    def places(self, pixels: np.ndarray) -> np.ndarray:
        way = (self.means[1] - self.means[0]) / self.gap
        return (pixels[..., : len(way)] - self.means[0]) / self.gap @ way / (way @ way)


def is_dark_frame(model: Model, sample: Sample, scenes: Sequence[Scene], share: float) -> bool:
    """Whether the model's classes, of which the light one has this share, only divide dark noise."""
    if not 0 < share < 1 or min(min(scene.image.shape[-2:]) for scene in scenes) < _SHORTEST_SIDE:
        return False
    level, line = float(np.dot((1 - share, share), model.values).mean()), _Line(model.values)
    if not (line.gap and is_dark_or_unscaled(model, level) and _is_scattered(_classes(model, scenes, share))):
        return False
    every = math.ceil(len(sample.weights) / _MOST_VALUES)
    pixels, weights = sample.pixels[::every].astype(float), sample.weights[::every]
    # The classes cannot show a small subject, as its pixels count no more than the lighter half of the noise.
    return _has_one_peak(pixels, weights, line) and _is_scattered(_values(scenes, pixels, weights, line))


def _classes(model: Model, scenes: Sequence[Scene], share: float) -> Iterator[np.ndarray]:
    """For each tile, the standard scores of its labels, with NaN for pixels that are left out."""
    for scene in scenes:
        for piece in _tiles(scene):
            labels = model.labeler.labels(piece, scene.validity).reshape(piece.pixels.shape[-3:-1])
            yield np.where(labels <= 1, labels - share, np.nan) / math.sqrt(share * (1 - share))


def _values(
    scenes: Sequence[Scene], drawn: np.ndarray, weights: np.ndarray, line: _Line
) -> Iterator[np.ndarray]:
    """Likewise for the values. Those far beyond most of the `drawn` ones, as hot pixels are, count less."""
    places = line.places(drawn)
    ends, inner = np.quantile(places, ((0.01, 0.99), (0.1, 0.9)), weights=weights, method="inverted_cdf")
    low, high = 2 * ends - inner
    places = places.clip(low := min(low, 0), high := max(high, 1))
    mean = np.average(places, weights=weights)
    deviation = math.sqrt(np.average(np.square(places - mean), weights=weights))
    for scene in scenes:
        for piece in _tiles(scene):
            with np.errstate(all="ignore"):  # Pixels that are left out may hold anything.
                scores = (line.places(piece.pixels.astype(float)).clip(low, high) - mean) / deviation
            if len(valid := scene.validity.block(piece.pixels, piece.mask)[1]):
                scores[valid.reshape(scores.shape) == 0] = np.nan
            yield scores.reshape(scores.shape[-2:])


def _is_scattered(tiles: Iterator[np.ndarray]) -> bool:
    """Whether tiles of standard scores form no pattern, and chance explains each block's sum."""
    products, n_pixels = np.zeros((2, 2 * len(_LAGS))), 0
    largest, usual = np.zeros(len(_SIDES)), np.zeros(len(_SIDES))
    for scores in tiles:
        if not (count := int((valid := ~np.isnan(scores)).sum())):
            continue
        scores, n_pixels = np.where(valid, scores, 0), n_pixels + count
        products += [
            [(each[lag:] * each[:-lag]).sum() for each in (scores, scores.T) for lag in _LAGS],
            [
                (each[lag:, lag:] * each[:-lag, :-lag]).sum()
                for each in (scores, scores[::-1])
                for lag in _LAGS
            ],
        ]
        if (abs(products).max(axis=1) > np.multiply(_ALIKE, n_pixels) + 4 * math.sqrt(n_pixels)).any():
            return False
        squares = list(_block_squares(scores, valid))
        usual += [count * np.median(each) / _MEDIAN_SQUARE for each in squares]
        largest = np.maximum(largest, [each.max() for each in squares])
    # Neighbors that are alike make all blocks vary more, which the small ones show.
    usual[2:] = usual[1]
    return bool((largest <= _SUBJECT_DEVIATIONS**2 * np.maximum(1, usual / n_pixels)).all())


def _tiles(scene: Scene) -> Iterator[Piece]:
    """Flat tiles at fixed places, so that the answer does not depend on how the image is stored."""
    shape = scene.image.shape
    steps = (1,) * (len(shape) - 2) + (_TILE, _TILE)
    cuts = [
        [slice(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(shape, steps, strict=True)
    ]
    return map(scene.piece, itertools.product(*cuts))


def _block_squares(scores: np.ndarray, valid: np.ndarray) -> Iterator[np.ndarray]:
    """For each of `_SIDES`, the blocks' squared sums of standard scores, which by chance would average 1."""
    sums = np.array([scores, valid])
    for last, side in itertools.pairwise((1, *_SIDES)):
        for axis in (1, 2):
            sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], side // last), axis)
        total, count = sums[:, sums[1] > 0]
        yield total**2 / count


def _has_one_peak(pixels: np.ndarray, weights: np.ndarray, line: _Line) -> bool:
    """Whether, along the line, the values are neither even nor parted by a valley."""
    if len(levels := np.unique(pixels[:, line.band])) < 3:
        return False
    places = line.places(pixels)
    # Each level stands for the values that round to it.
    step = max(np.diff(levels).min() / abs(line.gap), 1e-9)
    below = [weights @ ((edge - places) / step + 0.5).clip(0, 1) for edge in (-0.25, 0.25, 0.75, 1.25)]
    dark, middle, light = np.diff(below)
    return bool(min(dark, light) < middle * _DENSER and max(dark, middle) > min(dark, light) * _DENSER)
