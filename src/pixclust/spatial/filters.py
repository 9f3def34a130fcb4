"""Square filters of 8-bit pages, built from steps that each combine three pixels, so size costs little."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pixclust.runtime.kernel import Kernel, inline, kernel
from pixclust.runtime.lanes import LANES, cast, load, store
from pixclust.runtime.threads import parallel_map
from pixclust.spatial.components import STEP_PIXELS


def row_bands(page: np.ndarray) -> list[tuple[int, int]]:
    """The first row and the end of each band that one kernel call should take."""
    step = max(1, STEP_PIXELS // page.shape[1])
    return [(top, min(top + step, len(page))) for top in range(0, len(page), step)]


def darkest(page: np.ndarray, radius: int) -> np.ndarray:
    """The lowest value within `radius` along both axes."""
    return _filtered(page, _least, _covering(radius))


def closed(page: np.ndarray, radius: int) -> np.ndarray:
    """The page without anything dark that is narrower than twice `radius`. Slopes and edges stay."""
    # The rim keeps a slope that falls toward the edge from being filled in.
    lightest = _filtered(np.pad(page, radius, "edge"), _most, _covering(radius))
    return np.ascontiguousarray(darkest(lightest, radius)[radius:-radius, radius:-radius])


def blurred(page: np.ndarray, sigma: float) -> np.ndarray:
    """About a Gaussian blur, of at least 0.7 pixels."""
    steps = [1]
    while (lacking := 2 * sigma**2 - sum(step**2 for step in steps)) >= 0.75:
        steps.append(min(2 * steps[-1], round(lacking**0.5)))
    return _filtered(page, _mean, steps)


def _covering(radius: int) -> Iterable[int]:
    reached = 0
    while reached < radius:
        yield (step := min(2 * reached + 1, radius - reached))
        reached += step


def _filtered(page: np.ndarray, combine: Kernel, steps: Iterable[int]) -> np.ndarray:
    for step in steps:
        page = _stepped(page, combine, step)
    return page


def _stepped(page: np.ndarray, combine: Kernel, step: int) -> np.ndarray:
    out, length = np.empty_like(page), page.shape[1] + 2 * step + LANES
    parallel_map(
        lambda rows: _step(page, combine, step, rows, np.empty(length, np.uint8), out), row_bands(page)
    )
    return out


@inline
def _least(before: Any, here: Any, after: Any) -> Any:
    return min(min(before, after), here)


@inline
def _most(before: Any, here: Any, after: Any) -> Any:
    return max(max(before, after), here)


@inline
def _mean(before: Any, here: Any, after: Any) -> Any:
    weighted = cast(before, np.int16) + cast(here, np.int16) * 2 + cast(after, np.int16)
    # Halves round to even, or each step would lighten the page.
    return (weighted + 1 + (weighted >> 2 & 1)) >> 2


@kernel
def _step(
    page: np.ndarray, combine: Kernel, step: int, rows: tuple, line: np.ndarray, out: np.ndarray
) -> None:
    height, width = page.shape
    for y in range(rows[0], rows[1]):
        above, below = page[max(y - step, 0)], page[min(y + step, height - 1)]
        for x in range(0, width, LANES):
            store(line, step + x, combine(load(above, x), load(page[y], x), load(below, x)))
        line[:step] = line[step]
        line[step + width :] = line[step + width - 1]
        for x in range(0, width, LANES):
            store(out[y], x, combine(load(line, x), load(line, x + step), load(line, x + 2 * step)))
