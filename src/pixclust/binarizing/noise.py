"""Telling a dark frame, which holds only a sensor's noise, from a dark picture of something.

Any threshold divides noise, at whatever level or contrast. It is noise if the values have one peak and the
two classes are scattered as by chance.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from pixclust.binarizing.thresholds import is_dark_or_unscaled
from pixclust.image.scene import Piece, Scene
from pixclust.results.segmentation import Model
from pixclust.summary.sample import Sample

#: The light pixels are counted in square blocks of these sides. A fainter subject shows in a larger one.
_SIDES = (8, 16, 32, 64)

#: The side of the tiles that are read in turn. An ordinary picture is settled by the first.
_TILE = 2 * _SIDES[-1]

#: An image with a shorter side has too few blocks to tell.
_SHORTEST_SIDE = 32

#: Demosaicing and JPEG make pixels alike that are nearer than these distances. A texture makes these alike.
_LAGS = (3, 4, 7)

#: The largest correlation at those distances that a sensor's banding explains.
_BANDING = 0.1

#: A block whose count is this many standard deviations from the expected one holds a subject.
_SUBJECT_DEVIATIONS = 8

#: Densities of values differ if their ratio is above this. Between a normal peak and its halves' means it is
#: 1.35.
_DENSER = 1.15

#: The densities are measured on about this many of the sample's values.
_MOST_VALUES = 1 << 16


def is_dark_frame(model: Model, sample: Sample, scenes: Sequence[Scene], share: float) -> bool:
    """Whether the model's classes, of which the light one has this share, only divide dark noise."""
    if not 0 < share < 1 or min(min(scene.image.shape[-2:]) for scene in scenes) < _SHORTEST_SIDE:
        return False
    level = float(np.dot((1 - share, share), model.values).mean())
    return (
        is_dark_or_unscaled(model, level)
        and _is_scattered(model, scenes, share)
        and _has_one_peak(sample, model.values)
    )


def _is_scattered(model: Model, scenes: Sequence[Scene], share: float) -> bool:
    """Whether the light pixels form no pattern, and each block has about as many as chance would give it."""
    products, blocks, largest = np.zeros(2 * len(_LAGS)), np.zeros(2), 0.0
    n_pixels = 0
    for piece, validity in ((piece, scene.validity) for scene in scenes for piece in _tiles(scene)):
        labels = model.labeler.labels(piece, validity).reshape(piece.pixels.shape[-3:-1])
        if not (valid := labels <= 1).any():
            continue
        scores = np.where(valid, labels - share, 0) / math.sqrt(share * (1 - share))
        products += [(each[lag:] * each[:-lag]).sum() for each in (scores, scores.T) for lag in _LAGS]
        n_pixels += int(valid.sum())
        if abs(products).max() > _BANDING * n_pixels + _SUBJECT_DEVIATIONS / 2 * math.sqrt(n_pixels):
            return False
        squares = list(_block_squares(scores, valid))
        blocks += squares[0].sum(), len(squares[0])
        largest = max(largest, *map(np.max, squares))
    # Neighbors that are alike make all blocks vary more, which the smallest ones show.
    return bool(largest <= _SUBJECT_DEVIATIONS**2 * max(1, blocks[0] / blocks[1]))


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


def _has_one_peak(sample: Sample, means: np.ndarray) -> bool:
    """Whether, along the line between the two means, the values are neither even nor parted by a valley."""
    every = math.ceil(len(sample.weights) / _MOST_VALUES)
    pixels, weights = sample.pixels[::every].astype(float), sample.weights[::every]
    gap = means[1] - means[0]
    band = abs(gap).argmax()
    if len(levels := np.unique(pixels[:, band])) < 3 or not gap[band]:
        return False
    line = gap / gap[band]
    places = (pixels - means[0]) / gap[band] @ line / (line @ line)
    # Each level stands for the values that round to it.
    step = max(np.diff(levels).min() / abs(gap[band]), 1e-9)
    below = [weights @ ((edge - places) / step + 0.5).clip(0, 1) for edge in (-0.25, 0.25, 0.75, 1.25)]
    dark, middle, light = np.diff(below)
    return bool(min(dark, light) < middle * _DENSER and max(dark, middle) > min(dark, light) * _DENSER)
