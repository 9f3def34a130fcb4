"""Which pixels of a page are ink, as told by a small U-Net (Ronneberger, Fischer and Brox 2015).

Each level of the page's pyramid is encoded from its own cues and from the finer level. Then each is decoded,
from coarse to fine, and passes what it found to the next. The coarse levels share their weights and were
fitted to one task, so what was learned from a headline holds for letters as high as the page.
`python -m benchmarks.pages.fit` writes the weights.
"""

import functools
import math
from collections.abc import Callable
from importlib import resources

import numpy as np

from pixclust.documents.layers import Layer, blank_planes
from pixclust.documents.passes import decode_rows, encode_rows, work_for
from pixclust.documents.pyramid import Pyramid
from pixclust.documents.winograd import ROWS_AT_ONCE, convolve_mixed, mixed
from pixclust.runtime.threads import parallel_map, thread_count

#: This level and all coarser ones have the same weights.
SHARED = 3

#: A thread takes a band of at most about this many cells at a time.
_BAND_CELLS = 1 << 16

#: Fewer rows than this are not worth waking a thread for.
_LEAST_ROWS = 32

Layers = dict[str, Layer]


def ink_scores(pyramid: Pyramid) -> np.ndarray:
    """uint8, of at least `INK_SCORE` on ink. The height and width are the page's, rounded up to be even."""
    layers, levels = _layers(), encoded(_layers(), pyramid, len(pyramid.levels))
    passed = np.zeros_like(levels[-1])
    while levels:
        passed = _decoded(layers, pyramid, len(levels) - 1, levels.pop(), passed)
    return passed


@functools.cache
def _layers() -> Layers:
    with (resources.files(__package__) / "weights.npz").open("rb") as file, np.load(file) as stored:
        return prepared(dict(stored))


def prepared(weights: dict[str, np.ndarray]) -> Layers:
    """The 1 x 1 layers as they are, and the 3 x 3 ones, which are rectified, in their mixed form."""
    names = [name for name in weights if "_" not in name]
    layers = {name: Layer(weights[name], weights[f"{name}_bias"], "pass" not in name) for name in names}
    return {name: mixed(layer) if layer.is_rectified else layer for name, layer in layers.items()}


def layer_name(role: str, depth: int) -> str:
    return f"{role}{min(depth, SHARED)}"


def encoded(layers: Layers, pyramid: Pyramid, n_levels: int) -> list[np.ndarray]:
    """The planes of the first levels."""
    levels = [blank_planes(0, 0, 0)]
    for depth in range(n_levels):
        levels.append(_encoded(layers, pyramid, depth, levels[-1]))
    return levels[1:]


def _encoded(layers: Layers, pyramid: Pyramid, depth: int, finer: np.ndarray) -> np.ndarray:
    level, layer = pyramid.levels[depth], layers[layer_name("encode", depth)]
    (height, width), finer_width = _shape(pyramid, depth), _shape(pyramid, max(depth - 1, 0))[1]
    out = blank_planes(height, len(layer.biases), width, np.empty if depth < SHARED else np.zeros)

    def encode(top: int, bottom: int) -> None:
        work, page = work_for(layer, width), (pyramid.paper, pyramid.contrast)
        encode_rows(layer, level, page, finer, finer_width, top, bottom, work, out)

    _in_bands(encode, height, width)
    if depth < SHARED:
        return out
    return convolve_mixed(layers[layer_name("mix", depth)], out, width, np.empty_like(out))


def _decoded(
    layers: Layers, pyramid: Pyramid, depth: int, own: np.ndarray, coarser: np.ndarray
) -> np.ndarray:
    """The planes that a level passes to the next finer one. The finest gives the scores."""
    both = layers[layer_name("decode", depth)], layers[layer_name("pass", depth)]
    level, (height, width) = pyramid.levels[depth], _shape(pyramid, depth)
    passed = blank_planes(height if depth else ROWS_AT_ONCE, len(both[1].biases), width, np.empty)
    scores = np.empty((0 if depth else 2 * height, 2 * width), np.uint8)

    def decode(top: int, bottom: int) -> None:
        out = passed if depth else passed.copy()
        decode_rows(both, level, own, coarser, top, bottom, work_for(both[0], width), out, scores.view("<u2"))

    _in_bands(decode, height, width)
    return passed if depth else scores


def _shape(pyramid: Pyramid, depth: int) -> tuple[int, int]:
    height, width = pyramid.levels[depth].gray.shape
    return height // 2, width // 2


def _in_bands(work: Callable[[int, int], object], height: int, width: int) -> None:
    """Call `work(top, bottom)` on bands of rows, of which each thread gets equally many."""
    n_bands = math.ceil(height * width / _BAND_CELLS / thread_count()) * thread_count()
    # With whole fours of rows, rounding does not depend on the bands.
    step = math.ceil(max(_LEAST_ROWS, height / n_bands) / ROWS_AT_ONCE) * ROWS_AT_ONCE
    parallel_map(lambda top: work(top, min(top + step, height)), range(0, height, step))
