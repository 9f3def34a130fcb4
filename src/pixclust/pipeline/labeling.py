"""The pass that labels every pixel, and counts and measures the classes on the way.

Squared distances are summed as integers, so the totals are the same for any blocks and threads.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pixclust.cluster.method import Fit
from pixclust.cluster.nearest import PRUNE_ABOVE_K
from pixclust.color.spaces import Conversion, Space
from pixclust.image.backends.storage import Spill, room_for
from pixclust.image.blocks import Block, as_block, converting, read_group
from pixclust.image.image import Raster
from pixclust.image.scene import Flags, Piece, Scene, Validity, flag_group, live_bits, live_lanes, map_scenes
from pixclust.runtime.kernel import Kernel, inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    bitmask,
    cast,
    count_bits,
    first_bit,
    fma,
    highest,
    lane_numbers,
    load,
    lowest,
    reinterpret,
    store,
    total,
    where,
)
from pixclust.runtime.threads import parallel_map
from pixclust.summary.sample import Sample, merge_samples, row_starts

#: Squared distances up to this multiple of their mean are summed in fixed point.
_FIXED_RANGE = 256

#: The steps of that fixed point: as many as a float32 has digits for.
_LEVELS = 1 << 24

#: Larger distances are summed exactly, with one integer for each of the exponents of a float32.
_EXPONENTS = 256

#: What 1 is worth in each of those integers.
_EXPONENT_VALUES = np.ldexp(1.0, np.maximum(np.arange(_EXPONENTS), 1) - 150)

#: Up to this many classes, comparing a group with each is faster than counting pixel by pixel.
_FEW_CLASSES = 64

#: A thread's part of some loose pixels takes about this many multiplications, counting 32 classes or more.
_PART_WORK = 1 << 24

_NO_DISTANCES = np.zeros(0, np.float32)


def label_dtype(k: int) -> np.dtype:
    """The smallest unsigned type that holds `k` classes and leaves its largest value for nodata."""
    return np.dtype(np.uint8 if k < 1 << 8 else np.uint16 if k < 1 << 16 else np.uint32)


class Labeling(NamedTuple):
    """The labels of one scene, and what was measured while making them.

    Attributes:
        counts: (K,), the pixels in each class.
        inertia: their sum of squared distances from their centers, in the working space.
        outliers: the pixels beyond `Labeler.outlier_distance`, if there are any.
        outlier_inertia: their part of the inertia.
    """

    labels: Raster
    counts: np.ndarray
    inertia: float
    outliers: Sample | None = None
    outlier_inertia: float = 0.0


class _Totals(NamedTuple):
    """What some pieces of a scene add up to.

    `sums` has the fixed-point sum of squares; the exact sums of the larger distances, first of other pixels
    and then of outliers; and the number of pixels in each class.
    """

    sums: np.ndarray
    outliers: Sample | None


def _merged(parts: list[_Totals]) -> _Totals:
    if len(parts) == 1:
        return parts[0]
    found = [part.outliers for part in parts if part.outliers is not None]
    return _Totals(np.add.reduce([part.sums for part in parts]), merge_samples(found) if found else None)


@dataclass(frozen=True, eq=False)
class Labeler:
    """Gives pixels their classes. Distances are squared, and local to the space's `scaling`.

    Attributes:
        classifier: see `Fit.classifier`.
        error: the mean distance to expect, which sets the scale of the fixed-point sum.
        outlier_distance: pixels farther than this from their centers are collected.
    """

    space: Space
    classifier: tuple[Kernel, object]
    k: int
    error: float = math.inf
    outlier_distance: float = math.inf

    @classmethod
    def of(cls, space: Space, fit: Fit, error: float = math.inf, outlier_distance: float = math.inf) -> Self:
        return cls(space, fit.classifier(space.scaling), len(fit.centers), error, outlier_distance)

    @property
    def dtype(self) -> np.dtype:
        return label_dtype(self.k)

    def label(
        self, flags: Flags, labels: np.ndarray, distances: np.ndarray = _NO_DISTANCES
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill flat `labels`, and `distances` if given. Return the sums, and the outliers' indices."""
        block = flags.block
        sums = np.zeros(1 + 2 * _EXPONENTS + self.k, np.int64)
        far = np.empty(block.size if self.outlier_distance < math.inf else 0, np.uint32)
        group = np.empty((block.n_bands, LANES), np.float32)
        limits = _Limits(
            np.float32(min(self._top, self.outlier_distance)),
            np.float32(self.outlier_distance),
            np.float32(_LEVELS / self._top),
        )
        block, conversion = converting(block, self.space)
        count = _label(
            block, flags, conversion, *self.classifier, limits, group, labels, distances, sums, far
        )
        return sums, far[:count].astype(np.int64)

    def classify(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The labels of (n, bands) valid pixels, and their distances from their centers."""
        labels, distances = np.empty(len(pixels), self.dtype), np.empty(len(pixels), np.float32)
        size = max(LANES, _PART_WORK // (max(self.k, 32) * pixels.shape[1]))
        parallel_map(
            lambda part: self.label(Flags.known(as_block(pixels[part])), labels[part], distances[part]),
            [slice(start, start + size) for start in range(0, len(pixels), size)],
        )
        return labels, distances

    def label_scenes(self, scenes: Sequence[Scene]) -> list[Labeling]:
        """Label every pixel of every scene."""
        return map_scenes(self.label_scene, scenes, "Labeling")

    def label_scene(self, scene: Scene, offset: int = 0) -> Labeling:
        """Label every pixel. `offset` is the number of pixels in the scenes before this one in a list."""
        out = room_for(scene.image, self.dtype)
        work = functools.partial(
            self._label_piece, validity=scene.validity, shape=scene.image.shape, offset=offset, out=out
        )
        sums, outliers = scene.fold(work, _merged, "Labeling")
        exact = sums[1 : 1 + 2 * _EXPONENTS].reshape(2, -1) * _EXPONENT_VALUES
        large, far = np.add.reduce(exact, axis=1).tolist()
        error, scale = float(sums[0]) * self._top / _LEVELS + large + far, self.space.scaling.unit**2
        lazy = functools.partial(self.labels, validity=scene.validity)
        labels = scene.map(lazy, self.dtype) if out is None else out
        return Labeling(labels, sums[1 + 2 * _EXPONENTS :], error * scale, outliers, far * scale)

    def _label_piece(
        self,
        piece: Piece,
        validity: Validity,
        shape: tuple[int, ...],
        offset: int,
        out: np.ndarray | Spill | None,
    ) -> _Totals:
        """Label a piece of an image of `shape`, into the image's array `out` if there is one."""
        flags = validity.flags(piece.pixels, piece.mask)
        direct = type(out) is np.ndarray and out[piece.window].flags.c_contiguous
        labels = (
            out[piece.window] if out is not None and direct else np.empty(piece.pixels.shape[:-1], self.dtype)
        )
        sums, far = self.label(flags, labels.reshape(-1))
        if out is not None and not direct:
            out[piece.window] = labels
        if not len(far):
            return _Totals(sums, None)
        starts, length = row_starts(piece.window, shape)
        keys = offset + starts[far // length] + far % length
        return _Totals(sums, Sample(flags.block.pixels(far, flags.block.n_bands), np.ones(len(far)), keys))

    def labels(self, piece: Piece, validity: Validity) -> np.ndarray:
        """The labels of a piece."""
        labels = np.empty(piece.pixels.shape[:-1], self.dtype)
        self.label(validity.flags(piece.pixels, piece.mask), labels.reshape(-1))
        return labels

    @property
    def _top(self) -> float:
        """The largest distance in fixed point: a power of two, so that scaling by it rounds nothing."""
        return math.ldexp(1, math.frexp(min(max(_FIXED_RANGE * self.error, 2.0**-100), 2.0**126))[1])


class _Limits(NamedTuple):
    fixed: np.float32
    outlier: np.float32
    scale: np.float32


@kernel
def _label(
    block: Block,
    flags: Flags,
    conversion: Conversion,
    classify: Kernel,
    parameters: object,
    limits: _Limits,
    group: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    sums: np.ndarray,
    far: np.ndarray,
) -> int:
    counts, valid = sums[1 + 2 * _EXPONENTS :], flags.valid
    n_far = fixed = 0
    for start in range(0, block.size, LANES):
        flag_group(flags, start)
        lanes = live_bits(block, start, valid)
        if not lanes:
            store(labels, start, lane_numbers() | -1)
            continue
        read_group(block, start, conversion, group)
        if lanes != -1:
            _cover_gaps(group, live_lanes(block, start, valid), first_bit(lanes))
        label, distance = classify(group, parameters)
        if lanes != -1:
            live = live_lanes(block, start, valid)
            label, distance = where(live, label, -1), where(live, distance, 0)
        store(labels, start, label)
        if len(distances):
            store(distances, start, distance)
        if len(counts) <= _FEW_CLASSES:
            narrow, least, most = cast(label, np.uint8), 0, len(counts) - 1
            if len(counts) > PRUNE_ABOVE_K:  # Classes are in order of brightness, so a group spans few.
                least, most = lowest(narrow), min(highest(narrow), most)
            for number in range(least, most + 1):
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
            bits, beyond = reinterpret(distance, np.int32)[lane], distance[lane] > limits.outlier
            sums[1 + beyond * _EXPONENTS + (bits >> 23)] += bits & 0x7FFFFF | (bits >> 23 > 0) << 23
            if beyond:
                far[n_far] = start + lane
                n_far += 1
    sums[0] += fixed
    return n_far


@inline
def _cover_gaps(group: np.ndarray, live: Any, lane: int) -> None:
    """Give the lanes that are left out the values of a valid `lane`, so that no classifier meets NaN."""
    for band in range(len(group)):
        store(group, band, where(live, load(group, band), group[band, lane]))
