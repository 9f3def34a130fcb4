"""Texture: the pattern around each pixel.

`texture_cells` describes each cell of a few pixels, and `texture_classes` learns from those descriptors which
textures the images hold. The features are a 0 or 1 for each of these textures, with the borders settled by a
Potts prior, and then a few principal components of the descriptors.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pixclust.checks import number
from pixclust.choose.rule import Choice, Rule
from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Run
from pixclust.color.spaces import SPACES, Space
from pixclust.errors import DataError
from pixclust.features.feature import Extractor, Feature
from pixclust.features.separable import enlarged, pooled, projected
from pixclust.features.texture_cells import (
    REACH,
    Bands,
    Grid,
    descriptors,
    n_descriptors,
    relative,
    widened,
)
from pixclust.features.texture_classes import (
    discriminant,
    energy_floors,
    memberships,
    memberships_reach,
    principal_bands,
)
from pixclust.image.image import Image, Raster, Window, whole, windows
from pixclust.image.rasters import IN_MEMORY_BYTES, Lazy, extent, is_sliceable
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.runtime.properties import cached_property
from pixclust.runtime.threads import parallel_map
from pixclust.summary.points import Summary
from pixclust.summary.sample import sample

#: Pixels enough to find the bands' principal axes, and the tiles that are not empty.
_SAMPLE = 4096

#: The grain is measured on this many tiles, of about this many pixels each.
_PROBES, _PROBE_PIXELS = 4, 1 << 16

#: The scale is this many grains, which takes in a few repeats of most patterns.
_GRAINS_PER_SCALE = 12

#: A square or a cube of the scale's width has at least this many pixels, or its statistics are too noisy.
_FEWEST_PIXELS = 256

#: An image should hold from this many squares or cubes, to learn from, to this many, to stay fast.
_FEWEST_BLOCKS, _MOST_BLOCKS = 256, 10_000

#: Neither of these limits moves the scale out of this range.
_FINEST, _COARSEST = 6, 64

#: The scale is about this many cells, so borders are placed more finely than patterns are judged.
_CELLS_PER_SCALE = 4

#: Learning takes about this many cells. In large images they lie in tiles of about this many blocks.
_LEARNED_CELLS, _TILE_BLOCKS = 1 << 18, 64
#: It takes all if they are at most this many times as many, which costs less than describing most twice.
_NEARLY_ALL = 1.5

#: Memberships are settled for this many cells at a time, which is much more than their margin.
_SETTLED_CELLS = 1 << 19

#: If the cells are too many to keep, features are best read in tiles of this many pixels.
_TILE_PIXELS = 1 << 22


@dataclass(frozen=True, eq=False)
class TextureExtractor(Extractor):
    """What `Texture` learned.

    Attributes:
        space, origin, gain, axes, mean: the fields of `Bands`.
        scale: the scale that was used, in pixels.
        cell: a cell's pixels along each axis of space.
        spans: the scale in cells, along each axis of space.
        floors: what is added to each energy before its logarithm is taken.
        weights, biases, n_classes, jumps: the fields of `Discriminant`.
    """

    kind: ClassVar[str] = "texture"

    #: Another pass over the pixels only interpolates the cells that `extract` keeps.
    is_costly: ClassVar[bool] = False

    space: str
    origin: np.ndarray
    gain: np.ndarray
    axes: np.ndarray
    mean: np.ndarray
    scale: float
    cell: tuple[int, ...]
    spans: tuple[float, ...]
    floors: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    n_classes: int
    jumps: tuple[float, ...]

    @cached_property
    def described(self) -> dict[Scene, np.ndarray]:
        """The cells of a scene that learning described whole, until `extract` takes them."""
        return {}

    def extract(self, scene: Scene) -> Raster:
        image, n_dims = scene.image, len(self.biases)
        _check_axes(image, len(self.cell))
        grid = Grid(scene, Bands(self.space, self.origin, self.gain, self.axes, self.mean), self.cell)
        if is_sliceable(image.data) and not isinstance(image.data, np.ndarray):  # A Dask array.
            # One more cell is for interpolation, and one for a cell that the chunk's edge cuts.
            halo = np.multiply(np.add(memberships_reach(self.spans), REACH + 2), self.cell).tolist()
            work = functools.partial(self._of_chunk, scene.validity, image.frames)
            return scene.map(work, np.float32, (n_dims,), (0,) * image.frames + tuple(halo))
        kept, tile_shape = None, None
        if scene in self.described:
            kept = self._features(self._scores(self.described.pop(scene)))
        elif 4 * n_dims * math.prod(grid.shape) <= IN_MEMORY_BYTES:
            kept = np.empty((n_dims, *grid.shape), np.float32)
            for part in windows(grid.shape, _SETTLED_CELLS, _cube(_SETTLED_CELLS, image)):
                kept[:, *part] = self._of_cells(grid, part)
        else:
            tile_shape = _cube(_TILE_PIXELS, image)
        fetch = functools.partial(self._interpolated, grid, kept)
        return Lazy((*image.shape, n_dims), np.dtype(np.float32), tile_shape, fetch)

    def rule(self) -> Rule:
        return _Distinct(count=self.n_classes, jumps=self.jumps)

    def check(self) -> None:
        n_dims, n_planes = self.axes.shape
        n_bands = n_dims + (self.space == "chroma")
        n_energies, n_all = n_descriptors(n_planes, self.cell)
        if not (
            self.space in (*SPACES[1:], "direction")
            and len(self.cell) == len(self.spans)
            and all(side > 0 and side.bit_count() == 1 for side in self.cell)
            and all(0 < span <= 2 * _CELLS_PER_SCALE for span in self.spans)
            and self.origin.shape == self.gain.shape == (n_bands,)
            and (self.mean.shape, self.floors.shape) == ((n_planes,), (n_energies,))
            and self.weights.shape == (n_all, *self.biases.shape)
            and self.floors.min() > 0
            and 0 < self.n_classes <= len(self.biases)
        ):
            raise ValueError("texture")

    def _of_cells(self, grid: Grid, window: Window) -> np.ndarray:
        """(dimensions, *shape) for a window of cells."""
        wide = widened(window, memberships_reach(self.spans), grid.shape)
        return self._features(grid.described(wide, self._scores))[:, *relative(window, wide)]

    def _features(self, scores: np.ndarray) -> np.ndarray:
        return memberships(scores[:-1], scores[-1], self.n_classes, self.spans)

    def _scores(self, described: np.ndarray) -> np.ndarray:
        """The discriminant's values, and last the counts of valid pixels."""
        scores = projected(descriptors(described, self.floors), self.weights)
        scores += self.biases.astype(np.float32).reshape(-1, *[1] * (scores.ndim - 1))
        return np.concatenate([scores, described[-1:]])

    def _interpolated(self, grid: Grid, kept: np.ndarray | None, window: Window) -> np.ndarray:
        cells = widened(grid.cells_of(window), [1] * len(self.cell), grid.shape)
        values = self._of_cells(grid, cells) if kept is None else kept[:, *cells]
        values = enlarged(values, self.cell, relative(window, grid.pixels_of(cells)))
        # Partial memberships along borders would be a cluster of their own to a Gaussian mixture.
        shares = values[: self.n_classes]
        np.equal(shares, shares.max(axis=0), out=shares)
        return np.moveaxis(values, 0, -1)

    def _of_chunk(self, validity: Validity, frames: bool, piece: Piece) -> np.ndarray:
        """The features of a piece by itself, once its first cells are made whole with pixels left out."""
        sides = (1,) * frames + self.cell
        pads = [(part.start % side, 0) for part, side in zip(piece.window, sides, strict=True)]
        mask = np.pad(np.ones(extent(piece.window), bool) if piece.mask is None else piece.mask, pads)
        pixels = np.pad(piece.pixels, [*pads, (0, 0)])
        image = Image(pixels, alpha=pixels.shape[-1] > validity.n_bands, frames=frames)
        window = tuple(slice(pad, length) for (pad, _), length in zip(pads, mask.shape, strict=True))
        return np.asarray(self.extract(Scene(image, validity, (mask,)))[window])


@dataclass(frozen=True)
class Texture(Feature):
    """The pattern around each pixel, which parts areas that have the same values but look different.

    Attributes:
        scale: the width in pixels over which a pattern is judged, about one or two of its repeats. Areas
            should be several times as wide. By default it is found from the image. One that is too large
            for the image is lowered to a quarter of its longest side.
    """

    extractor_type: ClassVar[type[Extractor]] = TextureExtractor

    scale: float | None = None

    def __post_init__(self) -> None:
        if self.scale is not None:
            number("scale", self.scale, 1)

    def learn(self, scenes: Sequence[Scene], space: str, k: int | None, seed: int) -> Extractor:
        image = scenes[0].image
        n_axes = len(image.shape) - image.frames
        for scene in scenes:
            _check_axes(scene.image, n_axes)
        drawn = sample(scenes, _SAMPLE, seed)
        places = np.random.default_rng(seed).permutation(drawn.keys)
        size = _PROBES * _PROBE_PIXELS
        probes = _tiles(scenes, places, _cube(_PROBE_PIXELS, image)[-n_axes:], size, size)
        working = Space.for_pixels(space, drawn.pixels, dtype=image.dtype)
        bands, grain = principal_bands(drawn.pixels, working, probes)
        # Lengths count in a pixel's shortest side.
        sizes = np.divide(image.spacing, min(image.spacing)) if image.spacing else np.ones(n_axes)
        lengths = max((scene.image.shape[-n_axes:] * sizes for scene in scenes), key=math.prod)
        scale = self._scale(grain, lengths, drawn.weights.sum() / sum(scene.image.size for scene in scenes))
        # A cell is at least two of the shortest sides wide, so that the pyramid has a second level.
        levels = np.maximum(np.log2(scale / sizes / _CELLS_PER_SCALE).round(), sizes == 1)
        cell = tuple(2 ** int(level) for level in levels)
        spans = tuple((scale / sizes / cell).tolist())
        block = [max(1, round(span)) for span in spans]

        def described(tile: tuple[Scene, Window]) -> np.ndarray:
            grid = Grid(tile[0], bands, cell)
            cells = grid.described(grid.cells_of(tile[1]))
            return cells.reshape(len(cells), *cells.shape[-n_axes:])

        sides = (np.multiply(cell, block) * round(_TILE_BLOCKS ** (1 / n_axes))).tolist()
        size = _LEARNED_CELLS * math.prod(cell)
        chosen = _tiles(scenes, places, sides, size, _NEARLY_ALL * size)
        tiles = parallel_map(described, chosen, "Learning")
        floors = energy_floors(tiles, n_descriptors(len(bands.mean), cell)[0])
        scene, window = chosen[0]
        is_whole = window == whole(scene.image.shape) and isinstance(scene.image.data, np.ndarray)
        reused = {scene: tiles[0].reshape(-1, *Grid(scene, bands, cell).shape).copy()} if is_whole else {}
        for tile in tiles:
            values = descriptors(tile, floors)
            values *= tile[-1]
        found = discriminant([pooled(tile, block) for tile in tiles], k, seed)
        extractor = TextureExtractor(*bands, scale, cell, spans, floors, *found)
        extractor.described.update(reused)
        return extractor

    def _scale(self, grain: float, lengths: np.ndarray, share: float) -> float:
        """The scale for an image of these lengths, of which this share is valid."""
        if self.scale:
            return float(min(self.scale, max(lengths.max() / 4, _FINEST)))
        lengths = lengths[lengths >= min(_FINEST, lengths.max())]
        root, size = 1 / len(lengths), share * lengths.prod()
        least = max(_FEWEST_PIXELS**root, min((size / _MOST_BLOCKS) ** root, _COARSEST))
        most = max((size / _FEWEST_BLOCKS) ** root, _FINEST)
        return float(min(max(_GRAINS_PER_SCALE * grain, least), most))


@dataclass(frozen=True, kw_only=True)
class _Distinct(Rule):
    """A class for each texture that was found to be distinct."""

    name: ClassVar[str] = "texture"

    count: int
    jumps: tuple[float, ...]

    def choose(self, summary: Summary, images: Sequence[Image], seed: int) -> tuple[Run, Choice]:
        method, k = KMeans(), min(max(self.count, self.k_min), self.most)
        run = method.fit(summary.points(k, method.cell_tolerance(summary.space.n_dims, False)), k, seed)
        why = "fewer would join unlike textures" if self.count > 1 else "no two textures differ clearly"
        measure, scores = "Jump in the cost of merging two textures", dict(enumerate(self.jumps, 1))
        return run, self.choice(len(run.fit.centers), why, self.count, measure, scores)


def _check_axes(image: Image, n_axes: int) -> None:
    if (own := len(image.shape) - image.frames) != n_axes:
        raise DataError(
            f"{image.name} is {own}-D, but the textures were found in {n_axes}-D. Segment it by itself."
        )


def _cube(size: int, image: Image) -> tuple[int, ...]:
    """The shape of a square or a cube of about `size` items, within one frame."""
    n_axes = len(image.shape) - image.frames
    return (1,) * image.frames + (round(size ** (1 / n_axes)),) * n_axes


def _tiles(
    scenes: Sequence[Scene], places: np.ndarray, sides: Sequence[int], size: int, most: float
) -> list[tuple[Scene, Window]]:
    """Tiles of about `size` pixels in all, at the first of some `places` in the scenes' reading order.

    If the images have at `most` so many pixels, each frame is one tile.
    """
    ends = np.cumsum([scene.image.size for scene in scenes])
    if ends[-1] <= most:
        size = int(ends[-1])
        sides = np.max([scene.image.shape[-len(sides) :] for scene in scenes], axis=0).tolist()
    tiles: dict[tuple[int, ...], tuple[Scene, Window]] = {}
    for place, which in zip(places.tolist(), ends.searchsorted(places, "right").tolist(), strict=True):
        image = scenes[which].image
        steps = [1] * image.frames + [*sides]
        at = np.unravel_index(place - ends[which] + image.size, image.shape)
        corner = [int(index) // step * step for index, step in zip(at, steps, strict=True)]
        if (which, *corner) not in tiles:
            stops = np.minimum(np.add(corner, steps), image.shape).tolist()
            tiles[which, *corner] = scenes[which], (window := tuple(map(slice, corner, stops)))
            if (size := size - math.prod(extent(window))) <= 0:
                break
    return [tiles[key] for key in sorted(tiles)]
