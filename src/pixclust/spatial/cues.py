"""The cost of merging two neighboring regions: the log odds that they belong to different things.

A small neural network computes it from cues about the two regions and their shared border. Roughness, in
this module, is the square root of the step in brightness from one pixel to the next.
"""

from collections.abc import Sequence

import numpy as np

from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, fma, load, splat, square, store
from pixclust.spatial.components import STEP_PIXELS
from pixclust.spatial.graph import Graph, connect, crossings, strides_of
from pixclust.spatial.smoothing import gaussian

N_CUES = 22

#: Thickness (area over perimeter, in pixels) is capped here, since it only has to mark slivers along edges.
_MAX_THICKNESS = 8

#: A barely visible amount of each measure of `_measure_borders`. Its cue is log(1 + mean / this amount).
_FAINT_STEPS = np.array([0.5, 0.15, 0.5, 0.5, 0.15, 0.02, 0.1], np.float32)[:, None]

#: The sigma, in pixels, of the blur that removes noise and keeps sharp edges.
_FINE = 0.8

#: The sigma, in pixels, of the blur that averages out texture and JPEG's color blocks.
_COARSE = 2.5

#: A blur's kernel is cut off at this many sigmas.
_TRUNCATE = 2.4

#: Nodata pads each axis by the widest kernel's radius, so that blurring a flat array never mixes two rows.
_PADDING = round(_TRUNCATE * _COARSE)

#: Texture is a joint histogram of the roughness along rows and along columns, with this many bins for each.
_BINS = 5

#: Bins per unit of roughness. The last bin then starts at a step of about 6 in Lab's lightness.
_BINS_PER_ROUGHNESS = 1.6

#: Where each item starts in a region's sums, after its size: three values, the sum of their squares, the
#: roughness, the histogram of texture, and the histogram of classes.
_VALUES, _SQUARES, _ROUGHNESS, _TEXTURES = 1, 4, 5, 6
_CLASSES = _TEXTURES + _BINS**2


def cue_graph(numbers: np.ndarray, count: int, values: np.ndarray, classes: np.ndarray, k: int) -> Graph:
    """The graph of the regions `numbers`, where -1 is nodata.

    `values` is (3, *shape) float32: brightness and two axes of color, on the scale of Lab. `classes` are
    the labels of a clustering into `k`.
    """
    inner = tuple(map(slice, numbers.shape))
    shape = tuple(length + _PADDING for length in numbers.shape)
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
    fine = _blurred([*planes], strides, _FINE)
    coarse = _blurred([*planes[:4], planes[4] + planes[5]], strides, _COARSE)

    labels = np.zeros(shape, np.int32)
    labels[inner] = classes
    sums, flat = np.zeros((count, _CLASSES + k)), padded.reshape(-1)
    for start in range(0, flat.size, STEP_PIXELS):
        _sum_regions(flat[start : start + STEP_PIXELS], start, planes, fine, labels.reshape(-1), sums)
    pixels = crossings(padded)
    borders = np.empty((len(pixels), 1 + len(_FAINT_STEPS)), np.float32)
    _measure_borders(pixels, fine, coarse, borders)
    return connect(sums, flat[pixels].astype(np.int64), borders)


def cues(graph: Graph, unit: float, n_axes: int) -> np.ndarray:
    """(cues, borders) float32. Sizes count in `unit`s of pixels."""
    sizes, length = graph.sums[:, 0], graph.borders[:, 0]
    means = (graph.sums / sizes[:, None]).astype(np.float32)
    values = means[:, _VALUES:_SQUARES]
    perimeters = np.bincount(graph.pairs.reshape(-1), length.repeat(2), len(sizes))
    deviations = np.sqrt(np.maximum(means[:, _SQUARES] - np.square(values).sum(axis=1), 0))
    thickness = np.minimum(sizes / np.maximum(perimeters, 1), _MAX_THICKNESS)
    own = np.log([sizes / unit, thickness, deviations + 0.5, means[:, _ROUGHNESS] + 0.3], dtype=np.float32)
    one, other = graph.pairs.T
    small = np.where(sizes[one] < sizes[other], one, other)
    large = one + other - small

    out = np.empty((N_CUES, len(length)), np.float32)
    out[:4], out[4:8] = own[:, small], own[:, large]
    out[8] = np.log(length / sizes[small] ** (1 - 1 / n_axes))
    out[9] = length / perimeters[small]
    out[10:17] = np.log1p(graph.borders[:, 1:].T / length / _FAINT_STEPS)
    _compare(means, np.sqrt(abs(means)), graph.pairs, out[17:])
    np.log1p(out[19:], out=out[19:])
    return out


def merge_costs(graph: Graph, unit: float, n_axes: int, network: Sequence[Sequence[float]]) -> np.ndarray:
    """The log odds that each border is the edge of a thing, by one of the networks in network.py."""
    hidden, output = np.array(network[:-1], np.float32), np.array(network[-1], np.float32)
    # einsum, because the last digits of a BLAS matrix product depend on the number of threads.
    units = np.einsum("uc,cb->ub", hidden[:, :-1], cues(graph, unit, n_axes)) + hidden[:, -1:]
    return np.einsum("u,ub->b", output[:-1], np.maximum(units, 0)) + output[-1]


def _blurred(planes: Sequence[np.ndarray], strides: list[int], sigma: float) -> np.ndarray:
    """Blur flat planes, leaving out nodata. The first plane is 1 at valid pixels and 0 elsewhere."""
    weights = gaussian(sigma, round(_TRUNCATE * sigma))
    margin = len(weights) // 2 * strides[0]
    out = np.empty((len(planes), len(planes[0])), np.float32)
    buffers = np.zeros((2, out.shape[1] + 2 * margin), np.float32)
    for plane, blurred in zip(planes, out, strict=True):
        source, spare = buffers
        source[margin:-margin] = plane
        for stride in strides:
            target = blurred if stride == strides[-1] else spare[margin:-margin]
            convolve(source[margin - len(weights) // 2 * stride :], stride, weights, target)
            source, spare = spare, source
    out[1:] /= np.maximum(out[0], 1e-9)
    return out


@kernel
def convolve(source: np.ndarray, stride: int, weights: np.ndarray, out: np.ndarray) -> None:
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
        across = int(min(fine[4, pixel] * _BINS_PER_ROUGHNESS, _BINS - 1))
        down = int(min(fine[5, pixel] * _BINS_PER_ROUGHNESS, _BINS - 1))
        row[np.uint64(_TEXTURES + across * _BINS + down)] += 1
        row[np.uint64(_CLASSES + labels[pixel])] += 1


@kernel
def _measure_borders(pixels: np.ndarray, fine: np.ndarray, coarse: np.ndarray, out: np.ndarray) -> None:
    """For each pair of pixels across a border: a length of 1, then seven measures of the edge there."""
    for piece in range(len(pixels)):
        here, there, row = np.uint64(pixels[piece, 0]), np.uint64(pixels[piece, 1]), out[piece]
        brightness = abs(fine[1, here] - fine[1, there])
        color = square(fine[2, here] - fine[2, there]) + square(fine[3, here] - fine[3, there])
        broad = square(coarse[2, here] - coarse[2, there]) + square(coarse[3, here] - coarse[3, there])
        step, roughness = np.sqrt(square(brightness) + color), (coarse[4, here] + coarse[4, there]) / 2
        row[0], row[1], row[2], row[3], row[4] = 1, brightness, np.sqrt(broad), roughness, step
        row[5], row[6] = abs(coarse[1, here] - coarse[1, there]), abs(coarse[4, here] - coarse[4, there])
        row[7] = step / (square(roughness / 2) + 0.3)  # relative to the usual step nearby


@kernel
def _compare(means: np.ndarray, roots: np.ndarray, pairs: np.ndarray, out: np.ndarray) -> None:
    """The Hellinger distances of the two histograms, then the gaps in mean brightness, color and both."""
    for border in range(len(pairs)):
        one, other = pairs[border, 0], pairs[border, 1]
        texture = classes = color = np.float32(0)
        brightness = square(means[one, _VALUES] - means[other, _VALUES])
        for column in range(_VALUES + 1, _SQUARES):
            color += square(means[one, column] - means[other, column])
        for column in range(_TEXTURES, _CLASSES):
            texture += roots[one, column] * roots[other, column]
        for column in range(roots.shape[1] - _CLASSES):
            classes += roots[one, _CLASSES + column] * roots[other, _CLASSES + column]
        out[0, border], out[1, border] = np.sqrt(abs(1 - texture)), np.sqrt(abs(1 - classes))
        out[2, border], out[3, border] = np.sqrt(brightness), np.sqrt(color)
        out[4, border] = np.sqrt(brightness + color)
