"""The steps of `regions` for one frame: shrink it to a grid, cut that into parts, merge them, and enlarge."""

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, SupportsIndex, cast

import numpy as np

from pixclust.choose.probing import medians, quantile, spread_indices
from pixclust.choose.rule import Rule
from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Method
from pixclust.color.spaces import Space, white_level
from pixclust.image.blocks import to_groups
from pixclust.image.image import Image
from pixclust.image.rasters import require_memory
from pixclust.image.scene import Scene
from pixclust.pipeline.fitting import summary_of
from pixclust.pipeline.labeling import label_dtype
from pixclust.pipeline.options import RuleName, SpaceName
from pixclust.segmenting.segment import segment
from pixclust.spatial import cues, joint_shift, network
from pixclust.spatial.cells import enlarged, region_means, shrunk
from pixclust.spatial.graph import Graph, merged
from pixclust.spatial.parts import CLASSES, DEVIATION, GRID_CELLS, Sizes, absorbed, find_parts, noise_floor
from pixclust.spatial.small import large_components
from pixclust.spatial.smoothing import smoothed
from pixclust.summary.sample import summarize

if TYPE_CHECKING:
    from pixclust.cluster.meanshift import MeanShift

#: Up to this `detail`, merging only stops sooner. Beyond it, the grid becomes finer.
_DETAIL_PER_GRID = 8

#: Merging stops at even odds. That cost falls by this much for each factor of e in `detail`, which makes the
#: number of regions about proportional to it.
_COST_PER_DETAIL = 0.9

#: The default number of classes for flat art, whose colors would otherwise mix.
_FLAT_CLASSES = 64

#: An image is flat art if this share of its cells equal their neighbor.
_FLAT_SHARE = 0.7

#: An image is flat art with noise if distant cells differ at most this much more than neighbors do. In
#: photos the ratio is about 2.
_FLAT_RATIO = 1.2

#: How many cells apart those distant cells are.
_FAR_CELLS = 6

#: Mean shift's default radius, in cells.
_SHIFT_RADIUS = 8

#: Mean shift's default bandwidth, for values scaled to `DEVIATION`.
_SHIFT_BANDWIDTH = 7

#: Mean shift's default smallest region, in cells.
_SHIFT_SMALLEST = 400

#: The color spaces whose axes are brightness and two of color.
_BRIGHTNESS_FIRST = ("lab", "oklab", "ycbcr")

#: The most memory for each cell, apart from its bands and classes.
_BYTES_PER_CELL = 200

#: The memory for each band of a cell, and for each 16 classes.
_BYTES_PER_VALUE = 16


class CoarseFrame(NamedTuple):
    """A frame averaged down to a grid of cells.

    Attributes:
        factors: the pixels in a cell, along each axis.
        spacing: a pixel's sides, where the shortest is 1.
        zoom: how many times more cells than usual `detail` asks for.
        sizes: those of parts and regions on this grid.
    """

    scene: Scene
    valid: np.ndarray
    factors: tuple[int, ...]
    spacing: tuple[float, ...]
    zoom: float
    sizes: Sizes


@dataclass(frozen=True)
class Finder:
    """The options of `regions` that say how to find them."""

    space: str
    method: Method | None
    detail: float = 1.0
    k: SupportsIndex | Rule | RuleName | None = None
    smooth: float = 0
    min_region: int = 0
    exact: bool = False
    seed: int = 0

    @property
    def shifts(self) -> bool:
        """Whether the method is mean shift, on position and value."""
        return hasattr(self.method, "spatial_radius")

    def find(self, scene: Scene) -> tuple[np.ndarray, int]:
        """Each pixel's region, or -1; and how many there are."""
        grid = self.grid_of(scene)
        if not grid.valid.any():
            return np.full(scene.image.shape, -1, np.int32), 0
        parts, numbers = self._shifted(grid) if self.shifts else self._clustered(grid)
        sizes, colors = region_means(grid.scene, parts, len(numbers))
        labels = enlarged(
            scene,
            grid.scene,
            parts,
            numbers.astype(label_dtype(int(numbers.max()) + 1)),
            colors,
            grid.factors,
            noise_floor(colors, sizes),
        )
        if self.smooth:
            labels = smoothed(labels, int(numbers.max()) + 1, [self.smooth / size for size in grid.spacing])
        # Pixels that chose another region than their neighbors did would each count as one.
        smallest = (
            int(min(grid.sizes.smallest_part, self._smallest_shifted(grid) if self.shifts else math.inf)) // 2
        )
        return large_components(labels, max(smallest * math.prod(grid.factors), self.min_region))

    def grid_of(self, scene: Scene) -> CoarseFrame:
        image = scene.image
        spacing, usual = _spacing(image), GRID_CELLS[len(image.shape)]
        zoom = max(1, min(self.detail / _DETAIL_PER_GRID, image.size / usual))
        side = (image.size * math.prod(spacing) / usual / zoom) ** (1 / len(spacing))
        if radius := getattr(self.method, "spatial_radius", None):
            side = radius // _SHIFT_RADIUS
        factors = tuple(max(1, round(min(side / size, max(image.shape)))) for size in spacing)
        per_cell = _BYTES_PER_CELL + _BYTES_PER_VALUE * (
            image.n_bands + (self.k if type(self.k) is int else 0) // 16
        )
        require_memory(image.size // math.prod(factors) * per_cell, "regions", "Ask for less detail.")
        pixels, valid = shrunk(scene, factors)
        small = Image(pixels, image.picture, name=image.name)
        cells = Scene.of(small, None if valid.all() else valid)
        return CoarseFrame(cells, valid, factors, spacing, zoom, Sizes.of(valid, zoom))

    def parts_of(self, grid: CoarseFrame) -> tuple[np.ndarray, Graph]:
        """Small regions of one class, and their graph."""
        is_flat, is_noisy = _flatness(grid)
        classes = segment(
            grid.scene.image,
            (_FLAT_CLASSES if is_flat else CLASSES) if self.k is None else self.k,
            method=self.method or (KMeans(refine=True) if self.k is None else None),
            space=cast("SpaceName", "chroma" if self.space == "direction" else self.space),
            mask=grid.valid if grid.scene.masks else None,
            exact=self.exact,
            seed=self.seed,
        )
        labels, space = classes.labels, classes.model.space
        values, unit = _values(grid, space)
        values = _leading_axes(values / np.float32(unit), grid.valid, space)
        return find_parts(labels, classes.k, values, grid.sizes, is_noisy)

    def _clustered(self, grid: CoarseFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's part, and each part's region."""
        parts, graph = self.parts_of(grid)
        weights = network.PICTURES if _like_picture(grid.scene.image, self.space) else network.BANDS
        cost = partial(cues.merge_costs, unit=grid.sizes.unit, n_axes=parts.ndim, network=weights)
        return parts, merged(graph, cost, -_COST_PER_DETAIL * math.log(self.detail / grid.zoom))[0]

    def _shifted(self, grid: CoarseFrame) -> tuple[np.ndarray, np.ndarray]:
        method = cast("MeanShift", self.method)
        image, valid = grid.scene.image, grid.valid
        space = summary_of(summarize([grid.scene], 20_000, self.seed), self.space, image).space
        values, unit = _values(grid, space)
        # `detail` sets the smallest region. If that is given, it sets the bandwidth instead.
        usual = _SHIFT_BANDWIDTH * unit * (math.sqrt(grid.zoom / self.detail) if self.min_region else 1)
        bandwidth = method.bandwidth / space.scaling.unit if method.bandwidth else usual
        values /= np.float32(max(bandwidth, unit * 1e-9))
        sides = np.multiply(grid.factors, grid.spacing)
        radius = method.spatial_radius or _SHIFT_RADIUS / (valid.ndim - 1) * sides.min()
        modes = joint_shift.joint_modes(
            values, valid, tuple(np.minimum(radius / sides, joint_shift.MOST_RADIUS))
        )
        parts, count = joint_shift.linked(modes, valid, 0.5)
        return parts.astype(np.int32), absorbed(parts, count, modes, self._smallest_shifted(grid))

    def _smallest_shifted(self, grid: CoarseFrame) -> float:
        """The smallest region of mean shift, in cells."""
        usual = _SHIFT_SMALLEST * grid.sizes.fullness * grid.zoom / self.detail
        return self.min_region / math.prod(grid.factors) or usual


def _like_picture(image: Image, space: str) -> bool:
    """Whether the image is gray or color. Three bands of floats are most often a photo that was converted."""
    float_rgb = image.n_bands == 3 and image.dtype.kind == "f"
    return image.picture or image.n_bands == 1 or float_rgb or space in _BRIGHTNESS_FIRST


def _flatness(grid: CoarseFrame) -> tuple[bool, bool]:
    """Whether the image is flat art, and whether it is flat art with noise."""
    pixels, valid = np.asarray(grid.scene.image.data).reshape(grid.valid.size, -1), grid.valid.reshape(-1)
    cells = np.flatnonzero(valid[:-_FAR_CELLS] & valid[1 : 1 - _FAR_CELLS] & valid[_FAR_CELLS:])
    if not len(cells := cells[spread_indices(len(cells), 4096)]):
        return False, False
    here = pixels[cells].astype(float)
    near, far = (abs(pixels[cells + step] - here).sum(axis=1) for step in (1, _FAR_CELLS))
    if np.mean(near == 0) > _FLAT_SHARE:
        return True, False
    is_noisy = bool(medians(far) <= _FLAT_RATIO * medians(near))
    return is_noisy, is_noisy


def _spacing(image: Image) -> tuple[float, ...]:
    """A pixel's sides, where the shortest is 1."""
    sides = image.spacing or (1.0,) * len(image.shape)
    return tuple(side / min(sides) for side in sides)


def _values(grid: CoarseFrame, space: Space) -> tuple[np.ndarray, float]:
    """(dimensions, *shape) local values around their mean, and the length that is like 1 in a photo's Lab."""
    image = grid.scene.image
    pixels = np.asarray(image.data)
    groups = to_groups(pixels, space)
    values = groups.transpose(1, 0, 2).reshape(space.n_dims, -1)[:, : image.size]
    some = _some(values, grid.valid).astype(float)
    # Hot pixels must not set the scale, but one small thing on a flat ground must.
    distances = np.square(some - medians(some.T)[:, None]).sum(axis=0)
    some = some[:, distances <= (100 * quantile(distances, 0.99) or np.inf)]
    level = white_level(image.dtype) / 255 if image.picture else float(image.dtype.kind != "f")
    step = level * space.level_step(pixels.reshape(-1, image.n_bands)) / space.scaling.unit
    values = values - some.mean(axis=1, keepdims=True).astype(np.float32)
    unit = max(math.sqrt(some.var(axis=1).sum()) / DEVIATION, step)
    values *= grid.valid.reshape(-1)
    return values.reshape(-1, *image.shape), unit or float(abs(values).max()) / 100 or 1.0


def _some(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """A few thousand of the valid columns."""
    columns = np.flatnonzero(valid)
    return values[:, columns[:: len(columns) // 4096 | 1]]


def _leading_axes(values: np.ndarray, valid: np.ndarray, space: Space) -> np.ndarray:
    """Three planes that can stand for brightness and color: of other bands, the principal components."""
    flat, out = values.reshape(len(values), -1), np.zeros((3, valid.size), np.float32)
    if len(values) == 1 or space.name in _BRIGHTNESS_FIRST:
        out[: len(values)] = flat
    else:
        some = _some(flat, valid).astype(float)
        axes = np.linalg.eigh(np.einsum("in,jn->ij", some, some))[1].T[:-4:-1].astype(np.float32)
        out[: len(axes)] = np.einsum("ab,bn->an", axes, flat)
    return out.clip(-1e4, 1e4, out=out).reshape(3, *valid.shape)
