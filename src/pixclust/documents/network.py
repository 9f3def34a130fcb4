"""Which pixels of a page are ink, as told by a small U-Net (Ronneberger, Fischer and Brox 2015).

Each level of the page's pyramid is encoded from its own cues and from the finer level. Then each is decoded,
from coarse to fine, and passes what it found to the next. The coarse levels share their weights, so what was
learned from a headline holds for a poster. `python -m benchmarks.pages.fit` writes the weights.
"""

import functools
import math
from collections.abc import Callable
from importlib import resources

import numpy as np

from pixclust.documents.cues import N_PIXEL_CUES, write_cues
from pixclust.documents.layers import Layer, add_enlarged, blank_planes, convolve, pool
from pixclust.documents.pyramid import Pyramid
from pixclust.documents.winograd import ROWS_AT_ONCE, convolve_mixed, mixed
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, fma, load, store
from pixclust.runtime.threads import parallel_map, thread_count

#: The lowest score of ink. Each unit of the network's log odds adds `_SCORE_STEP`.
INK_SCORE, _SCORE_STEP = 128, 8

#: This level and all coarser ones have the same weights.
SHARED = 3

#: The network's outputs for each cell: an offset for each of its four pixels, then a slope for each.
_N_RULES = 8

#: Rows are worked on in bands of about this many cells, so that the steps between layers stay in the cache.
_BAND_CELLS = 1 << 15

#: Each band repeats some work on the rows next to it, so it has at least this many of its own.
_LEAST_ROWS = 16


def ink_scores(pyramid: Pyramid) -> np.ndarray:
    """uint8, of at least `INK_SCORE` on ink. The height and width are the page's, rounded up to be even."""
    encoded: list[np.ndarray] = []
    for depth in range(len(pyramid.levels)):
        encoded.append(_encoded(pyramid, depth, encoded[-1] if depth else None))
    passed = blank_planes(len(encoded[-1]), encoded[-1].shape[1], _shape(pyramid, -1)[1])
    while len(encoded) > 1:
        passed = _passed(pyramid, len(encoded) - 1, encoded.pop(), passed)
    height, width = _shape(pyramid, 0)
    scores = np.empty((2 * height, 2 * width), np.uint8)

    def decide(top: int, bottom: int) -> None:
        cues, rules = (blank_planes(bottom - top, n, width) for n in (N_PIXEL_CUES, _N_RULES))
        write_cues(pyramid.levels[0], pyramid.paper, pyramid.contrast, top, cues)
        _decode(0, encoded[0], passed, width, top, rules)
        _apply_rules(rules, cues, scores[2 * top : 2 * bottom].view("<u2"))

    _in_bands(decide, height, width)
    return scores


@functools.cache
def _layers() -> dict[str, Layer]:
    with (resources.files(__package__) / "weights.npz").open("rb") as file, np.load(file) as stored:
        return _prepared(dict(stored))


def _prepared(weights: dict[str, np.ndarray]) -> dict[str, Layer]:
    """The 1 x 1 layers as they are, and the 3 x 3 ones, which are rectified, in their mixed form."""
    names = [name for name in weights if "_" not in name]
    layers = {name: Layer(weights[name], weights[f"{name}_bias"], "pass" not in name) for name in names}
    return {name: mixed(layer) if layer.is_rectified else layer for name, layer in layers.items()}


def _layer(role: str, depth: int) -> Layer:
    return _layers()[f"{role}{min(depth, SHARED)}"]


def _shape(pyramid: Pyramid, depth: int) -> tuple[int, int]:
    height, width = pyramid.levels[depth].gray.shape
    return height // 2, width // 2


def _in_bands(work: Callable[[int, int], object], height: int, width: int) -> None:
    """Call `work(top, bottom)` on bands of rows, of which each thread gets equally many."""
    n_bands = math.ceil(height * width / _BAND_CELLS / thread_count()) * thread_count()
    # With whole fours of rows, rounding does not depend on the bands.
    step = math.ceil(max(_LEAST_ROWS, height / n_bands) / ROWS_AT_ONCE) * ROWS_AT_ONCE
    parallel_map(lambda top: work(top, min(top + step, height)), range(0, height, step))


def _encoded(pyramid: Pyramid, depth: int, finer: np.ndarray | None) -> np.ndarray:
    (height, width), layer = _shape(pyramid, depth), _layer("encode", depth)
    out = blank_planes(height, len(layer.biases), width)

    def encode(top: int, bottom: int) -> None:
        start = max(top - 1, 0)
        inputs = blank_planes(min(bottom + 1, height) - start, layer.filters.shape[2], width)
        write_cues(pyramid.levels[depth], pyramid.paper, pyramid.contrast, start, inputs)
        if finer is not None:
            pool(finer, _shape(pyramid, depth - 1)[1], start, inputs)
        convolve_mixed(layer, inputs, width, top - start, out[top:bottom])

    _in_bands(encode, height, width)
    if depth < SHARED:
        return out
    again, mix = np.zeros_like(out), _layer("mix", depth)
    _in_bands(lambda top, bottom: convolve_mixed(mix, out, width, top, again[top:bottom]), height, width)
    return again


def _passed(pyramid: Pyramid, depth: int, encoded: np.ndarray, coarser: np.ndarray) -> np.ndarray:
    """What a level hands to the next finer one."""
    height, width = _shape(pyramid, depth)
    out = blank_planes(height, len(_layer("pass", depth).filters), width)
    _in_bands(
        lambda top, bottom: _decode(depth, encoded, coarser, width, top, out[top:bottom]), height, width
    )
    return out


def _decode(
    depth: int, encoded: np.ndarray, coarser: np.ndarray, width: int, top: int, out: np.ndarray
) -> None:
    start, n_channels = max(top - 1, 0), encoded.shape[1]
    inputs = blank_planes(min(top + len(out) + 1, len(encoded)) - start, n_channels, width)
    add_enlarged(encoded, coarser, start, np.empty(coarser.shape[2], np.uint64), inputs)
    decoded = blank_planes(len(out), n_channels, width)
    convolve_mixed(_layer("decode", depth), inputs, width, top - start, decoded)
    convolve(_layer("pass", depth), decoded, width, 0, out)


@kernel
def _apply_rules(rules: np.ndarray, cues: np.ndarray, pairs: np.ndarray) -> None:
    """Each pixel has an offset and a slope for its own gray: a threshold, and which side of it is ink.

    Each item of `pairs` is the scores of two pixels side by side.
    """
    for y in range(len(pairs)):
        rule, cue, k = rules[y // 2], cues[y // 2], y % 2 * 2
        for x in range(1, pairs.shape[1] + 1, LANES):
            left = fma(load(rule[k + 4], x), load(cue[k], x), load(rule[k], x))
            right = fma(load(rule[k + 5], x), load(cue[k + 1], x), load(rule[k + 1], x))
            low = cast(min(max(left * _SCORE_STEP + INK_SCORE, 0), 255), np.int32)
            high = cast(min(max(right * _SCORE_STEP + INK_SCORE, 0), 255), np.int32)
            store(pairs[y], x - 1, low | high << 8)
