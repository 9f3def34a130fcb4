"""Pixels and their neighbors: tiles on which to compare them, and a filter that averages the like ones.

The filter is bilateral, and works in rounds. A round mixes each pixel with its two neighbors at some step,
along each axis in turn. Steps double, so the cost grows only with the logarithm of the scale. A pixel gets
the same sums in the same order in whatever window it lies.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixclust.choose.probing import quantile, spread_indices
from pixclust.cluster.soft import log2
from pixclust.color.spaces import Conversion, Space
from pixclust.image.blocks import Block, as_block, read_group
from pixclust.image.image import Image
from pixclust.image.scene import Scene
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, fma, lane_numbers, load, splat, store, where
from pixclust.spatial.graph import strides_of

#: The tiles hold this many pixels in all, so that measuring costs the same on any image.
_TILED_PIXELS = 1 << 16

#: A tile's side in 2-D and 3-D: long enough for the usual steps, and short enough to visit several places.
_TILE_SIDE = {2: 64, 3: 25}

#: This many pairs along each axis give the covariance of a few hundred bands.
_PAIRS = 4096

#: Noise seldom repeats a value this many times in a row. Such runs are fill, saturation or drawn areas.
_FLAT_RUN = 5

#: If less than this share of the pixels lies outside those runs, the image is a drawing and has no noise.
_LEAST_NOISY = 0.1

#: A grain is a pixel, or up to this many in a blurred or enlarged image. Within one, the squared difference
#: of two pixels grows by more than this factor when their distance doubles.
_COARSEST_GRAIN, _SMOOTH_GROWTH = 4, 3

#: A step is taken if pixels twice as far apart keep this share of its covariance, so that areas are wider.
_KEPT_COVARIANCE = 0.5

#: An outlier's squared distance from the middle is this many times that of all but 1% of the pixels.
_OUTLIER = 100

#: Features are clipped here, so that their squares and sums stay far from the limits of float32.
_LARGEST = 1e6

#: Marks a pixel that is left out, or beyond the edge. It is so unlike any other that its weight is exactly 0.
_ABSENT = 1e16

_LN2 = math.log(2)


def steps_of(lengths: Sequence[float], image: Image) -> np.ndarray:
    """(lengths, axes) whole steps. A length counts in a pixel's shortest side, and never crosses frames."""
    sides = np.array(image.spacing or (1.0,) * (len(image.shape) - image.frames))
    per_length = [0.0] * image.frames + (sides.min() / sides).tolist()
    return np.minimum(np.outer(lengths, per_length).round(), image.shape).astype(int)


class Tiles(NamedTuple):
    """Equal pieces of some images, as the frames of one.

    Attributes:
        valid: which pixels count.
        noisy: which of those lie outside flat areas, and so show the noise.
    """

    image: Image
    valid: np.ndarray
    noisy: np.ndarray

    @classmethod
    def of(cls, scenes: Sequence[Scene], keys: np.ndarray, step: float) -> "Tiles":
        """Tiles at some of the pixels of a sample with these `keys`, if possible wider than `step`."""
        first = scenes[0].image
        n_axes = len(first.shape) - first.frames
        alike = [len(scene.image.shape) - scene.image.frames == n_axes for scene in scenes]
        shapes = [scene.image.shape[-n_axes:] for scene, kept in zip(scenes, alike, strict=True) if kept]
        side = int(min(max(_TILE_SIDE[n_axes], 2 * step), _TILED_PIXELS ** (1 / n_axes)))
        shape = np.minimum(side, np.max(shapes, axis=0)).tolist()
        count, ends = _TILED_PIXELS // math.prod(shape), np.cumsum([scene.image.size for scene in scenes])
        corners = []
        for which, own in enumerate(np.split(keys, keys.searchsorted(ends[:-1]))):
            image = scenes[which].image
            if alike[which]:
                sides = [1] * image.frames + shape
                grid = [-(-length // side) for length, side in zip(image.shape, sides, strict=True)]
                places = np.transpose(np.unravel_index(own - ends[which] + image.size, image.shape)) // sides
                tiles = np.unravel_index(np.unique(np.ravel_multi_index(places.T, grid)), grid)
                corners += [(scenes[which], sides, corner) for corner in np.transpose(tiles) * sides]
        chosen = [corners[index] for index in spread_indices(len(corners), count)]
        pixels = np.zeros((max(1, len(chosen)), *shape, first.n_bands), first.dtype)
        valid = np.zeros(pixels.shape[:-1], bool)
        for index, (scene, sides, corner) in enumerate(chosen):
            stops = np.minimum(corner + sides, scene.image.shape)
            piece = scene.piece(tuple(map(slice, corner.tolist(), stops.tolist())))
            flags, extent = scene.validity.block(piece.pixels, piece.mask)[1], (stops - corner)[-n_axes:]
            part = tuple(map(slice, extent))
            pixels[index][part] = piece.pixels[..., : first.n_bands].reshape(*extent, -1)
            valid[index][part] = flags.reshape(extent) if len(flags) else True
        return cls(Image(pixels, frames=True, spacing=first.spacing), valid, _noisy(pixels, valid))

    def pairs(self, values: np.ndarray, length: float) -> tuple[np.ndarray, np.ndarray]:
        """From (*shape, channels) `values`, the two ends of some pairs of noisy pixels, `length` apart."""
        ends, noisy = [np.zeros((2, 0), int)], self.noisy.reshape(-1)
        steps, shape = steps_of([length], self.image)[0], self.noisy.shape
        for axis, (step, stride) in enumerate(zip(steps, strides_of(shape), strict=True)):
            if 0 < step < shape[axis]:
                both = noisy & np.roll(noisy, -step * stride)
                both.reshape(shape).swapaxes(0, axis)[-step:] = False
                found = np.flatnonzero(both)
                ends.append(found[spread_indices(len(found), _PAIRS)] + [[0], [step * stride]])
        one, other = values[np.unravel_index(np.concatenate(ends, axis=1), shape)]
        return one, other

    def typical(self, features: np.ndarray, length: float) -> float:
        """The median squared difference of the pixels that are `length` apart and not equal; else 0."""
        gaps = np.subtract(*self.pairs(features, length))
        squares = np.einsum("nd,nd->n", gaps, gaps)
        return quantile(squares[squares > 0], 0.5) if squares.any() else 0.0

    def grain(self, features: np.ndarray) -> float:
        """The distance, in pixels, from which on neighbors differ by noise and not only by a slope."""
        grain, near = 1, self.typical(features, 1)
        while grain < _COARSEST_GRAIN and (far := self.typical(features, 2 * grain)) > _SMOOTH_GROWTH * near:
            grain, near = 2 * grain, far
        return grain

    def longest_step(self, features: np.ndarray, most: float) -> float:
        """The longest power of 2 up to `most` that stays inside the image's areas, or 0."""
        step, near = 1, self._covariance(features, 1)
        while step <= most and (far := self._covariance(features, 2 * step)) > _KEPT_COVARIANCE * near > 0:
            step, near = 2 * step, far
        return step // 2

    def _covariance(self, features: np.ndarray, length: float) -> float:
        """Of pixels `length` apart, to which noise adds nothing. Less two standard errors, against chance."""
        one, other = without_outliers(*self.pairs(features, length))
        if not len(one):
            return 0.0
        mean = np.einsum("nd->d", one + other) / (2 * len(one))
        products = np.einsum("nd,nd->n", one - mean, other - mean)
        return float(products.mean() - 2 * products.std() / math.sqrt(len(products)))


def without_outliers(*ends: np.ndarray) -> list[np.ndarray]:
    """Some (n, dimensions) arrays, less the rows in which any has a hot pixel or an unmarked fill value."""
    if not len(ends[0]):
        return list(ends)
    middle = np.median(ends[0][spread_indices(len(ends[0]), 64)], axis=0)
    squares = np.max([np.einsum("nd,nd->n", *[each - middle] * 2) for each in ends], axis=0)
    kept = squares <= (_OUTLIER * quantile(squares, 0.99) or np.inf)
    return [each.compress(kept, axis=0) for each in ends]


def _noisy(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    rows, live = pixels.reshape(valid.size, -1), valid.reshape(-1)
    same = live[1:] & live[:-1] & (rows[1:, 0] == rows[:-1, 0])
    same[same] = (rows[1:][same] == rows[:-1][same]).all(axis=1)
    noisy = live.copy()
    if len(same) >= _FLAT_RUN:
        starts = np.convolve(same, np.ones(_FLAT_RUN - 1), "valid") == _FLAT_RUN - 1
        noisy &= np.convolve(starts, np.ones(_FLAT_RUN)) == 0
    return noisy.reshape(valid.shape) & (noisy.sum() >= _LEAST_NOISY * live.sum())


class Projection(NamedTuple):
    """From working values to features: `axes @ (compressed value - mean)`.

    Attributes:
        knee: if positive, a value is compressed to log2(value + knee), and continued linearly below 0.
        mean: (working dimensions,) float32.
        axes: (features, working dimensions) float32.
    """

    knee: np.float32
    mean: np.ndarray
    axes: np.ndarray


def compressed(values: np.ndarray, knee: float) -> np.ndarray:
    """What a `Projection` does first."""
    return np.log2(values.clip(0) + knee) + values.clip(None, 0) / (knee * _LN2) if knee else values


class Canvas:
    """The features of some pixels, as flat planes in which each axis is followed by absent pixels."""

    def __init__(
        self, pixels: np.ndarray, valid: np.ndarray, space: Space, projection: Projection, gaps: Sequence[int]
    ) -> None:
        """`valid` is flat, as `Validity.block` gives it. `gaps` is the longest step along each axis."""
        self.shape = pixels.shape[:-1]
        gaps = np.minimum(gaps, self.shape).tolist()
        self._padded = (self.shape[0], *np.add(self.shape, gaps)[1:].tolist())
        self._strides = strides_of(self._padded)
        size, margin = math.prod(self._padded), int(max(np.multiply(gaps, self._strides)))
        self._margin = margin = -(-margin // LANES) * LANES
        self._inside = slice(margin, margin + size)
        # An odd number of groups in a plane keeps the planes from competing for the same cache lines.
        end = margin + (-(-size // LANES) | 1) * LANES
        self._planes, self._spare = both = _aligned((2, len(projection.axes), end + margin))
        both[..., :margin] = both[..., end:] = _ABSENT
        rows = np.arange(margin, margin + size, self._padded[-1]).reshape(self._padded[:-1])
        starts = np.append(rows[tuple(map(slice, self.shape[:-1]))], end)
        block = as_block(pixels, space.n_bands)
        group = np.empty((space.n_bands, LANES), np.float32)
        _project(block, valid, space.conversion(block.flat.dtype), projection, starts, group, self._planes)

    def average(self, steps: Sequence[int], tolerance: float) -> None:
        """One round along each axis. A neighbor at the squared distance `tolerance` has half the weight."""
        for step, stride, length in zip(steps, self._strides, self.shape, strict=True):
            if 0 < step < length:
                _mix(self._planes, self._margin, int(step) * stride, np.float32(1 / tolerance), self._spare)
                self._planes, self._spare = self._spare, self._planes

    @property
    def features(self) -> np.ndarray:
        """A (*shape, features) view."""
        planes = self._planes[:, self._inside].reshape(-1, *self._padded)
        return np.moveaxis(planes[:, *map(slice, self.shape)], 0, -1)


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An empty float32 array that starts on a cache line, from which lanes load twice as fast."""
    room = np.empty(math.prod(shape) + LANES, np.float32)
    return room[-room.ctypes.data // room.itemsize % LANES :][: math.prod(shape)].reshape(shape)


@kernel
def _project(
    block: Block,
    valid: np.ndarray,
    conversion: Conversion,
    projection: Projection,
    starts: np.ndarray,
    group: np.ndarray,
    planes: np.ndarray,
) -> None:
    """Write each row of the block at its start in the planes, and absent pixels up to the next start."""
    knee, mean, axes = projection
    width = block.size // (len(starts) - 1)
    for row in range(len(starts) - 1):
        for x in range(0, starts[row + 1] - starts[row], LANES):
            live, start = lane_numbers() < width - x, row * width + min(x, width - 1)
            if len(valid):
                live &= load(valid, start) != 0
            read_group(block, start, conversion, group)
            for band in range(len(mean)):
                value = load(group, band)
                if knee > 0:
                    value = fma(min(value, 0), 1 / (knee * _LN2), log2(max(value, 0) + knee))
                store(group, band, value - mean[band])
            for dim in range(len(axes)):
                feature = splat(np.float32(0))
                for band in range(len(mean)):
                    feature = fma(load(group, band), axes[dim, band], feature)
                feature = min(max(feature, -_LARGEST), _LARGEST)
                store(planes[dim], starts[row] + x, where(live, feature, _ABSENT))


@kernel
def _mix(planes: np.ndarray, margin: int, offset: int, per_tolerance: np.float32, out: np.ndarray) -> None:
    """Mix each pixel between the margins with those `offset` before and after it."""
    for start in range(margin, planes.shape[1] - margin, LANES):
        before = after = splat(np.float32(0))
        for dim in range(len(planes)):
            here = load(planes[dim], start)
            back, ahead = load(planes[dim], start - offset) - here, load(planes[dim], start + offset) - here
            before, after = fma(back, back, before), fma(ahead, ahead, after)
        before, after = before * per_tolerance, after * per_tolerance
        before, after = 1 / fma(before, before, 1), 1 / fma(after, after, 1)
        share = 1 / (before + after + 1)
        before, after = before * share, after * share
        for dim in range(len(planes)):
            here = load(planes[dim], start)
            back, ahead = load(planes[dim], start - offset) - here, load(planes[dim], start + offset) - here
            store(out[dim], start, fma(back, before, fma(ahead, after, here)))
