"""Smooth functions of a pixel's position, as sums of products of Chebyshev polynomials."""

import functools
import math
from typing import NamedTuple

import numpy as np

#: The default degree for up to two axes, and for more. Vignetting needs 4 to be right in the corners. In a
#: volume, each further degree adds many terms, which follow anatomy sooner than light.
_PLANE_DEGREE, _VOLUME_DEGREE = 5, 4

#: An axis gets one degree for at most this many pixels, so that a tiny image keeps its content.
_PIXELS_PER_DEGREE = 4

#: Fitting takes time in proportion to the square of the number of terms. This many take about a second.
MOST_TERMS = 330


class Terms(NamedTuple):
    """The terms of a polynomial, from the constant to the most detailed.

    Attributes:
        powers: (terms, axes), each term's degree along each axis.
        detail: (terms,), 0 for the constant and 1 for the highest degree.
    """

    powers: np.ndarray
    detail: np.ndarray

    def at(self, places: np.ndarray) -> np.ndarray:
        """(terms, n) values at (axes, n) float32 places from -1 to 1."""
        degrees = np.arange(self.powers.max() + 1, dtype=np.float32)
        tables = np.cos(degrees[:, None] * np.arccos(places)[:, None])
        values = tables[0][self.powers[:, 0]]
        for table, powers in zip(tables[1:], self.powers.T[1:], strict=True):
            values *= table[powers]
        return values

    def tensor(self, coefficients: np.ndarray) -> np.ndarray:
        """The coefficients with one axis for each axis of the image, as `numpy.polynomial` takes them."""
        used = coefficients != 0
        tensor = np.zeros(self.powers[used].max(axis=0, initial=0) + 1)
        tensor[tuple(self.powers[used].T)] = coefficients[used]
        return tensor


def is_volume(extent: tuple[int, ...]) -> bool:
    """Whether light can change along more than two axes of a box of `extent` pixels."""
    return sum(side >= _PIXELS_PER_DEGREE for side in extent) > 2


def terms_for(extent: tuple[int, ...], length: float | None) -> Terms:
    """Terms for a box of `extent` pixels, with light that goes from bright to dark within `length`."""
    if length is None:
        degrees = [_VOLUME_DEGREE if is_volume(extent) else _PLANE_DEGREE] * len(extent)
    else:
        # In the middle of the box, the extremes of a polynomial of degree d are pi / 2d of its side apart.
        length = max(length, shortest_length(extent))
        degrees = [math.ceil(math.pi / 2 * side / length) for side in extent]
    return _terms(tuple(min(d, side // _PIXELS_PER_DEGREE) for d, side in zip(degrees, extent, strict=True)))


def shortest_length(extent: tuple[int, ...]) -> int:
    """The shortest length that needs no more than about `MOST_TERMS` terms."""
    length = math.ceil(max(extent) / MOST_TERMS)
    # With a margin for rounding up and for the terms on its faces, the terms fill a simplex with these sides.
    while True:
        sides = [math.pi / 2 * side / length + 3 for side in extent if side >= _PIXELS_PER_DEGREE]
        if math.prod(sides) / math.factorial(len(sides)) <= MOST_TERMS or length > max(extent):
            return length
        length += 1 + length // 16


@functools.lru_cache(maxsize=32)
def _terms(degrees: tuple[int, ...]) -> Terms:
    powers = np.indices([degree + 1 for degree in degrees]).reshape(len(degrees), -1).T
    detail = (powers / np.maximum(degrees, 1)).sum(axis=1).round(6)
    order = detail.argsort(kind="stable")[: np.count_nonzero(detail <= 1)]
    return Terms(powers[order], detail[order])
