"""The ink of a page, found at a size that suits its strokes."""

import numpy as np
from PIL import Image

from pixclust.documents.network import ink_scores
from pixclust.documents.passes import INK_SCORE
from pixclust.documents.pyramid import Level, extremes, halved, pyramid_of

#: Halving a page doubles the steps between its pixels if it loses no detail, and leaves them as they are
#: at a sharp edge. A page is soft if it is nearer to doubling them.
_SMOOTH_GROWTH = 2**0.5

#: Steps are averaged at this power, so that the edges of strokes count and the grain of the paper does not.
_STEP_POWER = 4

#: Steps are taken from about this many places.
_SAMPLE_SIZE = 1 << 16

#: Ink is matched with edges in the cells of this level, which are 8 pixels wide.
_EDGE_LEVEL = 2

#: Writing was missed if judging at half the size raises the share of edges that have ink by this factor.
_GAIN = 1.05


def find_ink(page: np.ndarray) -> np.ndarray:
    """True where a uint8 page, of shape (height, width, 1 or 3), has ink."""
    return _scores(page) >= INK_SCORE


def _scores(page: np.ndarray) -> np.ndarray:
    """The network's scores, with those at half the size if they find writing that it missed.

    In a scan that is far finer than its lens, soft strokes can be taken for writing that shows through.
    """
    (height, width), pyramid = page.shape[:2], pyramid_of(page)
    scores = ink_scores(pyramid)[:height, :width]
    inked = _inked_edges(scores, pyramid.levels)
    if _GAIN * inked >= 1 or not _has_soft_strokes(pyramid.levels):
        return scores
    half = Image.fromarray(page if page.shape[-1] == 3 else page[..., 0]).reduce(2)
    coarse = Image.fromarray(_scores(np.atleast_3d(np.asarray(half))))
    enlarged = coarse.resize((2 * coarse.width, 2 * coarse.height), Image.Resampling.BILINEAR)
    both = np.maximum(scores, np.asarray(enlarged)[:height, :width])
    return both if _inked_edges(both, pyramid.levels) > _GAIN * inked else scores


def _inked_edges(scores: np.ndarray, levels: list[Level]) -> float:
    """The share of the page's edges, by their strength, that have ink."""
    low, high = extremes(levels[_EDGE_LEVEL], 1)
    for _ in range(_EDGE_LEVEL + 1):
        scores = halved(scores)[2]
    strengths = (high - low).astype(np.float32) ** _STEP_POWER
    return float(strengths[scores >= INK_SCORE].sum() / (strengths.sum() + 1))


def _has_soft_strokes(levels: list[Level]) -> bool:
    """Whether halving loses no detail, and the strongest edges are those of writing, not of a shadow."""
    steps = [_steps(level) for level in levels]
    # The noise of single pixels can hide the steps of faint writing, which the second halving then shows.
    is_soft = steps[1] > _SMOOTH_GROWTH * steps[0] or steps[2] > _SMOOTH_GROWTH * steps[1]
    return is_soft and max(steps) > steps[-1]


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
