"""The accents of a picture: the hues that stand out, each as one well-lit color."""

import math

import numpy as np

#: Up to this chroma in Lab, a color is too dull to be an accent.
_DULL = 14

#: This fraction of a positive b is taken off the chroma, as dull yellows and oranges are beige and brown.
_EARTH = 0.5

#: The circle of hues is cut into this many bins.
_BINS = 72

#: An accent's color is the mean of the colors within this many degrees of its hue.
_REACH = 10

#: Colors within this many degrees of an accent's hue are its shades, and make no other accent.
_SHADES = 15

#: Nor does a color within this distance of it in a and b, such as a brown beside an orange.
_APART = 25

#: An accent covers at least this share of the picture. Anything smaller may be a fringe or a glint.
_LEAST_SHARE = 0.0025

_HUES = np.arange(_BINS) * (360 / _BINS)
_GAPS = abs((_HUES[:, None] - _HUES + 180) % 360 - 180)
_NEARNESS = np.maximum(1 - _GAPS / (_REACH + 360 / _BINS), 0)


def accents(lab: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The (m, 3) accents, strongest first, among (n, 3) Lab colors that cover `shares` of a picture."""
    _, a, b = lab.T
    vividness = np.maximum(np.sqrt(a * a + b * b) - _EARTH * np.maximum(b, 0) - _DULL, 0)
    bins = np.rint(np.arctan2(b, a) * (_BINS / 2 / np.pi)).astype(int) % _BINS
    # The lit side of a thing is more vivid than the side in shadow, so it decides the color.
    strengths = shares * vividness
    columns = (shares * (vividness > 0), strengths, *(strengths * lab.T))
    sums = np.array([np.bincount(bins, column, _BINS) for column in columns])
    found: list[list[float]] = []
    while sums[0].sum() >= _LEAST_SHARE:
        gaps = _GAPS[(_NEARNESS @ sums[1]).argmax()]
        share, strength, *weighted = (sums @ (gaps <= _REACH)).tolist()
        sums *= gaps > _SHADES
        color = [each / strength for each in weighted]
        if share >= _LEAST_SHARE and all(math.dist(color[1:], other[1:]) > _APART for other in found):
            found.append(color)
    return np.array(found, np.float32).reshape(-1, 3)
