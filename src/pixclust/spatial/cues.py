"""What tells whether two neighboring regions are parts of one thing.

The cost of a merge is the log odds that they are not, which a small fitted network makes of the cues.
"""

from typing import Any

import numpy as np

from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, fma, load, splat, square, store
from pixclust.spatial.components import STEP_PIXELS
from pixclust.spatial.graph import Graph, connect, crossings, strides_of
from pixclust.spatial.network import NETWORK
from pixclust.spatial.smoothing import gaussian

N_CUES = 17

#: Regions of more pixels than this for each one of their perimeter are all just thick.
_THICK = 8

#: For brightness, broad color, roughness and all values: a step across a border that hardly shows.
_FAINT_STEPS = np.array([[0.5], [0.15], [0.5], [0.5]], np.float32)

#: The sigmas, in pixels, at which brightness and texture are measured, and at which color is.
_FINE, _COARSE = 0.8, 2.5
_RIM = 6

#: Texture is a histogram of the roughness along rows and along columns, with this many levels of each.
_LEVELS = 5
_LEVELS_PER_ROOT = 1.6

#: The columns of a region's sums: its size, three values, their squares, its roughness, and two histograms.
_VALUES, _SQUARES, _ROUGHNESS, _TEXTURES = 1, 4, 5, 6
_CLASSES = _TEXTURES + _LEVELS**2


def cue_graph(numbers: np.ndarray, count: int, values: np.ndarray, classes: np.ndarray, k: int) -> Graph:
    """The graph of the regions `numbers`, where -1 is nodata.

    `values` is (3, *shape) float32: brightness and two axes of color, on the scale of Lab. `classes` are
    the labels of a clustering into `k`.
    """
    inner = tuple(map(slice, numbers.shape))
    shape = tuple(length + _RIM for length in numbers.shape)
    padded = np.full(shape, -1, numbers.dtype)
    padded[inner] = numbers
    strides = strides_of(shape)

    # The planes: validity, three values, and two roughnesses, which are 0 wherever nothing is known.
    planes = np.zeros((6, *shape), np.float32)
    planes[0] = padded >= 0
    planes[1:4][:, *inner] = values
    planes = planes.reshape(6, -1)
    planes[1:4] *= planes[0]
    for plane, stride in zip(planes[4:], strides[::-1], strict=False):
        steps = abs(planes[1, stride:] - planes[1, :-stride]) * planes[0, stride:] * planes[0, :-stride]
        np.sqrt(steps, out=plane[:-stride])
    fine = _blurred(planes, strides, _FINE)
    coarse = _blurred([planes[0], planes[2], planes[3], planes[4] + planes[5]], strides, _COARSE)

    labels = np.zeros(shape, np.int32)
    labels[inner] = classes
    sums, flat = np.zeros((count, _CLASSES + k)), padded.reshape(-1)
    for start in range(0, flat.size, STEP_PIXELS):
        _sum_regions(flat[start : start + STEP_PIXELS], start, planes, fine, labels.reshape(-1), sums)
    pixels = crossings(padded)
    borders = np.empty((len(pixels), 5), np.float32)
    _measure_borders(pixels, fine, coarse, borders)
    return connect(sums, flat[pixels].astype(np.int64), borders)


def cues(graph: Graph, unit: float, n_axes: int) -> np.ndarray:
    """(cues, borders) float32. Sizes count in `unit`s of pixels."""
    sizes, length = graph.sums[:, 0], graph.borders[:, 0]
    means = (graph.sums / sizes[:, None]).astype(np.float32)
    values = means[:, _VALUES:_SQUARES]
    perimeters = np.bincount(graph.pairs.reshape(-1), length.repeat(2), len(sizes))
    deviations = np.sqrt(np.maximum(means[:, _SQUARES] - np.square(values).sum(axis=1), 0))
    thickness = np.minimum(sizes / np.maximum(perimeters, 1), _THICK)
    own = np.log([sizes / unit, thickness, deviations + 0.5, means[:, _ROUGHNESS] + 0.3], dtype=np.float32)
    one, other = graph.pairs.T
    small = np.where(sizes[one] < sizes[other], one, other)
    large = one + other - small

    out = np.empty((N_CUES, len(length)), np.float32)
    out[:4], out[4:8] = own[:, small], own[:, large]
    out[8] = np.log(length / sizes[small] ** (1 - 1 / n_axes))
    out[9] = length / perimeters[small]
    out[10:14] = np.log1p(graph.borders[:, 1:].T / length / _FAINT_STEPS)
    _compare(means, np.sqrt(abs(means)), graph.pairs, out[14:])
    return out


def merge_costs(graph: Graph, unit: float, n_axes: int, network: Any = NETWORK) -> np.ndarray:
    """The log odds that each border is the edge of a thing."""
    hidden, output = np.array(network[:-1], np.float32), np.array(network[-1], np.float32)
    # Not matrix products, whose last digits depend on the threads of BLAS.
    units = np.einsum("uc,cb->ub", hidden[:, :-1], cues(graph, unit, n_axes)) + hidden[:, -1:]
    return np.einsum("u,ub->b", output[:-1], np.maximum(units, 0)) + output[-1]


def _blurred(planes: Any, strides: list[int], sigma: float) -> np.ndarray:
    """Each of the flat planes but the first, blurred over the pixels where that one is 1."""
    weights = gaussian(sigma, round(2.4 * sigma))
    margin = len(weights) // 2 * strides[0]
    out = np.empty((len(planes), len(planes[0])), np.float32)
    buffers = np.zeros((2, out.shape[1] + 2 * margin), np.float32)
    for plane, blurred in zip(planes, out, strict=True):
        source, spare = buffers
        source[margin:-margin] = plane
        for stride in strides:
            target = blurred if stride == strides[-1] else spare[margin:-margin]
            _convolve(source[margin - len(weights) // 2 * stride :], stride, weights, target)
            source, spare = spare, source
    out[1:] /= np.maximum(out[0], 1e-9)
    return out


@kernel
def _convolve(source: np.ndarray, stride: int, weights: np.ndarray, out: np.ndarray) -> None:
    for start in range(0, len(out), LANES):
        blurred = splat(np.float32(0))
        for tap in range(len(weights)):
            blurred = fma(load(source, start + tap * stride), weights[tap], blurred)
        store(out, start, blurred)


@kernel
def _sum_regions(
    numbers: np.ndarray,
    start: int,
    planes: np.ndarray,
    fine: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
) -> None:
    for index in range(len(numbers)):
        if numbers[index] < 0:
            continue
        row, pixel = sums[np.uint64(numbers[index])], np.uint64(start + index)
        x, y, z = np.float64(planes[1, pixel]), np.float64(planes[2, pixel]), np.float64(planes[3, pixel])
        row[0] += 1
        row[_VALUES] += x
        row[_VALUES + 1] += y
        row[_VALUES + 2] += z
        row[_SQUARES] += x * x + y * y + z * z
        row[_ROUGHNESS] += planes[4, pixel] + planes[5, pixel]
        across = int(min(fine[4, pixel] * _LEVELS_PER_ROOT, _LEVELS - 1))
        down = int(min(fine[5, pixel] * _LEVELS_PER_ROOT, _LEVELS - 1))
        row[np.uint64(_TEXTURES + across * _LEVELS + down)] += 1
        row[np.uint64(_CLASSES + labels[pixel])] += 1


@kernel
def _measure_borders(pixels: np.ndarray, fine: np.ndarray, coarse: np.ndarray, out: np.ndarray) -> None:
    for piece in range(len(pixels)):
        here, there = np.uint64(pixels[piece, 0]), np.uint64(pixels[piece, 1])
        brightness = abs(fine[1, here] - fine[1, there])
        color = square(fine[2, here] - fine[2, there]) + square(fine[3, here] - fine[3, there])
        broad = square(coarse[1, here] - coarse[1, there]) + square(coarse[2, here] - coarse[2, there])
        out[piece, 0], out[piece, 1], out[piece, 2] = 1, brightness, np.sqrt(broad)
        out[piece, 3], out[piece, 4] = coarse[3, here], np.sqrt(square(brightness) + color)


@kernel
def _compare(means: np.ndarray, roots: np.ndarray, pairs: np.ndarray, out: np.ndarray) -> None:
    """The Hellinger distances of both histograms, and the log distance of the means."""
    for border in range(len(pairs)):
        one, other = pairs[border, 0], pairs[border, 1]
        texture = color = gap = np.float32(0)
        for column in range(_VALUES, _SQUARES):
            gap += square(means[one, column] - means[other, column])
        for column in range(_TEXTURES, _CLASSES):
            texture += roots[one, column] * roots[other, column]
        for column in range(roots.shape[1] - _CLASSES):
            color += roots[one, _CLASSES + column] * roots[other, _CLASSES + column]
        out[0, border], out[1, border] = np.sqrt(abs(1 - texture)), np.sqrt(abs(1 - color))
        out[2, border] = np.log1p(gap) / 2
