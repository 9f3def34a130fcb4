"""A page at ever smaller scales, and the few numbers that describe the whole of it."""

from typing import NamedTuple

import numpy as np

from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, load_channels, store

#: A page is halved until it is at most this many cells long, so that the last level sees the whole of it.
_LAST_CELLS = 8

#: Small pages are halved on to this many levels. The cells of the last are 128 pixels wide.
_LEAST_LEVELS = 7

#: Contrast is taken within this many cells on each side of a cell.
REACH = 2

#: Added to a gray level before dividing by it, so that noise in the dark does not count as contrast.
DARK_OFFSET = 16

#: The whole page is judged from blocks that are halved this many times: 32 pixels hold a letter or its stem.
_BLOCK_HALVINGS = 5

#: How much the paper's brightness counts in telling a negative. The skew of ordinary text is about 0.5.
_BRIGHTNESS_SAY = 0.3

#: Blocks whose range of gray is well under this have only noise, and little say in that.
_NOISE_RANGE = 30


class Level(NamedTuple):
    """The page at one scale, in cells of 2 x 2 pixels.

    Attributes:
        gray: the pixels, of twice the cells' height and width.
        cells: planes with a border of `REACH`: the lowest and the highest gray, and on a color page two
            of chroma.
    """

    gray: np.ndarray
    cells: np.ndarray


class Pyramid(NamedTuple):
    """A page, inverted if most of its writing is lighter than its ground.

    Attributes:
        levels: from fine to coarse.
        paper: the usual gray of the ground.
        contrast: the usual contrast of the strongest marks, from 0 to 1.
    """

    levels: list[Level]
    paper: float
    contrast: float


def pyramid_of(page: np.ndarray) -> Pyramid:
    """The levels of a uint8 page of shape (height, width, 1 or 3)."""
    if page.shape[-1] == 3:
        planes = np.empty((3, *page.shape[:2]), np.uint8)
        _split_colors(np.ascontiguousarray(page).reshape(-1), planes.reshape(3, -1))
        gray, *chroma = planes
    else:
        gray, chroma = page[..., 0], []
    levels: list[Level] = []
    while len(levels) < _LEAST_LEVELS or max(gray.shape) > _LAST_CELLS:
        gray = _even(gray)
        mean, low, high = halved(gray)
        chroma = [halved(plane)[0] for plane in chroma]
        cells = extended(np.array([low, high, *chroma]), REACH, REACH, REACH)
        levels.append(Level(gray, cells))
        gray = mean
    low, high = extremes(levels[0], _BLOCK_HALVINGS)
    mean = levels[_BLOCK_HALVINGS].gray[: low.shape[0], : low.shape[1]]
    if _is_negative(mean.astype(float), low.astype(float), high.astype(float)):
        levels = [Level(~level.gray, ~level.cells[[1, 0, 2, 3][: len(level.cells)]]) for level in levels]
        mean, low, high = ~mean, ~high, ~low
    contrast = (high - low) / (high + float(DARK_OFFSET))
    weights = contrast**3 + 1e-12
    paper = np.average(high, weights=weights) / 2 + np.quantile(mean, 0.75) / 2
    return Pyramid(levels, float(paper), float(np.average(contrast, weights=weights)))


def extremes(level: Level, n_halvings: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest gray in each block of the level's pixels, `2 ** n_halvings` wide."""
    low, high = level.cells[:2, REACH:-REACH, REACH:-REACH]
    for _ in range(n_halvings - 1):
        low, high = halved(low)[1], halved(high)[2]
    return low, high


def extended(planes: np.ndarray, before: int, below: int, right: int) -> np.ndarray:
    """The planes with their edges repeated, `before` times on the top and the left. `np.pad` is slower."""
    bottom, end = before + planes.shape[-2], before + planes.shape[-1]
    out = np.empty((*planes.shape[:-2], bottom + below, end + right), planes.dtype)
    rows = out[..., before:bottom, :]
    rows[..., :before], rows[..., before:end], rows[..., end:] = planes[..., :1], planes, planes[..., -1:]
    out[..., :before, :], out[..., bottom:, :] = rows[..., :1, :], rows[..., -1:, :]
    return out


def _is_negative(mean: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    """Ink covers less than its ground, so the mean of a written block is nearer to the ground's gray."""
    spread = high - low
    weights = (spread**2 / (spread**2 + _NOISE_RANGE**2)) ** 2
    skew = np.sum(weights * (2 * mean - low - high) / np.maximum(spread, 1)) / (weights.sum() + 1)
    return bool(skew + _BRIGHTNESS_SAY * (np.median(mean) / 127.5 - 1) < 0)


def _even(plane: np.ndarray) -> np.ndarray:
    rows, columns = plane.shape[0] % 2, plane.shape[1] % 2
    return extended(plane, 0, rows, columns) if rows or columns else np.ascontiguousarray(plane)


def halved(plane: np.ndarray) -> np.ndarray:
    """The mean, the lowest and the highest of each 2 x 2 pixels."""
    plane = _even(plane)
    out = np.empty((3, plane.shape[0] // 2, plane.shape[1] // 2), np.uint8)
    _halve(plane, out)
    return out


@kernel
def _halve(plane: np.ndarray, out: np.ndarray) -> None:
    for y in range(out.shape[1]):
        for x in range(0, out.shape[2], LANES):
            a, b = load_channels(plane[2 * y], x, 2)
            c, d = load_channels(plane[2 * y + 1], x, 2)
            four = cast(a, np.int16) + cast(b, np.int16) + cast(c, np.int16) + cast(d, np.int16)
            # Halves round to even, or each level would be lighter than the last.
            store(out[0, y], x, (four + 1 + (four >> 2 & 1)) >> 2)
            store(out[1, y], x, min(min(a, b), min(c, d)))
            store(out[2, y], x, max(max(a, b), max(c, d)))


@kernel
def _split_colors(pixels: np.ndarray, out: np.ndarray) -> None:
    """Luma, and half the excess of red and of blue over green, about 128."""
    for start in range(0, out.shape[1], LANES):
        r, g, b = load_channels(pixels, start, 3)
        red, green, blue = cast(r, np.uint16), cast(g, np.uint16), cast(b, np.uint16)
        store(out[0], start, (red * 77 + green * 150 + blue * 29 + 128) >> 8)
        store(out[1], start, (red + 256 - green) >> 1)
        store(out[2], start, (blue + 256 - green) >> 1)
