"""Ink on stained or unevenly lit paper. Every length follows the width of the strokes, which is measured."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, fma, lane_numbers, load, store, take
from pixclust.runtime.threads import parallel_map
from pixclust.spatial.components import components, look_up
from pixclust.spatial.filters import blurred, closed, darkest, row_bands

#: The level of paper on an evened page, which leaves room above for its noise.
PAPER = 200

#: Dark things narrower than this many strokes are marks. Wider ones are stains or shadows,
_WINDOW_STROKES = 5
#: unless they reflect under this share of the light that the paper around them does, and are narrower than
#: this share of the page.
_SOLID = 0.36
_SOLID_SIDE = 0.5
#: An area of any size is solid, like the scanner's lid, under this share of this quantile of the light.
_UNLIT = 0.2
_BRIGHTEST = 0.9

#: Until strokes have been measured, the window is this share of the page's longer side, or this many pixels.
_FIRST_WINDOW = 1 / 25
_LEAST_FIRST_WINDOW = 31

#: A page is blank unless something is darker than its paper by this share, and by this many deviations.
_LEAST_CONTRAST = 0.13
_NOISE_DEVIATIONS = 6
#: It must also be more than a speck.
_SPECK_PIXELS = 6

#: If ink is fewer deviations of the blurred noise than this from paper, single pixels cannot be judged.
_NOISY = 16

#: On a page with few marks, they are weighted up to this share, or the two classes would split the noise.
_LEAST_INK = 0.04

#: On the way from paper to ink, a pixel is ink if it is this far along, and this far to its stroke's core.
_DEPTH = 0.4
_LOCAL_DEPTH = 0.45

#: A mark that is lighter than ink, and whose edge is under this share of the usual steepness, shows through
#: from the other side or is a stain.
_BLURRY = 0.6

#: The pixels that are counted for a histogram.
_SAMPLE = 1 << 19

#: Gives the levels of ink and of paper, from the weight of each level.
Splitter = Callable[[np.ndarray], tuple[float, float]]


class Ink(NamedTuple):
    """What was found on a page. Levels are those of the evened page.

    Attributes:
        marks: true where there is ink.
        threshold: no lighter pixel is ink.
        light: the usual level of the paper on the page as it was given.
    """

    marks: np.ndarray
    ink: float
    paper: float
    threshold: float
    light: float


class _Evened(NamedTuple):
    """A page divided by the light on its paper; where it is not solid; and that light's usual level."""

    levels: np.ndarray
    written: np.ndarray | None
    light: float


def find_ink(page: np.ndarray, valid: np.ndarray | None, split: Splitter) -> Ink:
    """Find the marks of a uint8 page, where `valid` if that is given."""
    first_window = max(_LEAST_FIRST_WINDOW, _FIRST_WINDOW * max(page.shape))
    even, written, light = _evened(page, valid, first_window / _WINDOW_STROKES)
    soft = blurred(even, 0)
    paper, noise = _paper(soft, written)
    limit = paper - min(max(_LEAST_CONTRAST * paper, _NOISE_DEVIATIONS * noise), paper / 2)
    deep = soft < math.ceil(limit)
    if written is not None:
        deep &= written
    if (n_deep := np.count_nonzero(deep)) < _SPECK_PIXELS:
        solids = np.zeros_like(deep) if written is None else ~written & (even < PAPER // 2)
        return Ink(solids, 0, paper, limit, light)
    # Marks are measured at half their depth, which is where their edges are.
    core = np.quantile(soft[deep], 0.25)
    stroke = _stroke_width(deep & (soft <= int((paper + core) / 2)))

    even, written, light = _evened(page, valid, stroke)
    soft = blurred(even, stroke / 6)
    if paper - core < _NOISY * noise:
        even = blurred(even, 0)
    weights = _histogram(even, written)
    if (lacking := _LEAST_INK * deep.size / n_deep - 1) > 0:
        weights = weights / weights.sum() + np.bincount(even[deep], minlength=256) * (lacking / deep.size)
    ink, paper = split(weights)
    ink = min(ink, limit)  # A class of noise is no ink.
    threshold = paper - _DEPTH * (paper - ink)
    limits = np.minimum(threshold, paper - _LOCAL_DEPTH * (paper - np.arange(256))).clip(0).astype(np.uint8)
    marks = even <= look_up(darkest(soft, max(1, round(0.6 * stroke))), limits, np.empty_like(even))
    marks = _without_blurs(marks, soft, ink, paper - _NOISE_DEVIATIONS * noise)
    return Ink(marks if valid is None else marks & valid, ink, paper, threshold, light)


def _evened(page: np.ndarray, valid: np.ndarray | None, stroke: float) -> _Evened:
    from PIL import Image

    factor = max(2, round(stroke / 2))
    cells = np.asarray(Image.fromarray(page).reduce(factor))
    radius = max(1, round(_WINDOW_STROKES * stroke / 2 / factor))
    light = closed(cells, radius)
    brightest = _quantiles(light, None if valid is None else valid[::factor, ::factor], [_BRIGHTEST])[0]
    around = closed(light, max(1, int(_SOLID_SIDE * min(light.shape) / 2)))
    around[around < _UNLIT * brightest] = brightest
    # The margin takes in the blurred rim of a solid area.
    open_paper = darkest((light >= np.float32(_SOLID) * around).view(np.uint8), 2).view(bool)
    light = np.where(open_paper, light, around)
    # Blurring must not lighten the rim of a stain, which would then pass for a line.
    light = darkest(np.minimum(light, blurred(light, radius / 6)), 1)
    out = np.empty_like(page)

    def divide(rows: tuple[int, int]) -> None:
        _divide(page, light, factor, rows, np.empty(light.shape[1], np.float32), out)

    parallel_map(divide, row_bands(page))
    written = valid
    if not open_paper.all():
        written = open_paper.repeat(factor, 1)[:, : page.shape[1]].repeat(factor, 0)[: len(page)]
        written = written if valid is None else written & valid
    if valid is not None:
        np.putmask(out, ~valid, PAPER)
    return _Evened(out, written, _quantiles(light, open_paper, [0.5])[0])


def _histogram(page: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    levels = page.reshape(-1) if valid is None or not valid.any() else page[valid]
    return np.bincount(levels[:: len(levels) // _SAMPLE | 1], minlength=256).astype(float)


def _quantiles(page: np.ndarray, valid: np.ndarray | None, shares: list[float]) -> list[int]:
    running = _histogram(page, valid).cumsum()
    return list(np.searchsorted(running / running[-1], shares).tolist())


def _paper(soft: np.ndarray, written: np.ndarray | None) -> tuple[float, float]:
    """The paper's level and the deviation of its noise, from the light side, which ink does not reach."""
    middle, upper = _quantiles(soft, written, [0.6, 0.99])  # Two deviations apart, if it is normal.
    # The edges of shadows and pictures are light too, but few pixels differ much from their neighbors.
    rows = soft[:: 1 + soft.size // _SAMPLE]
    steps = np.abs(rows[:, 4:].astype(np.int16) - rows[:, :-4])
    return middle, min((upper - middle) / 2, 2 * float(np.median(steps)) + 1 if steps.size else 0)


def _stroke_width(marks: np.ndarray) -> float:
    """Twice the area over the perimeter, which steps along the axes overstate by 4 / pi."""
    steps = np.count_nonzero(marks[1:] != marks[:-1]) + np.count_nonzero(marks[:, 1:] != marks[:, :-1])
    return float(np.clip(2 * np.count_nonzero(marks) / max(1, steps * math.pi / 4), 2, max(2, *marks.shape)))


def _without_blurs(marks: np.ndarray, soft: np.ndarray, ink: float, faintest: float) -> np.ndarray:
    numbers, count = components(marks.view(np.uint8) - np.uint8(1))  # Less one, paper is nodata.
    edges, slopes, cores = np.zeros(count), np.zeros(count), np.full(count, 255, np.uint8)
    for rows in row_bands(marks):
        _measure_marks(numbers, soft, rows, edges, slopes, cores)
    kept = (cores <= ink) | (slopes * edges.sum() >= _BLURRY * slopes.sum() * edges)
    kept &= cores <= max(faintest, ink)
    return marks & look_up(numbers, kept, np.empty_like(marks))


@kernel
def _divide(
    page: np.ndarray, light: np.ndarray, factor: int, rows: tuple, line: np.ndarray, out: np.ndarray
) -> None:
    last = light.shape[1] - 1
    for y in range(rows[0], rows[1]):
        down = max(0.0, (y + 0.5) / factor - 0.5)
        above, below = light[int(down)], light[min(int(down) + 1, len(light) - 1)]
        for x in range(0, len(line), LANES):
            upper, lower = cast(load(above, x), np.float32), cast(load(below, x), np.float32)
            store(line, x, fma(lower - upper, down % 1, upper))
        for x in range(0, page.shape[1], LANES):
            across = max((cast(lane_numbers() + x, np.float32) + 0.5) * (1 / factor) - 0.5, 0)
            column = min(cast(across, np.int32), last)
            left, right = take(line, column), take(line, min(column + 1, last))
            level = fma(right - left, across - cast(column, np.float32), left)
            ratio = (cast(load(page[y], x), np.float32) + 1) / (level + 1)
            store(out[y], x, cast(min(fma(ratio, PAPER, 0.5), 255), np.int32))


@kernel
def _measure_marks(
    numbers: np.ndarray,
    soft: np.ndarray,
    rows: tuple,
    edges: np.ndarray,
    slopes: np.ndarray,
    cores: np.ndarray,
) -> None:
    height, width = numbers.shape
    for y in range(rows[0], rows[1]):
        up, down = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            mark = numbers[y, x]
            if mark < 0:
                continue
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            cores[mark] = min(cores[mark], soft[y, x])
            if min(numbers[up, x], numbers[down, x], numbers[y, left], numbers[y, right]) < 0:
                tall = np.float64(soft[down, x]) - soft[up, x]
                wide = np.float64(soft[y, right]) - soft[y, left]
                edges[mark] += 1
                slopes[mark] += math.sqrt(tall * tall + wide * wide)
