"""The ink of a page, found at a size that suits its strokes."""

import numpy as np
from PIL import Image

from pixclust.documents.network import ink_scores
from pixclust.documents.passes import INK_SCORE
from pixclust.documents.pyramid import Level, pyramid_of

#: Halving a page doubles the steps between its pixels if it loses no detail, and leaves them as they are
#: at a sharp edge. A page is soft if its second halving is nearer to doubling them. The first tells less,
#: as the noise of single pixels can hide the steps of faint writing.
_SMOOTH_GROWTH = 2**0.5

#: From this level on, pixels are 64 times as wide. Strokes are averaged away, and shadows and margins stay.
_PAST_STROKES = 6

#: Steps are averaged at this power, so that the edges of strokes count and the grain of the paper does not.
_STEP_POWER = 4

#: Steps are taken from about this many places.
_SAMPLE_SIZE = 1 << 16


def find_ink(page: np.ndarray) -> np.ndarray:
    """True where a uint8 page, of shape (height, width, 1 or 3), has ink.

    A scan that is far finer than its lens is also judged at half its size. At its own size its soft strokes
    can be taken for writing that shows through, and at half size a hairline can be lost.
    """
    (height, width), pyramid = page.shape[:2], pyramid_of(page)
    ink = ink_scores(pyramid)[:height, :width] >= INK_SCORE
    if not _has_soft_strokes(pyramid.levels):
        return ink
    half = Image.fromarray(page if page.shape[-1] == 3 else page[..., 0]).reduce(2)
    scores = Image.fromarray(ink_scores(pyramid_of(np.atleast_3d(np.asarray(half)))))
    enlarged = scores.resize((2 * scores.width, 2 * scores.height), Image.Resampling.BILINEAR)
    return ink | (np.asarray(enlarged)[:height, :width] >= INK_SCORE)


def _has_soft_strokes(levels: list[Level]) -> bool:
    """Whether halving loses no detail, and the strongest edges are those of writing."""
    if _steps(levels[2]) <= _SMOOTH_GROWTH * _steps(levels[1]):
        return False
    return max(map(_steps, levels[1:_PAST_STROKES])) > max(map(_steps, levels[_PAST_STROKES:]))


def _steps(level: Level) -> float:
    """The usual range of gray in 2 x 2 pixels on an edge. They overlap, so no edge falls between them."""
    rows = slice(None, None, level.gray.size // _SAMPLE_SIZE | 1)
    above, below = level.gray[:-1][rows], level.gray[1:][rows]
    low, high = np.minimum(above, below), np.maximum(above, below)
    ranges = np.maximum(high[:, 1:], high[:, :-1]) - np.minimum(low[:, 1:], low[:, :-1])
    counts = np.bincount(ranges.ravel())
    return float(
        np.average(np.arange(len(counts)) ** float(_STEP_POWER), weights=counts) ** (1 / _STEP_POWER)
    )
