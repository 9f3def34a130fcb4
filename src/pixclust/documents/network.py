"""Which pixels of a page are ink, as told by a small U-Net (Ronneberger, Fischer and Brox 2015).

Each level of the page's pyramid is encoded from its own cues and from the finer level. Then each is decoded,
from coarse to fine, and passes what it found to the next. The coarse levels share their weights and were
fitted to one task, so what was learned from a headline holds for letters as high as the page.
`python -m benchmarks.pages.fit` writes the weights.
"""

import functools
import itertools
import math
from collections.abc import Callable
from importlib import resources

import numpy as np

from pixclust.documents.layers import Layer, blank_planes, planes_in_one_block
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
    layers, n_levels = _layers(), len(pyramid.levels)
    sizes = [
        size_of(layers, pyramid, role, depth) for role in ("encode", "pass") for depth in range(n_levels)
    ]
    sizes[n_levels] = ROWS_AT_ONCE, *sizes[n_levels][1:]  # The finest level passes nothing on.
    planes = planes_in_one_block(sizes)
    own, passed = planes[:n_levels], [*planes[n_levels:], np.zeros_like(planes[n_levels - 1])]
    encode(layers, pyramid, own)
    scores = np.empty(pyramid.levels[0].gray.shape, np.uint8)
    for depth in reversed(range(n_levels)):
        _decode(layers, pyramid, depth, own[depth], passed[depth + 1], passed[depth], scores)
    return scores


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


def encode(layers: Layers, pyramid: Pyramid, planes: list[np.ndarray]) -> None:
    """Fill the planes of the first levels."""
    for depth, (finer, out) in enumerate(itertools.pairwise([blank_planes(0, 0, 0), *planes])):
        _encode(layers, pyramid, depth, finer, out)


def _encode(layers: Layers, pyramid: Pyramid, depth: int, finer: np.ndarray, out: np.ndarray) -> None:
    level, layer = pyramid.levels[depth], layers[layer_name("encode", depth)]
    (height, width), finer_width = _shape(pyramid, depth), _shape(pyramid, max(depth - 1, 0))[1]
    first = out if depth < SHARED else np.zeros_like(out)

    def encode_band(top: int, bottom: int) -> None:
        work, page = work_for(layer, width), (pyramid.paper, pyramid.contrast)
        encode_rows(layer, level, page, finer, finer_width, top, bottom, work, first)

    _in_bands(encode_band, height, width)
    if depth >= SHARED:
        convolve_mixed(layers[layer_name("mix", depth)], first, width, out)


def _decode(
    layers: Layers,
    pyramid: Pyramid,
    depth: int,
    own: np.ndarray,
    coarser: np.ndarray,
    out: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill `out` with what a level passes to the next finer one. The finest fills `scores` instead."""
    both = layers[layer_name("decode", depth)], layers[layer_name("pass", depth)]
    level, (height, width) = pyramid.levels[depth], _shape(pyramid, depth)
    pairs = scores[: 0 if depth else None].view("<u2")

    def decode_band(top: int, bottom: int) -> None:
        work, filled = work_for(both[0], width), out if depth else np.empty_like(out)
        decode_rows(both, level, own, coarser, top, bottom, work, filled, pairs)

    _in_bands(decode_band, height, width)


def _shape(pyramid: Pyramid, depth: int) -> tuple[int, int]:
    height, width = pyramid.levels[depth].gray.shape
    return height // 2, width // 2


def size_of(layers: Layers, pyramid: Pyramid, role: str, depth: int) -> tuple[int, int, int]:
    """The rows, the channels and the width of a layer's outputs."""
    height, width = _shape(pyramid, depth)
    return height, len(layers[layer_name(role, depth)].biases), width


def _in_bands(work: Callable[[int, int], object], height: int, width: int) -> None:
    """Call `work(top, bottom)` on bands of rows, of which each thread gets equally many."""
    n_bands = math.ceil(height * width / _BAND_CELLS / thread_count()) * thread_count()
    # With whole fours of rows, rounding does not depend on the bands.
    step = math.ceil(max(_LEAST_ROWS, height / n_bands) / ROWS_AT_ONCE) * ROWS_AT_ONCE
    parallel_map(lambda top: work(top, min(top + step, height)), range(0, height, step))
