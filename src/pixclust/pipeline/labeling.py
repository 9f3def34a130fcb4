"""The pass that labels every pixel, and counts and measures the classes on the way.

Squared distances are summed as integers, so the totals are the same for any blocks and threads.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pixclust.color.spaces import Conversion, Space
from pixclust.image.blocks import Block, converting, read_group
from pixclust.image.image import Raster
from pixclust.image.scene import Piece, Scene, Validity, live_lanes
from pixclust.runtime.kernel import Kernel, inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    bitmask,
    cast,
    count_bits,
    first_bit,
    fma,
    lane_numbers,
    load,
    reinterpret,
    store,
    total,
    where,
)
from pixclust.summary.sample import Sample, merge_samples, row_starts

#: Distances up to this many times the mean are summed in fixed point, with `_LEVELS` steps. The few that are
#: larger are summed exactly, as one integer for each exponent of float32.
_FIXED_RANGE = 256
_LEVELS = 1 << 24
_EXPONENTS = 256
_EXPONENT_VALUES = np.ldexp(1.0, np.maximum(np.arange(_EXPONENTS), 1) - 150)

#: Up to this many classes, comparing a group with each is faster than counting pixel by pixel.
_FEW_CLASSES = 64

_NO_DISTANCES = np.zeros(0, np.float32)


def label_dtype(k: int) -> np.dtype:
    """The smallest unsigned type that holds `k` classes and leaves its largest value for nodata."""
    return np.dtype(np.uint8 if k < 1 << 8 else np.uint16 if k < 1 << 16 else np.uint32)


class Tally(NamedTuple):
    """What a pass found.

    Attributes:
        sums: the fixed-point sum of squares; the exact sums of the larger distances within reach, and of
            those beyond it; and then the number of pixels in each class.
        far: the pixels beyond reach.
    """

    sums: np.ndarray
    far: Sample | None

    @property
    def counts(self) -> np.ndarray:
        return self.sums[1 + 2 * _EXPONENTS :]


def merge_tallies(parts: list[Tally]) -> Tally:
    if len(parts) == 1:
        return parts[0]
    far = [part.far for part in parts if part.far is not None]
    return Tally(np.add.reduce([part.sums for part in parts]), merge_samples(far) if far else None)


@dataclass(frozen=True, eq=False)
class Labeler:
    """A model as the pass needs it.

    Attributes:
        classifier: see `Fit.classifier`.
        error: the mean local squared distance to expect, which sets the scale of the fixed-point sum.
        reach: pixels at a larger local squared distance than this are collected.
    """

    space: Space
    classifier: tuple[Kernel, Any]
    k: int
    error: float = math.inf
    reach: float = math.inf

    @property
    def dtype(self) -> np.dtype:
        return label_dtype(self.k)

    def label(
        self, block: Block, valid: np.ndarray, labels: np.ndarray, distances: np.ndarray = _NO_DISTANCES
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill flat `labels`, and `distances` if given. Return the sums, and the far pixels' indices."""
        sums = np.zeros(1 + 2 * _EXPONENTS + self.k, np.int64)
        far = np.empty(block.size if self.reach < math.inf else 0, np.uint32)
        group = np.empty((block.n_bands, LANES), np.float32)
        limits = _Limits(
            np.float32(min(self._top, self.reach)), np.float32(self.reach), np.float32(_LEVELS / self._top)
        )
        block, conversion = converting(block, self.space)
        count = _label(
            block, valid, conversion, *self.classifier, limits, group, labels, distances, sums, far
        )
        return sums, far[:count].astype(np.int64)

    def tally(
        self, piece: Piece, validity: Validity, shape: tuple[int, ...], offset: int, out: Any = None
    ) -> Tally:
        """Label a piece of an image of `shape`, into the image's array `out` if there is one."""
        block, valid = validity.block(piece.pixels, piece.mask)
        direct = type(out) is np.ndarray and out[piece.window].flags.c_contiguous
        labels = out[piece.window] if direct else np.empty(piece.pixels.shape[:-1], self.dtype)
        sums, far = self.label(block, valid, labels.reshape(-1))
        if out is not None and not direct:
            out[piece.window] = labels
        if not len(far):
            return Tally(sums, None)
        starts, length = row_starts(piece.window, shape)
        keys = offset + starts[far // length] + far % length
        return Tally(sums, Sample(block.pixels(far, block.n_bands), np.ones(len(far)), keys))

    def labels(self, piece: Piece, validity: Validity) -> np.ndarray:
        """The labels of a piece."""
        labels = np.empty(piece.pixels.shape[:-1], self.dtype)
        self.label(*validity.block(piece.pixels, piece.mask), labels.reshape(-1))
        return labels

    def lazily(self, scene: Scene) -> Raster:
        """The labels of a scene, computed when they are asked for."""
        return scene.map(functools.partial(self.labels, validity=scene.validity), self.dtype)

    def errors(self, tally: Tally) -> tuple[float, float]:
        """The local sum of squares of all the pixels, and of the far ones."""
        large, far = (
            math.fsum(row[row != 0] * _EXPONENT_VALUES[row != 0])
            for row in tally.sums[1 : 1 + 2 * _EXPONENTS].reshape(2, -1)
        )
        return float(tally.sums[0]) * self._top / _LEVELS + large + far, far

    @property
    def _top(self) -> float:
        """A power of two, so that scaling by it rounds nothing, and well inside the range of float32."""
        return math.ldexp(1, math.frexp(min(max(_FIXED_RANGE * self.error, 2.0**-100), 2.0**126))[1])


class _Limits(NamedTuple):
    fixed: np.float32
    reach: np.float32
    scale: np.float32


@kernel
def _label(
    block: Block,
    valid: np.ndarray,
    conversion: Conversion,
    classify: Kernel,
    parameters: Any,
    limits: _Limits,
    group: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    sums: np.ndarray,
    far: np.ndarray,
) -> int:
    counts = sums[1 + 2 * _EXPONENTS :]
    n_far = fixed = 0
    for start in range(0, block.size, LANES):
        live = live_lanes(block, start, valid)
        lanes = bitmask(live)
        if not lanes:
            store(labels, start, lane_numbers() | -1)
            continue
        read_group(block, start, conversion, group)
        if lanes != -1:
            _cover_gaps(group, live)
        label, distance = classify(group, parameters)
        label, distance = where(live, label, -1), where(live, distance, 0)
        store(labels, start, label)
        if len(distances):
            store(distances, start, distance)
        if len(counts) <= _FEW_CLASSES:
            narrow = cast(label, np.uint8)
            for number in range(len(counts)):
                counts[number] += count_bits(bitmask(narrow == number))
        else:
            while lanes:
                counts[labels[np.uint64(start + first_bit(lanes))]] += 1
                lanes &= lanes - 1
        large = distance > limits.fixed
        fixed += total(cast(fma(where(large, 0, distance), limits.scale, 0.5), np.int32))
        lanes = bitmask(large)
        while lanes:
            lane = first_bit(lanes)
            lanes &= lanes - 1
            bits, beyond = reinterpret(distance, np.int32)[lane], distance[lane] > limits.reach
            sums[1 + beyond * _EXPONENTS + (bits >> 23)] += bits & 0x7FFFFF | (bits >> 23 > 0) << 23
            if beyond:
                far[n_far] = start + lane
                n_far += 1
    sums[0] += fixed
    return n_far


@inline
def _cover_gaps(group: np.ndarray, live: Any) -> None:
    """Give the lanes that are left out a valid neighbor's values, so that no classifier meets NaN."""
    lane = first_bit(bitmask(live))
    for band in range(len(group)):
        store(group, band, where(live, load(group, band), group[band, lane]))
