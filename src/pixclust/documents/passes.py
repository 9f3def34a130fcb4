"""One level's pass down or up the network, over a band of rows.

All the steps of a pass are taken on four rows before the next four, so what lies between them stays in the
cache, and a thread needs the GIL only once for its band.
"""

from typing import NamedTuple

import numpy as np

from pixclust.documents.cues import N_PIXEL_CUES, write_cues
from pixclust.documents.layers import Layer, add_enlarged, blank_planes, combine, pool, repeat_edges
from pixclust.documents.pyramid import Level
from pixclust.documents.winograd import N_MIXES, ROWS_AT_ONCE, Mixes, convolve_rows, mixes_for
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, fma, load, store

#: The lowest score of ink. Each unit of the network's log odds adds `_SCORE_STEP`.
INK_SCORE, _SCORE_STEP = 128, 8


class Work(NamedTuple):
    """A thread's work space.

    Attributes:
        inputs: the last `N_MIXES` rows of a 3 x 3 layer's inputs, each at its number modulo that.
        mixes: their mixed form.
        outputs: four rows of the layer's outputs.
        cues: the cues of their pixels.
        pairs: for `add_enlarged`.
    """

    inputs: np.ndarray
    mixes: Mixes
    outputs: np.ndarray
    cues: np.ndarray
    pairs: np.ndarray


def work_for(layer: Layer, width: int) -> Work:
    inputs = blank_planes(N_MIXES, layer.filters.shape[2], width)
    outputs, cues = (
        blank_planes(ROWS_AT_ONCE, n, width, np.empty) for n in (len(layer.biases), N_PIXEL_CUES)
    )
    return Work(inputs, mixes_for(inputs), outputs, cues, np.empty(inputs.shape[2], np.uint64))


@kernel
def encode_rows(
    layer: Layer,
    level: Level,
    page: tuple[float, float],
    finer: np.ndarray,
    finer_width: int,
    first: int,
    end: int,
    work: Work,
    out: np.ndarray,
) -> None:
    """Fill rows of `out` from the level's cues and the `finer` planes. `page` is its paper and contrast."""
    for top in range(first, end, ROWS_AT_ONCE):
        for y in range(_first_new(top, first), min(top + ROWS_AT_ONCE + 1, len(out))):
            row = work.inputs[y % N_MIXES :][:1]
            write_cues(level, page[0], page[1], y, row)
            if len(finer):
                pool(finer, finer_width, y, row)
            repeat_edges(row, level.gray.shape[1] // 2)
        convolve_rows(layer, work.inputs, len(out), top, work.mixes, out[top : top + ROWS_AT_ONCE])


@kernel
def decode_rows(
    layers: tuple[Layer, Layer],
    level: Level,
    own: np.ndarray,
    coarser: np.ndarray,
    first: int,
    end: int,
    work: Work,
    out: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill rows of `out` from the level's `own` planes and those that the `coarser` one passed on.

    The finest level fills `scores`, each item of which is two pixels side by side. Its `out` is work space.
    """
    for top in range(first, end, ROWS_AT_ONCE):
        for y in range(_first_new(top, first), min(top + ROWS_AT_ONCE + 1, len(own))):
            row = work.inputs[y % N_MIXES :][:1]
            add_enlarged(own, coarser, y, work.pairs, row)
            repeat_edges(row, level.gray.shape[1] // 2)
        n_rows = min(ROWS_AT_ONCE, end - top)
        convolve_rows(layers[0], work.inputs, len(own), top, work.mixes, work.outputs[:n_rows])
        combine(layers[1], work.outputs, out[0 if len(scores) else top :][:n_rows])
        if len(scores):
            write_cues(level, 0.0, 0.0, top, work.cues[:n_rows])
            _apply_rules(out, work.cues, scores[2 * top : 2 * (top + n_rows)])


@kernel
def _first_new(top: int, first: int) -> int:
    """The first row of inputs that the outputs from `top` on need, and that the band has not yet made."""
    return max(top - 1, 0) if top == first else top + 1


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
