"""The things in a color photo, each described by its colors and its roughness.

A photo is shrunk to a grid of a fixed size, cut into parts of one color, and merged as `regions` does. Only
that grid is held. Each window of the photo then asks which thing its own pixels belong to.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pixclust.choose.probing import spread_indices
from pixclust.cluster.kmeans import KMeans
from pixclust.color.spaces import Space
from pixclust.image.blocks import to_working
from pixclust.image.image import Image
from pixclust.image.scene import Piece, Scene
from pixclust.runtime.progress import without_stages
from pixclust.spatial import cues, network
from pixclust.spatial.cells import enlarged, region_means, shrunk
from pixclust.spatial.graph import merged
from pixclust.spatial.parts import CLASSES, DEVIATION, GRID_CELLS, Sizes, find_parts, noise_floor, variance_of
from pixclust.summary.points import Summary
from pixclust.summary.sample import Sample, sample

#: Merging stops at these log odds. That is sooner than for regions, as like things still meet in one class.
_MOST_COST = -0.25

#: One level of 8 bits, in Lab. A faint photo's contrast is stretched no further than to make this 1.
_LEVEL = 100 / 255

#: The classes of color are fitted to this many cells, and variances taken from as many.
_FITTED_CELLS = 16_384

#: A color is shared among the palette's entries that are about this near in Lab, so that no bin has an edge.
_BIN_WIDTH = 4

#: These make a thing's mean L, a and b, and its roughness, count about as much as its histogram does. Shading
#: changes L within one material, so it counts half.
_COLOR_WEIGHTS = np.array([1, 2, 2]) / 80
_ROUGHNESS_WEIGHT = 1.0

#: Placing a border looks at the cells this far around a pixel's own.
_MARGIN = 2


class Things(NamedTuple):
    """The things of one frame.

    Attributes:
        cells, parts: the (rows, columns, 3) grid, and each cell's part or -1.
        owners, colors: each part's thing, and its mean in the image's units.
        noise: a squared difference of colors, in those units, that is too small to place a border by.
        descriptions: (things, `n_features`) float32.
    """

    cells: np.ndarray
    parts: np.ndarray
    owners: np.ndarray
    colors: np.ndarray
    noise: float
    descriptions: np.ndarray

    def explained(self, values: np.ndarray) -> float:
        """The share of the variance of the cells' (rows, columns, n) `values` that lies between things."""
        live = np.flatnonzero(self.parts >= 0)
        if not len(live := live[spread_indices(len(live), _FITTED_CELLS)]):
            return 0.0
        rows = values[np.unravel_index(live, self.parts.shape)].astype(float)
        things = self.owners[self.parts.flat[live]]
        sizes = np.bincount(things)
        means = np.transpose([np.bincount(things, column) / sizes.clip(1) for column in rows.T])
        return variance_of(means, sizes) / (rows.var(axis=0).sum() or 1)


def n_features(palette: np.ndarray) -> int:
    """The length of a description: a histogram over the palette, the mean color and the roughness."""
    return len(palette) + len(_COLOR_WEIGHTS) + 1


def palette_of(drawn: Sample, k: int) -> np.ndarray:
    """Up to `k` colors in Lab that stand for a sample of sRGB pixels."""
    summary, method = Summary(drawn, Space.for_pictures("lab", 3, drawn.pixels.dtype)), KMeans(refine=False)
    return method.fit(summary.points(k, method.cell_tolerance(3, False)), k, 0).fit.centers


def find_things(scene: Scene, palette: np.ndarray) -> list[Things]:
    """The things of each frame or plane."""
    cells, valid = shrunk(scene, _factors(scene.image.shape))
    planes = zip(cells.reshape(-1, *cells.shape[-3:]), valid.reshape(-1, *valid.shape[-2:]), strict=True)
    with without_stages():
        return [_things_of(*plane, palette) for plane in planes]


def described(
    frames: list[Things],
    shape: tuple[int, ...],
    own: Callable[[Piece], np.ndarray],
    weight: float,
    piece: Piece,
) -> np.ndarray:
    """For a piece of an image of `shape`: each pixel's `own` features times `weight`, then its thing's."""
    *_, rows, columns = piece.window
    factor = _factors(shape)[-1]
    numbers = np.arange(len(frames)).reshape(shape[:-2])[piece.window[:-2]].reshape(-1)
    planes = piece.pixels[..., :3].reshape(-1, *piece.pixels.shape[-3:-1], 3)
    out = np.empty((*planes.shape[:-1], frames[0].descriptions.shape[1]), np.float32)
    near = tuple(
        slice(max(0, part.start // factor - _MARGIN), -(-part.stop // factor) + _MARGIN)
        for part in (rows, columns)
    )
    inner = tuple(
        slice(part.start - cells.start * factor, part.stop - cells.start * factor)
        for part, cells in zip((rows, columns), near, strict=True)
    )
    for number, plane, features in zip(numbers, planes, out, strict=True):
        things = frames[number]
        parts, grid = np.ascontiguousarray(things.parts[near]), Scene.of(Image(things.cells[near]))
        # Whole cells are labeled. A pixel's label depends on no other pixel, so the filling does not matter.
        pixels = np.zeros((len(parts) * factor, parts.shape[1] * factor, 3), things.cells.dtype)
        pixels[inner] = plane
        with without_stages():
            labels = enlarged(
                Scene.of(Image(pixels)),
                grid,
                parts,
                things.owners,
                things.colors,
                (factor,) * 2,
                things.noise,
            )
        things.descriptions.take(labels[inner], axis=0, out=features, mode="clip")
    return np.concatenate(
        [own(piece) * np.float32(weight), out.reshape(*piece.pixels.shape[:-1], -1)], axis=-1
    )


def _factors(shape: tuple[int, ...]) -> tuple[int, ...]:
    factor = max(1, round(math.sqrt(shape[-2] * shape[-1] / GRID_CELLS[2])))
    return (1,) * (len(shape) - 2) + (factor, factor)


def _things_of(cells: np.ndarray, valid: np.ndarray, palette: np.ndarray) -> Things:
    if not valid.any():
        nothing = np.zeros((1, n_features(palette)), np.float32)
        parts = np.full(valid.shape, -1, np.int32)
        return Things(cells, parts, np.zeros(1, np.uint32), np.zeros((1, 3)), 1.0, nothing)
    grid, live = Scene.of(Image(cells), valid), np.flatnonzero(valid)
    lab = to_working(cells.reshape(-1, 3), Space.for_pictures("lab", 3, cells.dtype))
    planes = np.ascontiguousarray(lab.T, np.float32).reshape(3, *valid.shape)
    counted = planes.reshape(3, -1).take(live, axis=1)
    variance = float(counted.var(axis=1).sum())

    centers = palette_of(sample([grid], _FITTED_CELLS, 0), CLASSES)
    classes = np.where(valid, _nearest(planes, centers.astype(np.float32)), np.uint8(255))
    unit = max(math.sqrt(variance) / DEVIATION, _LEVEL)
    values = (planes - counted.mean(axis=1)[:, None, None]) * valid / np.float32(unit)
    grid_sizes = Sizes.of(valid)
    parts, graph = find_parts(classes, len(centers), values, grid_sizes)
    cost = functools.partial(cues.merge_costs, unit=grid_sizes.unit, n_axes=2, network=network.PICTURES)
    owners = merged(graph, cost, _MOST_COST)[0]

    things = owners.take(parts.reshape(-1)[live])
    sizes, k = np.bincount(things), len(centers)
    shares = np.bincount(things * k + classes.reshape(-1)[live], minlength=len(sizes) * k).reshape(-1, k)
    squares = np.square(centers[:, None] - palette).sum(axis=2)
    bins = np.exp((squares.min(axis=1, keepdims=True) - squares) / (2 * _BIN_WIDTH**2))
    histograms = np.einsum("tc,cp->tp", shares / sizes[:, None], bins / bins.sum(axis=1, keepdims=True))
    means = np.transpose([np.bincount(things, plane) / sizes for plane in counted])
    roughness = np.bincount(things, _roughness(planes[0], valid).reshape(-1)[live]) / sizes
    # Between square roots of histograms, Euclidean distance is the Hellinger distance.
    columns = [np.sqrt(histograms), means * _COLOR_WEIGHTS, roughness * _ROUGHNESS_WEIGHT]

    part_sizes, colors = region_means(grid, parts, len(owners))
    return Things(
        cells,
        parts,
        owners.astype(np.uint32),
        colors,
        noise_floor(colors, part_sizes),
        np.column_stack(columns).astype(np.float32),
    )


def _nearest(planes: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """The number of each cell's nearest center, as uint8."""
    best, labels = np.full(planes.shape[1:], np.inf, np.float32), np.zeros(planes.shape[1:], np.uint8)
    for index, center in enumerate(centers):
        distances = sum(np.square(plane - value) for plane, value in zip(planes, center, strict=True))
        # Numbers only rise, so this sets the nearer ones, many times faster than a mask does.
        np.maximum(labels, (distances < best) * np.uint8(index), out=labels)
        np.minimum(best, distances, out=best)
    return labels


def _roughness(lightness: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The square root of each cell's mean step in lightness to the next cell down and across."""
    steps = np.zeros_like(lightness)
    steps[:-1] = abs(np.diff(lightness, axis=0)) * (valid[1:] & valid[:-1])
    steps[:, :-1] += abs(np.diff(lightness, axis=1)) * (valid[:, 1:] & valid[:, :-1])
    return np.sqrt(steps / 2)
